"""The event loops on which a blocking `run` executes async tools.

Normally there is one, which lasts as long as the process. Tools may then share semaphores and connection pools between
runs. Another is made only while that one is stuck in a tool that blocks.
"""

import asyncio
import os
import threading
import time
from contextvars import ContextVar

_PING_SECONDS = 0.1


class BackgroundLoop:
    """An event loop on a daemon thread, so that a tool which hangs does not keep the process alive."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, name="ptc-lab async tools", daemon=True)
        self.has_answered_ping = threading.Event()
        self.has_answered_ping.set()
        self.ping_is_due = 0.0
        self.thread.start()


_loops: list[BackgroundLoop] = []
_lock = threading.Lock()
_blocked_threads: ContextVar[frozenset[threading.Thread]] = ContextVar("ptc_lab.blocked_threads", default=frozenset())


def mark_blocked_by_run() -> None:
    """Note, for the tools that this thread is about to start, that it is blocked until they end.

    That matters when an async tool itself calls `run`: its own loop cannot take the inner run's async tools.
    """
    _blocked_threads.set(_blocked_threads.get() | {threading.current_thread()})


def background_loop() -> asyncio.AbstractEventLoop:
    """Return the first background loop that can take work."""
    blocked_threads = _blocked_threads.get() | {threading.current_thread()}
    with _lock:
        for candidate in _loops:
            if candidate.thread in blocked_threads:
                continue
            if candidate.has_answered_ping.wait(candidate.ping_is_due - time.monotonic()):
                return candidate.loop
        _loops.append(BackgroundLoop())
        return _loops[-1].loop


def suspect_stuck(loop: asyncio.AbstractEventLoop) -> None:
    """Say that a call on this loop had to be given up. The loop gets no more work until it answers a ping."""
    for candidate in _loops:
        if candidate.loop is loop:
            candidate.ping_is_due = time.monotonic() + _PING_SECONDS
            candidate.has_answered_ping.clear()
            loop.call_soon_threadsafe(candidate.has_answered_ping.set)


def _forget_loops() -> None:
    """The child of a fork inherits none of the threads."""
    global _lock
    _loops.clear()
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_loops)
