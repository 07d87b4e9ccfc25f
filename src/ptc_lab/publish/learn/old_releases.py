"""What is known about releases 0.1.0 and 0.2.0, whose folders do not record their cells."""

import ast
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from .editions import Edition
from .notebook_file import FileCell, Notebook
from .statements import replace_node

TABLE_FILE = Path(__file__).with_name("old_releases.json")
"""The editions of both releases, by release and file name. make_old_releases.py writes it."""
TABLE_TYPE = TypeAdapter(dict[str, dict[str, Edition]])

SECOND_COPY_SUFFIX = ".new.py"
"""0.2.0 left an edited NAME.py as it was, and put its own lesson beside it as NAME.new.py."""


def old_editions(file_name: str) -> list[Edition]:
    """Return the editions that the old releases had under a file name, the latest first."""
    return [lessons[file_name] for lessons in reversed(_read_table().values()) if file_name in lessons]


@cache
def _read_table() -> dict[str, dict[str, Edition]]:
    return TABLE_TYPE.validate_json(TABLE_FILE.read_bytes())


def with_exercises_as_cells(notebook: Notebook) -> Notebook:
    """Return the notebook with each exercise of 0.1.0 as a cell of its own, as later releases have it.

    0.1.0 kept an exercise's code in a string, `STARTER`, which a hidden cell showed in an editor.
    """
    cells = []
    for cell in notebook.cells:
        cells += _split_exercise(cell)
    return replace(notebook, cells=cells)


def _split_exercise(cell: FileCell) -> list[FileCell]:
    is_javascript = {"STARTER", "editor", "playground"} <= cell.defines
    is_python = {"STARTER", "editor", "SOLUTION"} <= cell.defines
    if not is_javascript and not is_python:
        return [cell]

    for statement in ast.parse(cell.code).body:
        match statement:
            case ast.Assign([ast.Name("STARTER")], ast.Constant(str(source))):
                code = _as_program_cell(source) if is_javascript else source.strip("\n")
                rest = replace(cell, code=replace_node(cell.code, statement, ""))
                return [FileCell(name=cell.name, code=code, line=cell.line), rest]
    return [cell]


def _as_program_cell(javascript: str) -> str:
    if '"""' in javascript:
        return f"PROGRAM = {javascript!r}"
    return f'PROGRAM = r"""\n{javascript.strip()}\n"""'
