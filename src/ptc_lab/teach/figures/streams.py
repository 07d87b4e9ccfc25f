"""Lesson 6: two more ways to lose data.

One figure steps through a streamed response, and shows what the reader's `collect(stream)` has gathered so far. The
other shows what is lost when a client rebuilds a Chat Completions message from the fields that it knows.
"""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ... import standin
from ...report.markup import Figure, Panes, code, draw, note, pair, shorten
from ...report.short_ids import make_id_shortener
from ...wire import chat
from ...wire.items import Item
from ...wire.json_values import Json
from ...wire.responses import to_input
from ...wire.sdk_objects import to_plain
from ...wire.tools import to_tools
from ..guard import attempt

_CONTENT_FIELDS = {"program": "code", "function_call": "arguments"}
"""The item types that the figure follows, and the field of each that is empty until the item is finished."""


@dataclass(frozen=True)
class StreamStep:
    """An event at which the figure stops the stream."""

    event_count: int
    """How many events have arrived, including this one."""
    label: str


@dataclass(frozen=True)
class _ItemContent:
    """A program or a call, reduced to the field that shows whether it is finished."""

    type: str
    content: object


@dataclass(frozen=True)
class _CollectorFeedback:
    """What the figure says about the items that the reader's code has collected."""

    text: str = ""
    is_wrong: bool = False


def record_first_response() -> list[Any]:
    """Stream the first response of the order scenario, and return the `openai` package's event objects."""
    scenario = standin.SCENARIOS["order"]
    tools: Any = to_tools(standin.Warehouse().tools(*scenario.tools))
    client = standin.client(scenario, seed=0)
    stream = client.responses.create(model=standin.MODEL, input=scenario.task, tools=tools, stream=True)
    return list(stream)


def find_steps(events: list[Any]) -> list[StreamStep]:
    """Return a step for each event that opens or closes a program or a call, and one for the end of the stream."""
    steps = []
    for event_count, event in enumerate(events, start=1):
        if hasattr(event, "item") and event.item.type in _CONTENT_FIELDS:
            event_name = event.type.rpartition(".")[2]  # "added" or "done"
            steps.append(StreamStep(event_count, f"`{event_name}` `{event.item.type}`"))
    steps.append(StreamStep(len(events), "`completed`"))
    return steps


def render(events: list[Any], collect: Callable[[Any], Any], step_number: int) -> Panes:
    """Return the panes that compare what `collect` has gathered by this step with the items finished by then."""
    steps = find_steps(events)
    step = steps[step_number - 1]
    events_so_far = events[: step.event_count]
    finished_items = _finished_items(events_so_far)

    collected = attempt(partial(_run_collector, collect, events_so_far))
    if collected.value is None:
        feedback = _CollectorFeedback()
        collected_listing = note(collected.problem)
    else:
        stream_has_ended = step.event_count == len(events)
        feedback = _judge_collector(collected.value, finished_items, stream_has_ended)
        collected_listing = _draw_items(collected.value)

    collected_panel = draw("parts.panel", "What `collect` holds", collected_listing, feedback.is_wrong)
    finished_panel = draw("parts.panel", "The finished items so far", _draw_items(finished_items), False)
    labels = [other_step.label for other_step in steps]
    return {
        "status": f"After {step.label}. {feedback.text}".rstrip(),
        "tape": draw("parts.tape", labels, step_number),
        "held": pair(collected_panel, finished_panel),
    }


def draw_rebuilt_message(completion: Json, known_fields: Collection[str]) -> Figure:
    """Draw the assistant's message of a Chat completion, and mark the fields that are not among `known_fields`."""
    (message,) = chat.to_messages(chat.parse_output(completion))
    message = {**message, "tool_calls": ["…"]}
    shorten_ids = make_id_shortener(json.dumps(message))

    field_lines = []
    lost_line_numbers = []
    for line_number, (name, value) in enumerate(message.items(), start=2):  # Line 1 is the opening brace.
        value_json = json.dumps(value, ensure_ascii=False)
        field_lines.append(shorten_ids(f"  {json.dumps(name)}: {value_json}"))
        if name not in known_fields:
            lost_line_numbers.append(line_number)

    source = "{\n" + ",\n".join(field_lines) + "\n}"
    return code(source, "json", marked_lines=lost_line_numbers, note="lost if the message is rebuilt")


def _finished_items(events: list[Any]) -> list[_ItemContent]:
    items = [to_plain(event.item) for event in events if event.type == "response.output_item.done"]
    return _extract_contents(items)


def _run_collector(collect: Callable[[Any], Any], events: list[Any]) -> list[_ItemContent]:
    """Call the reader's function. It may return dicts, the `openai` package's objects, or the library's items."""
    items = []
    for item in collect(iter(events)) or []:
        if not isinstance(item, Item):
            item = to_plain(item)
        items.append(item)
    return _extract_contents(to_input(items))


def _extract_contents(items: Iterable[Json]) -> list[_ItemContent]:
    contents = []
    for item in items:
        if item.get("type") in _CONTENT_FIELDS:
            field_name = _CONTENT_FIELDS[item["type"]]
            contents.append(_ItemContent(item["type"], item.get(field_name)))
    return contents


def _judge_collector(
    collected_items: list[_ItemContent], finished_items: list[_ItemContent], stream_has_ended: bool
) -> _CollectorFeedback:
    # Until the first item is finished, there is nothing to compare with.
    if finished_items or stream_has_ended:
        for item in collected_items:
            if item not in finished_items:
                return _CollectorFeedback(f"The `{item.type}` that your code holds is not finished.", is_wrong=True)

    if not stream_has_ended:
        return _CollectorFeedback()
    if collected_items == finished_items:
        return _CollectorFeedback("Your code holds the finished items.")
    return _CollectorFeedback("Your code lacks an item, or has one twice.", is_wrong=True)


def _draw_items(items: list[_ItemContent]) -> Figure:
    if not items:
        return code("(no program and no call yet)", "text")

    lines = []
    for item in items:
        content = item.content
        if content:
            content = shorten(content, 40)
        content_json = json.dumps(content, ensure_ascii=False)
        lines.append(f'{{"type": "{item.type}",')
        lines.append(f' "{_CONTENT_FIELDS[item.type]}": {content_json}}}')
    return code("\n".join(lines), "json")
