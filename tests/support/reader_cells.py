"""Run a lesson's visible cell, with the reader's edits, under the file names that a page uses."""

import linecache

from markupsafe import Markup

from ptc_lab.cells import read_cells
from ptc_lab.teach.figures import loop_parts
from ptc_lab.teach.user_errors import CELL_FILE_PREFIX, LESSON_FILE

from .notebooks import lesson_file


def cell_code(lesson_number, name):
    """Return the code of a lesson's cell."""
    cells = read_cells(lesson_file(lesson_number).read_text(encoding="utf-8"))
    return next(cell.code for cell in cells if cell.name == name)


def edit(code, *changes):
    """Return the code after the changes, which are a passage, its replacement, the next passage, and so on."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in code, old
        code = code.replace(old, new, 1)
    return code


def run_cell(code):
    """Run code as the reader's cell, and return the names that it defines."""
    file_name = f"{CELL_FILE_PREFIX}1>"
    linecache.cache[file_name] = (len(code), None, code.splitlines(keepends=True), file_name)
    names = {"MODEL": "any", "answer": loop_parts.answer, "run_tool": loop_parts.run_tool}
    exec(compile(code, file_name, "exec"), names)
    return names


def in_hidden_cell(expression, names):
    """Evaluate an expression as a hidden cell would, with the reader's names."""
    return eval(compile(expression, LESSON_FILE, "eval"), names)


def words(figure):
    """Return the text of a figure."""
    return Markup(figure.html).striptags()
