"""Tell the learner what became of each edit. `backup` is the path of the old file's backup, within the folder."""

from .changes import Change, EditedCopy
from .editions import hash_outside_cells
from .lesson_files import LessonFile


def describe_backup(file: LessonFile, backup: str) -> list[str]:
    """Name the backup of a file. If the file is not a notebook, say that its edits are only there."""
    notes = [f"Your old {file.path.name} is kept whole as {backup}."]
    if file.notebook is None:
        notes.append(f"NOT carried over: any of your edits, because {backup} {file.problem}.")
    return notes


def describe_change(change: Change, backup: str) -> str:
    """Say whether an edited or added cell is in the new lesson, and if it is not, why."""
    location = f"line {change.cell.line} of {backup}"
    if change.problem is None:
        return f"Carried over: {change.description}, from {location}."
    return f"NOT carried over: {change.description}, because {change.problem}. It is at {location}."


def describe_other_edits(copy: EditedCopy, backup: str) -> list[str]:
    """Describe the edits that are in no cell. The new lesson has none of them."""
    notes = []
    if hash_outside_cells(copy.notebook) != copy.edition.outside_cells:
        notes.append(f"NOT carried over: what you wrote outside the cells. It is in {backup}.")
    if len(copy.originals) < len(copy.edition.cells):
        notes.append("NOT carried over: your deletion of cells. The new lesson has all of its cells.")
    return notes
