"""The child process that runs programs: one JSON job a line in, one report a line out. Started as a script."""

import faulthandler
import json
import sys
import threading
from pathlib import Path
from typing import Any

import quickjs

HARNESS = Path(__file__).with_name("harness.js").read_text(encoding="utf-8")


class Engine:
    """Each program gets a fresh context. The last one to pause is kept, since the next job usually continues it.

    That is only a shortcut: a run from the start, against the same history, gives the same report.
    """

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self.paused_job = ""
        self.context: Any = None
        self.step: Any = None

    def execute(self, job: str) -> str:
        try:
            report = self._advance(job)
        except (quickjs.JSException, MemoryError) as error:
            cause = str(error).partition("\n")[0]
            cause = "Out of memory." if cause in ("", "null") else cause
            report = json.dumps({"status": "incomplete", "result": cause})
        # A job ends with its history, so one that continues it has the same text up to the closing brackets.
        self.paused_job = job.removesuffix("]}") if report.startswith('{"status":"paused"') else ""
        if not self.paused_job:
            self.context = self.step = None
        return report

    def _advance(self, job: str) -> str:
        if self.paused_job and job.startswith(self.paused_job):
            report = self.step(f"[{job[len(self.paused_job) : -1].lstrip(', ')}")
        else:
            self.context, report = quickjs.Context(), None
            self.context.set_memory_limit(self.memory)
            self.context.set_max_stack_size(2**21)
            self.context.eval(HARNESS)
            self.step = self.context.get("harness")(self.context.parse_json(job))
        while not report:
            while self.context.execute_pending_job():
                pass
            report = self.step()
        return str(report)


def serve(seconds: float, memory: int) -> None:
    engine = Engine(memory)
    for line in sys.stdin.buffer:
        # The engine's own time limit can be dodged from inside. This watchdog needs neither the GIL nor the parent,
        # so even an orphan ends.
        faulthandler.dump_traceback_later(seconds, exit=True)
        sys.stdout.buffer.write(engine.execute(line.decode().rstrip()).encode() + b"\n")
        sys.stdout.buffer.flush()
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    threading.stack_size(64 * 2**20)
    threading.Thread(target=serve, args=(float(sys.argv[1]), int(sys.argv[2]))).start()
