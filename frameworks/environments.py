"""Install each framework in an environment of its own, and run scripts there without the user's keys or settings.

Benchmarks import this module as `frameworks.environments`, so it must not import its neighbours.
"""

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
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
INSTALL_SECONDS = 900
RUN_SECONDS = 180

_INHERITED_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH")
_OFFLINE_VARIABLES = {
    "OPENAI_API_KEY": "none",
    "NO_PROXY": "127.0.0.1",  # macOS and Windows can name a proxy in the system's settings
    "PYTHON_DOTENV_DISABLED": "1",  # litellm looks for a .env in every folder above its own
    # The rest turn off telemetry, remote look-ups and banners.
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

FinishedProcess = subprocess.CompletedProcess[str]
ScriptRunner = Callable[[Sequence[str], str, Path], FinishedProcess]
"""Runs one script in a new process. It takes the script's arguments, the base URL and the working folder."""


class MeasurementError(Exception):
    """An install or a recipe went wrong. That says nothing about the framework, so no result may be written."""


class Installation(NamedTuple):
    """An environment, and the version of the package that it was made for."""

    folder: Path
    version: str


class EmptyHome(NamedTuple):
    """A temporary home folder, and the environment variables for a process that uses it."""

    folder: str
    variables: dict[str, str]


# Installing


def package_name(requirement: str) -> str:
    """Return the name in a requirement such as `tessaract[openai]==0.2.3`."""
    return re.split(r"[\[=]", requirement)[0]


def install(
    requirements: Sequence[str], python: str | None, *, npm: bool, latest: bool, name: str | None = None
) -> Installation:
    """Create an environment with these requirements, or bring it up to date.

    The first requirement is the package whose version is returned. The folder is named after it, unless `name` is
    given. `python` is the Python version to use, or None for our own. With `latest`, the pinned versions are ignored.
    """
    package = package_name(requirements[0])
    folder = HERE / ".envs" / (name or package)
    if npm:
        _install_with_npm(folder, requirements, latest=latest)
        manifest = folder / "node_modules" / package / "package.json"
        version = json.loads(manifest.read_bytes())["version"]
    else:
        _install_with_uv(folder, requirements, python=python, latest=latest)
        code = f"from importlib.metadata import version; print(version({package!r}))"
        process = _run([interpreter_of(folder), "-I", "-c", code], RUN_SECONDS)
        version = require_success(process).strip()
    return Installation(folder, version)


def interpreter_of(environment: Path) -> Path:
    """Return the path of a virtual environment's Python."""
    if os.name == "nt":
        return environment / "Scripts/python.exe"
    return environment / "bin/python"


def _install_with_npm(folder: Path, requirements: Sequence[str], *, latest: bool) -> None:
    npm = shutil.which("npm") or "npm"
    command = [npm, "install", "--prefix", folder]
    command += ["--engine-strict", "--ignore-scripts", "--no-package-lock", "--no-audit"]
    for requirement in requirements:
        if latest:
            command.append(f"{package_name(requirement)}@latest")
        else:
            command.append(requirement.replace("==", "@"))
    require_success(_run(command, INSTALL_SECONDS))


def _install_with_uv(folder: Path, requirements: Sequence[str], *, python: str | None, latest: bool) -> None:
    uv = os.environ.get("UV") or "uv"
    create_command = [uv, "venv", "--allow-existing", "--no-project", "--python", python or sys.executable, folder]
    require_success(_run(create_command, INSTALL_SECONDS))

    install_command = [uv, "pip", "install", "--python", interpreter_of(folder)]
    if latest:
        install_command.append("--upgrade")
        for requirement in requirements:
            install_command.append(requirement.split("==")[0])  # this keeps the extras
    else:
        install_command += requirements
    require_success(_run(install_command, INSTALL_SECONDS))


# Running scripts


@contextmanager
def empty_home() -> Iterator[EmptyHome]:
    """Yield an empty home folder, and variables that hold a dummy key and none of the user's settings."""
    variables = dict(_OFFLINE_VARIABLES)
    for name in _INHERITED_VARIABLES:
        if name in os.environ:
            variables[name] = os.environ[name]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        variables |= {"HOME": folder, "USERPROFILE": folder, "NODE_COMPILE_CACHE": folder}
        yield EmptyHome(folder, variables)


def run_once(environment: Path, script: Path, *, stdin: str = "") -> FinishedProcess:
    """Run a Python script in an environment, and wait for it to end."""
    command = [*_offline_python(environment), script]
    with empty_home() as home:
        return _run(command, RUN_SECONDS, env=home.variables, cwd=home.folder, input=stdin)


@contextmanager
def script_runner(environment: Path, script: Path) -> Iterator[ScriptRunner]:
    """Yield a function that runs a Python or JavaScript file, each time in a new process.

    A framework can take seconds to import, and a recipe runs many times. So on Linux, one Python process does the
    imports, and each run is a fork of it.
    """
    with empty_home() as home:
        if script.suffix == ".mjs":
            script_copy = shutil.copy(script, environment)  # node looks for packages beside the script
            yield _plain_runner(["node", script_copy], home)
        elif sys.platform == "linux":
            with _forking_runner(environment, script, home) as run_script:
                yield run_script
        else:
            yield _plain_runner([*_offline_python(environment), script], home)


def _plain_runner(command: Sequence[object], home: EmptyHome) -> ScriptRunner:
    def run_script(arguments: Sequence[str], url: str, folder: Path) -> FinishedProcess:
        variables = home.variables | {"OPENAI_BASE_URL": url}
        return _run([*command, *arguments], RUN_SECONDS, env=variables, cwd=folder)

    return run_script


@contextmanager
def _forking_runner(environment: Path, script: Path, home: EmptyHome) -> Iterator[ScriptRunner]:
    """Start `offline.py --fork`, and yield a function that has it run the script. That file describes the protocol."""
    command = [*_offline_python(environment), "--fork", script]
    parent = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=home.variables, cwd=home.folder
    )

    def run_script(arguments: Sequence[str], url: str, folder: Path) -> FinishedProcess:
        job = {"arguments": arguments, "url": url, "folder": str(folder), "seconds": RUN_SECONDS}
        with suppress(BrokenPipeError):  # if the parent has died, the read below reports that
            os.write(parent.stdin.fileno(), f"{json.dumps(job)}\n".encode())
        exit_code = parent.stdout.readline()
        if not exit_code:
            raise MeasurementError(f"The imports of {script} failed.")
        return subprocess.CompletedProcess(
            args=[script, *arguments],
            returncode=int(exit_code),
            stdout=(folder / "stdout").read_text(encoding="utf-8", errors="replace"),
            stderr=(folder / "stderr").read_text(encoding="utf-8", errors="replace"),
        )

    with parent:
        yield run_script


