"""Lesson 3: the JSON of every request and response in a run, with an explanation of each field."""

import json
from dataclasses import dataclass, replace
from typing import Literal

from ...report.markup import Figure, draw
from ...report.sequence_diagram import split_history
from ...report.short_ids import make_id_shortener
from ...wire.formats import format_of
from ...wire.json_values import Json
from ...wire.responses import KNOWN_TYPES
from ..scenario_run import ScenarioRun

MAX_EXCHANGES = 8
MAX_ITEMS = 8
"""The most items that are shown of one request or response."""

_TOP_LEVEL_MEANINGS = {
    "request": {
        "model": "Which model answers. Here it is the stand-in's script.",
        "store": "Whether the API keeps the response. If false, each request has to replay the conversation.",
        "previous_response_id": "The stored response that this request continues. With it, only new items are sent.",
        "include": "Asks for extra fields, such as the encrypted reasoning.",
        "tools": "Your tools. For PTC, the list also needs the hosted tool.",
    },
    "response": {
        "id": "Names the response. With store on, previous_response_id would point here.",
        "status": "completed, even while a program is paused. It does not mean that the run is over.",
        "usage": "Tokens used. Zero if only the program ran. The stand-in's numbers are estimates.",
        "error": "Why the request was refused.",
    },
}
_COMMON_ITEM_MEANINGS = {
    "status": "Whether the item is finished.",
    "type": "Which kind of item this is.",
}
"""For fields that the item's own class does not describe."""


@dataclass(frozen=True)
class AnnotatedField:
    """A JSON field and what it means."""

    name: str
    value: object
    meaning: str


@dataclass(frozen=True)
class AnnotatedItem:
    """An item of a request or response, field by field."""

    type: str
    anchor: str
    """The start of its fields' HTML ids, so that a link can point at one field."""
    fields: list[AnnotatedField]


@dataclass(frozen=True)
class AnnotatedBody:
    """A request or a response, as the figure shows it."""

    direction: Literal["request", "response"]
    number: int
    anchor: str
    """Its HTML id, such as "request-2"."""
    items: list[AnnotatedItem]
    """The items that are new in this request or response."""
    omitted_item_count: int
    top_level_fields: list[AnnotatedField]
    is_recorded: bool
    """False for a request that the stand-in could not read."""
    replayed_types: tuple[str, ...] = ()
    """The types of the items that a request sends back from earlier exchanges. These are only listed."""
    replays_everything: bool = False
    """Whether those are all the items so far, unchanged and in order."""
    error_labels: tuple[str, ...] = ()
    """What the checker finds wrong with a request, such as "lacks program"."""


def annotated_transcript(run: ScenarioRun) -> Figure:
    """Draw each request and response as a folded section that explains its fields."""
    bodies = []
    items_so_far: list[Json] = []
    for number, response in enumerate(run.responses[:MAX_EXCHANGES], start=1):
        request = run.request(number)
        replayed_items, new_items = split_history(request)
        annotated_request = replace(
            _annotate_body("request", number, body=request, items=new_items),
            replayed_types=tuple(_type_of(item) for item in replayed_items),
            replays_everything=replayed_items == items_so_far,
            error_labels=tuple(run.findings.marks.get(number, ())),
        )
        output = format_of(response).output(response)
        bodies += [annotated_request, _annotate_body("response", number, body=response, items=output)]
        items_so_far += new_items + output

    omitted_exchange_count = len(run.transcript[MAX_EXCHANGES:])
    shorten_ids = make_id_shortener(json.dumps(run.transcript))
    return draw("anatomy.exchanges", bodies, omitted_exchange_count, shorten_ids)


def _annotate_body(
    direction: Literal["request", "response"], number: int, *, body: Json, items: list[Json]
) -> AnnotatedBody:
    top_level_fields = []
    for name, meaning in _TOP_LEVEL_MEANINGS[direction].items():
        if body.get(name) is not None:
            top_level_fields.append(AnnotatedField(name, body[name], meaning))

    anchor = f"{direction}-{number}"
    return AnnotatedBody(
        direction=direction,
        number=number,
        anchor=anchor,
        items=_annotate_items(items[:MAX_ITEMS], anchor),
        omitted_item_count=len(items[MAX_ITEMS:]),
        top_level_fields=top_level_fields,
        is_recorded=bool(body),
    )


def _annotate_items(items: list[Json], body_anchor: str) -> list[AnnotatedItem]:
    annotated_items = []
    seen_types = set()
    for number, item in enumerate(items, start=1):
        item_type = _type_of(item)
        anchor = f"{body_anchor}-{item_type}"
        if item_type in seen_types:
            anchor += f"-{number}"  # An HTML id must be unique.
        seen_types.add(item_type)

        fields = []
        for name, value in item.items():
            fields.append(AnnotatedField(name, value, _explain_field(item_type, name)))
        annotated_items.append(AnnotatedItem(item_type, anchor, fields))
    return annotated_items


def _type_of(item: Json) -> str:
    """Return an item's type. A message in a request may leave it out."""
    if "type" in item:
        return str(item["type"])
    return "message" if "role" in item else "no type"


def _explain_field(item_type: str, name: str) -> str:
    """Return the field's description from the library's class for this item type, or "" if there is none."""
    item_class = KNOWN_TYPES.get(item_type)
    if item_class is not None and name in item_class.model_fields:
        description = item_class.model_fields[name].description
        if description:
            return description
    return _COMMON_ITEM_MEANINGS.get(name, "")
