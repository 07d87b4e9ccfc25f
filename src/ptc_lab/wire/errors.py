"""Every error that PTC Lab raises on purpose. A mistake in a tool's definition is a plain ValueError."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError


class PTCError(Exception):
    """The base class. One that leaves `run` carries the exchanges so far in `transcript`."""

    transcript: Sequence[Mapping[str, Any]] = ()
    state: str | None = None
    """What `resume` needs to go on from there."""


class ToolError(PTCError):
    """For a tool to raise. The model reads its message; of any other exception, only the type."""


class ParseError(PTCError, ValueError):
    """The input is not what it should be. The message names the place and the cause."""


class StreamError(ParseError):
    """A stream failed, or stopped before its last event."""


class IncompleteError(StreamError):
    """The API cut the response short, for instance at the token limit."""


class ControlError(PTCError):
    """A response broke `tool_choice`, `parallel_tool_calls` or `max_tool_calls`. None of its calls ran."""


class TurnLimitError(PTCError):
    """The loop reached `max_turns` or `max_resumes` without a final message."""


class RestartError(TurnLimitError):
    """The model started over while a program was waiting. None of the new calls ran."""


class ResumeConflictError(PTCError):
    """The state was resumed before, and going on now could repeat that work. Nothing more ran."""


class NoEndpointError(PTCError):
    """No endpoint supports what the request needs. Nothing was sent."""


class EndpointsFailedError(PTCError):
    """Every eligible endpoint failed, or gave a response that was rejected."""

    errors: Sequence[Exception] = ()


def explain(error: ValidationError, place: str) -> str:
    """One line for pydantic's deepest complaint, without the offending value, which may be huge or private."""
    problem = max(error.errors(), key=lambda each: len(each["loc"]))
    # Pydantic puts the name of the union branch that it tried into the path.
    steps = [step for step in problem["loc"] if step != "str" and "[" not in str(step)]
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    cause = "this field is missing" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
    return f"{place}{path}: {cause}".lstrip(".")
