"""Edits that a lesson suggests for the cell above."""

from dataclasses import dataclass

from ..report.markup import Figure, draw


@dataclass(frozen=True)
class Edit:
    """One change to a cell's code: a passage, and what replaces it."""

    label: str
    """What the edit does, in a few words. Backticks mark code."""
    old: str
    """The passage to replace. It must occur once in the cell."""
    new: str
    """What takes its place. It is empty for a deletion."""


def suggest(*edits: Edit) -> Figure:
    """Draw edits to try in the nearest cell above.

    On the site each is a button that makes the edit and runs the cell. A notebook shows what to change.
    """
    return draw("cells.suggestions", edits)
