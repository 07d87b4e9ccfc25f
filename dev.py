"""Work on a clone with nothing but Python 3.11+. The first use installs uv into .tools/ and the project into .venv/.

python dev.py check [ARG...]     lint, types, every test and coverage. Arguments go to pytest, and turn coverage off
python dev.py quick [ARG...]     lint, types and the tests that are not marked slow
python dev.py bench              the benchmarks
python dev.py frameworks         measure the framework table again
python dev.py COMMAND [ARG...]   anything else in the project's environment, such as: ptc-lab learn
"""

import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent

IN_PARALLEL = ("-n", "auto", "--maxprocesses", "4")
"""Options for pytest: one worker for each core, and at most four. A later `-n0` runs the tests without workers."""
FULLY_COVERED = "src/ptc_lab/wire/*,src/ptc_lab/today.py"
"""The files that need 100% branch coverage. The floor for the whole package is `fail_under` in pyproject.toml."""


def find_uv() -> str:
    tools = ROOT / ".tools"
    scripts = tools / ("Scripts" if os.name == "nt" else "bin")
    if not (shutil.which("uv", path=scripts) or shutil.which("uv")):
        print("Installing uv into .tools/", file=sys.stderr)
        venv.create(tools, with_pip=True)
        subprocess.run([scripts / "python", "-m", "pip", "install", "--quiet", "uv"], check=True)
    return str(shutil.which("uv", path=scripts) or shutil.which("uv"))


def uv_run(*command: str, dev: bool = False, cwd: Path | None = None) -> int:
    uv = find_uv()
    options = ["--project", str(ROOT), "--frozen", "--compile-bytecode", *([] if dev else ["--no-dev"])]
    try:
        return subprocess.call([uv, "run", *options, *command], cwd=cwd, env={**os.environ, "UV": uv})
    except KeyboardInterrupt:
        return 130


def distribution() -> str | None:
    return platform.freedesktop_os_release()["ID"] if sys.platform == "linux" else None


def find_chromium() -> str | None:
    # Ubuntu's Chromium is a snap, which cannot see the temporary folder where the tests build the site.
    names = ["google-chrome"] if distribution() == "ubuntu" else ["chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def install_chromium() -> int:
    if distribution() == "debian" and os.geteuid() == 0:
        return subprocess.call(
            "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq chromium", shell=True
        )
    libraries = ["--with-deps"] if os.environ.get("CI") == "true" else []  # this uses sudo, so only on a runner
    return uv_run("playwright", "install", *libraries, "chromium", dev=True)


def check(*pytest_options: str) -> int:
    """Run lint, types and the tests. Options may select only some tests, so coverage is checked only without any."""
    if not find_chromium() and (failed := install_chromium()):
        return failed
    # A file's tests stay on one worker, because they share a browser, a server or a run of mypy.
    pytest = ["pytest", *IN_PARALLEL, "--dist", "loadfile"]
    if pytest_options:
        return lint_and_run([*pytest, *pytest_options])
    full_coverage = ["coverage", "report", "--include", FULLY_COVERED, "--fail-under", "100"]
    return lint_and_run([*pytest, "--cov"], full_coverage)


def quick(*pytest_options: str) -> int:
    """Run lint, types and the tests that are not marked slow."""
    return lint_and_run(["pytest", *IN_PARALLEL, "--dist", "worksteal", "-m", "not slow", *pytest_options])


def lint_and_run(*commands: list[str]) -> int:
    """Run ruff, mypy and then each command. Stop at the first that fails, and return its exit code."""
    for command in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], *commands):
        if failed := uv_run(*command, dev=True, cwd=ROOT):
            return failed
    return 0


def main(arguments: list[str]) -> int:
    match arguments:
        case ["check", *rest]:
            return check(*rest)
        case ["quick", *rest]:
            return quick(*rest)
        case ["bench", *rest]:
            return uv_run("python", "-m", "benchmarks", *rest, dev=True, cwd=ROOT)
        case ["frameworks", *rest]:
            return uv_run("python", "frameworks/measure.py", *rest, cwd=ROOT)
        case [] | ["-h" | "--help"]:
            print(__doc__)
            return 0
    return uv_run(*arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
