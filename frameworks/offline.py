"""Run a script, and end it if it reaches for any host but this machine: python offline.py SCRIPT [ARGUMENT...]

With --warm before SCRIPT, import what it imports, once, and fork a run for each JSON line on standard input.
"""

import ast
import atexit
import gc
import json
import os
import runpy
import signal
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

LOCAL = (None, "127.0.0.1", b"127.0.0.1", "::1", "localhost")


def watch(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOCAL:
        traceback.print_stack()
        print(f"Stopped before it reached {host}. Switch this look-up off in environments.py.", file=sys.stderr)
        sys.stderr.flush()
        os._exit(3)  # a library would catch an exception and carry on


def fork_runs(script: str) -> list[str]:
    """Returns in each child, with its arguments. The parent prints each child's exit code."""
    codes = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    imports = [
        each for each in ast.parse(Path(script).read_bytes()).body if isinstance(each, ast.Import | ast.ImportFrom)
    ]
    exec(compile(ast.Module(imports, []), script, "exec"), {})
    used = Path("modules").resolve()
    used.touch()
    for line in sys.stdin:
        job = json.loads(line)
        for name in used.read_text().split():  # what the last run imported on first use
            with suppress(ImportError):
                import_module(name)
        sys.stdout.flush()
        gc.freeze()
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=codes, flush=True)
            continue
        atexit.register(lambda: used.write_text(" ".join(sys.modules)))
        signal.alarm(job["seconds"])
        os.chdir(job["folder"])
        os.environ["OPENAI_BASE_URL"] = job["url"]
        for number, name in enumerate(("stdout", "stderr"), start=1):
            os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
        return job["arguments"]
    sys.exit()


if __name__ == "__main__":
    sys.addaudithook(watch)
    sys.path.append(str(Path(__file__).resolve().parents[1] / "src"))
    del sys.argv[0]
    if sys.argv[0] == "--warm":
        sys.argv = [sys.argv[1], *fork_runs(sys.argv[1])]
    runpy.run_path(sys.argv[0], run_name="__main__")
