"""Run the reader's own code so that whatever it does comes back as a sentence: no traceback, and no hang."""

import ctypes
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import marimo as mo

from ..user_input.exceptions import Stop, endless, told

SECONDS = 10.0

T = TypeVar("T")


@dataclass
class Attempt(Generic[T]):
    value: T | None = None
    problem: str | None = None


def attempt(work: Callable[[], T], seconds: float | None = None) -> Attempt[T]:
    result: Attempt[T] = Attempt()

    def run() -> None:
        try:
            result.value = work()
        except BaseException as error:
            result.problem = told(error)

    limit = seconds or SECONDS
    thread = mo.Thread(target=run, daemon=True)  # marimo's, so that a print shows under the cell
    thread.start()
    thread.join(limit)
    if not thread.is_alive():
        return result
    _interrupt(thread)
    return Attempt(problem=endless(limit))


def _interrupt(thread: threading.Thread) -> None:
    """A bare `except` swallows one Stop, but sooner or later another lands outside its `try`."""

    def insist() -> None:
        while thread.is_alive():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Stop))
            thread.join(0.01)

    threading.Thread(target=insist, daemon=True).start()
