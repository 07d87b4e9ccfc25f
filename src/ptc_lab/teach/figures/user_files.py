"""The lessons' door to the reader's own files: in a notebook, and in a page, which runs `own.page`."""

import json
from collections.abc import Iterable, Sequence

from ...checker import check
from ...report import sequence_diagram
from ...report.markup import Figure, draw, note
from ...transcript import Exchange
from ...transcript.bodies import MAX_BYTES
from ...user_input import files
from ...wire.errors import ParseError
from ...wire.json_values import Json
from ..explorable import Explorable


def compared(name: str, data: bytes) -> Explorable | Figure:
    """The side-by-side of a saved response, or a note that says why there is none."""
    try:
        return Explorable(**vars(files.compared(name, data)))
    except ParseError as error:
        return note(error)


def report(transcript: Sequence[Exchange], title: str) -> Figure:
    return sequence_diagram.report(transcript, check(transcript), title)


def checked(given: Iterable[tuple[str, bytes]]) -> Figure:
    try:
        transcript, findings = files.checked(given)
        notes = "".join(note(each).html for each in transcript.notes)
        return Figure(notes + sequence_diagram.report(transcript, findings, "Your run").html)
    except ParseError as error:
        return note(error)


def compare_in_page(output: list[Json]) -> Figure:
    """Its sample is a response with this `output`."""
    return draw("own.files", "compare", "a response", json.dumps({"output": output}), MAX_BYTES)


def check_in_page(sample: Sequence[Exchange]) -> Figure:
    text = "".join(f"{json.dumps(each)}\n" for each in sample)
    return draw("own.files", "check", "a transcript, cassette or HAR", text, MAX_BYTES)
