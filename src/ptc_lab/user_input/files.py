"""A pasted response or an uploaded transcript. What cannot be read raises the command's ParseError."""

from collections.abc import Iterable

from ..checker import Findings, check
from ..report import side_by_side
from ..report.comparison import compare_file
from ..report.figure_states import States, Steps
from ..report.markup import Panes, draw
from ..transcript import Transcript
from ..transcript.read import read_bytes


def compared(name: str, data: bytes) -> States:
    """The side-by-side, at its last step."""
    notes: list[str] = []
    comparison = compare_file(name, data, notes)
    summary = " ".join([comparison.sides[0].summary, *notes])
    last, requests = side_by_side.steps_in(comparison), side_by_side.next_requests(comparison)

    def panes(step: int) -> Panes | None:
        shown = side_by_side.stepped(comparison, step, requests)
        return shown and {"from": draw("parts.source", name, summary), **shown}

    return States("own", {"step": Steps("Step", range(max(last, 1) + 1), last)}, panes)


def checked(files: Iterable[tuple[str, bytes]]) -> tuple[Transcript, Findings]:
    transcript = read_bytes(files)
    return transcript, check(transcript)
