"""A learner's folder of lessons: small notebooks to fill it with, and ways to upgrade and inspect it."""

import runpy
from textwrap import indent

from marimo._ast.app import InternalApp
from marimo._ast.load import load_app

from ptc_lab.cells import read_cells
from ptc_lab.publish.learn import copy_lessons

FOOTER = 'if __name__ == "__main__":\n    app.run()\n'


def cell(code, name="_", options=""):
    """Return the text of a cell. It has no parameters and returns nothing, which marimo tolerates."""
    return f"@app.cell({options})\ndef {name}():\n{indent(code, '    ')}\n    return"


def hidden(code):
    return cell(code, options="hide_code=True")


def notebook_of(*cells):
    return "\n\n\n".join(['import marimo\n\napp = marimo.App(width="medium")', *cells, FOOTER])


def edit(path, old, new):
    """Replace a passage in a file, and return the file's new content."""
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")
    return path.read_bytes()


def add_cells(path, *cells):
    """Add cells to the end of a notebook, and return the file's new content."""
    return edit(path, FOOTER, "\n\n\n".join([*cells, FOOTER]))


def learn(folder, **options):
    """Run `ptc-lab learn` on a folder, and return what it says."""
    lines = []
    copy_lessons(folder, lines.append, **options)
    return "\n".join(lines)


def files_in(folder, pattern="**/*"):
    """Return the content of each file, by its path within the folder."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.glob(pattern) if path.is_file()}


def cells_in(path):
    return read_cells(path.read_text(encoding="utf-8"))


def run_notebook(path):
    """Run a notebook, and return what its cells define, by name."""
    _outputs, names = runpy.run_path(str(path))["app"].run()
    return names


def as_marimo_saves(path):
    """Return the text that marimo would write for a notebook."""
    return InternalApp(load_app(path)).to_py()
