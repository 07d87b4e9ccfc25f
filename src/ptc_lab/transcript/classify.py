"""Recognizes what each value in a file is: an exchange, a request, a response, an event or an archive."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from ..wire.errors import ParseError
from ..wire.json_values import Json
from ..wire.sdk_objects import error_message, without
from ..wire.stream import DONE
from .archive_layouts import find_layout
from .bodies import error_body, stream_exchange
from .format import Exchange, make_exchange
from .http_archives import ArchiveReader
from .json_text import LocatedValue, Unreadable, find_end_of_value, try_parse_json
from .saved_streams import START_OF_TRANSCRIPT_LINE, SavedStream, is_saved_keep_alive, is_stream_event
from .unsupported import describe_value

EXPECTED_FILES = "Expected a transcript, a cassette, a HAR file, a stream's events, or a request or response body"

# Release 0.1.0 had no `damage` field. It stored damage as an error response with one of these messages.
_DAMAGE_IN_FIRST_RELEASE = re.compile(
    r"the stream was cut off after|the body was cut off or unreadable|event \d+: a (field|second)"
)
# An error as a client prints it, such as "Error code: 400 - Unknown model."
_PRINTED_ERROR = re.compile(r"(?:\w*Error(?: code)?: )?(?P<status>[45]\d\d) (?:- )?(?P<message>.+)", re.DOTALL)


class Fragment(NamedTuple):
    """Something found in a file: a whole exchange, a request or response on its own, or unreadable text."""

    kind: Literal["exchange", "request", "response", "unreadable"]
    exchange: Exchange
    """Whatever the kind, it is held as an exchange. A request on its own has None as its response, for example."""
    location: str


def find_fragments(values: Iterable[LocatedValue], notes: list[str]) -> Iterator[Fragment]:
    """Yield the fragments among a file's values. All the events of a stream become one response.

    Sentences about the skipped entries of an archive are added to `notes`.
    """
    stream: SavedStream | None = None
    for value, location in _unwrap_values(values):
        if is_saved_keep_alive(value, inside_stream=stream is not None):
            continue

        if stream is not None:
            if stream.continues_with(value):
                stream.add(value)
                continue
            yield Fragment("response", stream.to_exchange(), stream.location)
            stream = None

        if is_stream_event(value):
            stream = SavedStream(value, location)
        elif value != DONE:
            yield from _classify(value, location, notes)

    if stream is not None:
        yield Fragment("response", stream.to_exchange(), stream.location)


def _unwrap_values(values: Iterable[LocatedValue]) -> Iterator[LocatedValue]:
    """Take values out of the lists that hold them, and out of the wrapper that a WebSocket log puts around a frame."""
    for located in values:
        match located.value:
            case list(elements) if _is_output_list(elements):
                yield LocatedValue({"output": elements}, located.location)
            case list(elements):
                yield from _unwrap_values(_locate_elements(elements, located.location))
            case {"frame": dict(frame)}:
                yield LocatedValue(frame, located.location)
            case _:
                yield located


def _locate_elements(elements: list[Any], location: str) -> Iterator[LocatedValue]:
    for index, element in enumerate(elements):
        yield LocatedValue(element, f"{location}, [{index}]")


def _is_output_list(elements: list[Any]) -> bool:
    """Tell whether a list is the `output` of a response, and not a list of events, bodies or exchanges."""
    if not elements:
        return True
    first = elements[0]
    if not isinstance(first, dict) or "type" not in first:
        return False
    if first["type"] == "error" or str(first["type"]).startswith("response."):
        return False
    return not is_saved_keep_alive(first, inside_stream=False) and describe_value(first) is None


def _classify(value: Any, location: str, notes: list[str]) -> Iterator[Fragment]:
    """Yield the fragments of a value that is no part of a stream. Only an archive has more than one."""
    if description := describe_value(value):
        raise ParseError(f"{location}: this is {description}")
    match value:
        case {"request": dict() | None}:
            exchange = _read_transcript_line(value, location)
            for key in ("retry_count", "started_at", "ended_at", "withheld_response_id"):
                if key in value:
                    exchange[key] = value[key]
            yield Fragment("exchange", exchange, location)
        case Unreadable():
            yield _read_broken_line(value, location)
        case dict() if layout := find_layout(value):
            reader = ArchiveReader(layout, location)
            for archived_exchange in reader.read(value):
                yield Fragment("exchange", archived_exchange, location)
            notes.extend(reader.notes())
        case _:
            yield _classify_body(value, location)


def _classify_body(body: Any, location: str) -> Fragment:
    """Recognize a request or a response that was saved on its own."""
    match body:
        case {"output": _} | {"choices": _}:
            return Fragment("response", make_exchange(None, body), location)
        case {"error": dict() | str()}:
            return Fragment("response", _read_error_body(body), location)
        case {"type": "response.create"}:  # a request that was sent over a WebSocket
            return Fragment("request", make_exchange(without(body, "type"), None), location)
        case {"input": _} | {"messages": _} | {"model": _, "previous_response_id": _} | {"prompt": {"id": _}}:
            return Fragment("request", make_exchange(body, None), location)
    damage = f"{location}: this is neither a request nor a response. {EXPECTED_FILES}"
    return Fragment("unreadable", make_exchange(None, None, damage=damage), location)


def _read_transcript_line(line: Json, location: str) -> Exchange:
    """Check a line of a transcript, and return it as an exchange. It may have been written by another program."""
    request = line["request"]
    response = line.get("response")
    status = line.get("status") or 200
    events = line.get("events")

    is_valid = isinstance(response, dict | None) and status in range(100, 600) and isinstance(events, list | None)
    if not is_valid:
        damage = f"{location}: `response` must be an object, `status` an HTTP status, and `events` a list"
        return make_exchange(request, None, damage=damage)
    status = int(status)  # it may be written as 200.0

    if line.get("damage"):
        return make_exchange(request, None, status=status, events=events, damage=str(line["damage"]))
    if response is None and events is not None:
        return stream_exchange(request, events, location=location)
    message = error_message(response)
    if message and _DAMAGE_IN_FIRST_RELEASE.match(message):
        return make_exchange(request, None, status=status, events=events or None, damage=f"{location}: {message}")
    return make_exchange(request, response, status=status, events=events)


def _read_broken_line(line: Unreadable, location: str) -> Fragment:
    """Return broken JSON as a damaged exchange. If it is a half-written line of a transcript, keep its request."""
    request = _recover_request(line.text, location)
    damaged = make_exchange(request, None, damage=line.cause)
    if request:
        return Fragment("exchange", damaged, location)
    return Fragment("unreadable", damaged, location)


def _recover_request(text: str, location: str) -> Json | None:
    """Return the request in a half-written line of a transcript, if all of the request was written."""
    start_of_line = START_OF_TRANSCRIPT_LINE.match(text)
    if start_of_line is None:
        return None
    start = start_of_line.end()
    end = find_end_of_value(text, start)
    request = try_parse_json(text[start:end], location)
    if not isinstance(request, dict):
        return None
    return request


def _read_error_body(body: Json) -> Exchange:
    """Return a saved error as an exchange, with its HTTP status if the body shows it."""
    error = body["error"]
    if isinstance(error, str):
        printed = _PRINTED_ERROR.match(error)
        if printed:
            return make_exchange(None, error_body(printed["message"]), status=int(printed["status"]))
    if isinstance(body.get("status"), int):  # an error that came over a WebSocket
        return make_exchange(None, {"error": error}, status=body["status"])
    return make_exchange(None, body)
