"""Turns the body of an HTTP reply into an exchange. The body may be JSON, a stream of events, or an error page."""

import json
import zlib
from collections.abc import Collection, Iterable
from typing import Any

from ..wire import sse
from ..wire.errors import ParseError, StreamError
from ..wire.formats import format_of_stream
from ..wire.json_values import Json
from ..wire.stream import DONE, FailedStreamError
from .format import Exchange, make_exchange
from .json_text import NOT_UNICODE, Unreadable, try_parse_json
from .limits import MAX_BYTES, MAX_MEGABYTES, LimitError
from .secret_values import hide_secrets
from .secrets import find_credentials
from .sse_text import sse_values

_GZIP_OR_DEFLATE = zlib.MAX_WBITS | 32  # zlib then detects the format from the header
_MAX_ERROR_PAGE_LENGTH = 500


def decode_text(data: bytes, location: str, errors: str = "strict") -> str:
    """Decode a body or a file as UTF-8, UTF-16 or UTF-32. `errors` means what it does in `bytes.decode`."""
    if len(data) > MAX_BYTES:
        raise LimitError(f"{location}: larger than the limit of {MAX_MEGABYTES} MB")
    try:
        return data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        raise ParseError(f"{location}: byte {error.start} {NOT_UNICODE}") from None


def decompress(data: bytes, location: str, max_bytes: int) -> bytes:
    """Decompress a gzip or deflate body. Stop and raise LimitError as soon as the result exceeds `max_bytes`."""
    decompressor = zlib.decompressobj(_GZIP_OR_DEFLATE)
    try:
        body = decompressor.decompress(data, max_length=max(max_bytes, 0) + 1)
    except zlib.error as error:
        raise ParseError(f"{location}: a compressed body is broken ({error})") from None
    if len(body) > max_bytes:
        raise LimitError(f"{location}: compressed bodies expand past the limit of {MAX_MEGABYTES} MB")
    return body


def exchange_from_http(
    request: Any, body: str, status: int, location: str, *, secrets: Collection[str] = ()
) -> Exchange:
    """Make an exchange from a request and the body of its reply. An unreadable body gives a damaged exchange."""
    try:
        return exchange_within_limits(request, body, status=status, location=location, secrets=secrets)
    except LimitError as error:
        return make_exchange(request, None, status=status, damage=str(error), secrets=secrets)


def exchange_within_limits(
    request: Json | None, body: str, *, status: int, location: str, secrets: Collection[str]
) -> Exchange:
    """Make an exchange as `exchange_from_http` does, but raise LimitError if the body exceeds a limit."""
    is_success = status < 300
    body = sse.without_leading_comments(body)

    # Look at the body and not at the request, because some endpoints answer `stream: true` with plain JSON.
    if is_success and sse.looks_like_stream(body):
        values = (event.value for event in sse_values(body, location))
        return stream_exchange(request, values, location=location, secrets=secrets)

    response = try_parse_json(body, location)
    if isinstance(response, dict):
        return make_exchange(request, response, status=status, secrets=secrets)
    if is_success:
        damage = explain_invalid_body(body, response, location)
        return make_exchange(request, None, status=status, damage=damage, secrets=secrets)

    # This is an error page, as from a proxy. Hide secrets before it is shortened: half of one could not be found.
    request_secrets = {*secrets, *find_credentials(headers=(), body=request)}
    page = hide_secrets(body, request_secrets).strip()
    message = page[:_MAX_ERROR_PAGE_LENGTH] or "no body"
    return make_exchange(request, error_body(message), status=status, secrets=secrets)


def stream_exchange(
    request: Json | None, values: Iterable[Any], *, location: str, secrets: Collection[str] = ()
) -> Exchange:
    """Make an exchange from the values of one stream.

    Reading stops at the first Unreadable. The exchange is damaged unless the response has ended by then.
    """
    events: list[Json] = []
    events_and_done: list[Any] = []  # the reader needs to see DONE, but a transcript does not store it
    unreadable = None
    for value in values:
        if isinstance(value, Unreadable):
            unreadable = value
            break
        if isinstance(value, dict):
            events.append(value)
            events_and_done.append(value)
        elif value == DONE:
            events_and_done.append(value)

    reader = format_of_stream(events).reader(None)
    try:
        response = reader.finish(events_and_done)
    except FailedStreamError as error:
        # The endpoint reported an error, and the record of that is complete.
        response = error_body(str(error))
    except StreamError as error:
        if unreadable is None:
            damage = f"{location}: {error}"
        else:
            damage = f"{unreadable.cause}; the stream is cut off there"
        return make_exchange(request, None, events=events or None, damage=damage, secrets=secrets)
    return make_exchange(request, response, events=events, secrets=secrets)


def error_body(message: str) -> Json:
    """Return a body in the shape of the API's errors."""
    return {"error": {"message": message}}


def explain_invalid_body(body: str, parsed_body: object, location: str) -> str:
    """Return the error message for a body that should have been a JSON object."""
    if not body.strip():
        return f"{location}: the body is empty, or was not recorded"
    if isinstance(parsed_body, Unreadable):
        return parsed_body.cause
    return f"{location}: the body is not a JSON object"
