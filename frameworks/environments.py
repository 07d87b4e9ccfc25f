"""One virtual environment for each package, and scripts run inside it, apart from the user's keys and settings."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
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


class Failure(Exception):
    """Nothing was measured, so nothing may be written."""


def package_of(requirement: str) -> str:
    return re.split(r"[\[=]", requirement)[0]


def install(requirements: Sequence[str], python: str | None, *, latest: bool) -> tuple[Path, str]:
    """A fresh environment. Returns its interpreter, and the version of the first requirement in it."""
    uv, package = os.environ.get("UV") or "uv", package_of(requirements[0])
    folder = HERE / ".envs" / package
    interpreter = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted = ["--upgrade", *(each.split("==")[0] for each in requirements)] if latest else requirements
    for command in (
        [uv, "venv", "--clear", "--no-project", "--python", python or sys.executable, folder],
        [uv, "pip", "install", "--python", interpreter, *wanted],
    ):
        succeeded(_run(command, INSTALL_SECONDS))
    ask = f"from importlib.metadata import version; print(version({package!r}))"
    return interpreter, succeeded(_run([interpreter, "-I", "-c", ask], RUN_SECONDS)).strip()


def execute(interpreter: Path, script: str, *arguments: str, url: str = "", stdin: str = "") -> Done:
    """Run a script in an empty home folder, with a dummy key."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _SETTINGS
        env |= {"HOME": home, "USERPROFILE": home, "OPENAI_BASE_URL": url}
        command = [interpreter, "-I", "-X", "utf8", HERE / "offline.py", HERE / script, *arguments]
        return _run(command, RUN_SECONDS, env=env, cwd=home, input=stdin)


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
        raise Failure(f"{command[0]} was not found. Put uv on PATH, or its path in UV.") from None
    except subprocess.TimeoutExpired as error:
        raise Failure(str(error)) from None
