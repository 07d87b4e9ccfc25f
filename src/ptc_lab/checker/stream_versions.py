"""Pair the two views of a streamed item: its `output_item.done` event, and its entry in the finished response."""

from ..wire.json_values import Json


def done_items(events: list[Json], output: list[Json]) -> dict[object, Json]:
    """Return each item as its `done` event gave it, by the id that it has in `output`.

    The id may differ between the two views. Such an item is paired by its type and call_id, and items that have no
    call_id, such as reasoning, are paired in order.
    """
    final_ids = {item.get("id") for item in output}
    paired: dict[object, Json] = {}
    renamed: list[tuple[int, Json]] = []
    for event in events:
        if event.get("type") != "response.output_item.done":
            continue
        item = event.get("item") or {}
        if item.get("id") in final_ids:
            paired[item.get("id")] = item
            continue
        index = event.get("output_index")
        if not isinstance(index, int):
            index = len(renamed)
        renamed.append((index, item))

    unpaired: dict[str, list[Json]] = {}
    for _, item in sorted(renamed, key=lambda entry: entry[0]):
        unpaired.setdefault(_kind(item), []).append(item)
    for item in output:
        candidates = unpaired.get(_kind(item))
        if candidates and item.get("id") not in paired:
            paired[item.get("id")] = candidates.pop(0)
    return paired


def _kind(item: Json) -> str:
    return f"{item.get('type')} {item.get('call_id')}"
