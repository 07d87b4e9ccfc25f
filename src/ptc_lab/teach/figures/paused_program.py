"""Lesson 3: step through a run, one response at a time.

Each step shows the line on which the program waits, and the id that links the program to its calls and their outputs.
"""

import json
from dataclasses import dataclass
from typing import Literal

from markupsafe import escape

from ...report.markup import Figure, Panes, code, draw, note, pair, shorten
from ...report.sequence_diagram import split_history
from ...report.short_ids import make_id_shortener
from ...standin.runtime import SHARED_RUNTIME
from ...standin.scripted_model import replay_program
from ...wire.json_values import Json
from ...wire.kinds import CLIENT_OUTPUT_TYPES, format_call, owning_program_id
from ..scenario_run import ScenarioRun

MAX_CARDS = 3
"""The most items that are shown of one request or response."""


@dataclass(frozen=True)
class LinkCard:
    """An item that carries the program's id, as the figure shows it."""

    item_type: str
    location: str
    """Where the item appears, such as "response 2"."""
    detail: str
    """The call, the tool's result or the program's result."""
    id_field: Literal["call_id", "caller_id"]
    """The field that holds the program's id."""
    program_id: str


def count_steps(run: ScenarioRun) -> int:
    """Return how many steps the figure has.

    A run with exactly one program, which finished, has a step for each response. Any other run has a single step,
    which shows how it ended.
    """
    if run.problem or not run.findings.ok or run.ignored_final_response:
        return 1
    if len(run.items_of_type("program")) != 1:
        return 1
    return len(run.transcript)


def render(run: ScenarioRun, number: int) -> Panes:
    """Return the panes that show the program after the response with this number. The first has the number 1."""
    if count_steps(run) == 1:
        return {"status": _describe_ending(run), "link": run.report()}

    program = run.items_of_type("program")[0]
    output = run.outputs[number - 1]
    linked_items = [item for item in output if owning_program_id(item) and item["type"] != "program"]
    calls = [item for item in linked_items if item["type"] != "program_output"]

    line_numbers: list[int] = []
    if calls:
        line_numbers = waiting_lines(run, number, program)
        status = _describe_pause(calls, line_numbers, is_new_program=program in output)
    elif linked_items:
        status = f"The program has ended, and the model reads `{linked_items[0]['result']}`."
    else:
        status = "No program is running. This response comes from the model alone."

    listing = code(
        program["code"], "js", marked_lines=line_numbers, note="waits here", title="The program, on the API's side"
    )
    cards = _draw_cards(run, number, program=program, linked_items=linked_items)
    figure = pair(listing, cards)
    if run.tool_problem:
        figure = Figure(note(run.tool_problem).html + figure.html)
    return {"status": f"Response {number}. {status}", "link": figure}


def _describe_ending(run: ScenarioRun) -> Figure:
    """Say how a run ended that cannot be stepped through, and why."""
    if run.code_problem or not run.transcript:
        text = "The cell above has a problem."  # A note on the diagram says which.
    else:
        text = f"{run.verdict} {run.describe_traffic_problem(with_fix=False)}"
    return Figure(escape(text.strip()))  # It may quote the reader's text, in which a backtick does not mark code.


def waiting_lines(run: ScenarioRun, number: int, program: Json) -> list[int]:
    """Return the numbers of the lines on which the program waits after the response with this number.

    To find them, the stand-in's runtime runs the program again on the tool outputs that were sent by then.
    """
    history: list[Json] = []
    for earlier_number, output in enumerate(run.outputs[: number - 1], start=1):
        history += _new_items(run.request(earlier_number))
        history += output
    request = run.request(number)
    history += _new_items(request)

    tools = request.get("tools") or []
    report = replay_program(SHARED_RUNTIME, program, tools, history)
    return [call.line for call in report.calls if call.line]


def _new_items(request: Json) -> list[Json]:
    """Return the items that the client added in this request, without those that it replays."""
    _replayed_items, new_items = split_history(request)
    return new_items


def _describe_pause(calls: list[Json], line_numbers: list[int], *, is_new_program: bool) -> str:
    """Say where the program waits, for what, and whether the model was called for this response."""
    text = "The program waits"
    if line_numbers:
        text += f" on line {line_numbers[0]}"

    if len(calls) == 1:
        text += f" for `{calls[0]['name']}`."
    else:
        text += f" for {len(calls)} calls."

    if is_new_program:
        return f"{text} The model has just written it."
    return f"{text} The model was not called, so this cost 0 tokens."


def _draw_cards(run: ScenarioRun, number: int, *, program: Json, linked_items: list[Json]) -> Figure:
    """Draw the program, then the tool outputs in this request, then the program's items in this response."""
    tool_outputs = [item for item in _new_items(run.request(number)) if item.get("type") in CLIENT_OUTPUT_TYPES]
    request_cards = []
    for item in tool_outputs[:MAX_CARDS]:
        if item.get("caller"):
            request_cards.append(_create_card(item, f"request {number}", shorten(item["output"], 60)))

    response_cards = []
    for item in linked_items[:MAX_CARDS]:
        detail = item["result"] if item["type"] == "program_output" else format_call(item)
        response_cards.append(_create_card(item, f"response {number}", shorten(detail, 200)))

    return draw(
        "anatomy.linked_cards",
        program_card=_create_card(program, "response 1", detail=""),
        request_cards=request_cards,
        omitted_output_count=len(tool_outputs[MAX_CARDS:]),
        response_cards=response_cards,
        omitted_call_count=len(linked_items[MAX_CARDS:]),
        shorten_ids=make_id_shortener(json.dumps(run.transcript)),
    )


def _create_card(item: Json, location: str, detail: str) -> LinkCard:
    # Calls and tool outputs name the program in their `caller`. The program and its result use `call_id`.
    if "caller" in item:
        return LinkCard(item["type"], location, detail, id_field="caller_id", program_id=item["caller"]["caller_id"])
    return LinkCard(item["type"], location, detail, id_field="call_id", program_id=item["call_id"])
