"""Run a response's calls at once: blocking tools on threads, async ones on one event loop."""

import asyncio
import inspect
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from typing import Self

from ..wire.items import CallOutput
from .dispatch import Job, log
from .threads import MAX_THREADS, on_a_thread


class Batch:
    """Leaving the block starts no more calls, and settles each one that had started.

    The threads share only atomic operations of deques and dicts, so an interrupt can leave no lock held.
    """

    def __init__(
        self,
        jobs: list[Job],
        loop: Callable[[], asyncio.AbstractEventLoop],
        settle: Callable[[Job, CallOutput], None],
        *,
        eager: bool,
    ) -> None:
        """`eager` wakes the driver for each finished call, and not only for the last."""
        self.left = len(jobs)
        self._jobs, self._loop, self._settle, self._eager = jobs, loop, settle, eager
        self._context = copy_context()
        self._queue = deque(job for job in jobs if not job.is_async)
        self._running: dict[Job, float] = {}
        """Since when."""
        self._tasks: dict[Job, Future[None]] = {}
        self._outputs: dict[Job, CallOutput] = {}
        """The first for each job counts."""
        self._fresh: deque[Job] = deque()
        self._signals: deque[Future[None]] = deque(maxlen=1)
        self._fatal: BaseException | None = None
        self._stopped = False
        self._places, self._starting = threading.Semaphore(MAX_THREADS), threading.Lock()
        self._shortest = min((job.tool.timeout for job in jobs if job.tool.timeout), default=None)
        self._due = time.monotonic() + (self._shortest or 0)

    def __enter__(self) -> Self:
        return self

    def start(self) -> None:
        self._add_thread()
        for job in self._jobs:
            if job.is_async:
                self._launch(job, None)

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._signals.clear()
        if self.left:
            for job in self._running.copy():
                self._finish(job, job.unfinished("was interrupted"))
            for task in self._tasks.copy().values():
                task.cancel()
            for job, output in self._outputs.copy().items():  # settling one twice is harmless
                self._settle(job, output)

    def news(self) -> Future[None]:
        """Done once `collect` has something to do. Wait for it no longer than `patience`."""
        signal: Future[None] = Future()
        self._signals.append(signal)
        self._wake()
        return signal

    @property
    def patience(self) -> float | None:
        return self._shortest and max(self._due - time.monotonic(), 0)

    def collect(self) -> None:
        if self._shortest and time.monotonic() >= self._due:
            self._expire(self._shortest)
        while self._fresh:
            job = self._fresh.popleft()
            self._settle(job, self._outputs[job])
            self.left -= 1
        if self._fatal:
            raise self._fatal

    def _expire(self, shortest: float) -> None:
        now = time.monotonic()
        ends = {job: since + job.tool.timeout for job, since in self._running.copy().items() if job.tool.timeout}
        self._due = min([now + shortest, *(end for end in ends.values() if end > now)])
        for job in (job for job, end in ends.items() if end <= now):
            if self._finish(job, job.unfinished(f"timed out after {job.tool.timeout:g} s")):
                log.warning("The tool %s timed out in call %s", job.tool.name, job.call.call_id)
                if job in self._tasks:
                    self._tasks[job].cancel()
                else:  # its thread is lost to us
                    self._places.release()
                    self._add_thread()

    def _wake(self) -> None:
        if self._fatal or len(self._fresh) >= (1 if self._eager else self.left):
            with suppress(IndexError):
                self._signals.popleft().set_result(None)

    def _begin(self, job: Job) -> bool:
        """In this order, a stop either sees the job or is seen by it."""
        self._running[job] = time.monotonic()
        if self._stopped:
            self._running.pop(job, None)
        return not self._stopped

    def _finish(self, job: Job, output: CallOutput) -> bool:
        """False if it comes too late."""
        if self._outputs.setdefault(job, output) is not output:
            return False
        self._running.pop(job, None)
        self._fresh.append(job)
        self._wake()
        return True

    def _fail(self, error: BaseException) -> None:
        """A tool asked to end the process. That is for the caller's thread to do."""
        self._fatal, self._stopped = error, True
        self._wake()

    def _add_thread(self) -> None:
        """One at a time, so quick tools need few threads, and slow ones soon have one each."""
        if self._queue and self._starting.acquire(blocking=False):
            if self._places.acquire(blocking=False):
                on_a_thread(self._serve)
            else:
                self._starting.release()

    def _serve(self) -> None:
        self._starting.release()
        for job in self._taken():
            self._add_thread()
            if not self._begin(job):
                return
            try:
                value = self._context.copy().run(job.work)
                if inspect.isawaitable(value):  # an async function under a plain decorator
                    self._context.copy().run(self._launch, job, value)
                    continue
                output = job.returned(value)
            except (Exception, asyncio.CancelledError) as error:
                output = job.raised(error)
            except BaseException as error:
                self._fail(error)
                return
            if not self._finish(job, output):
                return

    def _taken(self) -> Iterator[Job]:
        with suppress(IndexError):
            while not self._stopped:
                yield self._queue.popleft()

    def _launch(self, job: Job, begun: Awaitable[object] | None) -> None:
        self._tasks[job] = asyncio.run_coroutine_threadsafe(self._await(job, begun), self._loop())

    async def _await(self, job: Job, begun: Awaitable[object] | None) -> None:
        if not self._begin(job):
            return
        try:
            self._finish(job, job.returned(await (begun or job.work())))
        except (Exception, asyncio.CancelledError) as error:
            if job not in self._outputs:  # or else the cancellation is our own
                self._finish(job, job.raised(error))
        except BaseException as error:
            self._fail(error)
