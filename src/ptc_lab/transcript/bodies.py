"""From bytes to values: JSON, JSON Lines and server-sent events, within stated limits."""

import json
import re
import zlib
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from ..wire.chat import ChatReader
from ..wire.errors import ParseError, StreamError
from ..wire.stream import Reader, ResponsesReader
from ..wire.values import Json
from .format import exchange

MAX_BYTES = 256 * 2**20
MAX_NESTING = 200  # from_json's own limit
SSE = re.compile(r"\s*(event|data|id|retry|):")

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def text_of(data: bytes, place: str) -> str:
    if len(data) > MAX_BYTES:
        raise ParseError(f"{place}: larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise ParseError(f"{place}: byte {error.start} is not Unicode text; save the file as UTF-8") from None


def inflate(data: bytes, place: str, limit: int) -> bytes:
    """Undo gzip or deflate, without ever holding more than the limit."""
    try:
        whole = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, max(limit, 0) + 1)
    except zlib.error as error:
        raise ParseError(f"{place}: a compressed body is broken ({error})") from None
    if len(whole) > limit:
        raise ParseError(f"{place}: compressed bodies expand past the limit of {MAX_BYTES >> 20} MB")
    return whole


def parse(text: str, place: str, line: int = 1) -> Any:
    """One JSON value, which starts on `line` of its file."""
    if _SURROGATE.search(text):  # JavaScript cuts strings in mid-emoji, and half of one cannot be shown
        text = _ESCAPE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)
    try:
        return from_json(text)
    except ValueError as error:
        cause, _, where = str(error).rpartition(" at line ")
        row, _, column = where.partition(" column ")
        cause = f"nested deeper than {MAX_NESTING} levels" if "recursion" in cause else f"broken JSON: {cause}"
        raise ParseError(f"{place}, line {int(row) + line - 1}, column {column}: {cause}") from None


def json_values(text: str, place: str) -> Iterator[tuple[Any, str]]:
    """A JSON document, or one a line, each with its place."""
    lines = text.split("\n")  # not splitlines: JSON strings may hold U+2028
    filled = [(number, line) for number, line in enumerate(lines, 1) if line and not line.isspace()]
    if len(filled) > 1 and filled[0][1].rstrip().endswith(("}", "]")) and filled[1][1].lstrip().startswith(("{", "[")):
        for number, line in filled:
            yield parse(line, place, number), f"{place}, line {number}"
    else:
        yield parse(text, place), place


def sse_values(text: str, place: str) -> Iterator[tuple[Any, str]]:
    data: list[str] = []
    for number, line in enumerate([*re.split(r"\r\n|\r|\n", text), ""], 1):
        if line.startswith("data:"):
            data.append(line[5:].strip())
        elif data and (not line.strip() or line.startswith("event:")):
            if (start := number - len(data)) and any(data) and data != ["[DONE]"]:
                yield parse("\n".join(data), place, start), f"{place}, line {start}"
            data = []


def reader_for(events: list[Json]) -> Reader:
    return ChatReader() if events and isinstance(events[0], dict) and "choices" in events[0] else ResponsesReader()


def streamed(request: Any, events: list[Json]) -> Json:
    """The exchange for a stream. One that failed or was cut off has its cause for a response."""
    try:
        response = reader_for(events).finish(events)
    except StreamError as error:
        response = {"error": {"message": str(error)}}
    return exchange(request, response, events=events)


def http_exchange(request: Any, body: str, status: int, place: str) -> Json:
    """The exchange for a response body as it crossed the wire."""
    if status == 200 and SSE.match(body):
        return streamed(request, [event for event, _ in sse_values(body, place)])
    if status != 200 and not body.lstrip().startswith("{"):  # a proxy's error page
        return exchange(request, {"error": {"message": body.strip()[:500] or "no body"}}, status)
    return exchange(request, parse(body, place) if body.strip() else None, status)
