"""Reads the fields of one entry of a cassette or HAR file, however the recording tool has encoded them."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..wire.errors import ParseError
from ..wire.json_values import Json
from .archive_layouts import ArchiveLayout, value_at
from .bodies import decode_text, decompress, explain_invalid_body
from .json_text import parse_json, try_parse_json
from .secrets import find_credentials

_DECODERS: dict[str, Callable[[str], bytes]] = {"base64": base64.b64decode, "hex": bytes.fromhex}
_START_OF_GZIP = b"\x1f\x8b"
_START_OF_DEFLATE = b"\x78"
_FINAL_HTTP_STATUS = re.compile(r"[2-5]\d\d")
_SWITCHING_PROTOCOLS = 101


@dataclass
class DecompressionBudget:
    """How many more bytes an archive's compressed bodies may expand to. All its entries share one budget."""

    remaining_bytes: int


class _EntryField(NamedTuple):
    """A value in an entry, and the path at which it was found."""

    path: str
    value: Any


class ArchiveEntry:
    """One recorded request with its reply. A method raises ParseError if its field is missing or unreadable."""

    def __init__(self, data: Any, *, layout: ArchiveLayout, location: str, budget: DecompressionBudget) -> None:
        self.location = location
        self.response_location = f"{location}, response"
        self._data = data
        self._layout = layout
        self._budget = budget

    def method(self) -> str:
        """Return the HTTP method, in upper case."""
        return self._required_text(self._layout.method).upper()

    def url(self) -> str:
        """Return the request's URL. It may hold a credential, so it must not be stored or shown."""
        return self._required_text(self._layout.url)

    def url_path(self) -> str:
        """Return the path of the request's URL."""
        url = self.url()
        try:
            return urlsplit(url).path
        except ValueError:
            raise ParseError(f"{self.location}: the URL is malformed") from None

    def credentials(self) -> set[str]:
        """Return the secrets in the request's headers and URL."""
        return find_credentials(self.request_headers(), self.url())

    def request_headers(self) -> Iterator[tuple[str, str]]:
        """Yield the name and the value of each of the request's headers. They must not be stored or shown."""
        return _header_pairs(self._find(self._layout.request_headers).value)

    def request(self) -> Json:
        """Return the request's body, parsed."""
        location = f"{self.location}, request"
        body = self._body(self._layout.request_body, location)
        request = try_parse_json(body, location)
        if not isinstance(request, dict):
            raise ParseError(explain_invalid_body(body, request, location))
        return request

    def status(self) -> int:
        """Return the reply's HTTP status."""
        status = self._required_text(self._layout.status).removesuffix(".0")
        if not _FINAL_HTTP_STATUS.fullmatch(status):  # a browser writes 0 for a request that it cancelled
            raise ParseError(f"{self.location}: no response was recorded")
        return int(status)

    def response_body(self) -> str:
        """Return the reply's body, as text."""
        return self._body(self._layout.response_body, self.response_location)

    def is_websocket(self) -> bool:
        """Tell whether the request opened a WebSocket."""
        status = self._find(self._layout.status).value
        return status == _SWITCHING_PROTOCOLS or "_webSocketMessages" in self._data

    def _find(self, paths: list[str]) -> _EntryField:
        """Return the first of these fields that has a value. If none has, the result's value is None."""
        for path in paths:
            value = value_at(self._data, path)
            if value is not None and value != "":
                return _EntryField(path, value)
        return _EntryField("", None)

    def _required_text(self, paths: list[str]) -> str:
        value = self._find(paths).value
        if value is None:
            raise ParseError(f"{self.location}: `{paths[0]}` is missing")
        return str(value)

    def _body(self, paths: list[str], location: str) -> str:
        """Return a body as text. A missing body is empty."""
        field = self._find(paths)
        try:
            body = _unwrap_body(field.value, self._encoding_of(field.path))
        except (TypeError, ValueError):
            raise ParseError(f"{location}: `{field.path}` does not hold a body") from None
        if isinstance(body, bytes):
            return self._decode_bytes(body, location)
        return str(body or "")

    def _encoding_of(self, body_path: str) -> str | None:
        """Return "base64" or "hex" if the body at this path has that encoding."""
        if "base64" in body_path:
            return "base64"
        parent_path, _, _ = body_path.rpartition(".")
        match value_at(self._data, parent_path):
            case {"encoding": "base64" | "hex" as encoding}:
                return str(encoding)
            case {"_isBinary": True}:  # Polly.js before version 6
                return "hex"
        return None

    def _decode_bytes(self, body: bytes, location: str) -> str:
        if body.startswith((_START_OF_GZIP, _START_OF_DEFLATE)):
            body = decompress(body, location, self._budget.remaining_bytes)
            self._budget.remaining_bytes -= len(body)
        try:
            return decode_text(body, location)
        except ParseError:
            raise ParseError(
                f"{location}: the body is not text, gzip or deflate; "
                "record it decompressed (in vcrpy, set decode_compressed_response=True)"
            ) from None


def _unwrap_body(body: Any, encoding: str | None) -> Any:
    """Take a body's text or bytes out of the form in which a tool stored it. Raise TypeError or ValueError."""
    if encoding:
        return _decode_chunks(body, encoding)
    if isinstance(body, dict):
        if "string" in body:  # vcrpy and Ruby VCR
            return body["string"]
        return json.dumps(body)  # the tool stored the body parsed
    if isinstance(body, list):  # the lines of a stream, with or without their line ends
        if any("\n" in line for line in body):
            return "".join(body)
        return "\n".join(body)
    return body


def _decode_chunks(body: Any, encoding: str) -> bytes:
    """Decode a base64 or hex body. Polly.js writes a JSON list of chunks, and encodes each chunk separately."""
    decode = _DECODERS[encoding]
    if isinstance(body, str) and body.lstrip().startswith("["):
        body = parse_json(body, "chunks")
    if isinstance(body, list):
        return b"".join(map(decode, body))
    return decode(body)


def _header_pairs(headers: Any) -> Iterator[tuple[str, str]]:
    """Yield each header's name and value. HAR has a list of objects, and a cassette has a mapping."""
    if isinstance(headers, dict):
        headers = headers.items()
    elif not isinstance(headers, list):
        return
    for header in headers:
        match header:
            case {"name": name, "value": values} | [name, values]:
                for value in _header_values(values):
                    yield str(name), value


def _header_values(values: Any) -> Iterator[str]:
    """Yield a header's values as text. A cassette may hold one value or a list of them."""
    if not isinstance(values, list):
        values = [values]
    for value in values:
        if isinstance(value, bytes):
            yield value.decode(errors="replace")
        else:
            yield str(value)
