"""Hash a notebook, so that `ptc-lab learn` can tell whether the reader has edited it.

A hash of the file's bytes would not do. marimo rewrites parts of a notebook whenever it saves one, and git may change
the line endings. This hash leaves out both kinds of change.

Readers' folders store these hashes, so the same notebook must get the same hash in every release.
"""

import ast
import hashlib
from pathlib import Path

_HASH_LENGTH = 32


def fingerprint(notebook: Path) -> str | None:
    """Return a hash of the parts of a notebook that a person writes.

    Return None for a link, a folder or a file that is not valid Python, because none of those is an unedited lesson.
    """
    if notebook.is_symlink() or not notebook.is_file():
        return None
    try:
        source = notebook.read_text(encoding="utf-8-sig")
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None

    lines = source.split("\n")
    for statement in tree.body:
        _normalize_statement(lines, statement)

    text = "\n".join(line for line in lines if line.strip())
    return hashlib.sha256(text.encode()).hexdigest()[:_HASH_LENGTH]


def _normalize_statement(lines: list[str], statement: ast.stmt) -> None:
    """Remove from `lines` whatever marimo generates in one top-level statement."""
    match statement:
        case ast.Assign(targets=[ast.Name("__generated_with")], end_lineno=int(last_line)):
            # This is the version of marimo that saved the file.
            _replace_lines(lines, range(statement.lineno, last_line + 1), "")
        case ast.Assign(targets=[ast.Name("app")], end_lineno=int(last_line)):
            # The reader chooses the app's options, but marimo chooses their layout.
            _replace_lines(lines, range(statement.lineno, last_line + 1), ast.unparse(statement))
        case ast.FunctionDef(decorator_list=[decorator]) if ast.unparse(decorator).startswith("app.cell"):
            _remove_parameters(lines, statement)
            _remove_final_return(lines, statement)


def _remove_parameters(lines: list[str], cell: ast.FunctionDef) -> None:
    """Reduce a cell's signature to its name. marimo generates the parameters from the names that the cell reads."""
    for line_number in range(cell.lineno, cell.body[0].lineno):
        if lines[line_number - 1].endswith("):"):
            _replace_lines(lines, range(cell.lineno, line_number + 1), cell.name)
            return


def _remove_final_return(lines: list[str], cell: ast.FunctionDef) -> None:
    """Remove the `return` that ends a cell. marimo generates it from the names that the cell defines."""
    statement = cell.body[-1]
    if not isinstance(statement, ast.Return):
        return
    code_before_return = lines[statement.lineno - 1][: statement.col_offset]
    if code_before_return.strip():
        return
    last_line = statement.end_lineno or statement.lineno
    _replace_lines(lines, range(statement.lineno, last_line + 1), "")


def _replace_lines(lines: list[str], line_numbers: range, text: str) -> None:
    """Replace some lines, numbered from 1, with one line of text.

    Lines that may hold a comment are left alone, because a comment is the reader's edit.
    """
    indexes = slice(line_numbers.start - 1, line_numbers.stop - 1)
    if any("#" in line for line in lines[indexes]):
        return
    padding = [""] * (len(line_numbers) - 1)  # the syntax tree's line numbers must stay valid
    lines[indexes] = [text, *padding]
