"""Join what a Responses stream says of its items: their own events, and the `output` of the last event.

The two should agree, but gateways leave items or fields out of either. What one lacks is taken from the other. Where
they contradict each other on what to run, or an item is whole in neither, that is a StreamError.
"""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from .errors import StreamError
from .json_values import Json, is_json, same_json
from .kinds import text_of

_PAYLOAD_FIELD = {"function_call": "arguments", "custom_tool_call": "input"}
_MUST_AGREE = ("name", "namespace", "arguments", "input", "code", "caller")
# A fingerprint and encrypted_content differ between the two in real traffic, and some gateways make up new ids.
_MAY_DIFFER = ("id", "call_id", "fingerprint", "encrypted_content", "result", "phase")


class _DoneItem(NamedTuple):
    """An item as its `output_item.done` event gave it."""

    output_index: int
    item: Json


class StreamedItems:
    """The items of one stream, as its `output_item` and delta events give them."""

    def __init__(self) -> None:
        # These two are keyed by the output index and the item's id, since some gateways give every item the same index.
        self._added: dict[Hashable, Json] = {}
        self._done: dict[Hashable, _DoneItem] = {}
        self._open: dict[int, Json] = {}
        """The item at each output index that was added and is not done yet."""
        self._deltas: dict[int, list[str]] = {}
        """The arguments that have arrived for each of those."""
        self._has_text = False

    @property
    def has_begun(self) -> bool:
        """Whether any item has been added or finished."""
        return bool(self._added or self._done)

    def add(self, index: int, item: Json) -> None:
        """Note that an item has begun at an output index."""
        self._added[index, _identity(item)] = item
        self._open[index] = item
        self._deltas.pop(index, None)

    def add_arguments(self, index: int, delta: str) -> Json:
        """Keep one more part of a call's arguments. Return the call, which is empty if no event has announced it."""
        self._deltas.setdefault(index, []).append(delta)
        return self._open.get(index, {})

    def set_arguments(self, index: int, arguments: str) -> None:
        """Keep a call's whole arguments. Some gateways send them in no other event."""
        if index in self._open and not self._deltas.get(index):
            self._deltas[index] = [arguments]

    def add_text(self, delta: str) -> None:
        """Note that text has arrived. The text itself is not kept, since the finished message repeats it."""
        if delta.strip():
            self._has_text = True

    def finish(self, index: int, item: Json) -> Json:
        """Keep a finished item and return it, with the streamed arguments if it has none of its own."""
        # Where calls share an index, the deltas belong to the one that was added last.
        if self._open.get(index, item).get("call_id") == item.get("call_id"):
            item = _with_payload(item, self._deltas.pop(index, []))
            self._open.pop(index, None)
        key = (index, _identity(item))
        if key in self._done:
            item = _merge_versions(self._done[key].item, item)
        self._done[key] = _DoneItem(index, item)
        return item

    def output(self, listed: Sequence[Json]) -> list[Json]:
        """Return the last event's items, with every finished item that it leaves out put in its place.

        For example, if the `done` events gave A and B, and the last event lists B and C, the result is A, B, C.
        """
        done = sorted(self._done.values(), key=lambda entry: entry.output_index)
        partners = _pair([entry.item for entry in done], listed)
        joined = list(listed)
        for number, position in partners.items():
            joined[position] = _merge_versions(done[number].item, listed[position])

        paired = set(partners.values())
        output: list[Json] = []
        cursor = 0
        for number, (index, item) in enumerate(done):
            if number in partners:
                end = max(cursor, partners[number] + 1)
                output += joined[cursor:end]
                cursor = end
                continue
            # Items that only the last event has may belong before this one.
            while len(output) < index and cursor < len(joined) and cursor not in paired:
                output.append(joined[cursor])
                cursor += 1
            output.append(item)
        return output + joined[cursor:]

    def require_all(self, output: list[Json]) -> None:
        """Raise StreamError if the stream began something that is not whole in `output`."""
        added = list(self._added.values())
        partners = _pair(added, output)
        for number, item in enumerate(added):
            # Some gateways announce a message, and then send only calls.
            is_unused_message = item["type"] == "message" and bool(output) and not self._has_text
            if number not in partners and not is_unused_message:
                raise StreamError(f"the stream was cut off: its {item['type']} item was added, but never done")

        positions = {id(added[number]): position for number, position in partners.items()}
        for index, deltas in self._deltas.items():
            call = self._open.get(index, {})
            if call.get("type") in _PAYLOAD_FIELD:
                _require_arguments(output[positions[id(call)]], deltas)
        if self._deltas and not any(item.get("type") in _PAYLOAD_FIELD for item in output):
            raise StreamError("the stream was cut off: it sent a call's arguments, but no item holds them")
        if self._has_text and not any(_message_text(item) for item in output):
            raise StreamError("the stream was cut off: it sent text, but no item holds it")


