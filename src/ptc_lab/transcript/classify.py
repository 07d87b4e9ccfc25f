"""What each value in a file is: an exchange, an archive of them, or a request or response on its own."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from ..wire.errors import ParseError
from ..wire.json_values import Json
from ..wire.sdk_objects import error_message, without
from ..wire.stream import DONE, is_keep_alive
from .bodies import Unreadable, streamed, value_of
from .format import Exchange, exchange
from .http_archives import Archive, layout_of
from .json_text import value_end
from .unsupported import describe_value

EXPECTED = "a transcript, a cassette, HAR, SSE, events, or a request or response body"

# Release 0.1.0 had no `damage`, and wrote these as error responses.
_OLD_DAMAGE = re.compile(r"the stream was cut off after|the body was cut off or unreadable|event \d+: a (field|second)")
_PRINTED_ERROR = re.compile(r"(?:\w*Error(?: code)?: )?([45]\d\d) (?:- )?(.+)", re.DOTALL)
_REQUEST_FIRST = re.compile(r'\s*\{\s*"request"\s*:\s*')
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class Piece(NamedTuple):
    kind: Literal["exchange", "request", "response", "unreadable"]
    exchange: Exchange
    place: str


def pieces(values: Iterable[tuple[Any, str]], notes: list[str]) -> Iterator[Piece]:
    """Yield the pieces among a file's values. What an archive passes over is added to `notes`."""
    stream: _Stream | None = None
    for value, place in _flat(values):
        if _is_keep_alive(value, in_stream=stream is not None):
            continue
        if stream and stream.takes(value):
            continue
        if stream:
            yield stream.piece()
            stream = None
        if _is_event(value):
            stream = _Stream(value, place)
        elif value != DONE:
            yield from _document(value, place, notes)
    if stream:
        yield stream.piece()


def _flat(values: Iterable[tuple[Any, str]]) -> Iterator[tuple[Any, str]]:
    """A list is a response's `output`, or else several things in a row. A WebSocket log wraps each frame."""
    for value, place in values:
        match value:
            case [] | [{"type": _}, *_] if not value or _is_item(value[0]):
                yield {"output": value}, place
            case list():
                yield from _flat((each, f"{place}, [{index}]") for index, each in enumerate(value))
            case {"frame": dict(frame)}:
                yield frame, place
            case _:
                yield value, place


def _is_item(value: Json) -> bool:
    if value["type"] == "error" or str(value["type"]).startswith("response."):
        return False
    return not _is_keep_alive(value, in_stream=False) and describe_value(value) is None


def _is_keep_alive(value: Any, *, in_stream: bool) -> bool:
    """Recognize a keep-alive among saved events. Outside a stream, only its `type` can show that it is one."""
    if isinstance(value, dict) and "type" in value:
        return is_keep_alive("", json.dumps({"type": str(value["type"])}))
    if not in_stream:
        return False
    if isinstance(value, Unreadable):
        return is_keep_alive("", value.text)
    if isinstance(value, str):
        return is_keep_alive("", value)
    return value is None or value == {}


def _is_event(value: Any) -> bool:
    match value:
        case {"choices": list(choices)}:
            return all(isinstance(each, dict) and "message" not in each for each in choices)
        case {"type": "error"}:
            return "error" not in value
        case {"type": str(kind)}:
            return kind.startswith("response.") and kind != "response.create"
    return False


class _Stream:
    """The events of one response, in a file that may hold several."""

    def __init__(self, first: Json, place: str) -> None:
        self.values: list[Any] = []
        self.place, self.id = place, None
        self.ended = self.closed = False
        self._add(first)

    def takes(self, value: Any) -> bool:
        if self.closed or not self._goes_on_with(value):
            return False
        self._add(value)
        return True

    def _goes_on_with(self, value: Any) -> bool:
        match value:
            case Unreadable():
                return not self.ended and not _REQUEST_FIRST.match(value.text)
            case {"type": "response.create" | "response.created"}:
                return False
            case {"choices": [{"delta": dict(delta)}, *_], "id": other} if other and self.id not in (None, other):
                return not self.ended and not delta.get("role")  # some endpoints give every chunk an id of its own
            case {"choices": _} | {"output": _} | {"request": _}:
                return _is_event(value)
            case dict():
                return "type" in value or ("error" in value and not self.ended)
        return bool(value == DONE)

    def _add(self, value: Any) -> None:
        self.values.append(value)
        match value:
            case {"choices": [{"finish_reason": str(reason)}, *_]} if reason:
                self.ended = True
            case {"type": kind} if kind in _LAST_EVENTS:
                self.closed = True
            case str():
                self.closed = True
        if isinstance(value, dict) and "choices" in value:
            self.id = value.get("id") or self.id

    def piece(self) -> Piece:
        return Piece("response", streamed(None, self.values, self.place), self.place)


def _document(value: Any, place: str, notes: list[str]) -> Iterator[Piece]:
    if description := describe_value(value):
        raise ParseError(f"{place}: this is {description}")
    match value:
        case {"request": dict() | None}:
            yield Piece("exchange", _line(value, place), place)
        case Unreadable(cause, text):
            request = _request_in(text, place)
            yield Piece("exchange" if request else "unreadable", exchange(request, None, damage=cause), place)
        case dict() if layout := layout_of(value):
            archive = Archive(layout, place)
            for each in archive.exchanges(value):
                yield Piece("exchange", each, place)
            notes.extend(archive.notes())
        case {"output": _} | {"choices": _}:
            yield Piece("response", exchange(None, value), place)
        case {"error": dict() | str()}:
            yield Piece("response", _refusal(value), place)
        case {"type": "response.create"}:
            yield Piece("request", exchange(without(value, "type"), None), place)
        case {"input": _} | {"messages": _} | {"model": _, "previous_response_id": _} | {"prompt": {"id": _}}:
            yield Piece("request", exchange(value, None), place)
        case _:
            cause = f"{place}: this is no response or request. Expected {EXPECTED}"
            yield Piece("unreadable", exchange(None, None, damage=cause), place)


def _line(value: Json, place: str) -> Exchange:
    """A line of a transcript."""
    request, response, status = value["request"], value.get("response"), value.get("status") or 200
    events, damage = value.get("events"), value.get("damage")
    if not (isinstance(response, dict | None) and status in range(100, 600) and isinstance(events, list | None)):
        cause = f"{place}: `response` must be an object, `status` an HTTP status, and `events` a list"
        return exchange(request, None, damage=cause)
    status = int(status)
    if damage:
        return exchange(request, None, status, events, str(damage))
    if response is None and events is not None:
        return streamed(request, events, place)
    if (message := error_message(response)) and _OLD_DAMAGE.match(message):
        return exchange(request, None, status, events or None, f"{place}: {message}")
    return exchange(request, response, status, events)


def _request_in(text: str, place: str) -> Json | None:
    """The request of a half-written line, if it was written whole."""
    if not (opening := _REQUEST_FIRST.match(text)):
        return None
    request = value_of(text[opening.end() : value_end(text, opening.end())], place)
    return request if isinstance(request, dict) else None


def _refusal(body: Json) -> Exchange:
    """An error body. Its status may stand beside it, as on a WebSocket, or in its text, as a client prints it."""
    if isinstance(body["error"], str) and (printed := _PRINTED_ERROR.match(body["error"])):
        return exchange(None, {"error": {"message": printed[2]}}, int(printed[1]))
    if isinstance(body.get("status"), int):
        return exchange(None, {"error": body["error"]}, body["status"])
    return exchange(None, body)
