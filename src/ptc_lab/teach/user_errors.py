"""Describe an exception from the reader's code in a short message, which a lesson shows in place of a traceback."""

import sysconfig
import traceback
from pathlib import Path

from ..wire.sdk_objects import error_message

CELL_FILE_PREFIX = "<cell "
_REFUSAL_PREFIX = "The stand-in refused a request"
_MAX_MESSAGE_LENGTH = 200
_LIBRARY_PATHS = (
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
    str(Path(__file__).parent.parent),
    "<frozen",
)
"""A stack frame whose file name starts with one of these is not in the reader's code."""


class StopUserCode(BaseException):
    """Raised inside the reader's code to end it.

    It is a BaseException, so that an `except Exception` in that code does not catch it.
    """


def describe_timeout(seconds: float) -> str:
    """Return the message for code that was stopped at its time limit."""
    return f"Your code was still running after {seconds:g} seconds. Is there an endless loop?"


def describe_exception(error: BaseException) -> str:
    """Return a message that says what went wrong, and on which of the reader's lines if that is known.

    site/own.js looks for "read line N:" and "See line N:" in the message, to mark that line in the editor.
    """
    if isinstance(error, StopUserCode):
        return str(error)

    # An error from the openai package carries the API's error object as its `body`.
    api_message = error_message({"error": getattr(error, "body", None)})
    if api_message:
        return f"{_REFUSAL_PREFIX}: {api_message}"

    frame = _last_user_frame(error)
    if frame is None and isinstance(error, SyntaxError):
        return f"Python cannot read line {error.lineno or 1}: {error.msg}."

    # A lesson's hidden cells reach the reader's names through lambdas. The reader cannot see those lines.
    in_hidden_cell = frame is not None and frame.name == "<lambda>"
    if in_hidden_cell and isinstance(error, NameError):
        return f"This figure needs the cell above to define {error.name}."

    message = f"Your code raised {_summarize(error)}."
    if frame is not None and frame.line and not in_hidden_cell:
        message += f" See line {frame.lineno}: {frame.line}"
    return message


def describes_refusal(message: str) -> bool:
    """Tell whether a message from `describe_exception` is about a request that the stand-in refused."""
    return message.startswith(_REFUSAL_PREFIX)


def _last_user_frame(error: BaseException) -> traceback.FrameSummary | None:
    """Return the innermost frame of the traceback that is not in a library."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith(_LIBRARY_PATHS):
            return frame
    return None


def _summarize(error: BaseException) -> str:
    """Return the exception's type and the start of its message, with no full stop."""
    message = str(error).rstrip(".")[:_MAX_MESSAGE_LENGTH]
    return f"{type(error).__name__}: {message}".rstrip(": ")
