"""Runs JavaScript programs in worker processes.

A program may hang, or crash its engine. In a separate process, that ends only the worker, and the next program gets a
new one. `worker.py` is the code of a worker.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from ..assets import IN_BROWSER
from ..wire.json_values import Json
from . import limits

_Worker = subprocess.Popen[bytes]
_WORKER_SCRIPT = Path(__file__).with_name("worker.py")
_INHERITED_VARIABLES = ("PATH", "PYTHONPATH", "PYTHONHOME", "HOME", "APPDATA", "SYSTEMROOT", "LD_LIBRARY_PATH")
"""The environment variables that Python needs to start. A worker gets no others, so it never sees an API key."""


class AnsweredCall(NamedTuple):
    """A call that a program made earlier, with the client's output for it."""

    name: str
    arguments: object
    output: object


class PausedCall(BaseModel):
    """A call whose output a paused program waits for."""

    name: str
    arguments: str
    line: int | None = None
    """The line of the program that made the call. Only the first call of a pause has it."""


class ProgramReport(BaseModel):
    """How far a program got."""

    status: Literal["paused", "completed", "incomplete", "diverged"]
    """A program has "diverged" if it made another call than the one that the history has next."""
    result: str = ""
    """What a completed program wrote, or why an incomplete one failed."""
    calls: list[PausedCall] = []
    answered_count: int = 0
    """How many of the program's calls have got their output."""


class ProgramRuntime:
    """A pool of worker processes, which are started when needed and then reused. Threads may share it."""

    def __init__(self) -> None:
        self._workers: set[_Worker] = set()
        self._idle_workers: list[_Worker] = []
        self._free_slots = threading.Semaphore(limits.WORKERS)

    def run(self, code: str, tools: Json, history: list[AnsweredCall], seed: int = 0, now: int = 0) -> ProgramReport:
        """Run a program from its start until it pauses at a new call, or ends.

        The program's earlier calls get their outputs from `history`. `tools` is described at the top of `harness.js`.
        `seed` is for `Math.random`, and `now` is the Unix time that `Date` shows.
        """
        job = {
            "code": code,
            "tools": tools,
            "seed": seed,
            "now": now * 1000,
            "maxCalls": limits.PROGRAM_CALLS,
            "maxOutput": limits.PROGRAM_OUTPUT_CHARACTERS,
            "history": history,  # must be last, so that a worker can see that one job continues another
        }
        return self._execute(json.dumps(job))

    def _execute(self, job: str) -> ProgramReport:
        job_line = job.encode() + b"\n"
        with self._free_slots:
            worker = self._take_worker()
            start_time = time.monotonic()
            report_line = _send_job(worker, job_line)
            try:
                report = ProgramReport.model_validate_json(report_line)
            except ValidationError:
                self._stop_worker(worker)
                return _report_lost_worker(elapsed_seconds=time.monotonic() - start_time)
            self._idle_workers.append(worker)
            return report

    def warm_up(self) -> None:
        """Start a worker if there is none, so that the first program need not wait for one."""
        if not self._workers:
            self._idle_workers.append(self._take_worker())

    def close(self) -> None:
        """Stop all workers. A later `run` starts a new one."""
        for worker in list(self._workers):
            self._stop_worker(worker)

    def _take_worker(self) -> _Worker:
        """Return an idle worker that is still alive, or else a new one."""
        while True:
            # Checking the list first would be a race: another thread could take the last worker in between.
            try:
                worker = self._idle_workers.pop()
            except IndexError:
                return self._start_worker()
            if worker.poll() is None:
                return worker
            self._stop_worker(worker)

    def _start_worker(self) -> _Worker:
        environment = {"TZ": "UTC"}
        for name in _INHERITED_VARIABLES:
            if name in os.environ:
                environment[name] = os.environ[name]
        # -P keeps this folder off the worker's import path, where its modules could hide others of the same name.
        worker = subprocess.Popen(
            [sys.executable, "-P", _WORKER_SCRIPT, str(limits.PROGRAM_SECONDS), str(limits.MEMORY_BYTES)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )
        self._workers.add(worker)
        return worker

    def _stop_worker(self, worker: _Worker) -> None:
        self._workers.discard(worker)
        # Leaving the `with` block closes the worker's pipes, and waits for the process to end.
        with suppress(OSError), worker:
            worker.kill()


def _send_job(worker: _Worker, job_line: bytes) -> bytes:
    """Send a job to a worker, and return the line with its report. The line is empty if the worker has ended."""
    assert worker.stdin and worker.stdout
    try:
        worker.stdin.write(job_line)
        worker.stdin.flush()
        return worker.stdout.readline()
    except (OSError, ValueError):
        return b""


def _report_lost_worker(elapsed_seconds: float) -> ProgramReport:
    """Return the report for a program whose worker gave no valid report."""
    if elapsed_seconds >= limits.PROGRAM_SECONDS:
        cause = f"The program ran past the time limit of {limits.PROGRAM_SECONDS:g} s."
    else:
        cause = "The program broke the engine."
    return ProgramReport(status="incomplete", result=cause)


class BrowserRuntime(ProgramRuntime):
    """Runs programs inside a page, on the same engine compiled to WebAssembly. site/python_worker.js provides it."""

    def _execute(self, job: str) -> ProgramReport:
        harness = Path(__file__).with_name("harness.js").read_text(encoding="utf-8")
        start_time = time.monotonic()
        report = import_module("page_worker").runProgram(harness, job, limits.PROGRAM_SECONDS, limits.MEMORY_BYTES)
        try:
            return ProgramReport.model_validate_json(report)
        except ValidationError:
            return _report_lost_worker(elapsed_seconds=time.monotonic() - start_time)

    def warm_up(self) -> None:
        """Do nothing, since the page has loaded the engine already."""


SHARED_RUNTIME = BrowserRuntime() if IN_BROWSER else ProgramRuntime()
"""The runtime of all clients inside this process. Nothing says when such a client is done, so it is closed at exit."""
atexit.register(SHARED_RUNTIME.close)