def _offline_python(environment: Path) -> list[Any]:
    """Return the start of a command that runs a script which cannot reach other hosts."""
    return [interpreter_of(environment), "-I", "-X", "utf8", HERE / "offline.py"]


def _run(command: Sequence[object], timeout: int, **options: Any) -> FinishedProcess:
    """Run a command, and capture its output. The options go to `subprocess.run`."""
    words = [str(word) for word in command]
    try:
        return subprocess.run(
            words, capture_output=True, encoding="utf-8", errors="replace", timeout=timeout, **options
        )
    except FileNotFoundError:
        message = f"{command[0]} was not found. Put it on PATH. For uv, you can also set UV to its path."
        raise MeasurementError(message) from None
    except subprocess.TimeoutExpired as error:
        raise MeasurementError(str(error)) from None


# Reporting errors


def require_success(process: FinishedProcess) -> str:
    """Return what a process printed. Raise MeasurementError if it failed."""
    if process.returncode != 0:
        raise process_error(process, f"it exited with {process.returncode}")
    return process.stdout


def process_error(process: FinishedProcess, cause: str) -> MeasurementError:
    """Return an error that shows the end of a process's output, its command, and what was wrong."""
    output = process.stdout[-1000:] + process.stderr[-4000:]
    command = " ".join(str(word) for word in process.args)
    return MeasurementError(f"{output}\n{command}\nfailed: {cause}")
