"""Run a Python script, and end it if it tries to reach any host but this machine.

    python offline.py SCRIPT [ARGUMENT...]
    python offline.py --fork SCRIPT

With --fork, this process imports the script's libraries once, and then reads jobs from standard input. A job is a line
of JSON with `arguments`, `url`, `folder` and `seconds`. For each job, a forked child runs the script in that folder,
and writes its output to the files `stdout` and `stderr` there. This process then prints the child's exit code.

This file runs in a framework's environment, so it uses only the standard library.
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

EXIT_REMOTE_HOST = 3

_ALLOWED_HOSTS = (None, "127.0.0.1", b"127.0.0.1", "::1", "localhost")
_STDOUT = 1
_STDERR = 2


def exit_on_remote_host(event: str, arguments: tuple[Any, ...]) -> None:
    """End the process if it is about to look up or contact another host. This is a hook for `sys.addaudithook`."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host in _ALLOWED_HOSTS:
        return
    traceback.print_stack()
    message = f"The script was stopped before it reached {host}. Turn this look-up off in environments.py."
    print(message, file=sys.stderr)
    sys.stderr.flush()
    os._exit(EXIT_REMOTE_HOST)  # a library would catch an exception and carry on


def fork_for_each_job(script: str) -> list[str]:
    """Fork a child for each job on standard input, one at a time.

    This returns only in a child, with the arguments of its job. The parent exits when there are no more jobs.
    """
    # Standard output is kept for the exit codes. Whatever a library prints on import goes to standard error.
    exit_codes = os.fdopen(os.dup(_STDOUT), "w")
    os.dup2(_STDERR, _STDOUT)
    _run_imports_of(script)

    # Libraries import more modules when they are first used. Each child lists its modules in this file, and the
    # parent imports them, so that the next child does not have to.
    module_list = Path("modules").resolve()
    module_list.touch()

    for line in sys.stdin:
        job = json.loads(line)
        _import_listed_modules(module_list)
        sys.stdout.flush()  # or the child would print what is buffered again
        gc.freeze()  # so that the child's garbage collector skips the parent's objects

        child_id = os.fork()
        if child_id == 0:
            _prepare_child(job, module_list)
            return job["arguments"]
        _, status = os.waitpid(child_id, 0)
        print(os.waitstatus_to_exitcode(status), file=exit_codes, flush=True)
    sys.exit()


def _run_imports_of(script: str) -> None:
    """Run a script's top-level import statements, and nothing else of it."""
    statements = ast.parse(Path(script).read_bytes()).body
    imports = [statement for statement in statements if isinstance(statement, ast.Import | ast.ImportFrom)]
    code = compile(ast.Module(imports, []), script, "exec")
    exec(code, {})


def _import_listed_modules(module_list: Path) -> None:
    for name in module_list.read_text().split():
        with suppress(ImportError):
            import_module(name)


def _prepare_child(job: dict[str, Any], module_list: Path) -> None:
    """Give a forked child its time limit, its folder, its base URL and its output files."""
    atexit.register(lambda: module_list.write_text(" ".join(sys.modules)))
    signal.alarm(job["seconds"])
    os.chdir(job["folder"])
    os.environ["OPENAI_BASE_URL"] = job["url"]
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    os.dup2(os.open("stdout", flags), _STDOUT)
    os.dup2(os.open("stderr", flags), _STDERR)


def main() -> None:
    """Run the script that the command line names."""
    sys.addaudithook(exit_on_remote_host)
    # The recipes import ptc_lab, which is not installed in a framework's environment.
    sys.path.append(str(Path(__file__).resolve().parents[1] / "src"))

    if sys.argv[1] == "--fork":
        script = sys.argv[2]
        arguments = fork_for_each_job(script)
    else:
        script = sys.argv[1]
        arguments = sys.argv[2:]
    sys.argv = [script, *arguments]
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
