"""List the cells that the learner edited or added, and decide where in the new lesson each one belongs."""

import ast
import re
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import cleandoc

from ...cells import UNNAMED
from .editions import CellRecord, Edition, hash_cell
from .matching import match_cells, match_unedited
from .notebook_file import FileCell, Notebook
from .statements import imports_of, replace_node

TEXT_LABEL = "*Your version of a text from the earlier lesson:*"

_HEADING = re.compile(r"#{1,6} +(?P<title>.+)")


@dataclass(eq=False)
class Change:
    """A cell that the learner edited or added."""

    copy: "EditedCopy"
    index: int
    """Its index in the learner's notebook."""
    cell: FileCell
    """The cell to put into the new lesson."""
    description: str
    position: int = 0
    """The index of the new lesson's cell that it replaces, or else that it goes above."""
    replaces: bool = False
    problem: str | None = None
    """Why it cannot be carried over, once that is known."""


@dataclass(eq=False)
class EditedCopy:
    """A learner's notebook, set against the edition that it began as and the lesson that it is to become."""

    notebook: Notebook
    edition: Edition
    lesson: Notebook

    @cached_property
    def originals(self) -> dict[int, CellRecord]:
        """What each cell was before the learner touched it, by index. An added cell has no entry."""
        pairs = match_cells(self.notebook.cells, self.edition.cells)
        return {index: self.edition.cells[original_index] for index, original_index in pairs.items()}

    @cached_property
    def successors(self) -> dict[int, int]:
        """The index that each cell has in the new lesson, if its original is there by name or unchanged."""
        indexes = sorted(self.originals)
        original_hashes = [self.originals[index].hash for index in indexes]
        unchanged = match_unedited(original_hashes, [hash_cell(cell) for cell in self.lesson.cells])
        successors = {indexes[each]: lesson_index for each, lesson_index in unchanged.items()}

        by_name = {cell.name: index for index, cell in enumerate(self.lesson.cells) if cell.name != UNNAMED}
        for index, original in self.originals.items():
            if original.name in by_name:
                successors[index] = by_name[original.name]
        return successors

    @cached_property
    def definers(self) -> dict[str, int]:
        """The index of the cell that defines each name. If two do, the lesson's own cell counts."""
        definers: dict[str, int] = {}
        for index, cell in enumerate(self.notebook.cells):
            for name in cell.defines:
                if name not in definers or index in self.originals:
                    definers[name] = index
        return definers

    def is_unedited(self, index: int) -> bool:
        """Tell whether a cell is as the lesson had it."""
        original = self.originals.get(index)
        return original is not None and original.hash == hash_cell(self.notebook.cells[index])

    def find_changes(self) -> list[Change]:
        """Return the cells that the learner edited or added, in the order of the file. Empty new cells are ignored."""
        changes = []
        for index, cell in enumerate(self.notebook.cells):
            is_empty_addition = index not in self.originals and not cell.code.strip()
            if not self.is_unedited(index) and not is_empty_addition:
                changes.append(self._describe_change(index, cell))
        return changes

    def _describe_change(self, index: int, cell: FileCell) -> Change:
        original = self.originals.get(index)
        if index in self.successors:
            position = self.successors[index]
            name = self.lesson.cells[position].name
            description = "your version of a cell" if name == UNNAMED else f"your version of the cell `{name}`"
            return Change(self, index, replace(cell, name=name), description, position=position, replaces=True)

        if any(cell.name == each.name for each in self.lesson.cells):
            cell = replace(cell, name=UNNAMED)
        change = Change(self, index, cell, "a cell that you added", position=self._position_of_extra_cell(index))
        if original is None:
            return change

        text_cell = _as_extra_text(cell)
        if text_cell is not None:
            return replace(change, cell=text_cell, description="a text that you edited, as an extra cell")
        if original.visible:
            return replace(change, description="your version of a cell that the lesson no longer has")
        # Such a cell is a part of the old lesson's figures, and a second one would clash with the new lesson's.
        problem = "the new lesson has other code in its place"
        if imports_of(cell).keys() - set(original.defines):
            problem += " (any import that a carried cell needs is copied)"
        return replace(change, description="your edit of a cell with hidden code", problem=problem)

    def _position_of_extra_cell(self, index: int) -> int:
        """Place a cell below the same cell as before, or at the end of the lesson if that one is gone."""
        lesson_cells = self.lesson.cells
        indexes_above = [each for each in self.originals if each < index]
        if self.notebook.cells[index].is_setup or not indexes_above:
            return 1 if lesson_cells[0].is_setup else 0

        if max(indexes_above) not in self.successors:
            ends_with_navigation = "navigation" in lesson_cells[-1].uses
            return len(lesson_cells) - 1 if ends_with_navigation else len(lesson_cells)

        position = self.successors[max(indexes_above)] + 1
        # Suggested edits apply to the nearest cell above them, so nothing may come between the two.
        while position < len(lesson_cells) and "suggest" in lesson_cells[position].uses:
            position += 1
        return position


def _as_extra_text(cell: FileCell) -> FileCell | None:
    """Return a cell that shows the same text under a label, or None if the cell is more than a text."""
    statements = ast.parse(cell.code).body if cell.compiles else []
    match statements:
        case [ast.Expr(ast.Call(ast.Name("prose" | "remember"), [ast.Constant(str(markdown))], [])) as statement]:
            text = f"{TEXT_LABEL}\n\n{_with_bold_headings(cleandoc(markdown))}"
            escaped = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
            return replace(cell, code=replace_node(cell.code, statement, f'prose("""\n{escaped}\n""")'))
    return None


def _with_bold_headings(markdown: str) -> str:
    """Turn headings into bold lines. The new lesson may have the same heading, and a page cannot repeat an id."""
    lines = []
    is_in_code_block = False
    for line in markdown.split("\n"):
        if line.startswith("```"):
            is_in_code_block = not is_in_code_block
        heading = _HEADING.fullmatch(line)
        if heading and not is_in_code_block:
            line = f"**{heading['title'].strip()}**"
        lines.append(line)
    return "\n".join(lines)
