"""Bring the files of a learner's folder up to date.

For each lesson the order is: back up, write the lesson, remove the files that it replaces, record it in the manifest.
So if a run stops at any point, nothing is lost, and the next run finishes the work.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ... import assets, contents
from ...cells import UNNAMED
from . import notes
from .changes import Change, EditedCopy
from .editions import Edition, record_edition
from .files import back_up, write_atomically
from .lesson_files import (
    RENAMED_LESSONS,
    CannotUpdateError,
    LessonFile,
    given_editions,
    read_lesson_file,
    read_lesson_files,
)
from .manifest import read_manifest, write_manifest
from .merge import merge
from .notebook_file import Notebook, read_notebook


def copy_lessons(folder: Path, log: Callable[[str], None] = print, *, course: Path = assets.LESSONS) -> None:
    """Copy the lessons in `course` to `folder`, and upgrade the copies that are there.

    `log` receives a line for each file that changes or that the learner has edited, and one for each edit.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)  # a doubtful line in the learner's code is marimo's to report
        _FolderUpdater(folder, log).update([lesson.notebook for lesson in contents.lessons(course)])


@dataclass
class _Lesson:
    """A lesson of this release, and what the folder has of it."""

    path: Path
    """Where it belongs in the learner's folder."""
    content: bytes
    notebook: Notebook
    edition: Edition
    files: list[LessonFile]
    moved_in: list[tuple[LessonFile, Change]] = field(default_factory=list)
    """The learner's edits, in other lessons' files, of cells that have since moved to this lesson."""

    def is_current(self, file: LessonFile) -> bool:
        return file.path == self.path and file.edition == self.edition


class _FolderUpdater:
    """Updates the lessons of one folder, and keeps its manifest in step."""

    def __init__(self, folder: Path, log: Callable[[str], None]) -> None:
        self._folder = folder
        self._log = log
        self._manifest = read_manifest(folder)
        self._moved_out: set[tuple[LessonFile, int]] = set()
        """The cells that were carried over to another lesson, each as its file and its index there."""

    def update(self, sources: list[Path]) -> None:
        """Give the folder these notebooks."""
        lessons = []
        for source in sources:
            try:
                lessons.append(self._read_lesson(source))
            except CannotUpdateError as error:
                self._log(f"Did not update {source.name}: {error}")
        _assign_moved_cells(lessons)

        # A moved cell is written to its new lesson before its old file is replaced.
        for lesson in sorted(lessons, key=lambda lesson: not lesson.moved_in):
            try:
                self._update_lesson(lesson)
            except CannotUpdateError as error:
                self._log(f"Did not update {lesson.path.name}: {error}")
        self._remove_retired_lessons({source.name for source in sources})

    def _read_lesson(self, source: Path) -> _Lesson:
        path = self._folder / source.name
        content = source.read_bytes()
        notebook = read_notebook(content)
        edition = record_edition(notebook)
        files = read_lesson_files(path, edition, self._manifest)
        return _Lesson(path=path, content=content, notebook=notebook, edition=edition, files=files)

    def _update_lesson(self, lesson: _Lesson) -> None:
        name = lesson.path.name
        is_outdated = not all(lesson.is_current(file) for file in lesson.files)
        is_edited = any(file.is_edited for file in lesson.files)
        if lesson.moved_in or (is_outdated and is_edited):
            self._write_with_edits(lesson)
        elif is_outdated:
            _write(lesson, lesson.content)
            self._log(f"Updated {name}, which you had not edited.")
        elif is_edited:
            self._log(f"Kept your {name}, which {lesson.files[0].problem or 'you have edited'}.")
        elif not lesson.files:
            _write(lesson, lesson.content)
            self._log(f"Copied {name}.")

        for file in lesson.files:
            if file.path != lesson.path:
                file.path.unlink(missing_ok=True)
                self._log(f"Removed {file.path.name}: that lesson is {name}.")
        if self._manifest.get(name) != lesson.edition:
            self._manifest[name] = lesson.edition
            write_manifest(self._folder, self._manifest)

    def _write_with_edits(self, lesson: _Lesson) -> None:
        """Back up the edited files, write the lesson with their edits, and say what became of each edit."""
        edited_files = [file for file in lesson.files if file.is_edited]
        donor_files = [file for file, _change in lesson.moved_in]
        backups = {file: self._back_up(file) for file in edited_files + donor_files}

        copies = {}
        changes = []
        for file in edited_files:
            if file.notebook is not None:
                copies[file] = EditedCopy(file.notebook, file.edition, lesson.notebook)
                own_changes = copies[file].find_changes()
                changes += [(file, change) for change in own_changes if (file, change.index) not in self._moved_out]
        changes += lesson.moved_in
        text = merge(lesson.notebook, list(copies.values()), [change for _file, change in changes])
        _write(lesson, text.encode())
        self._moved_out |= {(file, change.index) for file, change in lesson.moved_in if change.problem is None}

        lines = []
        for file in edited_files:
            lines += notes.describe_backup(file, backups[file])
        for file, change in changes:
            lines.append(notes.describe_change(change, backups[file]))
        for file, copy in copies.items():
            lines += notes.describe_other_edits(copy, backups[file])
        self._log(f"Updated {lesson.path.name}.")
        for line in lines:
            self._log(f"  {line}")

    def _back_up(self, file: LessonFile) -> str:
        return back_up(file.path, file.content).relative_to(self._folder).as_posix()

    def _remove_retired_lessons(self, course_names: set[str]) -> None:
        """Remove the lessons that the course no longer has, unless the learner has edited them."""
        for path in sorted(self._folder.glob("*.py")):
            editions = given_editions(path.name, self._manifest)
            if not editions or path.name in course_names or path.name in RENAMED_LESSONS:
                continue
            try:
                is_edited = read_lesson_file(path, editions, self._manifest).is_edited
            except CannotUpdateError:
                is_edited = True
            if is_edited:
                self._log(f"Kept your {path.name}. The course no longer has that lesson, so it may not run.")
            else:
                path.unlink()
                self._log(f"Removed {path.name}: the course no longer has it.")


def _write(lesson: _Lesson, content: bytes) -> None:
    for file in lesson.files:
        file.check_unchanged()
    write_atomically(lesson.path, content)


def _assign_moved_cells(lessons: list[_Lesson]) -> None:
    """Fill in each lesson's `moved_in`. A cell keeps its name when it moves to another lesson."""
    lessons_by_cell_name = {cell.name: lesson for lesson in lessons for cell in lesson.notebook.cells}
    for lesson in lessons:
        own_names = {UNNAMED} | {cell.name for cell in lesson.notebook.cells}
        for file in lesson.files:
            for original in file.edition.cells:
                if file.notebook is None or original.name in own_names or original.name not in lessons_by_cell_name:
                    continue
                new_lesson = lessons_by_cell_name[original.name]
                for change in EditedCopy(file.notebook, file.edition, new_lesson.notebook).find_changes():
                    if change.replaces and change.cell.name == original.name:
                        new_lesson.moved_in.append((file, change))
