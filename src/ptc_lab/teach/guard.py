"""Run the reader's code safely. An exception or an endless loop becomes a message, and no request leaves the lesson."""

import signal
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from importlib import import_module
from types import FrameType
from typing import Generic, TypeVar

import marimo as mo

from ..assets import IN_BROWSER
from .user_errors import CELL_FILE_PREFIX, StopUserCode, describe_exception, describe_timeout

NO_NETWORK_MESSAGE = (
    "Your code tried to reach the network, so we stopped it before anything was sent. "
    "A lesson talks only to the stand-in: use the client or the transport that your function is given."
)
TIMEOUT_SECONDS = 10.0

T = TypeVar("T")

_is_readers_code = ContextVar("ptc_lab.is_readers_code", default=False)
_threads_before_attempts: list[list[threading.Thread]] = []
"""For each attempt that is running, the threads that it found. Any newer thread was started by the reader's code."""


@dataclass
class Attempt(Generic[T]):
    """The result of `attempt`."""

    value: T | None = None
    """What the code returned, or None if it failed."""
    problem: str | None = None
    """A message for the reader if the code raised an exception or ran out of time."""


def attempt(work: Callable[[], T], seconds: float | None = None) -> Attempt[T]:
    """Call `work`, and return its value or a description of what went wrong.

    The call is stopped after `seconds`, which is `TIMEOUT_SECONDS` by default, or as soon as it opens a connection.
    """
    timeout = seconds or TIMEOUT_SECONDS
    result: Attempt[T] = Attempt()

    def run() -> None:
        _is_readers_code.set(True)
        try:
            result.value = work()
        except BaseException as error:  # The reader's code may raise anything, even SystemExit.
            result.problem = describe_exception(error)

    if IN_BROWSER:
        _run_with_alarm(run, timeout)
    elif not _run_in_thread(run, timeout):
        return Attempt(problem=describe_timeout(timeout))
    return result


def _run_in_thread(run: Callable[[], None], timeout: float) -> bool:
    """Call `run` in another thread. Return whether it ended in time."""
    # With marimo's kind of thread, what the code prints appears under the cell.
    thread = mo.Thread(target=run, daemon=True)
    older_threads = threading.enumerate()
    _threads_before_attempts.append(older_threads)
    try:
        thread.start()
        thread.join(timeout)
    finally:
        _threads_before_attempts.remove(older_threads)
    if not thread.is_alive():
        return True
    # Stopping the thread can take a while, so the notebook does not wait for it.
    threading.Thread(target=_stop_thread, args=(thread,), daemon=True).start()
    return False


def _stop_thread(thread: threading.Thread) -> None:
    """Raise StopUserCode in the thread again and again, until the thread ends.

    Once is not enough, because a bare `except` in the reader's code would catch it. Sooner or later, one is raised
    outside that `try`.
    """
    import ctypes  # a page has neither this module nor threads

    thread_id = ctypes.c_ulong(thread.ident or 0)
    while thread.is_alive():
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(StopUserCode))
        thread.join(0.01)


def _run_with_alarm(run: Callable[[], None], timeout: float) -> None:
    """Call `run` in a page, which has no threads. After the timeout, the page sends SIGINT again and again."""

    def stop_readers_code(_signal_number: int, frame: FrameType | None) -> None:
        # Once the reader's code has ended, our own must be able to report that.
        while frame is not None and frame.f_code is not run.__code__:
            if frame.f_code.co_filename.startswith(CELL_FILE_PREFIX):
                raise StopUserCode(describe_timeout(timeout))
            frame = frame.f_back

    page_worker = import_module("page_worker")
    outer_handler = signal.signal(signal.SIGINT, stop_readers_code)
    page_worker.startAlarm(timeout)
    try:
        copy_context().run(run)
    finally:
        page_worker.stopAlarm()
        signal.signal(signal.SIGINT, outer_handler)


def _runs_readers_code() -> bool:
    """Tell whether this thread works for the reader. A thread that they start does not inherit the context variable."""
    thread = threading.current_thread()
    return _is_readers_code.get() or any(thread not in older_threads for older_threads in _threads_before_attempts)


def _refuse_connections(event: str, _arguments: tuple[object, ...]) -> None:
    """Stop the reader's code before it looks up a host or connects to one. Python calls this for every audit event.

    Loopback is refused too, because a local proxy or gateway would pass the request on, with the reader's key.
    """
    if event in ("socket.connect", "socket.getaddrinfo") and _runs_readers_code():
        caller_name = sys._getframe(1).f_code.co_name
        if not caller_name.endswith("socketpair"):  # on Windows, asyncio connects to itself in this way
            raise StopUserCode(NO_NETWORK_MESSAGE)


if not IN_BROWSER:  # a page has no sockets, and `page/no_network.py` refuses its requests
    sys.addaudithook(_refuse_connections)
