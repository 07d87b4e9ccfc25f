"""Runs the cells of one lesson, each only when its result is needed."""

import ast
import linecache
from dataclasses import dataclass, field, replace
from typing import Any

from ..cells import Cell, dependents
from ..teach.guard import attempt
from ..teach.user_errors import CELL_FILE_PREFIX, describe_exception

HIDDEN_CELL_FILE = "<lesson>"


@dataclass
class CellResult:
    """What came of running one cell."""

    namespace: dict[str, Any] = field(default_factory=dict)
    output: object = None
    """The value of the cell's last expression."""
    problem: str | None = None
    """Why the cell failed, or why a cell that it needs did."""
    failed_cell: int | None = None
    """The index of the cell that failed."""


class LessonRunner:
    """A lesson's cells, with the reader's edits. A cell's result is kept until it, or a cell that it needs, changes."""

    def __init__(self, cells: list[Cell]) -> None:
        self.cells = list(cells)
        self._original_cells = list(cells)
        self._results: dict[int, CellResult] = {}
        self._running: set[int] = set()

    def set_code(self, index: int, code: str) -> list[int]:
        """Give a cell new code, and forget what depended on it. Return the indexes of the cells to run again."""
        outdated = set(self.affected_by(index))
        self.cells[index] = replace(self.cells[index], code=code)
        outdated.update(self.affected_by(index))
        for outdated_index in outdated:
            self._results.pop(outdated_index, None)
        return sorted(outdated)

    def affected_by(self, index: int) -> list[int]:
        """Return the indexes of a cell and of those that depend on it."""
        # An edit may rename what the cell defines. The cells that used the old name must then say so.
        return sorted({index, *dependents(self._original_cells, index), *dependents(self.cells, index)})

    def result(self, index: int) -> CellResult:
        """Return a cell's result. Run the cell first if need be, after the cells that it needs."""
        if index not in self._results:
            self._running.add(index)
            try:
                self._results[index] = self._run(index)
            finally:
                self._running.remove(index)
        return self._results[index]

    def sources_of(self, index: int) -> set[int]:
        """Return the indexes of the cells that define the names which a cell uses."""
        sources = (self._find_definition(name) for name in self.cells[index].uses)
        return {source for source in sources if source is not None}

    def _run(self, index: int) -> CellResult:
        cell = self.cells[index]
        namespace: dict[str, Any] = {"__name__": "__main__", "__file__": HIDDEN_CELL_FILE}
        for name in sorted(cell.uses):
            source_index = self._find_definition(name)
            if source_index is None or source_index in self._running:
                continue  # a builtin, a mistake or a cycle: Python raises NameError if the name is ever used
            source = self.result(source_index)
            if source.problem:
                return CellResult(problem=source.problem, failed_cell=source.failed_cell)
            if name in source.namespace:
                namespace[name] = source.namespace[name]

        if cell.is_hidden:
            # A hidden cell runs the reader's functions through `attempt`, which gives each its own time limit.
            try:
                return CellResult(namespace, output=_execute(cell.code, HIDDEN_CELL_FILE, namespace))
            except Exception as error:
                return CellResult(problem=describe_exception(error), failed_cell=index)

        file_name = f"{CELL_FILE_PREFIX}{index}>"
        # The code is in no file. With this entry, a traceback can still quote its lines.
        linecache.cache[file_name] = (len(cell.code), None, cell.code.splitlines(keepends=True), file_name)
        outcome = attempt(lambda: _execute(cell.code, file_name, namespace))
        if outcome.problem:
            return CellResult(problem=outcome.problem, failed_cell=index)
        return CellResult(namespace, output=outcome.value)

    def _find_definition(self, name: str) -> int | None:
        """Return the index of the cell that defines a name, or None if none does.

        The cell that the lesson's author gave the name to comes first, so that a variable of the reader's cannot
        replace one that a figure needs. If no cell defines the name any more, that cell still counts, so that its
        error is passed on.
        """
        originals = [index for index, cell in enumerate(self._original_cells) if name in cell.defines]
        current = [index for index, cell in enumerate(self.cells) if name in cell.defines]
        unchanged = [index for index in originals if index in current]
        candidates = unchanged or current or originals
        return candidates[0] if candidates else None


def _execute(code: str, file_name: str, namespace: dict[str, Any]) -> object:
    """Run code in a namespace. Return the value of its last statement if that is an expression, as a notebook does."""
    module = ast.parse(code, file_name)
    last_statement = module.body[-1] if module.body else None
    if not isinstance(last_statement, ast.Expr):
        exec(compile(module, file_name, "exec"), namespace)
        return None
    module.body.pop()
    exec(compile(module, file_name, "exec"), namespace)
    return eval(compile(ast.Expression(last_statement.value), file_name, "eval"), namespace)
