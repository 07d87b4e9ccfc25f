"""A worker process, which runs JavaScript programs in the QuickJS engine.

`runtime.py` starts this file as a script, with the time limit and the memory limit as its arguments. The worker reads
jobs from stdin and writes reports to stdout, each as one line of JSON. `harness.js` describes both.
"""

import faulthandler
import json
import sys
import threading
from pathlib import Path
from typing import Any

import quickjs

_HARNESS = Path(__file__).with_name("harness.js").read_text(encoding="utf-8")

# The thread's stack is much larger than the engine's limit, so endless recursion throws an error and does not crash.
_ENGINE_STACK_BYTES = 2 * 2**20
_THREAD_STACK_BYTES = 64 * 2**20


class QuickJsEngine:
    """Runs one job at a time, and each program in a new QuickJS context.

    If a program pauses, its context is kept, because the next job usually continues it. That only saves time: running
    the program from its start with the same history gives the same report.
    """

    def __init__(self, memory_bytes: int) -> None:
        self._memory_bytes = memory_bytes
        self._context: Any = None
        self._step: Any = None
        """The harness's `step` function for the current program."""
        self._paused_job_prefix = ""
        """How the text of a job starts if that job continues the paused program. It is empty if none is paused."""

    def execute(self, job: str) -> str:
        """Run a job, and return its report. Both are JSON text."""
        try:
            report = self._run(job)
        except (quickjs.JSException, MemoryError) as error:
            report = json.dumps({"status": "incomplete", "result": _describe_engine_error(error)})

        if report.startswith('{"status":"paused"'):
            # The history is the last field of a job. A job that continues this one only adds to that list, so its
            # text is the same up to the closing brackets.
            self._paused_job_prefix = job.removesuffix("]}")
        else:
            self._paused_job_prefix = ""
            self._context = None
            self._step = None
        return report

    def _run(self, job: str) -> str:
        report = None
        if self._paused_job_prefix and job.startswith(self._paused_job_prefix):
            report = self._step(self._new_history(job))
        else:
            self._start_program(job)

        while not report:
            # The program runs until every promise that can settle has settled.
            while self._context.execute_pending_job():
                pass
            report = self._step()
        return str(report)

    def _new_history(self, job: str) -> str:
        """Return the entries that a job adds to the history of the paused job, as a JSON list."""
        rest_of_job = job.removeprefix(self._paused_job_prefix)
        entries = rest_of_job.removesuffix("]}").lstrip(", ")
        return f"[{entries}]"

    def _start_program(self, job: str) -> None:
        self._context = quickjs.Context()
        self._context.set_memory_limit(self._memory_bytes)
        self._context.set_max_stack_size(_ENGINE_STACK_BYTES)
        self._context.eval(_HARNESS)
        harness = self._context.get("harness")
        self._step = harness(self._context.parse_json(job))


def _describe_engine_error(error: Exception) -> str:
    first_line, _, _ = str(error).partition("\n")
    # An engine that is out of memory cannot make an error object, so it throws null.
    if first_line in ("", "null"):
        return "Out of memory."
    return first_line


def serve_jobs(time_limit: float, memory_bytes: int) -> None:
    """Run each job from stdin until stdin is closed. End the process if a job takes more than `time_limit` seconds."""
    engine = QuickJsEngine(memory_bytes)
    for line in sys.stdin.buffer:
        # A program can get around QuickJS's own time limit. This timer needs neither the GIL nor the parent process,
        # so it ends the worker even after the parent was killed.
        faulthandler.dump_traceback_later(time_limit, exit=True)
        report = engine.execute(line.decode().rstrip())
        sys.stdout.buffer.write(report.encode() + b"\n")
        sys.stdout.buffer.flush()
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    # Python can set the stack size only for a new thread.
    threading.stack_size(_THREAD_STACK_BYTES)
    options = {"time_limit": float(sys.argv[1]), "memory_bytes": int(sys.argv[2])}
    threading.Thread(target=serve_jobs, kwargs=options).start()
