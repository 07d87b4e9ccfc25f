"""Put a Chat Completions stream back together."""

from collections.abc import Iterable

from .sdk import without
from .stream import OnEvent, Progress, Reader
from .values import Json, is_json, same_json

# Endpoints repeat these on every fragment. Any other string arrives in pieces.
_WHOLE = ("role", "id", "type", "name", "format")


class Deltas(Reader):
    def __init__(self, on_event: OnEvent | None = None) -> None:
        super().__init__(on_event)
        self._head: Json = {}
        self._message: Json = {"role": "assistant", "content": None}
        self._calls: dict[int, Json] = {}
        self._finish_reason: str | None = None

    def _read(self, event: Json) -> Iterable[Progress]:
        self._head |= {key: event[key] for key in ("id", "created", "model", "usage") if event.get(key)}
        for choice in event.get("choices") or ():  # a usage-only chunk has none
            if choice.get("index"):
                continue
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            delta = choice.get("delta") or {}
            _merge(self._message, without(delta, "tool_calls"))
            if text := delta.get("content") or delta.get("refusal"):
                yield Progress("text_delta", delta=text)
            for fragment in delta.get("tool_calls") or ():
                yield from self._read_call(fragment)

    def _read_call(self, fragment: Json) -> Iterable[Progress]:
        index = int(fragment["index"])
        started = index in self._calls
        call = self._calls.setdefault(index, {})
        nest, payload = (
            ("custom", "input") if call.get("custom") or fragment.get("custom") else ("function", "arguments")
        )
        inner, new = call.setdefault(nest, {payload: ""}), _present(fragment.get(nest) or {})
        piece, held = new.get(payload, ""), inner[payload]
        # Nothing can follow a whole JSON object, so a second copy of it is the endpoint repeating itself.
        if nest == "function" and piece.lstrip().startswith("{") and is_json(held) and same_json(held, piece):
            piece = new[payload] = ""
        _merge(inner, new)
        _merge(call, _present(without(fragment, "index", nest)))
        if not started:
            yield Progress("call_started", call.get("id"), inner.get("name"))
        if piece:
            yield Progress("arguments_delta", call.get("id"), inner.get("name"), piece)

    def _response(self) -> Json | None:
        if self._finish_reason is None:
            return None
        calls = {"tool_calls": [self._calls[index] for index in sorted(self._calls)]} if self._calls else {}
        choice = {"index": 0, "message": self._message | calls, "finish_reason": self._finish_reason}
        return {**self._head, "object": "chat.completion", "choices": [choice]}


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def _merge(held: Json, delta: Json) -> None:
    """Strings and lists grow in order, objects merge, and a null erases nothing."""
    for key, value in delta.items():
        old = held.get(key)
        if isinstance(value, dict):
            held[key] = old or {}
            _merge(held[key], value)
        elif isinstance(value, str | list) and old and key not in _WHOLE:
            held[key] = old + value
        elif old is None or value:
            held[key] = value
