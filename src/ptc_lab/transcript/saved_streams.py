"""Finds where each stream starts and ends in a file of saved events, which may hold several streams in a row."""

import json
import re
from typing import Any

from ..wire.json_values import Json
from ..wire.stream import DONE, is_keep_alive
from .bodies import stream_exchange
from .format import Exchange
from .json_text import Unreadable

START_OF_TRANSCRIPT_LINE = re.compile(r'\s*\{\s*"request"\s*:\s*')
_FINAL_EVENT_TYPES = ("response.completed", "response.incomplete", "response.failed")


def is_stream_event(value: Any) -> bool:
    """Tell whether a value is a Responses event or a Chat Completions chunk."""
    match value:
        case {"choices": list(choices)}:
            # In a whole Chat Completions response, a choice has a `message`.
            return all(isinstance(choice, dict) and "message" not in choice for choice in choices)
        case {"type": "error"}:
            # With an `error` field, it is the reply to a request that failed before any stream began.
            return "error" not in value
        case {"type": str(event_type)}:
            # `response.create` is a request, sent over a WebSocket.
            return event_type.startswith("response.") and event_type != "response.create"
    return False


def is_saved_keep_alive(value: Any, *, inside_stream: bool) -> bool:
    """Tell whether a saved value is a keep-alive event. Outside a stream, only its `type` can show that."""
    if isinstance(value, dict) and "type" in value:
        only_the_type = json.dumps({"type": str(value["type"])})
        return is_keep_alive(name="", data=only_the_type)
    if not inside_stream:
        return False
    if isinstance(value, Unreadable):
        return is_keep_alive(name="", data=value.text)
    if isinstance(value, str):
        return is_keep_alive(name="", data=value)
    return value is None or value == {}


class SavedStream:
    """Collects the events of one response."""

    def __init__(self, first_event: Json, location: str) -> None:
        self.location = location
        self._values: list[Any] = []
        self._chat_id: object = None
        self._has_finish_reason = False
        """A Chat Completions response is complete at its `finish_reason`, but usage and DONE may still follow."""
        self._is_closed = False
        """True once nothing more can follow."""
        self.add(first_event)

    def continues_with(self, value: Any) -> bool:
        """Tell whether the file's next value belongs to this stream."""
        if self._is_closed:
            return False
        match value:
            case Unreadable():
                # It is an event that was cut off, unless it starts like something else.
                return not self._has_finish_reason and not START_OF_TRANSCRIPT_LINE.match(value.text)
            case {"type": "response.create" | "response.created"}:
                return False
            case {"choices": [{"delta": dict(delta)}, *_], "id": chunk_id} if self._is_new_chat_id(chunk_id):
                # Some endpoints give every chunk a new id. The first chunk of a response is the one with a `role`.
                return not self._has_finish_reason and not delta.get("role")
            case {"choices": _} | {"output": _} | {"request": _}:
                return is_stream_event(value)
            case {"type": _}:
                return True
            case {"error": _}:
                return not self._has_finish_reason
        return bool(value == DONE)

    def add(self, value: Any) -> None:
        """Add an event, DONE or an Unreadable."""
        self._values.append(value)
        match value:
            case {"choices": [{"finish_reason": str(reason)}, *_]} if reason:
                self._has_finish_reason = True
            case {"type": event_type} if event_type in _FINAL_EVENT_TYPES:
                self._is_closed = True
            case str():  # DONE
                self._is_closed = True
        if isinstance(value, dict) and "choices" in value and value.get("id"):
            self._chat_id = value["id"]

    def to_exchange(self) -> Exchange:
        """Return the stream as an exchange that has no request."""
        return stream_exchange(None, self._values, location=self.location)

    def _is_new_chat_id(self, chunk_id: object) -> bool:
        if not chunk_id or self._chat_id is None:
            return False
        return chunk_id != self._chat_id
