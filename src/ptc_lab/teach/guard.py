"""Run the reader's own code so that whatever it does comes back as a sentence: no traceback, and no hang."""

import ctypes
import sysconfig
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import marimo as mo

from ..report.markup import Figure, draw, shorten
from ..wire.sdk import error_message

SECONDS = 10.0
REFUSED = "The stand-in refused a request"
_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib")),
    str(Path(__file__).parent.parent),
    "<frozen",
)

T = TypeVar("T")


class Stop(BaseException):
    """Ends the reader's code from outside. `except Exception` does not catch it."""


@dataclass
class Attempt(Generic[T]):
    value: T | None = None
    problem: str | None = None


def note(text: object) -> Figure:
    return draw("parts.problem", shorten(text))


def attempt(work: Callable[[], T], seconds: float | None = None) -> Attempt[T]:
    result: Attempt[T] = Attempt()

    def run() -> None:
        try:
            result.value = work()
        except BaseException as error:
            result.problem = _told(error)

    limit = seconds or SECONDS
    thread = mo.Thread(target=run, daemon=True)  # marimo's, so that a print shows under the cell
    thread.start()
    thread.join(limit)
    if not thread.is_alive():
        return result
    _interrupt(thread)
    return Attempt(problem=f"Your code was still running after {limit:g} seconds. Is there an endless loop?")


def _interrupt(thread: threading.Thread) -> None:
    """A bare `except` swallows one Stop, but sooner or later another lands outside its `try`."""

    def insist() -> None:
        while thread.is_alive():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Stop))
            thread.join(0.01)

    threading.Thread(target=insist, daemon=True).start()


def _told(error: BaseException) -> str:
    if isinstance(error, Stop):
        return str(error)
    if cause := error_message({"error": getattr(error, "body", None)}):
        return f"{REFUSED}: {cause}"
    own = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(_LIBRARIES)]
    if isinstance(error, NameError) and own and own[-1].name == "<lambda>":
        return f"This figure needs the cell above to define {error.name}."
    line = f" The line: {own[-1].line}" if own and own[-1].line and own[-1].name != "<lambda>" else ""
    return f"Your code raised {type(error).__name__}: {str(error).rstrip('.')[:400]}.{line}"
