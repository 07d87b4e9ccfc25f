"""Streams: the progress that a caller can follow, and the reader for Responses events."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from .errors import IncompleteError, ParseError, StreamError
from .items import Item
from .responses import parse_output
from .sdk import error_message, plain
from .values import Json


@dataclass(frozen=True)
class Progress:
    """One step of a stream or of the loop, the same in both formats."""

    kind: Literal["call_started", "arguments_delta", "text_delta", "item_done", "response_completed", "tool_finished"]
    call_id: str | None = None
    name: str | None = None
    delta: str = ""
    item: Item | None = None


OnEvent = Callable[[Progress], object]

DONE = "[DONE]"
"""The data of a Chat stream's last server-sent event. A reader takes it, but does not keep it among the events."""

_KEEP_ALIVE_WORDS = frozenset({"ping", "pong", "keepalive", "heartbeat"})
_UNREADABLE = object()


def is_keep_alive(name: str, data: str) -> bool:
    """Return whether a server-sent event only keeps the connection open, given its `event:` name and its data."""
    return _is_keep_alive(name, data, _decode(data))


def _is_keep_alive(name: str, data: str, decoded: object) -> bool:
    if name == "error":
        return False
    if _is_keep_alive_word(name):
        return True
    return _is_keep_alive_data(data if decoded is _UNREADABLE else decoded)


def _is_keep_alive_data(data: object) -> bool:
    if isinstance(data, str):
        text = data.strip()
        # Some gateways wrap an SSE comment, which starts with a colon, in a `data:` line.
        return not text or text.startswith(":") or _is_keep_alive_word(text)
    if isinstance(data, dict):
        return not data or _is_keep_alive_word(data.get("type"))
    return data is None


def _is_keep_alive_word(word: object) -> bool:
    if not isinstance(word, str):
        return False
    bare = word.lower().removeprefix("response.").replace("-", "").replace("_", "")
    return bare in _KEEP_ALIVE_WORDS


def _decode(data: str) -> object:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return _UNREADABLE


class FailedStreamError(StreamError):
    """The server said that the response failed. Nothing of the stream is missing."""


class Reader(ABC):
    """Feed it one response's events, then ask for the response as it would have come unstreamed."""

    def __init__(self, on_event: OnEvent | None = None) -> None:
        self.on_event = on_event
        self.events: list[Json] = []
        self._closed = False

    def feed_sse(self, name: str, data: str) -> None:
        """Take one server-sent event: its `event:` name ("message" or "" if it has none) and its data.

        Raises FailedStreamError if the event reports a failure, and StreamError if it is damaged.
        """
        event = _decode(data)
        if _is_keep_alive(name, data, event):
            return
        if name == "error":
            self.feed(_as_error_event(event, data))
        elif data.strip() == DONE:
            self.feed(DONE)
        elif isinstance(event, dict):
            self.feed(event)
        else:
            raise StreamError(f"event {len(self.events) + 1}: its data is not a JSON object")

    def feed(self, event: object) -> None:
        """Take one decoded event, as a dict or an `openai` object. Keep-alives are skipped, and not kept."""
        fields = plain(event)
        if fields == DONE:
            self._closed = True
            return
        if _is_keep_alive_data(fields):
            return
        self.events.append(fields)
        place = f"event {len(self.events)}"
        if cause := _failure(fields):
            raise FailedStreamError(f"{place}: the stream failed: {cause}")
        try:
            steps = list(self._read(fields))
        except ParseError:
            raise
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
            raise StreamError(f"{place}: a field is missing or has the wrong type ({error})") from None
        self._report(steps)

    def finish(self, events: Iterable[object] = ()) -> Json:
        for event in events:
            self.feed(event)
        response = self._response()
        if response is None:
            raise StreamError(f"the stream was cut off after {len(self.events)} events, before the response ended")
        if self.on_event:
            self._report([*self._closing(response), Progress("response_completed")])
        return response

    def _report(self, steps: Iterable[Progress]) -> None:
        if self.on_event:
            for step in steps:
                self.on_event(step)

    def _closing(self, response: Json) -> Iterable[Progress]:
        return ()

    @abstractmethod
    def _read(self, event: Json) -> Iterable[Progress]: ...

    @abstractmethod
    def _response(self) -> Json | None: ...


def _as_error_event(event: object, data: str) -> Json:
    """Return the data of an `event: error` in a form that still shows the failure once the name is gone."""
    if not isinstance(event, dict):
        return {"type": "error", "message": event if isinstance(event, str) else data.strip()}
    if _failure(event):
        return event
    return {**event, "type": "error"}


def _failure(event: object) -> str | None:
    if isinstance(event, dict) and event.get("type") in ("error", "response.failed"):
        return error_message(event) or error_message(event.get("response")) or event.get("message") or "no cause given"
    return error_message(event)


class ResponsesReader(Reader):
    def __init__(self, on_event: OnEvent | None = None) -> None:
        super().__init__(on_event)
        self._added: dict[int, Json] = {}
        self._done: dict[int, Json] = {}
        self._final: Json | None = None

    def _read(self, event: Json) -> Iterable[Progress]:
        if self._final is not None and event["type"] == "response.created":
            raise StreamError(f"event {len(self.events)}: a second response starts; give one response's events")
        match event["type"]:
            case "response.output_item.added":
                # Never the item to keep: a program's `code` is still empty here.
                item = self._added[event["output_index"]] = event["item"]
                if item["type"] in ("function_call", "custom_tool_call"):
                    yield Progress("call_started", item["call_id"], item["name"])
            case "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta":
                call = self._added.get(event["output_index"], {})
                yield Progress("arguments_delta", call.get("call_id"), call.get("name"), event["delta"])
            case "response.output_text.delta" | "response.refusal.delta":
                yield Progress("text_delta", delta=event["delta"])
            case "response.output_item.done":
                item = self._done[int(event["output_index"])] = event["item"]
                if self.on_event:
                    yield Progress("item_done", item.get("call_id"), item.get("name"), item=parse_output([item])[0])
            case "response.completed" | "response.incomplete":
                self._final = {"status": event["type"].removeprefix("response."), **event["response"]}

    def _response(self) -> Json | None:
        if self._final is None or self._final.get("output"):
            return self._final
        # Some gateways leave `output` out of the last event. Then every item must have had its `done`.
        if self._added.keys() - self._done.keys():
            return None
        return {**self._final, "output": [self._done[index] for index in sorted(self._done)]}


def require_whole(response: Json) -> Json:
    if response.get("status") in ("incomplete", "cancelled", "queued", "in_progress"):
        reason = (response.get("incomplete_details") or {}).get("reason") or response["status"]
        raise IncompleteError(f"the response is not complete: {reason}")
    return response


def parse_stream(events: Iterable[object], on_event: OnEvent | None = None) -> list[Item]:
    """One response's events as the items that `parse_output` gives. Never a short result."""
    return parse_output(require_whole(ResponsesReader(on_event).finish(events)))
