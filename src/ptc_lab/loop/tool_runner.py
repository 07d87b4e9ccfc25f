"""Runs the calls of one response at the same time, with a limit on their number and a timeout for each.

Each call is taken by a worker thread. A blocking tool runs there. An async tool runs on an event loop, while its worker
waits for it. The threads are daemons, so a tool that hangs does not keep the process alive. That is why we do not use
ThreadPoolExecutor, which waits for its threads at exit.

All the bookkeeping happens on the caller's thread. A call's thread only stores its outcome and says that it is done.
"""

import asyncio
import inspect
import math
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from queue import Empty, SimpleQueue
from typing import Protocol

from ..assets import IN_BROWSER
from ..wire.items import Call
from .dispatch import Job
from .event_loops import background_loop, mark_blocked_by_run, suspect_stuck
from .journal import Journal
from .outcomes import Outcome, failed, interrupted, log, raised, succeeded

_current_call: ContextVar[Call] = ContextVar("ptc_lab.current_call")


def current_call() -> Call:
    """Return the call that this tool is running for.

    A call that waited for approval has the same `call_id` however often its state is resumed, so a tool can use that
    as an idempotency key. Raises LookupError outside a tool.
    """
    try:
        return _current_call.get()
    except LookupError:
        raise LookupError("current_call() works only inside a tool that run or resume has called") from None


class Listener(Protocol):
    """Is told about each call, on the caller's thread."""

    def call_starts(self, job: Job) -> None:
        """Note that a call is about to start."""

    def call_did_not_start(self, job: Job) -> None:
        """Note that we never called the tool, because the journal failed or the run was stopped.

        Another resume may have called it. The job's `was_started_before` then says so.
        """

    def call_ended(self, job: Job, outcome: Outcome) -> None:
        """Note how a call has ended: with a result, or with a failure."""


