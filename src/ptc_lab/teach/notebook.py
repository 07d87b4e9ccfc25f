"""What a notebook has and a page has not."""

from dataclasses import dataclass

import marimo as mo

from ..report.markup import Figure, stylesheet


@dataclass(frozen=True)
class NotebookOnly:
    """Something that needs a running Python, such as an upload. The site shows `on_site` instead, or nothing."""

    shown: object
    on_site: Figure | None = None

    def _display_(self) -> object:
        return mo.vstack(self.shown if isinstance(self.shown, list) else [self.shown])


def style() -> NotebookOnly:
    """The figures' stylesheet. Each notebook shows it once."""
    return NotebookOnly(Figure(f"<style>{stylesheet(page=False)}</style>"))
