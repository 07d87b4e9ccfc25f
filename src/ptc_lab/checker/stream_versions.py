"""Match the two versions of a streamed item.

A stream sends each item twice: in its `response.output_item.done` event, and in the finished response. The two may
differ, even in their ids, and a client may send back either one.
"""

from collections import defaultdict
from operator import attrgetter
from typing import NamedTuple

from ..wire.json_values import Json


class _DoneEvent(NamedTuple):
    output_index: int
    item: Json


def done_items(events: list[Json], output: list[Json]) -> dict[object, Json]:
    """Return each item as its `done` event gave it, by the id that the item has in `output`."""
    output_ids = {item.get("id") for item in output}
    matched: dict[object, Json] = {}
    unmatched: list[_DoneEvent] = []
    for event in events:
        if event.get("type") != "response.output_item.done":
            continue
        item = event.get("item") or {}
        if item.get("id") in output_ids:
            matched[item.get("id")] = item
            continue
        output_index = event.get("output_index")
        if not isinstance(output_index, int):
            output_index = len(unmatched)
        unmatched.append(_DoneEvent(output_index, item))

    # An item whose two ids differ is matched by its type and call_id. Items that have no call_id, such as reasoning,
    # are matched in order.
    candidates_by_key: defaultdict[str, list[Json]] = defaultdict(list)
    for done in sorted(unmatched, key=attrgetter("output_index")):
        candidates_by_key[_type_and_call_id(done.item)].append(done.item)
    for item in output:
        candidates = candidates_by_key.get(_type_and_call_id(item))
        if candidates and item.get("id") not in matched:
            matched[item.get("id")] = candidates.pop(0)
    return matched


def _type_and_call_id(item: Json) -> str:
    return f"{item.get('type')} {item.get('call_id')}"
