"""Ask the stand-in what a request permits, what its runtime has, and why a run ended as it did."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import openai

from .. import standin
from ..report.markup import Figure, Panes, as_json, code, draw, grade, pair
from ..report.sequence import diagnosis
from ..wire.items import Call
from ..wire.responses import parse_output, to_input
from ..wire.values import Json
from .experiments import Trial, program_trial, with_hosted_tool

_PTC_KEYS = ("allowed_callers", "output_schema", "programmatic_tool_calling")


@dataclass(frozen=True)
class Access:
    direct: bool
    gets: str | None
    """The JavaScript type that a program receives from the tool, if it may call it."""

    @property
    def program(self) -> bool:
        return self.gets is not None


def _ask(client: openai.OpenAI, history: list[Json], **body: object) -> list[Any]:
    return parse_output(client.responses.create(model=standin.MODEL, extra_body={"input": history, **body}))


def access(tools: list[Json]) -> Access:
    """Try the tool get_stock both ways."""
    question, direct = [{"role": "user", "content": "How many bolts?"}], False
    with suppress(openai.BadRequestError):
        direct = isinstance(
            _ask(standin.client(standin.lowest(1)), question, tools=with_hosted_tool(tools, False))[-1], Call
        )
    client = standin.client(program='text(typeof await tools.get_stock({sku: "bolt"}))')
    items = _ask(client, question, tools=tools)
    if not isinstance(items[-1], Call):
        return Access(direct, None)
    return Access(
        direct, _ask(client, question + to_input([*items, items[-1].result({"units": 12})]), tools=tools)[0].result
    )


def side_by_side(old: list[Json], new: list[Json]) -> Panes:
    """Two `tools` lists, with who may call what under each."""
    titles, found = ("Today's serializer", "Ours, from `to_tools`"), (access(old), access(new))
    panels = []
    for title, tools, each in zip(titles, (old, new), found, strict=True):
        lines = as_json(tools, 60).split("\n")
        starts = [n for n, line in enumerate(lines, 1) if any(key in line for key in _PTC_KEYS)]
        listing = code("\n".join(lines), "json", mark=starts)
        panels.append(draw("parts.panel", title, draw("parts.access", each, listing), False))
    ours = found[1]
    program = {None: "No program can call it.", "object": "Done: the program reads `stock.units`."}
    status = program.get(ours.gets, "A program can call it, but gets a string: `stock.units` is undefined.")
    return {
        "status": f"{status} The model {'can' if ours.direct else 'cannot'} call it directly.",
        "json": pair(*panels),
    }


def globals_table(names: Mapping[str, str]) -> Figure:
    kinds = json.loads(program_trial(f"text([{', '.join(f'typeof {name}' for name in names)}])").text)
    present = ["✕ missing" if kind == "undefined" else "✓ there" for kind in kinds]
    rows = [(f"`{name}`", use, there) for (name, use), there in zip(names.items(), present, strict=True)]
    return draw("tables.table", ("Global", "For", "In a program"), rows)


def explained(run: Trial) -> Figure:
    """A run, beside the one finding that decided how it ended."""
    findings = [each for each in run.findings if run.outcome != "is refused" or each.rule.effect == "refusal"]
    if findings:
        return pair(run.diagram(), diagnosis([replace(findings[0], consequences=[], more=0)], links=False))
    note = "The program ran once, and the model read only its result."
    return pair(
        run.diagram(), draw("parts.note", note if run.outcome == "finishes" else "Nothing asked for a program.")
    )


def outcomes_table(heading: str, runs: Mapping[str, Trial]) -> Figure:
    rows = [(name, run.outcome, str(run.orders), Figure(grade(run.grade))) for name, run in runs.items()]
    return draw("tables.table", (heading, "The run", "Orders", "Grade"), rows)
