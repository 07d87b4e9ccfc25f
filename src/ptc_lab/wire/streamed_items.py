"""Join what a Responses stream says of its items: their own events, and the `output` of the last event.

The two should agree, but gateways leave items or fields out of either. What one lacks is taken from the other. Where
they contradict each other on what to run, or an item is whole in neither, that is a StreamError.
"""

from collections import deque
from collections.abc import Callable, Hashable, Sequence

from .errors import StreamError
from .json_values import Json, is_json, same_json
from .kinds import text_of

_PAYLOAD_FIELD = {"function_call": "arguments", "custom_tool_call": "input"}
_MUST_AGREE = ("name", "namespace", "arguments", "input", "code", "caller")
# A fingerprint and encrypted_content differ between the two in real traffic, and some gateways make up new ids.
_MAY_DIFFER = ("id", "call_id", "fingerprint", "encrypted_content", "result", "phase")


class StreamedItems:
    """The items of one stream, as its `output_item` and delta events give them."""

    def __init__(self) -> None:
        # These two are keyed by the output index and the item's id, since some gateways give every item the same index.
        self._added: dict[Hashable, Json] = {}
        self._done: dict[Hashable, tuple[int, Json]] = {}
        self._open: dict[int, Json] = {}
        """The item at each output index that was added and is not done yet."""
        self._pieces: dict[int, list[str]] = {}
        """The arguments that have arrived for each of those."""
        self._has_text = False

    @property
    def has_begun(self) -> bool:
        return bool(self._added or self._done)

    def add(self, index: int, item: Json) -> None:
        self._added[index, _identity(item)] = item
        self._open[index] = item
        self._pieces.pop(index, None)

    def add_arguments(self, index: int, piece: str) -> Json:
        """Keep a piece of a call's arguments. Return the call, which is empty if no event has announced it."""
        self._pieces.setdefault(index, []).append(piece)
        return self._open.get(index, {})

    def set_arguments(self, index: int, arguments: str) -> None:
        """Keep a call's whole arguments. Some gateways send them in no other event."""
        if index in self._open and not self._pieces.get(index):
            self._pieces[index] = [arguments]

    def add_text(self, piece: str) -> None:
        self._has_text = self._has_text or bool(piece.strip())

    def finish(self, index: int, item: Json) -> Json:
        """Keep a finished item and return it, with the streamed arguments if it has none of its own."""
        # Where calls share an index, the pieces belong to the one that was added last.
        if self._open.get(index, item).get("call_id") == item.get("call_id"):
            item = _with_payload(item, self._pieces.pop(index, []))
            self._open.pop(index, None)
        key = (index, _identity(item))
        if key in self._done:
            item = _joined(self._done[key][1], item)
        self._done[key] = (index, item)
        return item

    def output(self, listed: Sequence[Json]) -> list[Json]:
        """Return the last event's items, with every finished item that it leaves out put in its place.

        For example, if the `done` events gave A and B, and the last event lists B and C, the result is A, B, C.
        """
        done = sorted(self._done.values(), key=lambda entry: entry[0])
        partners = _pair([item for _, item in done], listed)
        joined = list(listed)
        for number, position in partners.items():
            joined[position] = _joined(done[number][1], listed[position])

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
        for index, pieces in self._pieces.items():
            call = self._open.get(index, {})
            if call.get("type") in _PAYLOAD_FIELD:
                _require_arguments(output[positions[id(call)]], pieces)
        if self._pieces and not any(item.get("type") in _PAYLOAD_FIELD for item in output):
            raise StreamError("the stream was cut off: it sent a call's arguments, but no item holds them")
        if self._has_text and not any(_message_text(item) for item in output):
            raise StreamError("the stream was cut off: it sent text, but no item holds it")


def _require_arguments(call: Json, pieces: list[str]) -> None:
    """Raise StreamError unless the last event has the whole arguments of a call that had no `done` event."""
    if call["type"] == "function_call":
        is_whole = is_json(call.get("arguments") or "")
    else:
        is_whole = len(call.get("input") or "") >= len("".join(pieces))
    if not is_whole:
        raise StreamError(f"the stream was cut off inside the arguments of {call.get('name')}")


def _with_payload(item: Json, pieces: list[str]) -> Json:
    field = _PAYLOAD_FIELD.get(item["type"])
    if field is None or item.get(field) or not pieces:
        return item
    return {**item, field: "".join(pieces)}


def _joined(done: Json, listed: Json) -> Json:
    """Return the later form of an item, with what only the earlier one has."""
    item = dict(listed)
    for field in (*_MUST_AGREE, *_MAY_DIFFER):
        if not done.get(field):
            continue
        if not listed.get(field):
            item[field] = done[field]
        elif field in _MUST_AGREE and not _agree(field, done[field], listed[field]):
            raise StreamError(f"the stream gives two different values for the `{field}` of one {done['type']} item")
    done_text, listed_text = _message_text(done), _message_text(listed)
    if done_text != listed_text and done_text.startswith(listed_text):
        item["content"] = done["content"]
    if done.get("status") == "incomplete":
        item["status"] = "incomplete"
    return item


def _agree(field: str, one: object, other: object) -> bool:
    if field == "arguments" and isinstance(one, str) and isinstance(other, str):
        return same_json(one, other)
    return one == other


def _message_text(item: Json) -> str:
    return text_of(item.get("content")) if item.get("type") == "message" else ""


def _identity(item: Json) -> Hashable:
    return (item.get("type"), item.get("id"), item.get("call_id"))


def _by_ids(item: Json) -> Hashable:
    return _identity(item) if item.get("id") or item.get("call_id") else None


def _by_call_id(item: Json) -> Hashable:
    return (item.get("type"), item["call_id"]) if item.get("call_id") else None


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
