"""How long it takes to build the site, and for each notebook to be ready."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ptc_lab import assets, contents

from .processes import python
from .timing import Row, race

RUN_NOTEBOOK = """
import runpy, sys
import marimo
for output in runpy.run_path(sys.argv[1])["app"].run()[0]:
    marimo.as_html(output)
"""
"""A script that runs every cell of a notebook, and turns each output into HTML."""

MINIMAL_NOTEBOOK = """
import marimo
app = marimo.App()
@app.cell
def _():
    import httpx2, marimo as mo, openai
    canned = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"output": [{"type": "message", "content": []}]}))
    openai.OpenAI(api_key="none", http_client=httpx2.Client(transport=canned)).responses.create(model="m", input="")
    mo.ui.switch(label="A control")
"""
"""One canned request and one control, with none of our code. It shows what any lesson must cost."""


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield build_time(folder)

        for lesson in contents.lessons():
            yield time_until_ready(lesson.notebook.name, lesson.notebook)

        minimal = folder / "minimal.py"
        minimal.write_text(MINIMAL_NOTEBOOK)
        yield time_until_ready("a minimal notebook with none of our code", minimal)


def build_time(folder: Path) -> Row:
    """Compare our build of the whole site with marimo's own export of each notebook."""

    def build() -> None:
        python(assets.ROOT / "build.py", "--out", folder / "site")

    def export() -> None:
        for notebook in sorted(assets.LESSONS.glob("*.py")):
            python("-m", "marimo", "export", "html", "--force", notebook, "-o", folder / "export.html")

    return Row("build the site / marimo export html of each notebook", *race(build, export, rounds=2), target=1)


def time_until_ready(name: str, notebook: Path) -> Row:
    """Compare a process that runs a notebook with one that only imports marimo and `openai`."""
    run_notebook = partial(python, "-c", RUN_NOTEBOOK, notebook)
    only_import = partial(python, "-c", "import marimo, openai")
    return Row(f"run {name} / import marimo, openai", *race(run_notebook, only_import, rounds=3))
