"""The child process that runs programs: one JSON job a line in, one report a line out. Started as a script."""

import faulthandler
import json
import sys
import threading
from pathlib import Path
from typing import Any

import quickjs

HARNESS = Path(__file__).with_name("harness.js").read_text(encoding="utf-8")


def fresh_context(memory: int) -> Any:
    context = quickjs.Context()
    context.set_memory_limit(memory)
    context.set_max_stack_size(2**21)
    context.eval(HARNESS)
    return context


def execute(context: Any, job: str) -> str:
    try:
        step = context.get("harness")(context.parse_json(job))
        while True:
            while context.execute_pending_job():
                pass
            if report := step():
                return str(report)
    except (quickjs.JSException, MemoryError) as error:
        cause = str(error).partition("\n")[0]
        return json.dumps({"status": "incomplete", "result": "Out of memory." if cause in ("", "null") else cause})


def serve(seconds: float, memory: int) -> None:
    while True:
        context = fresh_context(memory)  # made while the parent is busy with the last report
        if not (job := sys.stdin.buffer.readline()):
            return
        # The engine's own time limit can be dodged from inside. This watchdog needs neither the GIL nor the parent,
        # so even an orphan ends.
        faulthandler.dump_traceback_later(seconds, exit=True)
        sys.stdout.buffer.write(execute(context, job.decode()).encode() + b"\n")
        sys.stdout.buffer.flush()
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    threading.stack_size(64 * 2**20)
    threading.Thread(target=serve, args=(float(sys.argv[1]), int(sys.argv[2]))).start()
