"""The framework table, as `python dev.py frameworks` last measured it."""

import json

from ..recipes import FOLDER, catalog
from ..report.comparison import Comparison, compare_sent
from ..report.markup import Figure, draw
from ..wire.values import Json


def results() -> Json:
    measured: Json = json.loads((FOLDER / "results.json").read_text(encoding="utf-8"))
    return measured


def table() -> Figure:
    return draw("tables.frameworks", results())


def lines() -> dict[str, tuple[str, str]]:
    """By name: the language, and the text to copy. Where that needs the proxy, a comment gives its command."""
    return {each.name: (each.language, each.to_copy) for each in catalog()}


def comparisons() -> dict[str, Comparison]:
    """By name: what each framework that runs its own loop, or loses something, sent after the first response."""
    rows = (row for row in results()["rows"] if row["as_is"]["task"]["plain"]["first_loss"] or "ours" not in row["loop"])
    return {
        row["name"]: compare_sent(f"{row['name']} {row['version']}", row["sample"]["output"], row["sample"]["input"])
        for row in rows
    }
