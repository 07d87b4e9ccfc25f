"""Read a streamed response, and report its progress while it arrives.

`StreamReader` does what both formats need: it skips keep-alives, notices failures, and refuses a stream that
was cut off.
`ResponsesReader` reads the events of the Responses API. The reader for Chat Completions is in `chat_stream.py`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from .errors import ParseError, StreamError
from .failures import incomplete_reason, reported_failure, require_complete
from .items import Item
from .json_values import Json, parse_body
from .responses import parse_output
from .sdk_objects import error_message, to_plain
from .streamed_items import StreamedItems

DONE = "[DONE]"
"""The data of the last server-sent event in a Chat stream. A reader accepts it, but does not keep it in `events`."""

_KEEP_ALIVE_WORD = re.compile(r"(?:response\.)?_?(?:ping|pong|keep[-_]?alive|heart[-_]?beat)", re.IGNORECASE)
_NOT_JSON = object()
_MALFORMED_EVENT_ERRORS = (KeyError, TypeError, AttributeError, ValueError, OverflowError)
"""What the readers raise when an event lacks a field, or has one of the wrong type."""


@dataclass(frozen=True)
class Progress:
    """One step of a stream or of a run, as passed to `on_event`. The steps are the same in both formats."""

    kind: Literal["call_started", "arguments_delta", "text_delta", "item_done", "response_completed", "tool_finished"]
    """What happened. Only the loop reports "tool_finished", and only a stream reports the first three kinds."""
    call_id: str | None = None
    """The `call_id` of the call or the item that the step is about, if it has one."""
    name: str | None = None
    """The name of the tool, if the step is about a call."""
    delta: str = ""
    """The text that has just arrived, for "text_delta" and "arguments_delta"."""
    item: Item | None = None
    """The whole item for "item_done", or the tool output for "tool_finished"."""


OnEvent = Callable[[Progress], object]
"""A function that is called with each step of a stream or of a run."""


def parse_stream(events: Iterable[object], on_event: OnEvent | None = None) -> list[Item]:
    """Read the events of one streamed response, and return the same items as `parse_output` would.

    The events are dicts or `openai` objects. `on_event` is called with a `Progress` for each step. Raises StreamError
    if the stream failed or was cut off, so you never get part of a response.
    """
    response = ResponsesReader(on_event).finish(events)
    return parse_output(require_complete(response))


class FailedStreamError(StreamError):
    """The server said in the stream that the response failed. The stream itself arrived undamaged."""


class StreamReader(ABC):
    """Joins the events of one stream into the response that the API would have sent without streaming.

    Pass it each event with `feed` or `feed_sse`, and then call `finish`.
    """

    def __init__(self, on_event: OnEvent | None = None) -> None:
        self.on_event = on_event
        self.events: list[Json] = []
        """The events so far, without keep-alives."""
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
        """Take one decoded event, as a dict or an `openai` object. It raises the same errors as `feed_sse`."""
        fields: Any = event
        if not isinstance(event, dict):
            fields = to_plain(event)
        if fields == DONE:
            self._saw_done = True
            return
        if _is_keep_alive_data(fields):
            return

        self.events.append(fields)
        failure = _failure_in(fields)
        if failure:
            raise FailedStreamError(f"event {len(self.events)}: the stream failed: {failure}")
        try:
            # The list makes all reading happen here, so that an error in `on_event` is not taken for a bad event.
            steps = list(self._read(fields))
        except ParseError:
            raise
        except _MALFORMED_EVENT_ERRORS as error:
            raise StreamError(f"event {len(self.events)}: a field is missing or has the wrong type ({error})") from None
        if self.on_event:
            for step in steps:
                self.on_event(step)

    def finish(self, events: Iterable[object] = ()) -> Json:
        """Take any remaining events, and return the whole response. Raises StreamError if the stream was cut off."""
        for event in events:
            self.feed(event)
        response = self._response()
        if response is None:
            raise StreamError(f"the stream was cut off after {len(self.events)} events, before the response ended")
        if self.on_event:
            for step in self._final_progress(response):
                self.on_event(step)
            self.on_event(Progress("response_completed"))
        return response

    @abstractmethod
    def _read(self, event: Json) -> Iterable[Progress]:
        """Add one event to the response, and yield the steps to report for it."""

    @abstractmethod
    def _response(self) -> Json | None:
        """Return the whole response, or None if the events so far do not reach its end."""

    def _final_progress(self, response: Json) -> Iterable[Progress]:
        """Return the steps that can be reported only once the response is whole."""
        return ()


class ResponsesReader(StreamReader):
    """Reads the events of the Responses API."""

    def __init__(self, on_event: OnEvent | None = None) -> None:
        super().__init__(on_event)
        self._items = StreamedItems()
        self._index_by_id: dict[object, int] = {}
        self._final_response: Json | None = None
        """The response in the stream's last event, once that has arrived."""

    @property
    def has_ended(self) -> bool:
        """Whether the stream's last event has arrived. This format does not need [DONE]."""
        return self._final_response is not None

    def _read(self, event: Json) -> Iterable[Progress]:
        match event["type"]:
            case "response.created" if self.has_ended or self._items.has_begun:
                raise StreamError(
                    f"event {len(self.events)}: a second response starts here. Pass only one response's events"
                )
            case "response.output_item.added":
                # This form of the item is not whole. For example, a program's `code` is still empty.
                item = event["item"]
                self._items.add(self._index_of(event), item)
                if item["type"] in ("function_call", "custom_tool_call"):
                    yield Progress("call_started", call_id=item["call_id"], name=item["name"])
            case "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta":
                text = event["delta"]
                call = self._items.add_arguments(self._index_of(event), text)
                yield Progress("arguments_delta", call_id=call.get("call_id"), name=call.get("name"), delta=text)
            case "response.function_call_arguments.done" if event.get("arguments"):
                self._items.set_arguments(self._index_of(event), event["arguments"])
            case "response.output_text.delta" | "response.refusal.delta":
                self._items.add_text(event["delta"])
                yield Progress("text_delta", delta=event["delta"])
            case "response.output_item.done":
                item = self._items.finish(self._index_of(event), event["item"])
                if self.on_event:  # otherwise parsing the item would be wasted work
                    parsed = parse_output([item])[0]
                    yield Progress("item_done", call_id=item.get("call_id"), name=item.get("name"), item=parsed)
            case "response.completed" if not incomplete_reason(self._final_response):  # it cannot undo a cut
                self._final_response = {"status": "completed", **event["response"]}
            case "response.incomplete" | "response.cancelled":
                status = event["type"].removeprefix("response.")
                self._final_response = {**event["response"], "status": status}

    def _index_of(self, event: Json) -> int:
        """Return the position of an event's item. Some servers leave that out, so we count the items by their ids."""
        if "output_index" in event:
            return int(event["output_index"])
        item = event.get("item") or {}
        item_id = event.get("item_id") or item.get("id") or item.get("call_id")
        return self._index_by_id.setdefault(item_id, len(self._index_by_id))

    def _response(self) -> Json | None:
        if self._final_response is None:
            return None
        try:
            output = self._items.output(self._final_response.get("output") or [])
            response = {**self._final_response, "output": output}
            # If the response says that it is incomplete, its own reason is more useful.
            if not incomplete_reason(response):
                self._items.require_all(output)
        except ParseError:
            raise
        except _MALFORMED_EVENT_ERRORS as error:
            raise StreamError(f"the stream's items: a field is missing or has the wrong type ({error})") from None
        return response


