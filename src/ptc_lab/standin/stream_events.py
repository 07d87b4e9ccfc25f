"""Turns a finished response into the events of a Responses stream, as recordings of the real API show them."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..wire.json_values import Json
from .stamped_ids import digest, fingerprint, frozen_time_of

_WORD = re.compile(r"\W*\w+|\W+")
_LONG_TEXT = 4000
"""A text with more characters than this is not split into words, because that would make thousands of events."""


class _ItemStages(NamedTuple):
    """How one item appears in a stream."""

    added: Json
    """The item in the event `response.output_item.added`."""
    done: Json
    """The item in the event `response.output_item.done`."""
    events_between: Sequence[Json] = ()


def to_events(response: Json) -> list[Json]:
    """Return all the events that stream a response, in order."""
    unfinished: Json = {**response, "status": "in_progress", "completed_at": None, "output": [], "usage": None}
    events: list[Json] = [
        {"type": "response.created", "response": unfinished},
        {"type": "response.in_progress", "response": unfinished},
    ]
    for index, item in enumerate(response["output"]):
        events += _item_events(item, index)
    events.append({"type": "response.completed", "response": response})

    for number, event in enumerate(events):
        event["sequence_number"] = number
    return events


def split_into_deltas(text: str) -> list[str]:
    """Split a text into the parts that a stream sends one by one. There is always at least one part."""
    if not text:
        return [""]
    if len(text) <= _LONG_TEXT:
        return _WORD.findall(text)
    return [text[start : start + _LONG_TEXT] for start in range(0, len(text), _LONG_TEXT)]


def _item_events(item: Json, output_index: int) -> list[Json]:
    if item["type"] in _STAGES_BY_TYPE:
        stages = _STAGES_BY_TYPE[item["type"]](item)
    else:
        stages = _ItemStages(added=item, done=item)

    events = [{"type": "response.output_item.added", "item": stages.added, "output_index": output_index}]
    for event in stages.events_between:
        events.append({**event, "item_id": item["id"], "output_index": output_index})
    events.append({"type": "response.output_item.done", "item": stages.done, "output_index": output_index})
    if "agent" in item:
        for event in events:
            event["agent"] = item["agent"]
    return events


def _program_stages(item: Json) -> _ItemStages:
    # As recorded, each stage has its own fingerprint. A client cannot send `added` back, since its code is empty.
    now = frozen_time_of(item)
    added = {**item, "code": "", "fingerprint": fingerprint(item, now, "added")}
    done = {**item, "fingerprint": fingerprint(item, now, "done")}
    return _ItemStages(added=added, done=done)


def _program_output_stages(item: Json) -> _ItemStages:
    return _ItemStages(added={**item, "result": ""}, done=item)


def _reasoning_stages(item: Json) -> _ItemStages:
    added = {**item, "encrypted_content": f"{item['encrypted_content']}.added"}
    done = {**item, "encrypted_content": f"{item['encrypted_content']}.done"}
    return _ItemStages(added=added, done=done)


def _message_stages(item: Json) -> _ItemStages:
    if item["role"] == "user":  # a subagent's copy of the prompt, which the model does not write
        return _ItemStages(added=item, done=item)
    part = item["content"][0]
    events: list[Json] = [{"type": "response.content_part.added", "part": {**part, "text": ""}}]
    for delta in split_into_deltas(part["text"]):
        events.append({"type": "response.output_text.delta", "delta": delta, "logprobs": []})
    events.append({"type": "response.output_text.done", "text": part["text"], "logprobs": []})
    events.append({"type": "response.content_part.done", "part": part})
    for event in events:
        event["content_index"] = 0

    added = {**item, "status": "in_progress", "content": []}
    return _ItemStages(added=added, done=item, events_between=events)


def _function_call_stages(item: Json) -> _ItemStages:
    return _call_stages(item, field="arguments", event_prefix="response.function_call_arguments")


def _custom_tool_call_stages(item: Json) -> _ItemStages:
    return _call_stages(item, field="input", event_prefix="response.custom_tool_call_input")


def _call_stages(item: Json, *, field: str, event_prefix: str) -> _ItemStages:
    """Return the stages of a call whose arguments are in `field`."""
    arguments = item[field]
    if "caller" in item:
        # A program has its arguments all at once. Only the model writes them bit by bit.
        deltas = [arguments]
    else:
        deltas = split_into_deltas(arguments)
    events = [{"type": f"{event_prefix}.delta", "delta": delta} for delta in deltas]
    events.append({"type": f"{event_prefix}.done", field: arguments})

    added = {**item, "status": "in_progress", field: ""}
    return _ItemStages(added=added, done=item, events_between=events)


def _tool_search_call_stages(item: Json) -> _ItemStages:
    added = {**item, "status": "in_progress", "arguments": {}}
    if item["call_id"]:
        # As recorded, the call_id changes during the stream. The client's output must name the one in `done`.
        added["call_id"] = f"call_{digest(item['call_id'])[:24]}"
    return _ItemStages(added=added, done=item)


def _tool_search_output_stages(item: Json) -> _ItemStages:
    return _ItemStages(added={**item, "status": "in_progress"}, done=item)


def _mcp_list_tools_stages(item: Json) -> _ItemStages:
    events = [{"type": "response.mcp_list_tools.in_progress"}, {"type": "response.mcp_list_tools.completed"}]
    return _ItemStages(added={**item, "tools": []}, done=item, events_between=events)


def _mcp_call_stages(item: Json) -> _ItemStages:
    events = [
        {"type": "response.mcp_call.in_progress"},
        {"type": "response.mcp_call_arguments.delta", "delta": item["arguments"]},
        {"type": "response.mcp_call_arguments.done", "arguments": item["arguments"]},
        {"type": "response.mcp_call.completed"},
    ]
    added = {**item, "status": "in_progress", "arguments": "", "output": None}
    return _ItemStages(added=added, done=item, events_between=events)


_STAGES_BY_TYPE: dict[str, Callable[[Json], _ItemStages]] = {
    "program": _program_stages,
    "program_output": _program_output_stages,
    "reasoning": _reasoning_stages,
    "message": _message_stages,
    "function_call": _function_call_stages,
    "custom_tool_call": _custom_tool_call_stages,
    "tool_search_call": _tool_search_call_stages,
    "tool_search_output": _tool_search_output_stages,
    "mcp_list_tools": _mcp_list_tools_stages,
    "mcp_call": _mcp_call_stages,
}
"""An item of any other type is already complete when it is added."""
