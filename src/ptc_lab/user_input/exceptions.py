"""What the reader's code raised, as a sentence."""

import sysconfig
import traceback
from pathlib import Path

from ..wire.sdk_objects import error_message

REFUSED = "The stand-in refused a request"
_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib")),
    str(Path(__file__).parent.parent),
    "<frozen",
)


class Stop(BaseException):
    """Ends the reader's code from outside. `except Exception` does not catch it."""


def endless(seconds: float) -> str:
    return f"Your code was still running after {seconds:g} seconds. Is there an endless loop?"


def told(error: BaseException) -> str:
    if isinstance(error, Stop):
        return str(error)
    if cause := error_message({"error": getattr(error, "body", None)}):
        return f"{REFUSED}: {cause}"
    own = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(_LIBRARIES)]
    if isinstance(error, NameError) and own and own[-1].name == "<lambda>":
        return f"This figure needs the cell above to define {error.name}."
    if isinstance(error, SyntaxError) and not own:
        return f"Python cannot read line {error.lineno or 1}: {error.msg}."
    what = f"{type(error).__name__}: {str(error).rstrip('.')[:200]}".rstrip(": ")
    if own and own[-1].line and own[-1].name != "<lambda>":
        return f"Your code raised {what}. See line {own[-1].lineno}: {own[-1].line}"
    return f"Your code raised {what}."
