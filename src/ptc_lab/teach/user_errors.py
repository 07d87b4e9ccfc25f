"""Describe an exception from the reader's code in a short message, which a lesson shows in place of a traceback."""

import inspect
import re
import sysconfig
import traceback
from pathlib import Path
from traceback import FrameSummary

from ..report.markup import shorten
from ..wire.errors import ToolError
from ..wire.sdk_objects import error_message

CELL_FILE_PREFIX = "<cell "
"""A page compiles each of the reader's cells under a file name such as "<cell 3>", and puts its text in `linecache`."""
LESSON_FILE = "<lesson>"
"""The file name under which a page compiles the hidden cells."""

SEND_THE_ERROR = 'Catch the exception, and send {"error": "..."} as the tool\'s output.'

_REFUSAL_PREFIX = "The stand-in refused a request"
_ADVICE_FOR_LIBRARY_USERS = " To use your own tools, give it a program"
"""The end of one of the stand-in's refusals. The reader of a lesson cannot follow it."""
_TIMEOUT_PREFIX = "Your code was still running"
_MAX_MESSAGE_LENGTH = 200
_OUR_PATH = str(Path(__file__).parent.parent)
_LIBRARY_PATHS = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), _OUR_PATH, "<frozen")
"""A stack frame whose file name starts with one of these is not in the reader's code."""

_HINTS = {
    r"needs the tools .*, which the request lacks": (
        "The lesson's model follows a script, so send the tools, and do not rename them."
    ),
    r"\]\.output has the wrong type": "A tool's output is a string, so use json.dumps.",
    r"input\[\d+\]: Input should be a valid dictionary": (
        "Each item of the input is one dict. Add one item with append, and a list of items with +=."
    ),
    r"'(Response|Program)\w*' object (is not subscriptable|has no attribute 'get')": (
        "It is an object of the openai package, and its to_dict() gives a dict."
    ),
}
"""Advice for common slips whose own message does not say what to do, by a pattern that finds that message."""


class StopUserCode(BaseException):
    """Raised to end the reader's code. Its message is shown to the reader as it is.

    It is a BaseException, so that an `except Exception` in that code does not catch it.
    """


def describe_timeout(seconds: float) -> str:
    """Return the message for code that was stopped at its time limit."""
    return f"{_TIMEOUT_PREFIX} after {seconds:g} seconds. Is there an endless loop?"


def describe_exception(error: BaseException) -> str:
    """Return a message that says what went wrong, and on which of the reader's lines if that is known.

    A page looks for "Python cannot read line N:" and "See line N:" in the message, to mark that line in the editor.
    """
    if isinstance(error, StopUserCode):
        return str(error)

    # An error from the openai package carries the API's error object as its `body`.
    api_message = error_message({"error": getattr(error, "body", None)})
    if api_message:
        reason = api_message.removeprefix("PTC Lab stand-in: ").removesuffix(_ADVICE_FOR_LIBRARY_USERS).rstrip(".")
        return _with_hint(f"{_REFUSAL_PREFIX}: {reason}.")

    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, SyntaxError) and _is_about_a_cell(error, frames):
        return f"Python cannot read line {error.lineno or 1}: {error.msg}."

    hidden_frames, user_frames = _split_frames(frames)
    if isinstance(error, NameError) and error.name and frames and frames[-1] in hidden_frames:
        return f"This figure needs your cell to define {error.name}."

    if isinstance(error, ToolError):
        message = f"A tool raised {_summarize(error)} {SEND_THE_ERROR}"
    else:
        message = _with_hint(f"Your code raised {_summarize(error)}")
    if user_frames:
        message += " " + point_at_line(user_frames[-1].lineno, user_frames[-1].line)
    return message


def point_at_line(number: int | None, text: str | None) -> str:
    """Return the words that send the reader to a line of their cell. They must come last in a message."""
    return f"See line {number}: {text}"


def describes_refusal(message: str) -> bool:
    """Tell whether a message from `describe_exception` is about a request that the stand-in refused."""
    return message.startswith(_REFUSAL_PREFIX)


def describes_timeout(message: str) -> bool:
    """Tell whether a message comes from `describe_timeout`."""
    return message.startswith(_TIMEOUT_PREFIX)


def require_plain_function(return_value: object) -> None:
    """Raise StopUserCode if this value shows that the reader's function was called, but its body has not run."""
    if inspect.iscoroutine(return_value):
        return_value.close()  # Otherwise Python warns that it was never awaited.
        raise StopUserCode("Your function is async, and the lesson does not await it. Define it with a plain def.")
    if inspect.isgenerator(return_value):
        raise StopUserCode("Your function has a yield, so calling it does not run it. Use return.")


def _split_frames(frames: list[FrameSummary]) -> tuple[list[FrameSummary], list[FrameSummary]]:
    """Return the frames that are in a lesson's hidden cells, and those that show a line of the reader's."""
    hidden_frames = []
    user_frames = []
    outside_libraries = [frame for frame in frames if not frame.filename.startswith(_LIBRARY_PATHS)]
    for index, frame in enumerate(outside_libraries):
        # In a notebook, a file name does not say whose cell it is. But a hidden cell reaches the reader's names
        # through a lambda, which then comes before all of the reader's frames.
        is_hidden_lambda = index == 0 and frame.name == "<lambda>" and not frame.filename.startswith(CELL_FILE_PREFIX)
        if frame.filename == LESSON_FILE or is_hidden_lambda:
            hidden_frames.append(frame)
        elif frame.line:
            user_frames.append(frame)
    return hidden_frames, user_frames


def _is_about_a_cell(error: SyntaxError, frames: list[FrameSummary]) -> bool:
    """Tell whether the text that Python cannot read is a cell, and not a string that the reader's code parsed."""
    if (error.filename or "").startswith(CELL_FILE_PREFIX):
        return True
    _hidden_frames, user_frames = _split_frames(frames)
    for frame in reversed(frames):
        if frame.filename.startswith(_OUR_PATH):
            return True
        if frame in user_frames:
            return False
    return True


def _summarize(error: BaseException) -> str:
    """Return the exception's type and the start of its message, as the end of a sentence."""
    message = shorten(error, _MAX_MESSAGE_LENGTH)
    summary = f"{type(error).__name__}: {message}".rstrip(": ")
    if summary.endswith((".", "?", "…")):
        return summary
    return f"{summary}."


def _with_hint(message: str) -> str:
    for pattern, hint in _HINTS.items():
        if re.search(pattern, message):
            return f"{message} {hint}"
    return message
