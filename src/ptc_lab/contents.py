"""The course's table of contents. It is read from the file names and titles of the notebooks in a folder."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .assets import LESSONS

PART_TITLES = {1: "The bug", 2: "Your own agent", 3: "Beside PTC"}
"""The title of each part of the course, by its number."""
_FIRST_LESSON_OF_PART = {1: 1, 2: 6, 3: 11}

_FILE_NAME = re.compile(r"(?P<number>\d\d)(?P<letter>[a-z]?)_(?P<words>.+)(?<!\.new)\.py")
"""The name of a lesson's file. A NAME.new.py, which release 0.2.0 may have left in a learner's folder, is not one."""
_APP_TITLE = re.compile(r"""app_title=(?P<quote>["'])(?P<title>.*?)(?P=quote)""")


@dataclass(frozen=True)
class Lesson:
    """One notebook of the course."""

    notebook: Path
    page: str
    """The file name of its web page. 04_the_dropped_item.py gives the-dropped-item.html, and 00 gives index.html."""
    title: str
    number: int | None
    """The lesson's number. It is None for the home page, and for a notebook between two lessons, such as 05b."""
    part: int | None
    """A key of PART_TITLES, or None for the home page."""


def lessons(folder: Path = LESSONS) -> list[Lesson]:
    """Return the lessons in a folder, in the order of the course."""
    found = []
    for path in sorted(folder.glob("[0-9][0-9]*.py"), key=lambda path: path.stem):
        match = _FILE_NAME.fullmatch(path.name)
        if match is not None:
            found.append(_read_lesson(path, match))
    return found


@cache
def title_of(link: str) -> str:
    """Return the title of the lesson at a link such as one-exchange.html#every-field, or else the page's file name."""
    page = link.partition("#")[0]
    for lesson in lessons():
        if lesson.page == page:
            return lesson.title
    return page


def _read_lesson(notebook: Path, file_name: re.Match[str]) -> Lesson:
    number = int(file_name["number"])
    words = file_name["words"]
    title = _read_title(notebook, default=words.replace("_", " ").capitalize())
    if number == 0:
        return Lesson(notebook=notebook, page="index.html", title=title, number=None, part=None)
    return Lesson(
        notebook=notebook,
        page=words.replace("_", "-") + ".html",
        title=title,
        number=None if file_name["letter"] else number,
        part=max(part for part, first in _FIRST_LESSON_OF_PART.items() if first <= number),
    )


def _read_title(notebook: Path, default: str) -> str:
    """Return the `app_title` that a notebook gives to marimo, without running the notebook."""
    try:
        source = notebook.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return default  # every notebook shows the contents, so one unreadable file must not break them all
    match = _APP_TITLE.search(source)
    if match is None:
        return default
    return match["title"]
