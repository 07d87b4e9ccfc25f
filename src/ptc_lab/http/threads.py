"""Runs work that uses the store on a thread, so that it blocks neither the event loop nor other requests."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

import anyio.to_thread

_Result = TypeVar("_Result")
_MAX_THREADS = 1024


class OnAThread(Protocol):
    """A function that runs work on a thread. `asyncio.to_thread` is one, and `on_anyio_thread` is another."""

    def __call__(self, work: Callable[[], _Result], /) -> Awaitable[_Result]: ...


async def on_anyio_thread(work: Callable[[], _Result]) -> _Result:
    """Run work on a thread, from the user's event loop. We use anyio, since that loop may be trio's.

    Each call has a limiter of its own, so that requests which wait for a slow store do not use up the user's threads.
    """
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))


def allow_many_threads() -> None:
    """Let `asyncio.to_thread` start a thread for each waiting request. Call this only on an event loop of our own.

    By default it has only a few threads, so a few requests that wait for a slow store would delay all the others.
    """
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MAX_THREADS))
