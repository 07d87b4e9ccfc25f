"""Read a marimo notebook's cells from its text, without running it and without marimo.

The site's build, the Python in a page and `ptc-lab learn` all need to know a notebook's cells, and how they depend on
each other.
"""

import ast
import symtable
from dataclasses import dataclass
from functools import cached_property
from textwrap import dedent

UNNAMED = "_"
"""The name of a cell that its author did not name."""


@dataclass(frozen=True)
class Cell:
    """One cell of a notebook."""

    name: str
    code: str
    """The code as marimo shows it, without the function that wraps it in the file."""
    is_hidden: bool = False
    """Whether the reader sees only the cell's output."""
    is_setup: bool = False
    """Whether this is the `with app.setup:` block, which has no output."""
    text: str = ""
    """The cell as it stands in the file, with its decorator."""

    @cached_property
    def defines(self) -> frozenset[str]:
        """The names that the cell gives to other cells. A name that starts with an underscore is private."""
        names = set()
        for symbol in self._symbol_table.get_symbols():
            if symbol.is_assigned() or symbol.is_imported():
                names.add(symbol.get_name())
        return frozenset(name for name in names if not name.startswith("_"))

    @cached_property
    def uses(self) -> frozenset[str]:
        """The names that the cell needs from elsewhere: from other cells, or from the builtins."""
        names = set()
        scopes = [self._symbol_table]
        while scopes:
            scope = scopes.pop()
            scopes += scope.get_children()
            for symbol in scope.get_symbols():
                if symbol.is_global() and symbol.is_referenced():
                    names.add(symbol.get_name())
        return frozenset(name for name in names - self.defines if not name.startswith("_"))

    @cached_property
    def compiles(self) -> bool:
        """Whether Python can read the code. If it cannot, the cell defines and uses nothing."""
        try:
            symtable.symtable(self.code, self.name, "exec")
        except (SyntaxError, ValueError):
            return False
        return True

    @cached_property
    def _symbol_table(self) -> symtable.SymbolTable:
        return symtable.symtable(self.code if self.compiles else "", self.name, "exec")


def read_cells(notebook_text: str) -> list[Cell]:
    """Return a notebook's cells, in the order of the file. Raise SyntaxError if the file is not Python."""
    lines = notebook_text.split("\n")
    cells = []
    for statement in ast.parse(notebook_text).body:
        cell = _read_cell(statement, lines)
        if cell is not None:
            cells.append(cell)
    return cells


def dependents(cells: list[Cell], index: int) -> list[int]:
    """Return the indexes of the cells that use what a cell defines, directly or through other cells."""
    found = {index}
    pending = [index]
    while pending:
        defined = cells[pending.pop()].defines
        for other_index, other in enumerate(cells):
            if other_index not in found and other.uses & defined:
                found.add(other_index)
                pending.append(other_index)
    return sorted(found - {index})


def _read_cell(statement: ast.stmt, lines: list[str]) -> Cell | None:
    """Return the cell that a top-level statement holds, or None if it holds none.

    Line numbers start at 1, so a slice that starts at a line's number begins just below that line.
    """
    if isinstance(statement, ast.With):
        name = "setup"
        declaration: ast.expr = statement.items[0].context_expr
        code_lines = lines[statement.lineno : statement.end_lineno]
    elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and statement.decorator_list:
        name = statement.name
        declaration = statement.decorator_list[0]
        if ast.unparse(declaration).startswith("app.cell"):
            code_lines = _body_without_return(statement, lines)
        else:  # `@app.function` and `@app.class_definition` show the whole definition
            code_lines = lines[declaration.end_lineno : statement.end_lineno]
    else:
        return None

    declaration_text = ast.unparse(declaration)
    if not declaration_text.startswith("app."):
        return None
    return Cell(
        name=name,
        code=dedent("\n".join(code_lines)).strip("\n"),
        is_hidden="hide_code=True" in declaration_text,
        is_setup=isinstance(statement, ast.With),
        text="\n".join(lines[declaration.lineno - 1 : statement.end_lineno]),
    )


def _body_without_return(
    function: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, lines: list[str]
) -> list[str]:
    """Return the lines of a cell's function, without the signature and the `return` that marimo generates."""
    signature_end = function.lineno
    while not lines[signature_end - 1].rstrip().endswith(":"):
        signature_end += 1
    body_end = function.end_lineno
    if isinstance(function.body[-1], ast.Return):
        body_end = function.body[-1].lineno - 1
    return lines[signature_end:body_end]
