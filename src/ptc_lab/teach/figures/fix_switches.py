"""Lesson 5: five switches, one for each part of the fix, and the run that results from each combination."""

from dataclasses import replace
from functools import cache

import openai

from ... import standin
from ...report.markup import Figure, Panes, draw, pair
from ...report.sequence_diagram import finding_cards
from ...standin.scenarios import choose_scenario
from ...transcript import Exchange
from ...wire.items import FunctionCall
from ...wire.json_values import Json
from ...wire.responses import parse_output, to_input
from ...wire.tools import to_tools
from ..experiments import (
    RequestEdit,
    drop_caller,
    drop_program,
    fetch_output,
    send_plain_text,
    with_hosted_tool,
    without_hosted_tool,
)
from ..scenario_run import ScenarioRun

_MAX_REQUESTS = 3
"""The same limit as in lesson 4's loop."""


@cache
def run_with_fixes(*, hosted: bool, callers: bool, json_results: bool, program: bool, caller: bool) -> ScenarioRun:
    """Run the order scenario with some parts of the fix, and without the others.

    - `hosted`: the request includes the hosted tool.
    - `callers`: the tools' `allowed_callers` let programs call them.
    - `json_results`: tool results are JSON, not plain text.
    - `program`: the `program` item is sent back.
    - `caller`: calls and tool outputs keep their `caller`.
    """
    allowed_callers = ("direct", "programmatic") if callers else None
    tools = to_tools(standin.Warehouse().tools("place_order", "get_stock", callers=allowed_callers))
    if hosted:
        tools = with_hosted_tool(tools)
    else:
        tools = without_hosted_tool(tools)

    edits: list[RequestEdit] = []
    if not json_results:
        edits.append(send_plain_text)
    if not program:
        edits.append(drop_program)
    if not caller:
        edits.append(drop_caller)

    return _run_order(tools, edits)


def _run_order(tools: list[Json], edits: list[RequestEdit]) -> ScenarioRun:
    """Run the order scenario with a loop like lesson 4's, so that a broken run ends the same way in both lessons.

    `ptc_lab.run` would place one order fewer, because at its limit it does not run the calls of the last response.
    """
    scenario = choose_scenario("order", None)
    transcript: list[Exchange] = []
    client = standin.client(scenario, seed=0, record=transcript.append)
    warehouse = standin.Warehouse()

    history: list[Json] = [{"role": "user", "content": scenario.task}]
    for _ in range(_MAX_REQUESTS):
        request: Json = {"input": history, "tools": tools}
        for edit in edits:
            request = edit(request)
        try:
            items = parse_output(fetch_output(client, request))
        except openai.APIStatusError:
            break  # The transcript shows the refusal.

        calls = [item for item in items if isinstance(item, FunctionCall)]
        if not calls:
            break
        for call in calls:
            function = getattr(warehouse, call.name)
            items.append(call.result(function(**call.parsed_arguments)))
        history = history + to_input(items)
    return ScenarioRun(transcript, order_count=len(warehouse.orders))


def render(**switches: bool) -> Panes:
    """Return the panes for one combination. The switches are the arguments of `run_with_fixes`."""
    run = run_with_fixes(**switches)
    return {
        "status": f"{run.verdict} Grade: {run.grade}.",
        "run": pair(run.diagram(), _explain_ending(run)),
    }


def _explain_ending(run: ScenarioRun) -> Figure:
    """Draw the one finding that explains how the run ended, or a note if there are no findings."""
    finding = run.deciding_finding
    if finding is not None:
        short_finding = replace(finding, consequences=[], more=0, repairs=[])
        return finding_cards([short_finding], links=False, offer_repair=False)  # lesson 8 teaches the repair
    if run.findings.ok:
        return draw("parts.note", "The program ran once, and the model read only its result.")
    return draw("parts.note", "Nothing asked for a program.")
