"""Building the site: what a build leaves in its folder, and a build from the installed wheel."""

import os
import shutil
import subprocess
import sys

import pytest
from support.paths import ROOT

from ptc_lab import assets
from ptc_lab.publish import build
from ptc_lab.publish.errors import BuildError

NOTEBOOK = "import marimo\napp = marimo.App()\n@app.cell\ndef _():\n    import marimo as mo\n    {}\n    return\n"


def read_files(folder):
    """Return the content of each file in a folder, by name."""
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def lessons(tmp_path):
    """A function that writes a fresh folder of notebooks: a home page, and a one-cell lesson for each keyword."""

    def write(**cells):
        folder = tmp_path / "lessons"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        all_cells = {"start": "mo.md('# Home')", **cells}
        for number, (name, cell) in enumerate(all_cells.items()):
            (folder / f"0{number}_{name}.py").write_text(NOTEBOOK.format(cell))
        return folder

    return write


def test_no_lesson_as_we_wrote_it_shows_a_problem(site):
    visible_problem = 'class="problem" role="alert">'
    for page in site.glob("*.html"):
        assert visible_problem not in page.read_text(encoding="utf-8"), page.name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("1 / 0", "01_bad.py: ZeroDivisionError"),
        ("object()", "cannot show"),
        ("mo.md('No title')", "no cell shows a title"),
        ("mo.md('# T\\n<marimo-x></marimo-x>')", "needs marimo"),
        ("mo.md('# T\\n<p id=\"main\"></p>')", "two elements"),
        ("mo.md('# T\\n![](https://127.0.0.1/a.png)')", "outside the site"),
    ],
)
def test_a_failed_build_leaves_the_last_site(lessons, tmp_path, cell, cause):
    build(tmp_path / "out", lessons())
    before = read_files(tmp_path / "out")
    with pytest.raises(BuildError, match=cause):
        build(tmp_path / "out", lessons(bad=cell))
    assert read_files(tmp_path / "out") == before


def test_a_build_touches_only_its_own_files(lessons, tmp_path):
    out = tmp_path / "out"
    build(out, lessons(old="mo.md('# Old')", edited="mo.md('# Edited')"))
    for name in ("CNAME", "edited.html"):
        (out / name).write_text("mine")
    build(out, lessons())
    assert not (out / "old.html").exists()
    with pytest.raises(BuildError, match="did not make"):
        build(out, lessons(edited="mo.md('# Edited')"))
    assert (out / "CNAME").read_text() == "mine"
    assert (out / "edited.html").read_text() == "mine"


@pytest.mark.slow
def test_the_wheel_works_outside_the_checkout_and_builds_the_same_bytes(site, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    [wheel] = tmp_path.glob("*.whl")
    shutil.unpack_archive(wheel, tmp_path / "installed", "zip")

    script = "import ptc_lab.cli as cli; assert 'installed' in cli.__file__; cli.main()"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "installed")}
    for command in (["site"], ["learn", "--no-open"], ["compare", "-", "--html", "page.html"]):
        subprocess.run([sys.executable, "-c", script, *command], cwd=tmp_path, env=environment, check=True, input=b"[]")
    assert read_files(tmp_path / "_site") == read_files(site)
    assert len(list(tmp_path.glob("ptc-lessons/*.py"))) == len(list(assets.LESSONS.glob("*.py")))
