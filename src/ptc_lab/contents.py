"""The course's table of contents, read from the names and titles of the notebooks in a folder."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .assets import LESSONS

PARTS = {1: "The bug", 2: "Your own agent"}
_LAST_OF_PART_ONE = 5
NEW = ".new.py"
"""How a lesson's file ends where the reader's own edit of an earlier one has its name."""

_NAME = re.compile(r"(\d\d)([a-z]?)_(.+?)(\.new)?\.py")
_TITLE = re.compile(r"""app_title=(["'])(.*?)\1""")


@dataclass(frozen=True)
class Lesson:
    notebook: Path
    page: str
    """04_the_dropped_item.py is the-dropped-item.html, and the notebook numbered 00 is the home page."""
    title: str
    number: int | None
    """None for the home page, and for what stands between two lessons, as 05b does."""
    part: int | None


def lessons(folder: Path = LESSONS, *, new: bool = True) -> list[Lesson]:
    """In the course's order. Of an edited lesson and the new one beside it, `new` says which counts."""
    found: dict[str, Lesson] = {}
    for path in sorted(folder.glob("[0-9][0-9]*.py"), key=lambda each: each.name.removesuffix(NEW).removesuffix(".py")):
        if not (name := _NAME.fullmatch(path.name)):
            continue
        key, number = f"{name[1]}{name[2]}_{name[3]}", int(name[1])
        if key in found and bool(name[4]) != new:
            continue
        title = _TITLE.search(path.read_text(encoding="utf-8", errors="replace"))
        found[key] = Lesson(
            notebook=path,
            page=f"{name[3].replace('_', '-')}.html" if number else "index.html",
            title=title[2] if title else name[3].replace("_", " ").capitalize(),
            number=None if name[2] or not number else number,
            part=None if not number else 1 if number <= _LAST_OF_PART_ONE else 2,
        )
    return list(found.values())


@cache
def title_of(link: str) -> str:
    """The title of the course's lesson that a link such as one-exchange.html#every-field leads to."""
    page = link.partition("#")[0]
    return next((each.title for each in lessons() if each.page == page), page)
