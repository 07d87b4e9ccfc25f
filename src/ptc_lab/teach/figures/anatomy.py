"""Lesson 3's figures: a run with every field explained, and the place where its program waits."""

import json
from collections.abc import Sequence

from ...report.markup import Figure, Panes, code, draw, pair
from ...report.sequence_diagram import own_items
from ...report.short_ids import abbreviator
from ...standin.runtime import SHARED
from ...standin.scripted_model import resumed
from ...transcript import Exchange
from ...wire.formats import format_of
from ...wire.json_values import Json
from ...wire.kinds import ANSWERS, owning_program, spelled
from ...wire.responses import KNOWN
from ..experiments import Trial

MAX_EXCHANGES, MAX_ITEMS = 8, 8
_ENVELOPE = {
    "request": {
        "model": "Which model answers. Here it is the stand-in's script.",
        "store": "false: the API keeps nothing, so each request replays the conversation.",
        "previous_response_id": "The stored response that this continues. Then only new items are sent.",
        "include": "Asks for extras, such as the sealed reasoning.",
        "tools": "Your tools, and the hosted one.",
    },
    "response": {
        "id": "Names the response. With store on, previous_response_id would point here.",
        "status": "completed, even while a program is paused. It does not mean that the run is over.",
        "usage": "Tokens. Zero when only the program moved; the stand-in's figures are estimates.",
        "error": "Why the request was refused.",
    },
}
_OTHER = {"status": "Whether the item is finished.", "type": "Which kind of item this is."}


def _fields(item: Json) -> list[tuple[str, object, str]]:
    model = KNOWN.get(item.get("type", "message"))
    known = {key: field.description for key, field in model.model_fields.items()} if model else {}
    return [(key, value, known.get(key) or _OTHER.get(key, "")) for key, value in item.items()]


def annotated(transcript: Sequence[Exchange]) -> Figure:
    bodies = []
    for number, exchange in enumerate(transcript[:MAX_EXCHANGES], 1):
        request, response = exchange["request"] or {}, exchange["response"] or {}
        replayed, added = own_items(request)
        for side, body, items in (
            ("request", request, added),
            ("response", response, format_of(response).output(response)),
        ):
            envelope = [
                (key, body[key], meaning) for key, meaning in _ENVELOPE[side].items() if body.get(key) is not None
            ]
            listed = [(item.get("type", "message"), _fields(item)) for item in items[:MAX_ITEMS]]
            bodies.append(
                (side, number, envelope, replayed if side == "request" else [], listed, len(items) - len(listed))
            )
    return draw("anatomy.exchanges", bodies, len(transcript) - MAX_EXCHANGES, abbreviator(json.dumps(transcript)))


def waiting_lines(transcript: Sequence[Exchange], number: int, program: Json) -> list[int]:
    """The lines on which the program waits after response `number`. The runtime says which."""
    history: list[Json] = []
    for position, exchange in enumerate(transcript[:number], 1):
        history += own_items(exchange["request"] or {})[1]
        if position < number:
            history += (exchange["response"] or {})["output"]
    tools = (transcript[number - 1]["request"] or {}).get("tools") or []
    return [call.line for call in resumed(SHARED, program, tools, history).calls if call.line]


def steps_of(run: Trial) -> int:
    """A run can be stepped through if it is one program that finished."""
    programs = [item for output in run.outputs for item in output if item["type"] == "program"]
    return len(run.transcript) if not run.problem and run.findings.ok and len(programs) == 1 else 1


def paused(run: Trial, number: int) -> Panes:
    """The program and its link after response `number`, or else what became of the run."""
    if steps_of(run) == 1:
        return {"status": run.problem or run.verdict, "link": run.report()}
    transcript, output = run.transcript, run.outputs[number - 1]
    program = next(item for each in run.outputs for item in each if item["type"] == "program")
    answers = [item for item in own_items(transcript[number - 1]["request"] or {})[1] if item.get("type") in ANSWERS]
    linked = [item for item in output if owning_program(item) and item["type"] != "program"]
    calls = [item for item in linked if item["type"] != "program_output"]
    lines = waiting_lines(transcript, number, program) if calls else []
    if calls:
        wanted = f"`{calls[0]['name']}`" if len(calls) == 1 else f"{len(calls)} calls"
        who = "The model wrote it in this turn." if program in output else "The model took no part: 0 tokens."
        status = f"The program waits{f' on line {lines[0]}' if lines else ''} for {wanted}. {who}"
    elif linked:
        status = f"The program has ended, and the model reads `{linked[0]['result']}`."
    else:
        status = "No program is running. The model speaks by itself."
    listing = code(program["code"], "js", mark=lines, note="waits here", title="The program, on the API's side")
    short = abbreviator(json.dumps(transcript))
    cards = [(item, spelled(item) if item in calls else item["result"]) for item in linked]
    return {
        "status": f"Response {number}. {status}",
        "link": pair(listing, draw("anatomy.link", program, answers, cards, number, short)),
    }
