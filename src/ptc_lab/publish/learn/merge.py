"""Put the learner's cells into the new lesson, and leave out each one that would break the notebook.

marimo requires that every name is defined by exactly one cell, and that no cell depends on itself. Beyond that, a name
that the learner's cell uses must still mean what it meant in the old lesson.
"""

import ast
from dataclasses import replace

from ...cells import UNNAMED, Cell, dependents
from .changes import Change, EditedCopy
from .library_check import find_outdated_use, is_same_import
from .notebook_file import BUILTINS, FileCell, Notebook, is_valid_cell, write_notebook
from .statements import definition_of, imports_of, without_imports


class _CannotCarry(Exception):
    """A change does not fit into the new lesson."""

    def __init__(self, change: Change, problem: str) -> None:
        super().__init__(problem)
        self.change = change


def merge(lesson: Notebook, copies: list[EditedCopy], changes: list[Change]) -> str:
    """Return the text of the lesson with the changes. Set the `problem` of each change that is left out.

    Where two copies disagree, the earlier one in the lists wins.
    """
    while True:
        try:
            draft = _Draft(lesson, [change for change in changes if change.problem is None])
            return write_notebook(lesson, draft.cells(), _merge_app_options(lesson, copies))
        except _CannotCarry as error:
            # Other changes may have depended on this one, so start again without it.
            error.change.problem = str(error)


def _merge_app_options(lesson: Notebook, copies: list[EditedCopy]) -> dict[str, str]:
    """Return the lesson's options, such as its width, with those that the learner changed."""
    options = dict(lesson.app_options)
    for copy in reversed(copies):
        for name, value in copy.notebook.app_options.items():
            if value != copy.edition.app_options.get(name) and _is_literal(value):
                options[name] = value
        for name in copy.edition.app_options.keys() - copy.notebook.app_options.keys():
            options.pop(name, None)  # marimo does not write an option that is set to its default
    return options


def _is_literal(source: str) -> bool:
    return not any(isinstance(node, ast.Name) for node in ast.walk(ast.parse(source)))


