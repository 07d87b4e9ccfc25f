"""Streams: the progress that a caller can follow, and the reader for Responses events."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from .errors import ParseError, StreamError
from .failures import reported_failure, require_whole, shortfall_of
from .items import Item
from .json_values import Json
from .responses import parse_output
from .sdk_objects import error_message, plain
from .streamed_items import StreamedItems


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

_KEEP_ALIVE_WORD = re.compile(r"(?:response\.)?_?(?:ping|pong|keep[-_]?alive|heart[-_]?beat)", re.IGNORECASE)
_UNREADABLE = object()
_MALFORMED = (KeyError, TypeError, AttributeError, ValueError, OverflowError)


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
    if isinstance(data, dict) and "output_index" in data:
        return False  # it is about one item, as nearly all events are
    if isinstance(data, str):
        text = data.strip()
        # Some gateways wrap an SSE comment, which starts with a colon, in a `data:` line.
        return not text or text.startswith(":") or _is_keep_alive_word(text)
    if isinstance(data, dict):
        if len(data) == 1:  # such as {"ping": 1} or {"message": "keep-alive"}
            ((key, value),) = data.items()
            return key != "error" and (_is_keep_alive_word(key) or _is_keep_alive_word(value))
        return not data or _is_keep_alive_word(data.get("type"))
    return data is None or isinstance(data, int | float)  # a bare number is a counter or a time


def _is_keep_alive_word(word: object) -> bool:
    return isinstance(word, str) and _KEEP_ALIVE_WORD.fullmatch(word) is not None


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
        self._saw_done = False

    @property
    def has_ended(self) -> bool:
        """Whether the stream has said that nothing more belongs to this response."""
        return self._saw_done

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
        elif not isinstance(event, dict):
            raise StreamError(f"event {len(self.events) + 1}: its data is not a JSON object")
        elif name.startswith("response.") and "type" not in event:
            self.feed({"type": name, **event})
        else:
            self.feed(event)

    def feed(self, event: object) -> None:
        """Take one decoded event, as a dict or an `openai` object. Keep-alives are skipped, and not kept."""
        fields: Any = event if isinstance(event, dict) else plain(event)
        if fields == DONE:
            self._saw_done = True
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
        except _MALFORMED as error:
            raise StreamError(f"{place}: a field is missing or has the wrong type ({error})") from None
        self._report(steps)

    def finish(self, events: Iterable[object] = ()) -> Json:
        """Take the remaining events, and return the whole response. Raises StreamError if the stream was cut off."""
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
    """Return the failure that an event or a chunk reports, in itself or in the response that it carries."""
    if not isinstance(event, dict):
        return None
    if "output_index" in event and event.get("type") != "error":
        return error_message(event)  # it is about one item, as nearly all events are
    cause = error_message(event) or reported_failure(event.get("response")) or reported_failure(event)
    if cause is None and event.get("type") in ("response.failed", "response.error"):
        return str(event.get("message") or "no cause given")
    return cause


class ResponsesReader(Reader):
    """Reads the events of the Responses API."""

    def __init__(self, on_event: OnEvent | None = None) -> None:
        super().__init__(on_event)
        self._items = StreamedItems()
        self._final: Json | None = None

    @property
    def has_ended(self) -> bool:
        return self._final is not None

    def _read(self, event: Json) -> Iterable[Progress]:
        match event["type"]:
            case "response.created" if self._final is not None or self._items.has_begun:
                raise StreamError(f"event {len(self.events)}: a second response starts; give one response's events")
            case "response.output_item.added":
                # Never the item to keep: a program's `code` is still empty here.
                item = event["item"]
                self._items.add(int(event["output_index"]), item)
                if item["type"] in ("function_call", "custom_tool_call"):
                    yield Progress("call_started", item["call_id"], item["name"])
            case "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta":
                call = self._items.add_arguments(int(event["output_index"]), event["delta"])
                yield Progress("arguments_delta", call.get("call_id"), call.get("name"), event["delta"])
            case "response.function_call_arguments.done" if event.get("arguments") and "output_index" in event:
                self._items.set_arguments(int(event["output_index"]), event["arguments"])
            case "response.output_text.delta" | "response.refusal.delta":
                self._items.add_text(event["delta"])
                yield Progress("text_delta", delta=event["delta"])
            case "response.output_item.done":
                item = self._items.finish(int(event["output_index"]), event["item"])
                if self.on_event:
                    yield Progress("item_done", item.get("call_id"), item.get("name"), item=parse_output([item])[0])
            case "response.completed":
                self._final = {"status": "completed", **event["response"]}
            case "response.incomplete" | "response.cancelled":
                self._final = {**event["response"], "status": event["type"].removeprefix("response.")}

    def _response(self) -> Json | None:
        if self._final is None:
            return None
        try:
            output = self._items.output(self._final.get("output") or [])
            response = {**self._final, "output": output}
            if not shortfall_of(response):  # one that says it is cut short has a better reason to give
                self._items.require_all(output)
        except ParseError:
            raise
        except _MALFORMED as error:
            raise StreamError(f"the stream's items: a field is missing or has the wrong type ({error})") from None
        return response


def parse_stream(events: Iterable[object], on_event: OnEvent | None = None) -> list[Item]:
    """One response's events as the items that `parse_output` gives. Raises if the stream failed or was cut off."""
    return parse_output(require_whole(ResponsesReader(on_event).finish(events)))
