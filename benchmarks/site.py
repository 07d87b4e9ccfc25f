import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ptc_lab import assets, contents

from .timing import Row, race

OPEN = """
import runpy, sys
import marimo
for output in runpy.run_path(sys.argv[1])["app"].run()[0]:
    marimo.as_html(output)
"""


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "site")

        def python(*arguments: object) -> None:
            subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)

        def export() -> None:
            for notebook in sorted(assets.LESSONS.glob("*.py")):
                python("-m", "marimo", "export", "html", "--force", notebook, "-o", Path(folder, "export.html"))

        times = race(lambda: python(assets.ROOT / "build.py", "--out", out), export, rounds=2)
        yield "build the site / marimo export html", *times, 1

        for lesson in contents.lessons():
            opened = partial(python, "-c", OPEN, lesson.notebook)
            times = race(opened, partial(python, "-c", "import marimo, openai"), rounds=3)
            yield f"{lesson.notebook.name} ready / import marimo, openai", *times, 1.5
