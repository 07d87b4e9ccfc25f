"""Find the files of a learner's folder that hold a lesson, and tell them from the files that the learner added."""

import os
from dataclasses import dataclass
from pathlib import Path

from ...wire.errors import PTCError
from .editions import Edition, count_similar_cells, count_unedited_cells, find_edition, fingerprint
from .notebook_file import NotANotebookError, Notebook, read_notebook
from .old_releases import SECOND_COPY_SUFFIX, old_editions, with_exercises_as_cells

RENAMED_LESSONS = {"08_quiz.py": "05b_quiz.py"}
"""The present file name of each lesson that a release had under another."""


class CannotUpdateError(PTCError):
    """A lesson's files must stay as they are. The message says why, and what the learner can do."""


@dataclass(eq=False)
class LessonFile:
    """A file that holds the learner's copy of a lesson."""

    path: Path
    content: bytes
    edition: Edition
    """The edition that it began as."""
    notebook: Notebook | None = None
    problem: str = ""
    """Why there is no notebook, such as "is not valid Python"."""

    @property
    def is_edited(self) -> bool:
        """Whether it differs from its edition in more than the way that it was saved."""
        return self.notebook is None or fingerprint(self.notebook) != self.edition.fingerprint

    def check_unchanged(self) -> None:
        """Raise `CannotUpdateError` if an editor has saved the file since it was read."""
        if _read_bytes(self.path) != self.content:
            raise CannotUpdateError(f"{self.path.name} changed during the update. Close marimo, and run this again.")


def read_lesson_files(path: Path, latest: Edition, manifest: dict[str, Edition]) -> list[LessonFile]:
    """Read the files that hold the lesson which belongs at `path`. Those from later editions come first."""
    former_names = [old for old, new in RENAMED_LESSONS.items() if new == path.name]
    earlier_editions = []
    for name in [path.name, *former_names]:
        earlier_editions += given_editions(name, manifest)
    editions = [*earlier_editions, latest]

    files = []
    # Look for old file names only if the manifest lacks this lesson. Otherwise the learner added such a file.
    if earlier_editions and path.name not in manifest:
        second_copies = [name.removesuffix(".py") + SECOND_COPY_SUFFIX for name in [path.name, *former_names]]
        for other_path in map(path.with_name, second_copies + former_names):
            if os.path.lexists(other_path):
                files.append(read_lesson_file(other_path, editions, manifest))
        files = [file for file in files if not _is_unrelated(file)]

    if os.path.lexists(path):
        file = read_lesson_file(path, editions, manifest)
        if not earlier_editions and not _is_mostly_unedited(file):
            raise CannotUpdateError("a file of your own has that name. To get the lesson, rename your file.")
        files.append(file)
    return sorted(files, key=lambda file: (file.edition != latest, editions.index(file.edition)))


def given_editions(file_name: str, manifest: dict[str, Edition]) -> list[Edition]:
    """Return the editions that a folder may have been given under a file name, the latest first."""
    recorded = [manifest[file_name]] if file_name in manifest else []
    return recorded + old_editions(file_name)


def read_lesson_file(path: Path, editions: list[Edition], manifest: dict[str, Edition]) -> LessonFile:
    """Read a file that began as one of these editions."""
    content = _read_bytes(path)
    try:
        notebook = with_exercises_as_cells(read_notebook(content))
    except NotANotebookError as error:
        return LessonFile(path, content, editions[0], problem=str(error))
    return LessonFile(path, content, find_edition(notebook, editions, manifest.get(path.name)), notebook)


def _read_bytes(path: Path) -> bytes:
    if path.is_symlink():
        raise CannotUpdateError(f"{path.name} is a link. Put the file itself there, and run this again.")
    try:
        return path.read_bytes()
    except OSError as error:
        problem = f"{path.name} cannot be read ({error.strerror})."
        raise CannotUpdateError(f"{problem} Fix that, and run this again.") from None


def _is_unrelated(file: LessonFile) -> bool:
    """Tell whether a file is a notebook that has nothing in common with the lesson."""
    return file.notebook is not None and count_similar_cells(file.notebook, file.edition) == 0


def _is_mostly_unedited(file: LessonFile) -> bool:
    if file.notebook is None:
        return False
    return count_unedited_cells(file.notebook, file.edition) > len(file.edition.cells) / 2
