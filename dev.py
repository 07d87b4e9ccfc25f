"""Work on a clone with nothing but Python 3.11+. The first use installs uv into .tools/ and the project into .venv/.

python dev.py check              lint, types and every test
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
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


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
    options = ["--project", str(ROOT), "--frozen", *([] if dev else ["--no-dev"])]
    try:
        return subprocess.call([uv, "run", *options, *command], cwd=cwd, env={**os.environ, "UV": uv})
    except KeyboardInterrupt:
        return 130


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, BROWSERS)), None)


def install_chromium() -> int:
    if sys.platform == "linux" and os.geteuid() == 0 and platform.freedesktop_os_release()["ID"] == "debian":
        return subprocess.call(
            "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq chromium", shell=True
        )
    return uv_run("playwright", "install", "chromium", dev=True)


def check(*pytest_options: str) -> int:
    if not find_chromium() and (failed := install_chromium()):
        return failed
    for command in (
        ("ruff", "check"),
        ("ruff", "format", "--check"),
        ("mypy",),
        ("pytest", *(pytest_options or ["--cov"])),
    ):
        if failed := uv_run(*command, dev=True, cwd=ROOT):
            return failed
    return 0


def main(arguments: list[str]) -> int:
    match arguments:
        case ["check", *rest]:
            return check(*rest)
        case ["bench", *rest]:
            return uv_run("python", "-m", "benchmarks", *rest, cwd=ROOT)
        case ["frameworks", *rest]:
            return uv_run("python", "frameworks/measure.py", *rest, cwd=ROOT)
        case [] | ["-h" | "--help"]:
            print(__doc__)
            return 0
    return uv_run(*arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
