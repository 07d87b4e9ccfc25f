"""A finished response as the stream of events that the recordings show."""

import re
from collections.abc import Iterator

from ..wire.json_values import Json
from .stamped_ids import digest, fingerprint, time_of

_ARGUMENTS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}


def fragments(text: str) -> list[str]:
    """Word-sized pieces, or larger ones where that would make thousands."""
    return re.findall(r".{1,4000}" if len(text) > 4000 else r"\W*\w+|\W+", text, re.DOTALL) or [""]


def stream(response: Json) -> list[Json]:
    early: Json = {**response, "status": "in_progress", "completed_at": None, "output": [], "usage": None}
    events: list[Json] = [
        {"type": "response.created", "response": early},
        {"type": "response.in_progress", "response": early},
    ]
    for index, item in enumerate(response["output"]):
        events += ({**event, "output_index": index} for event in _item(item))
    events.append({"type": "response.completed", "response": response})
    return [{**event, "sequence_number": number} for number, event in enumerate(events)]


def _item(item: Json) -> Iterator[Json]:
    added, done, between = item, item, []
    if item["type"] == "program":
        # As recorded, each stage has its own fingerprint. The first cannot be replayed, since its code is empty.
        added = {**item, "code": "", "fingerprint": fingerprint(item, time_of(item), "added")}
        done = {**item, "fingerprint": fingerprint(item, time_of(item), "done")}
    elif item["type"] == "reasoning":
        added, done = ({**item, "encrypted_content": f"{item['encrypted_content']}.{at}"} for at in ("added", "done"))
    elif item["type"] == "program_output":
        added = {**item, "result": ""}
    elif item["type"] == "message":
        added, between = {**item, "status": "in_progress", "content": []}, _text(item["content"][0])
    elif item["type"] == "tool_search_call":
        added = {**item, "status": "in_progress", "arguments": {}}
        if item["call_id"]:  # as recorded, only the call_id in `done` can be answered
            added["call_id"] = f"call_{digest(item['call_id'])[:24]}"
    elif item["type"] == "tool_search_output":
        added = {**item, "status": "in_progress"}
    elif item["type"] == "mcp_list_tools":
        added = {**item, "tools": []}
        between = [{"type": f"response.mcp_list_tools.{stage}"} for stage in ("in_progress", "completed")]
    elif item["type"] == "mcp_call":
        added = {**item, "status": "in_progress", "arguments": "", "output": None}
        between = [
            {"type": "response.mcp_call.in_progress"},
            {"type": "response.mcp_call_arguments.delta", "delta": item["arguments"]},
            {"type": "response.mcp_call_arguments.done", "arguments": item["arguments"]},
            {"type": "response.mcp_call.completed"},
        ]
    elif item["type"] in _ARGUMENTS:
        field, kind = _ARGUMENTS[item["type"]]
        added = {**item, "status": "in_progress", field: ""}
        pieces = [item[field]] if "caller" in item else fragments(item[field])
        between = [
            *({"type": f"{kind}.delta", "delta": each} for each in pieces),
            {"type": f"{kind}.done", field: item[field]},
        ]
    yield {"type": "response.output_item.added", "item": added}
    yield from ({**event, "item_id": item["id"]} for event in between)
    yield {"type": "response.output_item.done", "item": done}


def _text(part: Json) -> list[Json]:
    events: list[Json] = [
        {"type": "response.content_part.added", "part": {**part, "text": ""}},
        *({"type": "response.output_text.delta", "delta": each, "logprobs": []} for each in fragments(part["text"])),
        {"type": "response.output_text.done", "text": part["text"], "logprobs": []},
        {"type": "response.content_part.done", "part": part},
    ]
    return [{**event, "content_index": 0} for event in events]