class _Draft:
    """One attempt to fit some changes into the lesson. Creating it raises `_CannotCarry` if one does not fit."""

    def __init__(self, lesson: Notebook, changes: list[Change]) -> None:
        self._lesson = lesson
        self._changes = changes
        self._placed: dict[Change, FileCell] = {}
        """The cell that each change became. A change that adds nothing has no entry."""
        self._supplied: dict[Change, list[FileCell]] = {change: [] for change in changes}
        """The definitions that were brought along for each change."""
        self._definers: dict[str, FileCell] = {}

        replaced_indexes = {change.position for change in changes if change.replaces}
        for index, cell in enumerate(lesson.cells):
            if index not in replaced_indexes:
                self._definers |= dict.fromkeys(cell.defines, cell)

        # The lesson's figures depend on the cells that replace its own, so those have the first claim to a name.
        for change in sorted(changes, key=lambda change: not change.replaces):
            self._place(change)
        for change, cell in self._placed.items():
            if change.replaces:
                self._supply_new_definitions(change)
            self._provide_names(change, cell)
        self._check_for_cycles()

    def cells(self) -> list[FileCell]:
        """Return all the cells, in order."""
        cells: list[FileCell] = []
        for position in range(len(self._lesson.cells) + 1):
            lesson_cells = self._lesson.cells[position : position + 1]
            for change in self._changes:
                if change.position != position or change not in self._placed:
                    continue
                cells += self._supplied[change]
                if change.replaces:
                    lesson_cells = [self._placed[change]]
                else:
                    cells.append(self._placed[change])
            cells += lesson_cells
        return cells

    # What a cell defines

    def _place(self, change: Change) -> None:
        """Add a change's cell, unless it repeats what is there."""
        if not is_valid_cell(change.cell):
            raise _CannotCarry(change, "it has a syntax error")
        for other, other_cell in self._placed.items():
            if other.copy is not change.copy and _is_same_work(change.cell, other_cell):
                return
            if other.replaces and change.replaces and other.position == change.position:
                raise _CannotCarry(change, "you edited that cell in two files, and the later lesson's version is used")

        repeated_imports = {name for name in imports_of(change.cell) if self._has_same_import(name, change.cell)}
        cell = replace(change.cell, code=without_imports(change.cell, repeated_imports))
        if not cell.code and not change.replaces:
            return
        if cell.is_setup and not ast.parse(cell.code).body:
            cell = replace(cell, name=UNNAMED, is_setup=False)  # a `with` block needs a statement
        self._define(change, cell)
        self._placed[change] = cell

    def _has_same_import(self, name: str, cell: Cell) -> bool:
        """Tell whether the draft already imports what the cell imports under this name."""
        if name not in self._definers:
            return False
        path = imports_of(cell).get(name)
        other_path = imports_of(self._definers[name]).get(name)
        return path is not None and other_path is not None and is_same_import(path, other_path)

    def _define(self, change: Change, cell: FileCell) -> None:
        """Claim the names that a cell defines."""
        for name in sorted(cell.defines):
            if name in self._definers:
                raise _CannotCarry(change, f"another cell already defines `{name}`")
            if name in BUILTINS and any(name in each.uses for each in self._lesson.cells):
                raise _CannotCarry(change, f"it defines `{name}`, and the lesson needs Python's own")
            self._definers[name] = cell

    def _supply_new_definitions(self, change: Change) -> None:
        """Keep what the lesson's cell has come to define for other cells, since the learner's version began."""
        lesson_cell = self._lesson.cells[change.position]
        new_names = lesson_cell.defines - set(change.copy.originals[change.index].defines)
        needed_names = {name for cell in self._lesson.cells for name in cell.uses & new_names}
        for name in sorted(needed_names):
            if name in self._placed[change].defines or self._has_same_import(name, lesson_cell):
                continue
            definition = FileCell(UNNAMED, definition_of(name, lesson_cell) or "")
            if name not in definition.defines or not definition.uses <= BUILTINS | self._definers.keys():
                raise _CannotCarry(change, f"the new lesson needs that cell to define `{name}`")
            self._define(change, definition)
            self._supplied[change].append(definition)

    # What a cell uses

    def _provide_names(self, change: Change, cell: FileCell) -> None:
        """Make sure that every name which a cell uses still means what it did, and that the library has its part."""
        copy = change.copy
        old_definers: dict[str, Cell] = {name: copy.notebook.cells[index] for name, index in copy.definers.items()}
        outdated_use = find_outdated_use(cell, old_definers)
        if outdated_use is not None:
            raise _CannotCarry(change, outdated_use)

        for name in sorted(cell.uses):
            if name in copy.definers:
                self._provide_name(change, name)
            elif name not in BUILTINS and name not in self._definers:
                # An unfinished exercise may have a typo in a function. The lesson's figure then shows the error.
                is_guarded = change.replaces and not _uses_outside_functions(cell, name)
                if not is_guarded:
                    raise _CannotCarry(change, f"it uses `{name}`, which no cell defines")

    def _provide_name(self, change: Change, name: str) -> None:
        copy = change.copy
        old_index = copy.definers[name]
        old_definer = copy.notebook.cells[old_index]
        if name in self._definers:
            if not self._means_the_same(name, copy, old_index):
                raise _CannotCarry(change, f"it uses `{name}`, which is something else in the new lesson")
            return

        # One statement from the learner's own cell could skip a check around it, such as one before a live request.
        can_bring_along = copy.is_unedited(old_index) or name in imports_of(old_definer)
        code = definition_of(name, old_definer) if can_bring_along else None
        if code is None:
            raise _CannotCarry(change, f"it uses `{name}`, from a cell that was not carried over")
        definition = FileCell(UNNAMED, code, is_hidden=True, options={"hide_code": "True"})
        self._define(change, definition)
        self._provide_names(change, definition)
        self._supplied[change].append(definition)

    def _means_the_same(self, name: str, copy: EditedCopy, old_index: int) -> bool:
        """Tell whether the draft's definition of a name can stand for the one in the learner's notebook."""
        old_definer = copy.notebook.cells[old_index]
        if name in imports_of(old_definer):
            return self._has_same_import(name, old_definer)
        if any(change.copy is copy and change.index == old_index for change in self._changes):
            return True
        if old_index in copy.successors and name in self._lesson.cells[copy.successors[old_index]].defines:
            return True
        old_definition = definition_of(name, old_definer)
        return old_definition is not None and old_definition == definition_of(name, self._definers[name])

    def _check_for_cycles(self) -> None:
        cells: list[Cell] = list(self.cells())
        for change, cell in self._placed.items():
            for index in dependents(cells, cells.index(cell)):
                circular_names = cells[index].defines & cell.uses
                if circular_names:
                    raise _CannotCarry(change, f"it uses `{min(circular_names)}`, which depends on this cell")


def _is_same_work(cell: Cell, other: Cell) -> bool:
    """Tell whether two cells differ in nothing but their imports, which an earlier merge may have removed."""
    code = without_imports(cell, imports_of(cell).keys())
    return bool(code) and code == without_imports(other, imports_of(other).keys())


def _uses_outside_functions(cell: Cell, name: str) -> bool:
    for statement in ast.parse(cell.code).body:
        is_function = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) and not statement.decorator_list
        if not is_function and name in Cell(UNNAMED, ast.unparse(statement)).uses:
            return True
    return False
