"""New processes, for the benchmarks whose time includes starting Python."""

import subprocess
import sys

PTC_LAB = [sys.executable, "-c", "from ptc_lab.cli import main; main()"]
"""The `ptc-lab` command. Add its arguments at the end."""


def python(*arguments: object) -> None:
    """Run Python with these arguments, and hide its output. Raise if it fails."""
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def ptc_lab(*arguments: object) -> None:
    """Run `ptc-lab`, and raise if it prints no report. Its exit code is ignored, since a finding sets that too."""
    finished = subprocess.run([*PTC_LAB, *map(str, arguments)], capture_output=True)
    assert finished.stdout, finished.stderr
