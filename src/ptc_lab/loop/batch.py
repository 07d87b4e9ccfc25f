"""Run a response's calls at once: blocking tools on threads, async ones on one event loop."""

import asyncio
import inspect
import os
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Self

from ..wire.items import CallOutput
from .dispatch import Job, log

MAX_THREADS = 128

_loops: dict[tuple[int, int], asyncio.AbstractEventLoop] = {}
_making = threading.Lock()
_thread = threading.local()


def shared_loop() -> asyncio.AbstractEventLoop:
    """The loop for `run`'s async tools. It outlives the run, as their semaphores and connection pools do.

    An async tool that itself calls `run` blocks its loop, so that inner run gets the next one.
    """
    depth = getattr(_thread, "depth", 0)

    def serve(loop: asyncio.AbstractEventLoop) -> None:
        _thread.depth = depth + 1
        loop.run_forever()

    with _making:
        if (key := (os.getpid(), depth)) not in _loops:
            _loops[key] = asyncio.new_event_loop()
            threading.Thread(target=serve, args=[_loops[key]], name="ptc-lab async tools", daemon=True).start()
        return _loops[key]


class Batch:
    """Leaving the block starts no more calls, and settles each one that had started.

    The threads are daemons, so a tool that hangs past its timeout does not keep the process alive.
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
        self._jobs, self._settle, self._eager = jobs, settle, eager
        self._loop = loop
        self._context = copy_context()
        self._lock = threading.Lock()
        self._queue = deque(job for job in jobs if not job.is_async)
        self._running: dict[Job, float] = {}
        """Since when."""
        self._tasks: dict[Job, Future[None]] = {}
        self._finished: list[tuple[Job, CallOutput]] = []
        self._fatal: BaseException | None = None
        self._signal: Future[None] | None = None
        self._threads, self._starting, self._stopped = 0, False, False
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
        with self._lock:
            self._stopped, self._signal = True, None
            self._queue.clear()
            self._finished += [(job, job.unfinished("was interrupted")) for job in self._running]
            self._running.clear()
        for task in list(self._tasks.values()):
            task.cancel()
        self._hand_over()

    def news(self) -> Future[None]:
        """Done once `collect` has something to do. Wait for it no longer than `patience`."""
        signal: Future[None] = Future()
        with self._lock:
            self._signal = signal
            self._wake()
        return signal

    @property
    def patience(self) -> float | None:
        return self._shortest and max(self._due - time.monotonic(), 0)

    def collect(self) -> None:
        if self._shortest and time.monotonic() >= self._due:
            self._expire(self._shortest)
        self._hand_over()
        if self._fatal:
            raise self._fatal

    def _hand_over(self) -> None:
        while self._finished:
            with self._lock:
                ready = len(self._finished)
            for job, output in self._finished[:ready]:  # an interrupt in between loses none: settling twice is harmless
                self._settle(job, output)
            with self._lock:
                del self._finished[:ready]
                self.left -= ready

    def _expire(self, shortest: float) -> None:
        now = time.monotonic()
        with self._lock:
            ends = {job: since + job.tool.timeout for job, since in self._running.items() if job.tool.timeout}
        self._due = min([now + shortest, *(end for end in ends.values() if end > now)])
        for job in (job for job, end in ends.items() if end <= now):
            if self._finish(job, job.unfinished(f"timed out after {job.tool.timeout:g} s")):
                log.warning("The tool %s timed out in call %s", job.tool.name, job.call.call_id)
                if job in self._tasks:
                    self._tasks[job].cancel()
                else:  # its thread is lost to us
                    with self._lock:
                        self._threads -= 1
                    self._add_thread()

    def _wake(self) -> None:
        ready = len(self._finished)
        if self._signal and (self._fatal or ready == self.left or (self._eager and ready)):
            self._signal.set_result(None)
            self._signal = None

    def _finish(self, job: Job, output: CallOutput) -> bool:
        """False if it comes too late."""
        with self._lock:
            if self._running.pop(job, None) is None:
                return False
            self._finished.append((job, output))
            self._wake()
            return True

    def _fail(self, error: BaseException) -> None:
        """A tool asked to end the process. That is for the caller's thread to do."""
        with self._lock:
            self._fatal, self._stopped = error, True
            self._queue.clear()
            self._wake()

    def _add_thread(self) -> None:
        """Each thread adds the next, so quick tools need few, and slow ones soon have one each."""
        with self._lock:
            if not self._queue or self._starting or self._threads >= MAX_THREADS:
                return
            self._threads, self._starting = self._threads + 1, True
        threading.Thread(target=self._serve, name="ptc-lab tool", daemon=True).start()

    def _serve(self) -> None:
        self._starting = False
        while True:
            with self._lock:
                if not self._queue:
                    return None
                job = self._queue.popleft()
                self._running[job] = time.monotonic()
            self._add_thread()
            try:
                value = self._context.copy().run(job.work)
                if inspect.isawaitable(value):  # an async function under a plain decorator
                    self._context.copy().run(self._launch, job, value)
                    continue
                output = job.returned(value)
            except (Exception, asyncio.CancelledError) as error:
                output = job.raised(error)
            except BaseException as error:
                return self._fail(error)
            if not self._finish(job, output):
                return None

    def _launch(self, job: Job, begun: Awaitable[object] | None) -> None:
        self._tasks[job] = asyncio.run_coroutine_threadsafe(self._await(job, begun), self._loop())

    async def _await(self, job: Job, begun: Awaitable[object] | None) -> None:
        with self._lock:
            if self._stopped:
                return
            if begun is None:
                self._running[job] = time.monotonic()
        try:
            self._finish(job, job.returned(await (begun or job.work())))
        except (Exception, asyncio.CancelledError) as error:
            if job in self._running:  # or else the cancellation is our own
                self._finish(job, job.raised(error))
        except BaseException as error:
            self._fail(error)
