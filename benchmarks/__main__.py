"""Run the named suites, or all of them, and print their rows. Exit with 1 if a ratio is over its target."""

import os
import platform
import sys
from importlib import import_module

from .timing import Row

SUITES = ("library", "streams", "loop", "websocket", "repair", "standin", "checker", "site", "page")


def format_row(row: Row) -> str:
    line = f"{row.label:<84} {row.measured:9.4g} / {row.reference:<9.4g} = {row.ratio:5.2f}"
    if row.target is None:
        return line
    verdict = "MISSED" if row.missed else "ok"
    return f"{line}  (at most {row.target}) {verdict}"


def main(names: list[str]) -> int:
    for name in names:
        if name not in SUITES:
            sys.exit(f"no benchmark is named {name}; there are: {', '.join(SUITES)}")

    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
    exit_code = 0
    for name in names or SUITES:
        for row in import_module(f"benchmarks.{name}").measure():
            print(format_row(row), flush=True)
            if row.missed:
                exit_code = 1
    return exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
