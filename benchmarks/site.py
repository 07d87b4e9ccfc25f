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
FLOOR = """
import marimo
app = marimo.App()
@app.cell
def _():
    import httpx2, marimo as mo, openai
    canned = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"output": [{"type": "message", "content": []}]}))
    openai.OpenAI(api_key="none", http_client=httpx2.Client(transport=canned)).responses.create(model="m", input="")
    mo.ui.switch(label="A control")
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

        Path(folder, "floor.py").write_text(FLOOR)
        notebooks = {each.notebook.name: (each.notebook, 1.5) for each in contents.lessons()}
        notebooks["a notebook of one call and one control, none of it ours,"] = Path(folder, "floor.py"), None
        for name, (notebook, target) in notebooks.items():
            times = race(
                partial(python, "-c", OPEN, notebook), partial(python, "-c", "import marimo, openai"), rounds=3
            )
            yield f"{name} ready / import marimo, openai", *times, target
