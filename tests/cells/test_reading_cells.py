"""The cells that we read from a notebook's text are the ones that marimo reads."""

import pytest
from marimo._ast.app import InternalApp
from marimo._ast.load import load_app
from support.learners import cell, notebook_of

from ptc_lab.cells import read_cells


@pytest.mark.parametrize(
    "text",
    [
        "@app.cell\ndef _():  # why\n    # first\n    if a:\n        b = 1\n    # last\n    return",
        "@app.cell\ndef _(\n    a,\n):\n    @a\n    def b():\n        pass\n    return (b,)",
        '@app.cell\ndef _():\n    a = """\nat the margin\n    indented\n"""\n    return',
        "@app.cell\ndef _():\n    return",
        "@app.function\ndef f():\n    return 1\n    # last",
        "@app.cell\nasync def _():\n    a = await b()\n    return",
        cell("a = [x for x in b], {y: z for y, z in b}, {(c := w) for w in b}"),
        cell("try:\n    a()\nexcept OSError as error:\n    print(error)"),
    ],
)
def test_a_cell_has_the_code_and_the_names_that_marimo_finds(tmp_path, text):
    path = tmp_path / "notebook.py"
    path.write_text(notebook_of(text))
    [theirs] = InternalApp(load_app(path)).cell_manager.cells()
    [ours] = read_cells(path.read_text())
    assert (ours.code, ours.defines, ours.uses) == (theirs._cell.code, theirs.defs, theirs.refs)


def test_a_cell_that_marimo_saved_with_a_syntax_error_is_read():
    text = 'app._unparsable_cell(\n    r"""\n    def f(:\n        pass\n    """,\n    name="loop"\n)'
    [read] = read_cells(notebook_of(text))
    assert (read.name, read.code, read.compiles) == ("loop", "def f(:\n    pass", False)
