"""Running a lesson's cells as a page does, but in this Python."""

import json

import pytest

from ptc_lab import contents
from ptc_lab.cells import dependents, read_cells
from ptc_lab.page import tasks
from ptc_lab.teach import Edit

NOTEBOOK = """
import marimo
app = marimo.App()

@app.cell(hide_code=True)
def _():
    from ptc_lab.teach import Explorable, Steps, prose
    _private = "first"
    LIMIT = 3
    return Explorable, LIMIT, Steps, prose

@app.cell
def editor(LIMIT):
    def count():
        return LIMIT
    return (count,)

@app.cell(hide_code=True)
def _(Explorable, Steps, count):
    figure = Explorable("steps", {"n": Steps("Step", range(count()))}, lambda n: {"status": f"step {n}"})
    controls = figure.ui()
    return controls, figure

@app.cell(hide_code=True)
def _(controls, figure):
    figure.view(controls)

@app.cell(hide_code=True)
def _(prose):
    raise AssertionError("no edit concerns this cell")
"""


@pytest.fixture
def ask():
    tasks._runner_for.cache_clear()

    def send(**request):
        return json.loads(tasks.respond([("", NOTEBOOK.encode()), ("", json.dumps(request).encode())]))

    return send


def run(ask, code, state=(0,)):
    return ask(action="run", code={1: code}, run=[1], states={"steps": state})


def test_only_the_cells_that_depend_on_an_edit_run(ask):
    assert dependents(read_cells(NOTEBOOK), 1) == [2, 3]
    result = run(ask, "print('hello')\ndef count(): return LIMIT + 2", state=[4])
    assert sorted(result["outputs"]) == ["1", "2", "3"]
    assert "step 4" in result["outputs"]["3"]
    assert result["printed"] == "hello\n"


def test_a_control_that_has_become_shorter_goes_to_its_end(ask):
    assert "step 1" in run(ask, "def count(): return 2", state=[4])["outputs"]["3"]


def test_a_new_worker_draws_another_state_from_the_code_that_it_is_sent(ask):
    assert ask(action="render", code={1: "def count(): return 9"}, index=3, state=[8])["panes"] == {"status": "step 8"}


@pytest.mark.parametrize(
    ("code", "message", "line"),
    [("x = 1\ndef count(:", "Python cannot read line 2", 2), ("x = 1\n\n_private", "NameError", 3)],
)
def test_a_failed_cell_gives_its_error_and_no_figure(ask, code, message, line):
    result = run(ask, code)
    assert message in result["problems"]["1"]
    assert (result["outputs"], result["errorLines"]) == ({}, {"1": line})
    assert "step 0" in run(ask, "def count(): return 1")["outputs"]["3"]


def test_a_renamed_function_is_missed_by_the_figure(ask):
    assert "count" in run(ask, "def tally(): return 1")["problems"]["2"]


def test_a_variable_of_the_readers_does_not_replace_one_of_the_lessons(ask):
    assert "step 0" in run(ask, "Steps = figure = None\ndef count(): return 1")["outputs"]["3"]


def test_a_value_at_the_end_of_a_cell_is_shown_as_text(ask):
    code = "class A:\n    __html__ = __repr__ = lambda self: '<b>x</b>'\ncount = lambda: 1\nA()"
    html = run(ask, code)["outputs"]["1"]
    assert "&lt;" in html and "<b>" not in html


@pytest.mark.parametrize("lesson", contents.lessons(), ids=lambda lesson: lesson.page)
def test_every_cell_to_edit_has_a_name_and_every_suggested_edit_fits_it(lesson):
    editor = None
    for cell in read_cells(lesson.notebook.read_text(encoding="utf-8")):
        if not cell.is_hidden:
            editor = cell
            assert cell.name != "_", "saved work is filed under this name"
        elif cell.code.startswith("suggest("):
            for edit in eval(cell.code, {"suggest": lambda *edits: edits, "Edit": Edit}):
                assert editor.code.count(edit.old) == 1, edit
                compile(editor.code.replace(edit.old, edit.new), editor.name, "exec")
