"""Lesson 6's figures: what the reader's collector holds as a stream arrives, and what a rebuilt Chat message lacks."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from ... import standin
from ...report.markup import Figure, Panes, code, draw, note, pair, shorten
from ...report.short_ids import abbreviator
from ...wire import chat
from ...wire.items import Item
from ...wire.json_values import Json
from ...wire.responses import to_input
from ...wire.sdk_objects import plain
from ...wire.tools import to_tools
from ..guard import attempt

_CARRIES = {"program": "code", "function_call": "arguments"}


def first_stream() -> list[Any]:
    """The `openai` package's events for the first response of the order."""
    scenario = standin.SCENARIOS["order"]
    tools: Any = to_tools(standin.Warehouse().tools(*scenario.tools))
    client = standin.client(scenario, seed=0)
    return list(client.responses.create(model=standin.MODEL, input=scenario.task, tools=tools, stream=True))


def landmarks(events: list[Any]) -> list[tuple[int, str]]:
    """The events at which an item opens or closes, and the last: how many have come by then, and a label."""
    found = []
    for count, event in enumerate(events, 1):
        if hasattr(event, "item") and event.item.type in _CARRIES:
            found.append((count, f"`{event.type.rpartition('.')[2]}` `{event.item.type}`"))
    return [*found, (len(events), "`completed`")]


def _essence(items: list[Json]) -> list[Json]:
    kept = ((item, _CARRIES[item["type"]]) for item in items if item.get("type") in _CARRIES)
    return [{"type": item["type"], field: item.get(field)} for item, field in kept]


def _listing(items: list[Json]) -> Figure:
    def lines() -> Iterator[str]:
        for item in items:
            (_, kind), (field, value) = item.items()
            yield f'{{"type": "{kind}",\n "{field}": {json.dumps(value and shorten(value, 40), ensure_ascii=False)}}}'

    return code("\n".join(lines()), "json") if items else code("(no program and no call yet)", "text")


def stepped(events: list[Any], collect: Callable[[Any], Any], step: int) -> Panes:
    """The reader's `collect(stream)` on the stream so far, beside the items that are finished by then."""
    marks = landmarks(events)
    count, label = marks[step - 1]
    arrived = events[:count]
    finished = [plain(each.item) for each in arrived if each.type == "response.output_item.done"]

    def held() -> list[Json]:
        items = collect(iter(arrived)) or []
        return _essence(to_input(each if isinstance(each, Item) else plain(each) for each in items))

    done, due = attempt(held), _essence(finished)
    hollow = [item for item in done.value or () if item not in due]
    status = f"After {label}."
    if done.value is not None and hollow and (count == len(events) or due):
        status += f" The `{hollow[0]['type']}` that your code holds is not a finished one."
    elif done.value is not None and count == len(events):
        status += (
            " Your code holds the finished items."
            if done.value == due
            else " Your code lacks an item, or has one twice."
        )
    wrong = done.value is not None and (done.value != due if count == len(events) else bool(hollow and due))
    return {
        "status": status,
        "tape": draw("parts.tape", [each for _, each in marks], step),
        "held": pair(
            draw(
                "parts.panel",
                "What `collect` holds",
                note(done.problem) if done.value is None else _listing(done.value),
                wrong,
            ),
            draw("parts.panel", "The finished items so far", _listing(due), False),
        ),
    }


def rebuilt(completion: Json, known: tuple[str, ...]) -> Figure:
    """An assistant's message, with what a client that rebuilds it from some known fields leaves out."""
    (whole,) = chat.to_messages(chat.parse_output(completion))
    shown = {**whole, "tool_calls": ["…"]}
    short = abbreviator(json.dumps(shown))
    lines = [short(f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}") for key, value in shown.items()]
    extra = [number for number, key in enumerate(shown, 2) if key not in known]
    return code("{\n" + ",\n".join(lines) + "\n}", "json", mark=extra, note="lost if the message is rebuilt")
