"""Put a Chat Completions stream back together, in time proportional to its length."""

from collections.abc import Iterable
from io import StringIO
from typing import Any

from .failures import unfinished_reason
from .json_values import Json, is_json, same_json
from .kinds import text_of
from .sdk_objects import without
from .stream import OnEvent, Progress, Reader

# Endpoints repeat these on every fragment. Any other string arrives in pieces.
_WHOLE = ("role", "id", "type", "name", "format")
# Spacing and escapes may make a JSON text this many times as long as its copy.
_MAX_RESPELLING = 16


class Deltas(Reader):
    def __init__(self, on_event: OnEvent | None = None) -> None:
        super().__init__(on_event)
        self._head: Json = {}
        self._message: Json = {"role": "assistant", "content": None}
        self._finish_reason: str | None = None
        self._unfinished_reason: str | None = None  # kept apart, so that a later `stop` cannot hide it
        self._whole_message: Json | None = None
        self._begun = False
        self._calls: list[tuple[int, Json]] = []
        self._latest: dict[int, Json] = {}  # at each index
        self._with_id: dict[tuple[int, str], Json] = {}
        self._index_of: dict[str | None, int] = {}  # by id; under None, that of the last fragment

    def _read(self, event: Json) -> Iterable[Progress]:
        self._head |= {key: event[key] for key in ("id", "created", "model", "usage") if event.get(key)}
        for choice in event.get("choices") or ():  # a usage-only chunk has none
            if int(choice.get("index") or 0):
                continue
            self._begun = True
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            self._unfinished_reason = self._unfinished_reason or unfinished_reason(choice)
            self._whole_message = choice.get("message") or self._whole_message
            delta = choice.get("delta") or {}
            content = delta.get("content")
            if isinstance(content, list) and not all(isinstance(part, dict) for part in content):
                raise TypeError("a part of the content is not an object")
            _merge(self._message, without(delta, "tool_calls"))
            if text := text_of(content) or delta.get("refusal"):
                yield Progress("text_delta", delta=text)
            for fragment in delta.get("tool_calls") or ():
                yield from self._read_call(_present(fragment))

    def _read_call(self, fragment: Json) -> Iterable[Progress]:
        call = self._call_for(fragment)
        started = bool(call)
        nest, payload = ("custom", "input") if "custom" in call or fragment.get("custom") else ("function", "arguments")
        inner, new = call.setdefault(nest, {payload: StringIO()}), _present(fragment.get(nest) or {})
        piece = new.pop(payload, "")
        if nest == "function" and _repeats(inner[payload], piece):
            piece = ""
        inner[payload].write(piece)
        _merge(inner, new)
        _merge(call, without(fragment, "index", "id", "function", "custom"))
        if "id" in fragment and not call.get("id"):
            call["id"] = fragment["id"]
        if not started:
            yield Progress("call_started", call.get("id"), inner.get("name"))
        if piece:
            yield Progress("arguments_delta", call.get("id"), inner.get("name"), piece)

    def _call_for(self, fragment: Json) -> Json:
        """The call that a fragment belongs to. `index` should say, but endpoints omit it or give all calls the same."""
        call_id = fragment.get("id", "")
        index = int(fragment.get("index", self._index_of.get(call_id, self._index_of.get(None, 0))))
        call = self._with_id.get((index, call_id), self._latest.get(index))
        if call is None or _opens_another(call, fragment):
            call = {}
            self._calls.append((index, call))
        self._latest[index], self._index_of[None] = call, index
        if call_id:
            self._with_id[index, call_id], self._index_of[call_id] = call, index
        return call

    def _response(self) -> Json | None:
        if self._finish_reason is None and not (self._begun and self._saw_done):
            return None
        calls = [_joined(call) for _, call in sorted(self._calls, key=lambda pair: pair[0])]
        message = _joined(self._message) | ({"tool_calls": calls} if calls else {})
        if self._whole_message and not calls and not message["content"]:
            message = self._whole_message  # a gateway that cannot stream may send the whole completion as one chunk
        elif self._whole_message and not calls and self._whole_message.get("tool_calls"):
            message["tool_calls"] = self._whole_message["tool_calls"]  # or stream the text, and send the calls last
        if self._finish_reason is None and any(call.get("function", {}).get("arguments") == "" for call in calls):
            return None  # with no finish_reason, a call that has no arguments yet may have been cut off
        choice = {"index": 0, "message": message, "finish_reason": self._unfinished_reason or self._finish_reason}
        return {**self._head, "object": "chat.completion", "choices": [choice]}


def _opens_another(call: Json, fragment: Json) -> bool:
    held, new = (each.get("function") or each.get("custom") or {} for each in (call, fragment))
    if _differ(call.get("id"), fragment.get("id")):
        # Bare arguments go on with the call before, since some endpoints mint an id for every fragment.
        return bool(new.get("name")) or not (new.get("arguments") or new.get("input"))
    return _differ(held.get("name"), new.get("name"))


def _differ(one: object, other: object) -> bool:
    return bool(one and other) and one != other


def _repeats(held: StringIO, piece: str) -> bool:
    """Nothing can follow a whole JSON object, so a second copy of it is the endpoint repeating itself."""
    # Testing the length first keeps arguments that are full of objects from being read again for each one.
    if held.tell() > len(piece) * _MAX_RESPELLING or not piece.lstrip().startswith("{"):
        return False
    return is_json(piece) and same_json(held.getvalue(), piece)


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def _merge(held: Json, delta: Json) -> None:
    """Strings and lists grow in order, objects merge, and an empty value erases nothing. `delta` stays as it is."""
    for key, value in delta.items():
        old = held.get(key)
        if old is not None and not value:
            continue
        if isinstance(value, dict):
            held[key] = old or {}
            _merge(held[key], value)
        elif isinstance(value, list):
            held[key] = [{"type": "text", "text": old}] if isinstance(old, StringIO) else old or []
            held[key].extend(value)
        elif isinstance(value, str) and isinstance(old, list):
            _add_text_part(old, value)
        elif isinstance(value, str) and value and key not in _WHOLE:
            held[key] = old or StringIO()
            held[key].write(value)
        else:
            held[key] = value


def _add_text_part(parts: list[Json], text: str) -> None:
    """Add text to content that began as a list, as that of a model which streams its thinking in parts."""
    if not parts or not isinstance(parts[-1].get("text"), StringIO):
        parts.append({"type": "text", "text": StringIO()})
    parts[-1]["text"].write(text)


def _joined(value: Any) -> Any:
    if isinstance(value, list):
        return [_joined(each) for each in value]
    if isinstance(value, dict):
        return {key: _joined(each) for key, each in value.items()}
    return value.getvalue() if isinstance(value, StringIO) else value
