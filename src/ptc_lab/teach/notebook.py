"""The parts of a lesson that appear in its notebook, but not on its page of the site."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import marimo as mo

from .. import assets, contents
from ..report.markup import Figure, draw, stylesheet


@dataclass(frozen=True)
class NotebookOnly:
    """Wraps something that needs a running notebook, such as a file upload."""

    shown: object
    """What the notebook shows. The elements of a list are shown one below the other."""
    on_site: Figure | Callable[[], Figure] | None = None
    """What the site shows instead, if anything. Pass a function if it is slow to make: a notebook never calls it."""

    def _display_(self) -> object:
        """Show the content in a notebook."""
        if isinstance(self.shown, list):
            return mo.vstack(self.shown)
        return mo.vstack([self.shown])


class _ScrollToSection:
    """An invisible output that scrolls the notebook to the section which a link names."""

    def _display_(self) -> object:
        script = (assets.SITE / "notebook" / "scroll_to_section.js").read_text(encoding="utf-8")
        frame = mo.iframe(f"<script>{script}</script>")
        return mo.Html(f"<div hidden>{frame.text}</div>")


def style() -> NotebookOnly:
    """Return the stylesheet of the figures, and the script for links to sections. Each notebook must show this once."""
    css = stylesheet(page=False)
    return NotebookOnly([Figure(f"<style>{css}</style>"), _ScrollToSection()])


def navigation(file: str) -> NotebookOnly:
    """Return links to the previous lesson, the next lesson and the contents. Pass the notebook's `__file__`.

    The site does not show these, because its pages have their own navigation.
    """
    notebook = Path(file)
    lessons = contents.lessons(notebook.parent)
    current_index = _find_lesson_index(lessons, notebook)
    return NotebookOnly(draw("parts.navigation", lessons, current_index, contents.PART_TITLES))


def _find_lesson_index(lessons: list[contents.Lesson], notebook: Path) -> int | None:
    """Return the notebook's index in the course, or None if it is not a lesson."""
    for index, lesson in enumerate(lessons):
        if lesson.notebook.name == notebook.name:
            return index
    return None