class ToolRunner:
    """Call `advance` until it returns False, with `wait` or `wait_async` in between. Always call `stop` at the end.

    Async tools run on `loop`, or on a background loop if that is None.
    """

    def __init__(
        self,
        jobs: list[Job],
        listener: Listener,
        *,
        max_concurrency: int,
        journal: Journal | None,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self._not_started = deque(jobs)
        self._listener = listener
        self._max_concurrency = max_concurrency
        self._journal = journal
        self._loop = loop
        self._context = copy_context()
        if loop is None:
            self._context.run(mark_blocked_by_run)
        self._running: set[_Execution] = set()
        self._queued: deque[_Execution] = deque()
        self._finished: SimpleQueue[_Execution] = SimpleQueue()
        self._has_timeouts = any(job.tool and job.tool.timeout for job in jobs)
        self._async_wake_up = asyncio.Event()
        self._wake_up_is_sent = False

    def advance(self) -> bool:
        """Report the calls that have ended or timed out, and start more. Return whether any is still running."""
        self._async_wake_up.clear()
        self._wake_up_is_sent = False
        while not self._finished.empty():
            self._report(self._finished.get())
        if self._has_timeouts:
            self._give_up_overdue_calls()
        while self._not_started and len(self._running) < self._max_concurrency:
            self._admit(self._not_started.popleft())
        # Start workers until they have emptied the queue. A worker that finishes a call takes the next, so quick tools
        # need few threads, and slow ones get a thread each.
        while self._queued:
            if IN_BROWSER:
                self._work()  # Python in the browser has no threads, so calls run one after another
            else:
                threading.Thread(target=self._work, name="ptc-lab tool", daemon=True).start()
        return bool(self._running)

    def wait(self) -> None:
        """Block until a call has ended, or the next timeout is due."""
        with suppress(Empty):
            self._report(self._finished.get(timeout=self._seconds_to_next_timeout()))

    async def wait_async(self) -> None:
        """Do as `wait` does, without blocking the event loop."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._seconds_to_next_timeout()):
                await self._async_wake_up.wait()

    def stop(self) -> None:
        """Keep the outcomes that are there, and give up the calls that are still running, as after Ctrl-C."""
        self._queued.clear()
        for execution in list(self._running):
            if isinstance(execution.outcome, Outcome):
                self._report(execution)
                continue
            execution.abandon()
            if not execution.has_begun:  # it waited for a thread or for the journal, and now it never will begin
                self._listener.call_did_not_start(execution.job)

    def _admit(self, job: Job) -> None:
        execution = _Execution(job, self._context.copy(), self._choose_loop)
        # The listener hears of it first. If Ctrl-C comes in between, a call that never ran counts as started, which is
        # safe. The other order could run a call twice.
        self._listener.call_starts(job)
        self._running.add(execution)
        self._queued.append(execution)

    def _choose_loop(self) -> asyncio.AbstractEventLoop:
        return self._loop or background_loop()

    def _work(self) -> None:
        """Run calls on this thread, one after another, for as long as any waits for a thread."""
        while True:
            try:
                execution = self._queued.popleft()
            except IndexError:
                return
            execution.context.run(self._execute, execution)

    def _execute(self, execution: "_Execution") -> None:
        try:
            if self._journal is None:
                execution.outcome = execution.call_tool()
            else:
                execution.outcome = self._journal.run_once(
                    execution.job, execution.call_tool, lambda: execution.is_abandoned
                )
        except BaseException as error:  # the journal failed, or the tool asked to end the process
            execution.outcome = error
        self._finished.put(execution)
        if self._loop is not None and not self._wake_up_is_sent:
            self._wake_up_is_sent = True
            with suppress(RuntimeError):  # the loop has closed since the call timed out
                self._loop.call_soon_threadsafe(self._async_wake_up.set)

    def _report(self, execution: "_Execution") -> None:
        if execution not in self._running or execution.outcome is None:
            return  # it timed out, and was reported then
        if isinstance(execution.outcome, BaseException):
            raise execution.outcome
        self._listener.call_ended(execution.job, execution.outcome)
        self._running.remove(execution)

    def _give_up_overdue_calls(self) -> None:
        now = time.monotonic()
        for execution in list(self._running):
            if execution.deadline <= now and execution.outcome is None:
                call = execution.job.call
                log.warning("The tool %s timed out in call %s", call.name, call.call_id)
                execution.abandon()
                message = f"{call.name} timed out after {execution.timeout:g} s. It may still take effect."
                self._listener.call_ended(execution.job, failed(call, "timed_out", message))
                self._running.remove(execution)

    def _seconds_to_next_timeout(self) -> float | None:
        if not self._has_timeouts:
            return None
        deadline = min(execution.deadline for execution in self._running)
        return None if deadline == math.inf else max(deadline - time.monotonic(), 0)


class _Execution:
    """One call, from the moment that it is started."""

    def __init__(self, job: Job, context: Context, choose_loop: Callable[[], asyncio.AbstractEventLoop]) -> None:
        self.job = job
        self.context = context
        self.timeout = (job.tool.timeout if job.tool else None) or math.inf
        self.deadline = time.monotonic() + self.timeout
        self.outcome: Outcome | BaseException | None = None
        """An exception here is one that must end the whole run."""
        self.has_begun = False
        """Whether the tool may have been called."""
        self.is_abandoned = False
        self._choose_loop = choose_loop
        self._on_loop: tuple[asyncio.AbstractEventLoop, Future[object]] | None = None

    def call_tool(self) -> Outcome:
        job = self.job
        assert job.work is not None, "the journal answers a denied call"
        # `stop` sets `is_abandoned` and then reads `has_begun`. We set `has_begun` and then read `is_abandoned`. So
        # either `stop` sees that the call has begun, or we see the stop and do not call the tool.
        self.has_begun = True
        if self.is_abandoned:
            return interrupted(job.call)
        _current_call.set(job.call)
        try:
            value = job.work()
            if inspect.isawaitable(value):
                value = self._await(value)
        except (Exception, asyncio.CancelledError) as error:
            if self.is_abandoned and isinstance(error, CancelledError | asyncio.CancelledError):
                return interrupted(job.call)
            return raised(job.call, error)
        return succeeded(job.call, value, job.tool)

    def _await(self, awaitable: Awaitable[object]) -> object:
        """Run an async tool on the event loop, and block this thread until it has ended."""

        async def guarded() -> object:
            if self.is_abandoned:  # it timed out while the loop was busy, so it must not start now
                return _Exit(CancelledError())
            try:
                return await awaitable
            except (SystemExit, KeyboardInterrupt) as error:  # asyncio would let these stop the whole loop
                return _Exit(error)

        loop = self._choose_loop()
        future = asyncio.run_coroutine_threadsafe(guarded(), loop)
        self._on_loop = loop, future
        if self.is_abandoned:
            future.cancel()
        value = future.result()
        if isinstance(value, _Exit):
            raise value.error
        return value

    def abandon(self) -> None:
        """Stop waiting for the call. An async tool is cancelled. A blocking one cannot be, and is left behind."""
        self.is_abandoned = True
        if self._on_loop is not None:
            loop, future = self._on_loop
            future.cancel()
            suspect_stuck(loop)


class _Exit:
    """An exception that an async tool's task returns, for the call's thread to raise."""

    def __init__(self, error: BaseException) -> None:
        self.error = error
