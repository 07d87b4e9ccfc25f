"""Programmatic Tool Calling, without losing anything on the way. Importing this loads pydantic and nothing heavier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import today
from .checker import Finding, Findings, check
from .transcript import Transcript
from .transcript.read import read
from .wire import chat
from .wire.decorator import tool
from .wire.errors import ControlError, IncompleteError, ParseError, PTCError, StreamError, TurnLimitError
from .wire.items import (
    Call,
    Caller,
    CustomToolCall,
    CustomToolCallOutput,
    FunctionCall,
    FunctionCallOutput,
    Item,
    Message,
    Program,
    ProgramOutput,
    Reasoning,
)
from .wire.responses import parse_output, to_input
from .wire.stream import Progress, parse_stream
from .wire.tools import FunctionTool, to_tools

if TYPE_CHECKING:
    from . import standin
    from .http.record import async_recording, recording
    from .loop import Result, arun, run

_ON_FIRST_USE = {
    "Result": ".loop",
    "arun": ".loop",
    "run": ".loop",
    "recording": ".http.record",
    "async_recording": ".http.record",
}

__all__ = [
    "Call", "Caller", "ControlError", "CustomToolCall", "CustomToolCallOutput", "Finding", "Findings", "FunctionCall",
    "FunctionCallOutput", "FunctionTool", "IncompleteError", "Item", "Message", "PTCError", "ParseError", "Program",
    "ProgramOutput", "Progress", "Reasoning", "Result", "StreamError", "Transcript", "TurnLimitError", "arun",
    "async_recording", "chat", "check", "parse_output", "parse_stream", "read", "recording", "run", "standin",
    "to_input", "to_tools", "today", "tool",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name == "standin":
        return import_module(".standin", __name__)
    if name in _ON_FIRST_USE:
        return getattr(import_module(_ON_FIRST_USE[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
