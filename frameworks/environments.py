"""One environment for each package, and scripts run inside it, apart from the user's keys and settings."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
INSTALL_SECONDS, RUN_SECONDS = 900, 180
_INHERITED = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH")
_SETTINGS = {
    "OPENAI_API_KEY": "none",
    "NO_PROXY": "127.0.0.1",  # macOS and Windows name a proxy outside the environment
    "PYTHON_DOTENV_DISABLED": "1",  # litellm looks for a .env in every folder above its own
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OPENHANDS_SUPPRESS_BANNER": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}

Done = subprocess.CompletedProcess[str]
Start = Callable[[Sequence[str], str, Path], Done]
"""Takes the arguments, the base URL and the working folder."""


class Failure(Exception):
    """Nothing was measured, so nothing may be written."""


def package_of(requirement: str) -> str:
    return re.split(r"[\[=]", requirement)[0]


def install(
    requirements: Sequence[str], python: str | None, *, npm: bool, latest: bool, name: str | None = None
) -> tuple[Path, str]:
    """Make the environment, or bring it up to date. Returns its folder, and the version of the first requirement.

    The folder is named after that requirement, unless it is given a `name`.
    """
    package = package_of(requirements[0])
    folder = HERE / ".envs" / (name or package)
    if npm:
        wanted = [f"{package_of(each)}@latest" if latest else each.replace("==", "@") for each in requirements]
        command = [shutil.which("npm") or "npm", "install", "--prefix", folder, "--engine-strict", "--ignore-scripts"]
        succeeded(_run([*command, "--no-package-lock", "--no-audit", *wanted], INSTALL_SECONDS))
        return folder, json.loads((folder / "node_modules" / package / "package.json").read_bytes())["version"]
    uv, interpreter = os.environ.get("UV") or "uv", interpreter_of(folder)
    wanted = ["--upgrade", *(each.split("==")[0] for each in requirements)] if latest else requirements
    for command in (
        [uv, "venv", "--allow-existing", "--no-project", "--python", python or sys.executable, folder],
        [uv, "pip", "install", "--python", interpreter, *wanted],
    ):
        succeeded(_run(command, INSTALL_SECONDS))
    ask = f"from importlib.metadata import version; print(version({package!r}))"
    return folder, succeeded(_run([interpreter, "-I", "-c", ask], RUN_SECONDS)).strip()


def interpreter_of(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def execute(environment: Path, script: Path, *, stdin: str = "") -> Done:
    with empty_home() as (home, env):
        return _run([*_python(environment), script], RUN_SECONDS, env=env, cwd=home, input=stdin)


@contextmanager
def starter(environment: Path, script: Path) -> Iterator[Start]:
    """A function that runs the script in a new process. On Linux, Python's slow imports are done once, and forked."""
    with empty_home() as (home, env):
        if script.suffix == ".mjs":
            command = ["node", shutil.copy(script, environment)]  # node looks for packages beside the script
        elif sys.platform != "linux":
            command = [*_python(environment), script]
        else:
            with _warm([*_python(environment), "--warm", script], env=env, cwd=home) as start:
                yield start
            return
        yield lambda arguments, url, folder: _run(
            [*command, *arguments], RUN_SECONDS, env=env | {"OPENAI_BASE_URL": url}, cwd=folder
        )


@contextmanager
def _warm(command: Sequence[Any], **options: Any) -> Iterator[Start]:
    def start(arguments: Sequence[str], url: str, folder: Path) -> Done:
        job = {"arguments": arguments, "url": url, "folder": str(folder), "seconds": RUN_SECONDS}
        with suppress(BrokenPipeError):
            os.write(parent.stdin.fileno(), f"{json.dumps(job)}\n".encode())
        if not (code := parent.stdout.readline()):
            raise Failure(f"The imports of {command[-1]} failed.")
        printed = [(folder / name).read_text(encoding="utf-8", errors="replace") for name in ("stdout", "stderr")]
        return subprocess.CompletedProcess([command[-1], *arguments], int(code), *printed)

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as parent:
        yield start


@contextmanager
def empty_home() -> Iterator[tuple[str, dict[str, str]]]:
    """An empty home folder, and variables that name it and hold a dummy key."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        yield home, inherited | _SETTINGS | {"HOME": home, "USERPROFILE": home, "NODE_COMPILE_CACHE": home}


def _python(environment: Path) -> list[object]:
    return [interpreter_of(environment), "-I", "-X", "utf8", HERE / "offline.py"]


def succeeded(done: Done) -> str:
    if done.returncode:
        raise failure(done, f"it exited with {done.returncode}")
    return done.stdout


def failure(done: Done, cause: object) -> Failure:
    return Failure(f"{done.stdout[-1000:]}{done.stderr[-4000:]}\n{' '.join(map(str, done.args))}\nfailed: {cause}")


def _run(command: Sequence[object], seconds: int, **options: Any) -> Done:
    try:
        return subprocess.run(
            list(map(str, command)), capture_output=True, encoding="utf-8", errors="replace", timeout=seconds, **options
        )
    except FileNotFoundError:
        raise Failure(f"{command[0]} was not found. Put it on PATH; uv's path may also be in UV.") from None
    except subprocess.TimeoutExpired as error:
        raise Failure(str(error)) from None