# Keep-alives: events that gateways send only so that an idle connection stays open


def is_keep_alive(name: str, data: str) -> bool:
    """Tell whether a server-sent event is a keep-alive, given its `event:` name and its data."""
    return _is_keep_alive(name, data, _decode(data))


def _decode(data: str) -> object:
    """Return the JSON value in an event's data, or _NOT_JSON. None would not do, since `null` is a JSON value."""
    try:
        return parse_body(data)
    except (ValueError, RecursionError):
        return _NOT_JSON


def _is_keep_alive(name: str, data: str, decoded: object) -> bool:
    if name == "error":
        return False
    if _is_keep_alive_word(name):
        return True
    if decoded is _NOT_JSON:
        return _is_keep_alive_data(data)
    return _is_keep_alive_data(decoded)


def _is_keep_alive_data(data: object) -> bool:
    if isinstance(data, dict):
        if "output_index" in data:
            return False  # decided early, since nearly every event is about one item
        if len(data) == 1:  # such as {"ping": 1} or {"message": "keep-alive"}
            key, value = next(iter(data.items()))
            return key != "error" and (_is_keep_alive_word(key) or _is_keep_alive_word(value))
        return not data or _is_keep_alive_word(data.get("type"))
    if isinstance(data, str):
        text = data.strip()
        # Some gateways put an SSE comment, which starts with a colon, inside a `data:` line.
        return not text or text.startswith(":") or _is_keep_alive_word(text)
    return data is None or isinstance(data, int | float)  # a bare number is a counter or a timestamp


def _is_keep_alive_word(word: object) -> bool:
    return isinstance(word, str) and _KEEP_ALIVE_WORD.fullmatch(word) is not None


# Failures that a stream reports


def _as_error_event(event: object, data: str) -> Json:
    """Return the data of an `event: error` in a form that still shows the failure without the event's name."""
    if isinstance(event, str):
        return {"type": "error", "message": event}
    if not isinstance(event, dict):
        return {"type": "error", "message": data.strip()}
    if _failure_in(event):
        return event
    return {**event, "type": "error"}


def _failure_in(event: object) -> str | None:
    """Return the failure that an event or a chunk reports, in itself or in the response that it carries."""
    if not isinstance(event, dict):
        return None
    if "output_index" in event and event.get("type") != "error":
        return error_message(event)  # decided early, since nearly every event is about one item
    cause = error_message(event) or reported_failure(event.get("response")) or reported_failure(event)
    if cause is None and event.get("type") in ("response.failed", "response.error"):
        return str(event.get("message") or "no cause given")
    return cause
