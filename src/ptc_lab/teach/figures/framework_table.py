"""The framework table, as `python dev.py frameworks` last measured it."""

import json
from collections import defaultdict
from typing import NamedTuple

from ...conformance_suite.cases import plan
from ...conformance_suite.verdict import Outcome
from ...contract.rule import GRADES
from ...recipes import FOLDER, catalog
from ...report.comparison import Comparison, compare_sent
from ...report.markup import Figure, draw
from ...wire.json_values import Json


class _Verdict(NamedTuple):
    words: str
    grade: str | None
    where: str = ""
    loss: str | None = None
    fine: bool = False


_FINISHES = _Verdict("finishes", None, fine=True)
_WORDS: dict[Outcome, str] = {
    "restarted": "starts over",
    "repeated": "runs a call twice",
    "refused": "refused",
    "broken": "breaks the contract",
    "unfinished": "stops early",
    "incomplete": "makes the program fail",
    "unparsable": "sends a result that is not JSON",
    "field-missing": "loses a field of a result",
    "crashed": "throws",
    "hung": "hangs",
    "no-connection": "never connects",
    "chat-completions": "uses Chat Completions",
    "no-program": "never turns PTC on",
    "tool-missing": "lacks a tool",
    "bad-call": "has other parameters",
    "no-answer": "needs another final message",
    "skipped": "not run",
}
"""What the table says of a client, for each way in which a case can fail."""


def results() -> Json:
    measured: Json = json.loads((FOLDER / "results.json").read_text(encoding="utf-8"))
    return measured


def table() -> Figure:
    measured = results()
    cases = {each.name: each.about for each in plan(measured["calls"])}
    rows = []
    for row in measured["rows"]:
        failures = {setup: _failures(row[setup], cases) for setup in ("as_is", "repaired")}
        cells = {setup: found[0] if found else _FINISHES for setup, found in failures.items()}
        rows.append(row | cells | {"flows": list(row["as_is"]), "failures": failures["as_is"]})
    return draw("tables.frameworks", rows)


def _failures(runs: Json, cases: dict[str, str]) -> list[_Verdict]:
    """Each outcome once, with its weakest grade, and with where it happens unless the task itself always has it."""
    outcomes: defaultdict[Outcome, list[Json]] = defaultdict(list)
    for flow, modes in runs.items():
        for mode, run in modes.items():
            if run["failed"]:
                outcomes[run["outcome"]].append(run | {"flow": flow, "mode": mode})
    verdicts = []
    for outcome, found in outcomes.items():
        first = found[0]
        if first["flow"] != "task":
            where = "on " + " or ".join(dict.fromkeys(each["flow"] for each in found))
        elif len(first["failed"]) < len(cases):
            where = "on " + " or ".join(cases[name] for name in first["failed"])
        else:
            where = ""
        if all(each["mode"] == first["mode"] for each in found):
            where += f" ({first['mode']} only)"
        grade = max((each["grade"] for each in found if each["grade"]), key=list(GRADES).index, default=None)
        verdicts.append(_Verdict(_WORDS[outcome], grade, where, first["first_loss"]))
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
