"""The framework table, as `python dev.py frameworks` last measured it."""

import json
from collections import defaultdict
from typing import NamedTuple

from ..recipes import FOLDER, catalog
from ..report.comparison import Comparison, compare_sent
from ..report.markup import Figure, draw
from ..wire.values import Json


class _Verdict(NamedTuple):
    words: str
    grade: str | None = None
    where: str = ""
    loss: str | None = None

    @property
    def fine(self) -> bool:
        return self is _FINISHES


_FINISHES = _Verdict("finishes", "documented")
_WORDS = {"restarted": "starts over", "crashed": "raises an error", "unfinished": "stops early"}


def results() -> Json:
    measured: Json = json.loads((FOLDER / "results.json").read_text(encoding="utf-8"))
    return measured


def table() -> Figure:
    return draw("tables.frameworks", [_shown(row) for row in results()["rows"]])


def _shown(row: Json) -> Json:
    cells = {setup: next(iter(_verdicts(row[setup])), _FINISHES) for setup in ("as_is", "repaired")}
    return row | cells | {"flows": list(row["as_is"]), "failures": _verdicts(row["as_is"])}


def _verdicts(runs: Json) -> list[_Verdict]:
    """Each different way of failing, with where it happens unless that is everywhere."""
    places: defaultdict[tuple[str, str | None], list[tuple[str, str]]] = defaultdict(list)
    for flow, modes in runs.items():
        for mode, run in modes.items():
            if run["failed"]:
                places[run["outcome"], run["rule"]].append((flow, mode))
    verdicts = []
    for (outcome, _), found in places.items():
        flow, mode = found[0]
        first, flows = runs[flow][mode], list(dict.fromkeys(flow for flow, _ in found))
        where = [] if flow == "task" else [f"on {' or '.join(flows)}"]
        if "one" not in first["failed"] and flow == "task":
            where.append(f"in the case {' or '.join(first['failed'])}")
        if all(each == mode for _, each in found):
            where.append(f"({mode} only)")
        words = _WORDS.get(outcome, outcome)
        verdicts.append(_Verdict(words, first["grade"], " ".join(where), first["first_loss"]))
    return verdicts


def lines() -> dict[str, tuple[str, str]]:
    """By name: the language, and the text to copy. Where that needs the proxy, a comment gives its command."""
    return {each.name: (each.language, each.to_copy) for each in catalog()}


def comparisons() -> dict[str, Comparison]:
    """By name: what each framework that runs its own loop, or loses something, sent after the first response."""
    rows = (
        row for row in results()["rows"] if row["as_is"]["task"]["plain"]["first_loss"] or "ours" not in row["loop"]
    )
    return {
        row["name"]: compare_sent(f"{row['name']} {row['version']}", row["sample"]["output"], row["sample"]["input"])
        for row in rows
    }
