"""Runs on the stand-in, whole and broken. The parser has no lossy mode: a run is broken on the request's way out."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import openai

from .. import standin
from ..checker import Finding, Findings, Outcome, check
from ..contract import Grade
from ..loop import run
from ..report.markup import Figure, grade, note, pair
from ..report.sequence_diagram import diagnosis, sequence
from ..standin.scenarios import choose
from ..transcript import Exchange
from ..wire.errors import TurnLimitError
from ..wire.json_values import Json
from ..wire.kinds import CALLS, is_resume
from ..wire.sdk_objects import without
from ..wire.tools import HOSTED, to_tools

Edit = Callable[[Json], Json]
ENDINGS: dict[Outcome, str] = {
    "finished": "finishes",
    "restarted": "starts over",
    "refused": "is refused",
    "broken": "breaks the contract",
    "unfinished": "stops midway",
    "incomplete": "ends incomplete",
    "no-program": "falls back to direct calls",
}
_EFFECTS = {"restarted": "restart", "refused": "refusal"}


def drop_program(request: Json) -> Json:
    return {**request, "input": [item for item in request["input"] if item.get("type") != "program"]}


def drop_caller(request: Json) -> Json:
    return {**request, "input": [without(item, "caller") for item in request["input"]]}


def with_hosted_tool(tools: list[Json], wanted: bool) -> list[Json]:
    """With the hosted tool or without it, whatever `to_tools` decided."""
    return [each for each in tools if each["type"] != HOSTED] + ([{"type": HOSTED}] if wanted else [])


def send_prose(request: Json) -> Json:
    def spelled(item: Json) -> Json:
        return {**item, "output": ", ".join(f"{key} is {value}" for key, value in json.loads(item["output"]).items())}

    return {**request, "input": [spelled(item) if "output" in item else item for item in request["input"]]}


def cause_of(findings: Findings) -> Finding | None:
    """The finding that decided how a run ended."""
    decisive = [each for each in findings if each.rule.effect == _EFFECTS.get(findings.outcome)]
    return next(iter(decisive or findings), None)


def grade_of(findings: Findings) -> Grade:
    """How good the evidence is that the real API would end a run as the stand-in did."""
    cause = cause_of(findings)
    if cause and cause.rule.id in ("request-failed", "program-incomplete"):
        return "assumed"  # a refusal under no rule is the stand-in's own, and so is what makes a program fail
    return cause.rule.grade if cause else "documented"


@dataclass(frozen=True)
class Trial:
    transcript: Sequence[Exchange]
    orders: int
    text: str
    problem: str | None = None
    """What went wrong in the reader's own code."""

    @cached_property
    def findings(self) -> Findings:
        return check(self.transcript)

    @property
    def outcome(self) -> str:
        return ENDINGS[self.findings.outcome]

    @property
    def cause(self) -> Finding | None:
        return cause_of(self.findings)

    @property
    def grade(self) -> Grade:
        return grade_of(self.findings)

    @property
    def source(self) -> str:
        return self.cause.rule.source if self.cause else ""

    @property
    def outputs(self) -> list[list[Json]]:
        return [(each["response"] or {}).get("output", []) for each in self.transcript]

    @property
    def tokens(self) -> int:
        """What the model reads, over all of its turns. An estimate."""
        return sum((each["response"] or {}).get("usage", {}).get("input_tokens", 0) for each in self.transcript)

    @property
    def turns(self) -> int:
        return sum(not is_resume(output) for output in self.outputs)

    @property
    def verdict(self) -> str:
        orders = f", with {self.orders} {'order' if self.orders == 1 else 'orders'} placed" if self.orders else ""
        if self.findings.outcome == "no-program" and not any(
            item["type"] in CALLS for each in self.outputs for item in each
        ):
            return "It makes no call at all."
        if self.findings.outcome == "no-program" and self.findings and self.findings[-1].rule.id == "stopped-early":
            return f"It makes a direct call, and stops midway{orders}."
        return f"It {self.outcome}{orders}."

    def diagram(self, title: str = "") -> Figure:
        """With a note in its place, or above it, if the reader's code went wrong."""
        told = note(self.problem).html if self.problem else ""
        if not self.transcript:
            return Figure(told)
        badge = grade(self.grade, self.source)
        drawn = sequence(self.transcript, title, ending=self.verdict, grade=badge, findings=self.findings)
        return Figure(f"<div>{told}{drawn.html}</div>") if told else drawn

    def report(self) -> Figure:
        """The run, and beside it whatever the checker found."""
        if self.transcript and self.findings:
            return pair(self.diagram(), diagnosis(self.findings))
        return self.diagram()


def trial(
    scenario: str | standin.Scenario = "order",
    *edits: Edit,
    callers: Sequence[str] | None = ("direct", "programmatic"),
    note_words: int = 0,
    **options: Any,
) -> Trial:
    """One seeded run, with each edit applied to every request. A refusal or the turn limit is a result too."""
    chosen, warehouse = choose(scenario, None), standin.Warehouse(note_words)

    def before_request(request: Json) -> Json:
        for edit in edits:
            request = edit(request)
        return request

    options = {"tools": warehouse.tools(*chosen.tools, callers=callers), "max_turns": 3, "max_restarts": 99, **options}
    try:
        client = standin.client(chosen, seed=0)
        result = run(client, model=standin.MODEL, input=chosen.task, before_request=before_request, **options)
    except (TurnLimitError, openai.APIStatusError) as error:
        return Trial(vars(error)["transcript"], len(warehouse.orders), "")
    return Trial(result.transcript, len(warehouse.orders), result.text)


def program_trial(code: str, **options: Any) -> Trial:
    """Have the scripted model write this program."""
    return trial(choose(None, code), **options)


@cache
def switched(*, hosted: bool, callers: bool, json_results: bool, program: bool, caller: bool) -> Trial:
    """The order scenario, with each of the five repairs made or not."""
    repairs = {send_prose: json_results, drop_program: program, drop_caller: caller}
    faults = [edit for edit, made in repairs.items() if not made]
    tools = standin.Warehouse().tools(
        "place_order", "get_stock", callers=("direct", "programmatic") if callers else None
    )
    return trial("order", *faults, extra_body={"tools": with_hosted_tool(to_tools(tools), hosted)})
