"""From an HTTP body to an exchange: text, JSON and server-sent events, within stated limits."""

import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json

from ..wire import sse
from ..wire.errors import ParseError, StreamError
from ..wire.formats import RESPONSES, format_of_stream
from ..wire.json_values import Json
from ..wire.stream import DONE, FailedStreamError, is_keep_alive
from .format import Exchange, exchange
from .secret_values import hide_secrets
from .secrets import credentials_in

MAX_BYTES = 256 * 2**20
MAX_NESTING = 200  # from_json's own limit

_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
_NOT_TEXT = "is not Unicode text; save the file as UTF-8"


class LimitError(ParseError):
    """A stated limit is passed. Other faults cost one exchange, but this one refuses the file."""


class Unreadable(NamedTuple):
    """Stands for a value that could not be read, among others that could."""

    cause: str
    text: str = ""


def text_of(data: bytes, place: str, errors: str = "strict") -> str:
    if len(data) > MAX_BYTES:
        raise LimitError(f"{place}: larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        return data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        raise ParseError(f"{place}: byte {error.start} {_NOT_TEXT}") from None


def inflate(data: bytes, place: str, limit: int) -> bytes:
    """Undo gzip or deflate, without ever holding more than the limit."""
    try:
        whole = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, max(limit, 0) + 1)
    except zlib.error as error:
        raise ParseError(f"{place}: a compressed body is broken ({error})") from None
    if len(whole) > limit:
        raise LimitError(f"{place}: compressed bodies expand past the limit of {MAX_BYTES >> 20} MB")
    return whole


def parse(text: str, place: str, line: int = 1) -> Any:
    """One JSON value, which starts on `line` of its file."""
    try:
        return from_json(text.encode())
    except UnicodeEncodeError as error:
        line += text.count("\n", 0, error.start)
        raise ParseError(f"{place}, line {line}: this {_NOT_TEXT}") from None
    except ValueError as error:
        cause, _, position = str(error).rpartition(" at line ")
    # JavaScript cuts strings in mid-emoji, and half of one cannot be shown.
    if (mended := _ESCAPE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)) != text:
        return parse(mended, place, line)
    row, _, column = position.partition(" column ")
    where = f"{place}, line {int(row) + line - 1}, column {column}"
    if "recursion" in cause:
        raise LimitError(f"{where}: nested deeper than {MAX_NESTING} levels")
    raise ParseError(f"{where}: broken JSON: {cause}")


def value_of(text: str, place: str, line: int = 1) -> Any:
    """As `parse`, for one value of several: it may also be DONE, or Unreadable."""
    try:
        return parse(text, place, line)
    except LimitError:
        raise
    except ParseError as error:
        return DONE if text.strip() == DONE else Unreadable(str(error), text)


class _DataLine(NamedTuple):
    number: int
    event_name: str
    """The name that the `event:` line before it gave, if there was one."""
    text: str


def sse_values(text: str, place: str) -> Iterator[tuple[Any, str]]:
    """Yield the data and place of each server-sent event, except keep-alives.

    The standard drops an event that no blank line ends. Editors and grep remove those, so whole JSON counts without.
    """
    # A file's undecodable bytes are in the text as surrogates. They have to stay, so that `parse` can report them.
    lines = sse.split_lines(text.encode(errors="surrogatepass"))
    data: list[_DataLine] = []
    name = ""
    for number, line in enumerate([*lines, b""], 1):
        if line:
            field, raw_value = sse.parse_line(line)
            value = raw_value.decode(errors="surrogatepass")
            if field == b"event":
                name = value.strip()
            elif field == b"data" and value.strip():
                data.append(_DataLine(number, name, value))
                name = ""
        else:
            if data:
                yield from _event_values(data, name, place)
            data = []
            name = ""


def _event_values(data: list[_DataLine], trailing_name: str, place: str) -> Iterator[tuple[Any, str]]:
    """Read the data lines between two blank lines as one event. Where blank lines were removed, each is one."""
    first = data[0]
    joined = _DataLine(first.number, first.event_name or trailing_name, "\n".join(line.text for line in data))
    events = [(joined, value_of(joined.text, place, joined.number))]
    if isinstance(events[0][1], Unreadable):
        apart = [(line, value_of(line.text, place, line.number)) for line in data]
        if any(isinstance(value, dict) for _, value in apart):
            events = apart

    for line, value in events:
        if line.event_name == "error":
            value = _error_event(line.text)
        elif is_keep_alive(line.event_name, line.text):
            continue
        elif isinstance(value, int | float | str) and value != DONE:
            continue  # a keep-alive may also be a bare time or word
        yield value, f"{place}, line {line.number}"


def _error_event(data: str) -> Json:
    """Return the data of an `event: error` as a reader keeps it, which shows the failure without the event's name."""
    reader = RESPONSES.reader(None)
    with suppress(FailedStreamError):
        reader.feed_sse("error", data)
    return reader.events[0]


def streamed(request: Json | None, values: Iterable[Any], place: str, *, secrets: Collection[str] = ()) -> Exchange:
    """The exchange for one stream. It is whole if the response ended before any event that cannot be read."""
    fed: list[Any] = []
    broken = None
    for value in values:
        if isinstance(value, Unreadable):
            broken = value.cause
            break
        if isinstance(value, dict) or value == DONE:  # a keep-alive may be a bare number or string
            fed.append(value)
    events = [each for each in fed if each != DONE]
    reader = format_of_stream(events).reader(None)
    try:
        return exchange(request, reader.finish(fed), events=events, secrets=secrets)
    except FailedStreamError as error:
        return exchange(request, {"error": {"message": str(error)}}, events=events, secrets=secrets)
    except StreamError as error:
        damage = f"{broken}; the stream is cut off there" if broken else f"{place}: {error}"
        return exchange(request, None, events=events or None, damage=damage, secrets=secrets)


def http_exchange(request: Any, body: str, status: int, place: str, *, secrets: Collection[str] = ()) -> Exchange:
    """Make the exchange for a response body as it crossed the wire. An unreadable one gives a damaged exchange."""
    try:
        return exchange_within_limits(request, body, status, place, secrets=secrets)
    except LimitError as error:
        return exchange(request, None, status, damage=str(error), secrets=secrets)


def exchange_within_limits(
    request: Json | None, body: str, status: int, place: str, *, secrets: Collection[str] = ()
) -> Exchange:
    """Do as `http_exchange`, but raise LimitError.

    The body decides whether this is a stream, because some endpoints answer `stream: true` with plain JSON.
    """
    body = sse.without_leading_comments(body)
    if status < 300 and sse.looks_like_stream(body):
        values = (value for value, _ in sse_values(body, place))
        return streamed(request, values, place, secrets=secrets)
    response = value_of(body, place)
    if isinstance(response, dict):
        return exchange(request, response, status, secrets=secrets)
    if status < 300:
        return exchange(request, None, status, damage=why_no_object(body, response, place), secrets=secrets)

    # This is a proxy's error page. Hide secrets before it is cut, because half of one could not be found.
    page = hide_secrets(body, {*secrets, *credentials_in((), body=request)})
    message = page.strip()[:500] or "no body"
    return exchange(request, {"error": {"message": message}}, status, secrets=secrets)


def why_no_object(body: str, value: object, place: str) -> str:
    if not body.strip():
        return f"{place}: the body is empty, or was not recorded"
    return value.cause if isinstance(value, Unreadable) else f"{place}: the body is not a JSON object"
