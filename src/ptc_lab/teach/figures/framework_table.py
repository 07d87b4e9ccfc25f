"""Lessons 4, 7 and 8: how real agent frameworks handle PTC, and the line that repairs each.

The data is in frameworks/results.json, which `python dev.py frameworks` writes. Each row there holds a framework's
runs by setup ("as_is", "repaired", "as_is_websocket"), then by flow ("task", "second turn", ...), then by mode ("plain"
or "streamed").
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ...conformance_suite.cases import plan_cases, plan_socket_cases
from ...conformance_suite.verdict import CaseOutcome
from ...contract.rule import GRADES
from ...recipes import FRAMEWORKS_FOLDER, load_catalog
from ...report.comparison import Comparison, compare_client_request
from ...report.markup import Figure, draw
from ...wire.json_values import Json

_FAILURE_PHRASES: dict[CaseOutcome, str] = {
    "restarted": "starts over",
    "repeated": "runs a call twice",
    "refused": "refused",
    "broken": "breaks the contract",
    "unfinished": "stops early",
    "unclear": "may stop early",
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
    "disconnected": "gives up",
    "no-socket": "uses no WebSocket",
    "skipped": "not run",
}
"""What the table says about a framework, for each way in which a case can fail."""


@dataclass(frozen=True)
class FrameworkFailure:
    """One way in which a framework fails, summed up over all the runs that failed in that way."""

    phrase: str
    condition: str
    """When it happens, such as "on second turn (streamed only)". It is empty if the basic task always fails."""
    grade: str | None
    first_loss: str | None
    """The first thing that the framework failed to send back."""


@dataclass(frozen=True)
class FrameworkRow:
    """One row of the table."""

    name: str
    result: Json
    """The framework's row in results.json."""
    failures_as_is: list[FrameworkFailure]
    failures_repaired: list[FrameworkFailure] | None
    """None in a WebSocket's row, because the repair works only over HTTP."""


class RepairLine(NamedTuple):
    """The code that turns the repair on in one framework."""

    language: str
    source: str


@dataclass(frozen=True)
class _FailedRun:
    """A run of `ptc-lab test` in which at least one case failed."""

    flow: str
    mode: str
    failed_cases: list[str]
    grade: str | None
    first_loss: str | None


def load_results() -> Json:
    """Read the measurements in frameworks/results.json."""
    text = (FRAMEWORKS_FOLDER / "results.json").read_text(encoding="utf-8")
    results: Json = json.loads(text)
    return results


def draw_table() -> Figure:
    """Draw how each framework does as it is, and with the repair. Lesson 7 shows this."""
    results = load_results()
    case_descriptions = {case.name: case.description for case in plan_cases(results["calls"])}
    socket_descriptions = {case.name: case.description for case in plan_socket_cases(results["calls"])}
    rows = []
    for result in results["rows"]:
        row = FrameworkRow(
            result["name"],
            result,
            failures_as_is=_summarize_failures(result["as_is"], case_descriptions),
            failures_repaired=_summarize_failures(result["repaired"], case_descriptions),
        )
        rows.append(row)
        if "as_is_websocket" in result:
            failures = _summarize_failures(result["as_is_websocket"], case_descriptions | socket_descriptions)
            rows.append(FrameworkRow(f"{result['name']} (WebSocket)", result, failures, failures_repaired=None))
    return draw("tables.frameworks", rows)


def repair_lines() -> dict[str, RepairLine]:
    """Return the code to copy for each framework, by name. Lesson 8 shows this."""
    return {recipe.name: RepairLine(recipe.language, recipe.snippet) for recipe in load_catalog()}


def compare_frameworks() -> dict[str, Comparison]:
    """Compare what each framework sent after the first response with what it should have sent. Lesson 4 shows this.

    The keys are the frameworks' names. A client that loses nothing while our own loop drives it is left out, because
    its request shows nothing about that client.
    """
    comparisons = {}
    for result in load_results()["rows"]:
        first_loss = result["as_is"]["task"]["plain"]["first_loss"]
        uses_our_loop = "ours" in result["loop"]
        if uses_our_loop and not first_loss:
            continue
        title = f"{result['name']} {result['version']}"
        sample = result["sample"]
        comparisons[result["name"]] = compare_client_request(title, sample["output"], sample["input"])
    return comparisons


def _summarize_failures(runs_by_flow: Json, case_descriptions: dict[str, str]) -> list[FrameworkFailure]:
    """Return one failure for each outcome with which any of these runs failed."""
    failures = []
    for outcome, runs in _group_failed_runs(runs_by_flow).items():
        failure = FrameworkFailure(
            phrase=_FAILURE_PHRASES[outcome],
            condition=_describe_condition(runs, case_descriptions),
            grade=_weakest_grade(runs),
            first_loss=runs[0].first_loss,
        )
        failures.append(failure)
    return failures


def _group_failed_runs(runs_by_flow: Json) -> dict[CaseOutcome, list[_FailedRun]]:
    runs_by_outcome: defaultdict[CaseOutcome, list[_FailedRun]] = defaultdict(list)
    for flow, runs_by_mode in runs_by_flow.items():
        for mode, run in runs_by_mode.items():
            if not run["failed"]:
                continue
            failed_run = _FailedRun(
                flow=flow, mode=mode, failed_cases=run["failed"], grade=run["grade"], first_loss=run["first_loss"]
            )
            runs_by_outcome[run["outcome"]].append(failed_run)
    return runs_by_outcome


def _describe_condition(runs: list[_FailedRun], case_descriptions: dict[str, str]) -> str:
    """Say in which flows, cases and modes these runs failed."""
    first_run = runs[0]
    condition = ""
    if first_run.flow != "task":
        distinct_flows = dict.fromkeys(run.flow for run in runs)
        condition = "on " + " or ".join(distinct_flows)
    elif len(first_run.failed_cases) < len(case_descriptions):
        descriptions = [case_descriptions[name] for name in first_run.failed_cases]
        condition = "on " + " or ".join(descriptions)

    if all(run.mode == first_run.mode for run in runs):
        condition += f" ({first_run.mode} only)"
    return condition


def _weakest_grade(runs: list[_FailedRun]) -> str | None:
    grades = {run.grade for run in runs}
    for grade in reversed(GRADES):  # GRADES lists the strongest evidence first.
        if grade in grades:
            return grade
    return None
