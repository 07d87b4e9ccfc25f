"""What a notebook has and a page has not."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import marimo as mo

from .. import contents
from ..report.markup import Figure, draw, stylesheet


@dataclass(frozen=True)
class NotebookOnly:
    """Something that needs a running Python, such as an upload. The site shows `on_site` instead, or nothing.

    That may be a function, so that a notebook does not wait for what it will not show.
    """

    shown: object
    on_site: Figure | Callable[[], Figure] | None = None

    def _display_(self) -> object:
        return mo.vstack(self.shown if isinstance(self.shown, list) else [self.shown])


def style() -> NotebookOnly:
    """The figures' stylesheet. Each notebook shows it once."""
    return NotebookOnly(Figure(f"<style>{stylesheet(page=False)}</style>"))


def navigation(file: str) -> NotebookOnly:
    """Previous, next and the contents, for the notebook whose `__file__` this is. A page has its own."""
    here = Path(file)
    course = contents.lessons(here.parent)
    stem = here.name.removesuffix(contents.NEW).removesuffix(".py")
    at = next((n for n, each in enumerate(course) if each.notebook.name.partition(".")[0] == stem), None)
    return NotebookOnly(draw("parts.navigation", course, at, contents.PARTS))
