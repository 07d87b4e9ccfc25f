"""An exception is described with the reader's own line, and never with one of a hidden cell."""

import ast
import linecache

import pytest
from support.reader_cells import run_cell

from ptc_lab.cells import read_cells
from ptc_lab.teach.guard import attempt
from ptc_lab.teach.user_errors import CELL_FILE_PREFIX, LESSON_FILE, describe_exception

HIDDEN_CELL = """\
def divide(number):
    return 1 / number

def call_agent():
    return agent()
"""


@pytest.fixture
def problem_of(monkeypatch):
    """Runs a cell, calls its `agent` from a hidden cell whose text Python knows, and returns the message."""
    monkeypatch.setitem(linecache.cache, LESSON_FILE, (0, None, HIDDEN_CELL.splitlines(keepends=True), LESSON_FILE))

    def run(code):
        names = run_cell(code)
        exec(compile(HIDDEN_CELL, LESSON_FILE, "exec"), names)
        return attempt(names["call_agent"]).problem

    return run


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def agent():\n    divide(0)", "Your code raised ZeroDivisionError: division by zero. See line 2: divide(0)"),
        ("agent = 1", "Your code raised TypeError: 'int' object is not callable."),
        ("", "This figure needs your cell to define agent."),
        (
            "agent = lambda: oops",
            "Your code raised NameError: name 'oops' is not defined. See line 1: agent = lambda: oops",
        ),
        (
            "def agent():\n    eval('1 / 0')",
            "Your code raised ZeroDivisionError: division by zero. See line 2: eval('1 / 0')",
        ),
    ],
)
def test_only_a_line_of_the_readers_cell_is_quoted(problem_of, code, message):
    assert problem_of(code) == message


def test_in_a_notebook_a_hidden_lambda_is_told_from_the_readers():
    def agent():
        return sorted([1], key=lambda number: oops)  # noqa: F821

    assert attempt(lambda: renamed()).problem == "This figure needs your cell to define renamed."  # noqa: F821
    assert "name 'oops' is not defined. See line" in attempt(lambda: agent()).problem


@pytest.mark.parametrize("parse", [read_cells, lambda code: ast.parse(code, f"{CELL_FILE_PREFIX}3>")])
def test_a_cell_that_python_cannot_read_names_its_line(parse):
    with pytest.raises(SyntaxError) as raised:
        parse("x = 1\ny = (")
    assert describe_exception(raised.value) == "Python cannot read line 2: '(' was never closed."


def test_a_string_that_the_readers_code_parses_is_not_taken_for_the_cell(problem_of):
    problem = problem_of("import ast\n\ndef agent():\n    ast.literal_eval('{')")
    assert problem.startswith("Your code raised SyntaxError")
    assert problem.endswith("See line 4: ast.literal_eval('{')")
