"""Lessons 4 and 7: figures made from a response or a transcript that the reader pastes or uploads.

A notebook passes the file to the functions here. The site shows an upload form instead, and the browser passes the
file to `ptc_lab.user_input.page_api`.
"""

import json
from collections.abc import Iterable, Sequence

from ...report.markup import Figure, draw, note
from ...transcript import Exchange
from ...transcript.limits import MAX_BYTES
from ...user_input import files
from ...wire.errors import ParseError
from ...wire.json_values import Json
from ..explorable import Explorable


def compare_upload(name: str, content: bytes) -> Explorable | Figure:
    """Return a figure that steps a saved response through both parsers, or a note if the file cannot be read."""
    try:
        states = files.compare_response(name, content)
    except ParseError as error:
        return note(error)
    return Explorable(**vars(states))


def check_uploads(uploads: Iterable[files.UploadedFile]) -> Figure:
    """Draw the checker's report on the transcript in the files, or a note if they cannot be read."""
    try:
        checked = files.check_transcript(files.in_natural_order(uploads))
        report = checked.report()
    except ParseError as error:
        return note(error)
    notes_html = "".join(note(text).html for text in checked.transcript.notes)
    return Figure(notes_html + report.html)


def draw_compare_form(sample_output: list[Json]) -> Figure:
    """Draw the site's form for comparing a response. "Try a sample" uses a response with this `output`."""
    sample = json.dumps({"output": sample_output})
    return draw("user_input.upload_form", task="compare", file_kind="a response", sample=sample, max_bytes=MAX_BYTES)


def draw_check_form(sample_transcript: Sequence[Exchange]) -> Figure:
    """Draw the site's form for checking a transcript. "Try a sample" uses this transcript."""
    sample = "".join(f"{json.dumps(exchange)}\n" for exchange in sample_transcript)
    return draw(
        "user_input.upload_form",
        task="check",
        file_kind="a transcript, cassette or HAR",
        sample=sample,
        max_bytes=MAX_BYTES,
    )