def _require_arguments(call: Json, deltas: list[str]) -> None:
    """Raise StreamError unless the last event has the whole arguments of a call that had no `done` event."""
    if call["type"] == "function_call":
        is_whole = is_json(call.get("arguments") or "")
    else:
        is_whole = len(call.get("input") or "") >= len("".join(deltas))
    if not is_whole:
        raise StreamError(f"the stream was cut off inside the arguments of {call.get('name')}")


def _with_payload(item: Json, deltas: list[str]) -> Json:
    """Return a call with the streamed arguments, if it has none of its own. Return any other item unchanged."""
    field = _PAYLOAD_FIELD.get(item["type"])
    if field is None or item.get(field) or not deltas:
        return item
    return {**item, field: "".join(deltas)}


def _merge_versions(done: Json, listed: Json) -> Json:
    """Return the later form of an item, with what only the earlier one has."""
    item = dict(listed)
    for field in (*_MUST_AGREE, *_MAY_DIFFER):
        if not done.get(field):
            continue
        if not listed.get(field):
            item[field] = done[field]
        elif field in _MUST_AGREE and not _agree(field, done[field], listed[field]):
            raise StreamError(f"the stream gives two different values for the `{field}` of one {done['type']} item")
    done_text = _message_text(done)
    listed_text = _message_text(listed)
    if done_text != listed_text and done_text.startswith(listed_text):
        item["content"] = done["content"]
    if done.get("status") in ("incomplete", "failed"):
        item["status"] = done["status"]
    return item


def _agree(field: str, first: object, second: object) -> bool:
    if field == "arguments" and isinstance(first, str) and isinstance(second, str):
        return same_json(first, second)
    return first == second


def _message_text(item: Json) -> str:
    if item.get("type") != "message":
        return ""
    return text_of(item.get("content"))


def _identity(item: Json) -> Hashable:
    return (item.get("type"), item.get("id"), item.get("call_id"))


def _by_ids(item: Json) -> Hashable:
    if item.get("id") or item.get("call_id"):
        return _identity(item)
    return None


def _by_call_id(item: Json) -> Hashable:
    if item.get("call_id"):
        return (item.get("type"), item["call_id"])
    return None


def _by_content(item: Json) -> Hashable:
    return (item.get("type"), item.get("name"), str(item.get("arguments")), item.get("input"), _message_text(item))


def _by_name(item: Json) -> Hashable:
    return (item.get("type"), item.get("name"))


# From the surest sign to the weakest. The weak ones keep a call whose ids changed from being taken for a second call.
_PAIRING_KEYS: tuple[Callable[[Json], Hashable], ...] = (_by_ids, _by_call_id, _by_content, _by_name)


def _pair(streamed: Sequence[Json], listed: Sequence[Json]) -> dict[int, int]:
    """Return, by the position of each streamed item, the position of the same item in `listed`, if it is there."""
    partners: dict[int, int] = {}
    for key_of in _PAIRING_KEYS:
        if len(partners) == len(streamed):
            break
        taken = set(partners.values())
        free: dict[Hashable, deque[int]] = {}
        for position, item in enumerate(listed):
            if position not in taken:
                free.setdefault(key_of(item), deque()).append(position)
        free.pop(None, None)
        for number, item in enumerate(streamed):
            candidates = free.get(key_of(item))
            if candidates and number not in partners:
                partners[number] = candidates.popleft()
    return partners
