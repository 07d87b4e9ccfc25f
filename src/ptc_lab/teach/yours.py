"""The notebooks' door to the reader's own things: a pasted response or an uploaded transcript."""

from collections.abc import Iterable, Sequence

from ..checker import check
from ..report import flow, sequence
from ..report.comparison import compare
from ..report.markup import Figure, Panes, draw
from ..transcript import Exchange
from ..transcript.read import read_bytes, read_response
from ..wire.errors import ParseError
from .explorable import Explorable, Steps
from .guard import note


def compared(name: str, data: bytes) -> Explorable | Figure:
    """The side-by-side of a saved response, or a note that says why there is none."""
    try:
        comparison = compare(read_response(name, data))
    except ParseError as error:
        return note(error)
    last = flow.steps_in(comparison)

    def panes(step: int) -> Panes | None:
        shown = flow.stepped(comparison, step)
        return shown and {"from": draw("parts.source", name), **shown}

    return Explorable("own", {"step": Steps("Step", range(max(last, 1) + 1), last)}, panes)


def report(transcript: Sequence[Exchange], title: str) -> Figure:
    return sequence.report(transcript, check(transcript), title)


def checked(files: Iterable[tuple[str, bytes]]) -> Figure:
    try:
        return report(read_bytes(files), "Your run")
    except ParseError as error:
        return note(error)
