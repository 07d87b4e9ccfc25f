"""Lesson 3's figures: one run with every field explained, and the place where its program waits."""

import json
from collections.abc import Sequence

from .. import standin
from ..report.ids import abbreviator
from ..report.markup import Figure, Panes, code, draw, pair
from ..report.sequence import own_items
from ..standin.mint import Mint
from ..standin.model import Model
from ..standin.runtime import SHARED
from ..wire.controls import Controls
from ..wire.responses import KNOWN
from ..wire.values import Json

_ENVELOPE = {
    "model": "Which model answers. Here it is the stand-in's script.",
    "store": "false: the API keeps nothing, so each request replays the conversation.",
    "include": "Asks for the reasoning, sealed, so that it can be replayed.",
    "tools": "Your tools, and the hosted one. Lesson 2 takes this apart.",
    "id": "Names the response. With store on, previous_response_id would point here.",
    "status": "completed, even while a program is paused. It does not mean that the run is over.",
    "usage": "Tokens. Zero when only the program moved; the stand-in's figures are estimates.",
}
_OTHER = {"status": "Whether the item is finished.", "type": "Which kind of item this is."}


def _fields(item: Json) -> list[tuple[str, object, str]]:
    known = KNOWN[item.get("type", "message")].model_fields
    return [
        (key, value, (known[key].description if key in known else None) or _OTHER[key]) for key, value in item.items()
    ]


def annotated(transcript: Sequence[Json]) -> Figure:
    bodies = []
    for number, exchange in enumerate(transcript, 1):
        replayed, added = own_items(exchange["request"])
        for side, items, keys in (
            ("request", added, ("model", "store", "include", "tools")),
            ("response", exchange["response"]["output"], ("id", "status", "usage")),
        ):
            envelope = [(key, exchange[side][key], _ENVELOPE[key]) for key in keys]
            listed = [(item.get("type", "message"), _fields(item)) for item in items]
            bodies.append((side, number, envelope, replayed if side == "request" else [], listed))
    return draw("anatomy.exchanges", bodies, abbreviator(json.dumps(transcript)))


def waiting_lines(request: Json, program: Json) -> list[int]:
    """The lines on which the program waits once this request has answered what it can. The runtime says which."""
    model = Model(standin.SCENARIOS["order"], SHARED, Mint("", 0, []), request, request["input"], Controls())
    return [call.line for call in model.execute(program).calls if call.line]


def paused(transcript: Sequence[Json], number: int) -> Panes:
    """The program and its link after response `number`."""
    exchange = transcript[number - 1]
    output = exchange["response"]["output"]
    program = next(item for item in transcript[0]["response"]["output"] if item["type"] == "program")
    lines = waiting_lines(exchange["request"], program)
    answers = [item for item in own_items(exchange["request"])[1] if "output" in item]
    linked = [item for item in output if "caller" in item or item["type"] == "program_output"]
    status = f"Response {number}: the program has ended, and the model reads `{linked[0].get('result')}`."
    if lines:
        tokens = exchange["response"]["usage"]["total_tokens"]
        who = "The model wrote it in this turn." if tokens else "The model took no part: 0 tokens."
        status = f"Response {number}: the program waits on line {lines[0]} for `{linked[0]['name']}`. {who}"
    short = abbreviator(json.dumps(transcript))
    listing = code(program["code"], "js", mark=lines, note="waits here", title="The program, on the API's side")
    return {"status": status, "link": pair(listing, draw("anatomy.link", program, answers, linked, number, short))}
