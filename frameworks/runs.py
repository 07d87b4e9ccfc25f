"""One recipe through the trial behind `ptc-lab test`, and what that shows."""

import re
import tempfile
from pathlib import Path
from typing import Any

from environments import Done, Failure, Start, failure

import ptc_lab
from ptc_lab.conformance_suite import Trial
from ptc_lab.conformance_suite.agents import Ending
from ptc_lab.conformance_suite.cases import plan, tally
from ptc_lab.conformance_suite.program import FINISHED, ON_PURPOSE
from ptc_lab.conformance_suite.verdict import Verdict
from ptc_lab.recipes import CALLS, Recipe

Json = dict[str, Any]
FIELDS = {"place_order": "units", "get_stock": "units"}
"""The field that a program reads from each tool's result."""
FLOWS = {"task": [], "second turn": ["--again"], "approval": ["--approve"], "denial": ["--deny"]}
MODES = {"plain": [], "streamed": ["--stream"]}
SETUPS = ("as_is", "repaired", "as_is_proxied")
CASES = {"task": [], "second turn": ["several"], "approval": ["batch"], "denial": ["several"]}
"""None named means all five."""
PAUSED, MAX_PROCESSES = 75, 6
_RECIPE_FAULTS = ("no-program", "tool-missing", "bad-call", "no-answer")
_UNGRADED = ("crashed", "repeated", "unparsable", "field-missing")
"""The outcomes that are the client's own doing, whichever way the real API reacts."""
_ID = re.compile(r"(?: for)? ?\b(?:call|cm|cmo|fc|msg|resp|rs)_[A-Za-z0-9]{20,}")


def flows_of(recipe: Recipe) -> list[str]:
    return list(FLOWS) if recipe.approvals else ["task", "second turn"]


def fields_of(flow: str) -> dict[str, str]:
    """Return the fields that the programs of a flow read. An order that was denied has no result to read."""
    fields = dict(FIELDS)
    if flow == "denial":
        del fields["place_order"]
    return fields


def to_the_end(start: Start, arguments: list[str], url: str) -> list[Done]:
    """A process, and another for each pause. They share a folder and nothing else."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        processes = [start(arguments, url, Path(folder))]
        while processes[-1].returncode == PAUSED and len(processes) < MAX_PROCESSES:
            processes.append(start(arguments, url, Path(folder)))
    return processes


def drive(start: Start, recipe: Recipe, setup: str, flow: str, mode: str) -> Json:
    """Raises Failure where the recipe, and not the client, is at fault."""
    arguments = [*([] if setup == "repaired" else ["--as-is"]), *FLOWS[flow], *MODES[mode]]
    proxied = recipe.proxied if setup == "repaired" else setup == "as_is_proxied"
    processes: list[Done] = []

    def runner(url: str, *_: object) -> Ending:
        processes[:] = to_the_end(start, arguments, url)
        code = processes[-1].returncode
        return Ending(crash=f"exited with code {code}" if code else None, exit_code=code)

    cases = plan(CALLS, CASES[flow], fields=fields_of(flow))
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "transcript.jsonl")
        trial = Trial(runner, cases, repair=proxied, timeout=60, record=record)
        for case in cases:
            verdict = trial.run(case)
            orders = sum(count for call, count in tally([case]).items() if call.name == "place_order")
            if fault := _fault(verdict, processes, flow, orders):
                raise failure(processes[-1], f"in the case {case.name}, {fault}")
        if any(bool(each["request"].get("stream")) != (mode == "streamed") for each in ptc_lab.read(record)):
            raise failure(processes[-1], f"not every request was {mode}")
    return summary(trial.report.cases)


def _fault(verdict: Verdict, processes: list[Done], flow: str, orders: int) -> str | None:
    if not verdict.requests or verdict.outcome in _RECIPE_FAULTS or processes[-1].returncode in (3, -14):
        return verdict.cause
    if not verdict.ok:
        return None
    printed = "".join(each.stdout for each in processes)
    due = orders * {"denial": 0, "second turn": 2}.get(flow, 1)
    if (ran := printed.count("place_order ran")) != due:
        return f"place_order ran {ran} times, not {due}"
    if flow in ("approval", "denial") and len(processes) == 1:
        return "it never paused"
    return None if FINISHED in printed or ON_PURPOSE in printed else "it did not print the model's answer"


def summary(verdicts: list[Verdict]) -> Json:
    """Return a run's entry in the results. The first case that fails gives its outcome, rule and grade."""
    first = next((each for each in verdicts if not each.ok), verdicts[0])
    rule = first.finding.rule if first.finding else None
    if rule:
        grade = rule.grade
    elif first.outcome in _UNGRADED:
        grade = None
    else:
        grade = "documented"
    return {
        "outcome": first.outcome,
        "failed": [each.name for each in verdicts if not each.ok],
        "grade": grade,
        "rule": rule.id if rule else None,
        "first_loss": _ID.sub("", first.finding.message) if first.finding else None,
    }


def sample(start: Start) -> Json:
    """From the `order` scenario: the first response's `output`, and the `input` that followed, less the prompt."""
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "transcript.jsonl")
        with ptc_lab.standin.serve("order", record=record, seed=0) as url:
            to_the_end(start, ["--as-is"], url)
        first, *rest = ptc_lab.read(record)
    if not rest:
        raise Failure("The recipe did not answer the first response of the order scenario.")
    replayed = [item for item in rest[0]["request"]["input"] if item.get("role") not in ("system", "developer", "user")]
    return {"output": first["response"]["output"], "input": replayed}
