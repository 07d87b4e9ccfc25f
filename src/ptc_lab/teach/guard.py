"""Run the reader's code so that an exception or an endless loop becomes a message, and the notebook keeps working."""

import ctypes
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import marimo as mo

from .user_errors import StopUserCode, describe_exception, describe_timeout

TIMEOUT_SECONDS = 10.0

T = TypeVar("T")


@dataclass
class Attempt(Generic[T]):
    """The result of `attempt`."""

    value: T | None = None
    """What the code returned, or None if it failed."""
    problem: str | None = None
    """A message for the reader if the code raised an exception or ran out of time."""


def attempt(work: Callable[[], T], seconds: float | None = None) -> Attempt[T]:
    """Call `work` in another thread, and return its value or a description of what went wrong.

    The call is stopped after `seconds`, which is `TIMEOUT_SECONDS` by default.
    """
    timeout = seconds or TIMEOUT_SECONDS
    result: Attempt[T] = Attempt()

    def run() -> None:
        try:
            result.value = work()
        except BaseException as error:  # The reader's code may raise anything, even SystemExit.
            result.problem = describe_exception(error)

    # With marimo's kind of thread, what the code prints appears under the cell.
    thread = mo.Thread(target=run, daemon=True)
    thread.start()
    thread.join(timeout)
    if not thread.is_alive():
        return result

    # Stopping the thread can take a while, so the notebook does not wait for it.
    threading.Thread(target=_stop_thread, args=(thread,), daemon=True).start()
    return Attempt(problem=describe_timeout(timeout))


def _stop_thread(thread: threading.Thread) -> None:
    """Raise StopUserCode in the thread again and again, until the thread ends.

    Once is not enough, because a bare `except` in the reader's code would catch it. Sooner or later, one is raised
    outside that `try`.
    """
    thread_id = ctypes.c_ulong(thread.ident or 0)
    while thread.is_alive():
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(StopUserCode))
        thread.join(0.01)
