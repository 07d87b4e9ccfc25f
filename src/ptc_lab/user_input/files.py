"""Compare a response or check a transcript that the reader pasted or uploaded.

Input that cannot be read raises the same ParseError as it does in `ptc-lab compare` and `ptc-lab check`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..checker import Findings, check
from ..report import sequence_diagram, side_by_side
from ..report.comparison import compare_file
from ..report.figure_states import InteractiveFigure, Steps
from ..report.markup import Figure, Panes, draw
from ..transcript import Transcript
from ..transcript.read import read_bytes

UploadedFile = tuple[str, bytes]
"""A file's name and its content."""

_EXTENSION = re.compile(r"\.[a-z]+$")
_NUMBER = re.compile(r"([0-9]+)")


@dataclass(frozen=True)
class CheckedTranscript:
    """The transcript in the reader's files, and what the checker found in it."""

    transcript: Transcript
    findings: Findings

    def report(self) -> Figure:
        """Draw the findings beside a sequence diagram of the run."""
        return sequence_diagram.findings_with_diagram(self.transcript, self.findings, "Your run")


def compare_response(name: str, content: bytes) -> InteractiveFigure:
    """Return a figure that steps a saved response through both parsers. It opens at its last step."""
    notes: list[str] = []
    comparison = compare_file(name, content, notes)
    todays_parser = comparison.sides[0]
    summary = " ".join([todays_parser.summary, *notes])

    # These are the same at every step, so they are drawn once.
    source_pane = draw("parts.source", name, summary)
    cards = side_by_side.draw_cards(comparison)

    def render(step: int) -> Panes | None:
        panes = side_by_side.panes_at_step(comparison, step, cards)
        if panes is None:
            return None
        return {"from": source_pane, **panes}

    last_step = side_by_side.last_step(comparison)
    slider_end = max(last_step, 1)  # A slider needs two positions, even if the response has no items.
    slider = Steps("Step", range(slider_end + 1), start=last_step)
    return InteractiveFigure("own", {"step": slider}, render)


def check_transcript(files: Iterable[UploadedFile]) -> CheckedTranscript:
    """Read the files as one transcript, in the given order, and run the checker on it."""
    transcript = read_bytes(files)
    return CheckedTranscript(transcript, check(transcript))


def in_natural_order(files: Iterable[UploadedFile]) -> list[UploadedFile]:
    """Sort files by name as a person would, so that 9.json comes before 10.json, and run.json before run-2.json.

    A file picker gives no useful order. On the site, user_input_files.js sorts the files in the same way.
    """
    return sorted(files, key=_natural_sort_key)


def _natural_sort_key(file: UploadedFile) -> tuple[list[str | int], str]:
    name, _content = file
    stem = _EXTENSION.sub("", name.lower())
    parts: list[str | int] = []
    for index, part in enumerate(_NUMBER.split(stem)):
        is_number = index % 2 == 1
        parts.append(int(part) if is_number else part)
    return parts, name
