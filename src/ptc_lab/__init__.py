"""Programmatic Tool Calling, without losing anything on the way. Importing this loads pydantic and nothing heavier."""

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import today
from .checker import Finding, Findings, check
from .transcript import Transcript
from .transcript.read import read
from .wire import chat, responses
from .wire.decorator import tool
from .wire.errors import (
    ControlError,
    EndpointsFailedError,
    IncompleteError,
    NoEndpointError,
    ParseError,
    PTCError,
    RestartError,
    ResumeConflictError,
    StreamError,
    ToolError,
    TurnLimitError,
)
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
from .wire.responses import parse_output
from .wire.stream import Progress, parse_stream
from .wire.tools import CustomTool, FunctionTool, Namespace, to_tools

if TYPE_CHECKING:
    from . import standin
    from .conformance_suite import conformance
    from .http.record import async_recording, recording
    from .http.repair import async_repairing, repairing
    from .loop import Endpoint, Failure, Pending, Result, Usage, aresume, arun, current_call, resume, run

to_input: Callable[[Iterable[Item | Mapping[str, Any]]], list[Any]] = responses.to_input
"""Return items as the dicts to send back: every field that came, and no other. Your own dicts pass through.

They are typed as Any so that a type checker lets them into the `input` of an `openai` client.
"""

_ON_FIRST_USE = {
    **dict.fromkeys(("Endpoint", "Failure", "Pending", "Result", "Usage"), ".loop"),
    **dict.fromkeys(("aresume", "arun", "current_call", "resume", "run"), ".loop"),
    "conformance": ".conformance_suite",
    **dict.fromkeys(("repairing", "async_repairing"), ".http.repair"),
    "recording": ".http.record",
    "async_recording": ".http.record",
}

__all__ = [
    "Call", "Caller", "ControlError", "CustomTool", "CustomToolCall", "CustomToolCallOutput", "Endpoint",
    "EndpointsFailedError", "Failure", "Finding", "Findings", "FunctionCall", "FunctionCallOutput", "FunctionTool",
    "IncompleteError", "Item", "Message", "Namespace", "NoEndpointError", "PTCError", "ParseError", "Pending",
    "Program", "ProgramOutput", "Progress", "Reasoning", "RestartError", "Result", "ResumeConflictError",
    "StreamError", "ToolError",
    "Transcript", "TurnLimitError", "Usage", "aresume", "arun", "async_recording", "async_repairing", "chat", "check",
    "conformance", "current_call", "parse_output", "parse_stream", "read", "recording", "repairing", "resume", "run",
    "standin", "to_input", "to_tools", "today", "tool",
]  # fmt: skip


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelled name

    def __getattr__(name: str) -> Any:
        if name == "standin":
            return import_module(".standin", __name__)
        if name in _ON_FIRST_USE:
            return getattr(import_module(_ON_FIRST_USE[name], __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
