"""The notebooks' door to the reader's own things: a pasted response or an uploaded transcript."""

import json
from collections.abc import Iterable, Sequence

from .. import assets
from ..checker import check
from ..report import flow, sequence
from ..report.comparison import Comparison, compare, compare_sent
from ..report.markup import Figure, Panes, draw
from ..transcript import Exchange
from ..transcript.read import read_bytes, read_response
from ..wire.errors import ParseError
from ..wire.values import Json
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


def framework_results() -> Json:
    results: Json = json.loads((assets.ROOT / "frameworks" / "results.json").read_text(encoding="utf-8"))
    return results


def framework_comparisons() -> dict[str, Comparison]:
    """By name: what each framework that runs its own loop, or loses something, sent after the first response."""
    rows = (row for row in framework_results()["rows"] if row["plain"]["first_loss"] or "ours" not in row["loop"])
    return {
        row["name"]: compare_sent(f"{row['name']} {row['version']}", row["sample"]["output"], row["sample"]["input"])
        for row in rows
    }


def framework_table() -> Figure:
    return draw("tables.frameworks", framework_results())
