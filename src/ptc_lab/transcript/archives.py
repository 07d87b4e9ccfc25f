"""Cassettes and HAR files, all read by one table. Headers and URLs are never copied out of them."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..wire.errors import ParseError
from ..wire.formats import format_at
from ..wire.values import Json
from .bodies import MAX_BYTES, LimitError, exchange_within_limits, inflate, text_of, value_of, why_no_object
from .format import Exchange, exchange


class Layout(NamedTuple):
    """Where a tool keeps each part. A part is a dotted path, or several of which the first with a value counts."""

    entries: str
    method: str
    url: str
    request: str
    status: str
    response: str


LAYOUTS = {
    "HAR": Layout(
        entries="log.entries",
        method="request.method",
        url="request.url",
        request="request.postData.text",
        status="response.status",
        response="response.content.text",
    ),
    "vcrpy or go-vcr": Layout(
        entries="interactions",
        method="request.method",
        url="request.uri request.url",
        request="request.parsed_body request.body",
        status="response.status.code response.status_code response.code",
        response="response.parsed_body response.body response.content",
    ),
    "Ruby VCR": Layout(
        entries="http_interactions",
        method="request.method",
        url="request.uri",
        request="request.body.base64_string request.body",
        status="response.status.code",
        response="response.body.base64_string response.body",
    ),
    "httpmock": Layout(
        entries="mocks",  # the file has a YAML document for each, which `gathered` puts here
        method="when.method",
        url="when.path",
        request="when.body_base64 when.json_body when.body",
        status="then.status",
        response="then.body_base64 then.json_body then.body",
    ),
    "Azure test-proxy": Layout(
        entries="Entries",
        method="RequestMethod",
        url="RequestUri",
        request="RequestBody",
        status="StatusCode",
        response="ResponseBody",
    ),
    "agentic-api": Layout(
        entries="turns",
        method="request.method",
        url="request.path",
        request="request.body",
        status="response.status_code",
        response="response.body response.sse",
    ),
}
_BY_KEY = {layout.entries.partition(".")[0]: layout for layout in LAYOUTS.values()}
YAML_ARCHIVE = re.compile(rf"""(?:^|\r)(?:[ \t]*|["'])({"|".join(_BY_KEY)}|when)["']?[ \t]*:""", re.MULTILINE)


def is_api_call(method: str, url: str) -> bool:
    return method.upper() == "POST" and format_at(urlsplit(url).path) is not None


def is_fetch(method: str, url: str) -> bool:
    """Whether a request asks for a stored response, as the client of a background run does."""
    return method.upper() == "GET" and re.search(r"/responses/[^/]+/?$", urlsplit(url).path) is not None


def is_finished(response: object) -> bool:
    """Whether a fetched body is a response that is no longer queued or in progress."""
    ends = ("completed", "incomplete", "failed", "cancelled")
    return isinstance(response, dict) and "output" in response and response.get("status") in ends


def gathered(documents: list[Any]) -> list[Any]:
    """A YAML file's documents, with httpmock's made into one archive."""
    return [{"mocks": documents}] if any(_find(each, "when")[1] for each in documents) else documents


def layout_of(document: Json) -> Layout | None:
    found = (each for key, each in _BY_KEY.items() if key in document)
    return next((each for each in found if isinstance(_find(document, each.entries)[1], list)), None)


def _find(entry: Any, paths: str) -> tuple[str, Any]:
    for path in paths.split():
        value = entry
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None and value != "":
            return path, value
    return "", None


class Archive:
    """Reads one document. All of its compressed bodies share one allowance."""

    def __init__(self, layout: Layout, place: str) -> None:
        self.layout, self.place = layout, place
        self.allowance = MAX_BYTES

    def exchanges(self, document: Json) -> Iterator[Exchange]:
        entries = enumerate(_find(document, self.layout.entries)[1], 1)
        found = [each for number, entry in entries if (each := self._read(entry, f"{self.place}, entry {number}"))]
        for index, each in enumerate(found):
            later = (found[after]["request"] for after in range(index + 1, len(found)))
            followed = each.get("status", 200) // 100 == 3 and each["request"] in later
            if not followed:
                yield each

    def _read(self, entry: Any, at: str) -> Exchange | None:
        request = None
        try:
            method, url = (self._field(entry, paths, at) for paths in (self.layout.method, self.layout.url))
            if is_fetch(method, url):
                fetched = self._answered(entry, None, at)
                return fetched if is_finished(fetched["response"]) else None
            if not is_api_call(method, url):
                return None
            request = self._request(entry, f"{at}, request")
            return self._answered(entry, request, at)
        except LimitError:
            raise
        except ParseError as error:
            return exchange(request, None, damage=str(error))
        except ValueError:
            return exchange(request, None, damage=f"{at}: the URL is malformed")

    def _field(self, entry: Any, paths: str, at: str) -> str:
        value = _find(entry, paths)[1]
        if value is None:
            raise ParseError(f"{at}: `{paths.split()[0]}` is missing")
        return str(value)

    def _request(self, entry: Any, at: str) -> Json:
        body = self._body(entry, self.layout.request, at)
        request = value_of(body, at)
        if not isinstance(request, dict):
            raise ParseError(why_no_object(body, request, at))
        return request

    def _answered(self, entry: Any, request: Json | None, at: str) -> Exchange:
        status = self._field(entry, self.layout.status, at).removesuffix(".0")
        if not re.fullmatch(r"[2-5]\d\d", status):  # a browser writes 0 for a request that it gave up
            raise ParseError(f"{at}: no response was recorded")
        at = f"{at}, response"
        return exchange_within_limits(request, self._body(entry, self.layout.response, at), int(status), at)

    def _body(self, entry: Any, paths: str, at: str) -> str:
        path, body = _find(entry, paths)
        try:
            if "base64" in path or _find(entry, path.rpartition(".")[0] + ".encoding")[1] == "base64":
                body = base64.b64decode(body)
            elif isinstance(body, dict):
                body = body["string"] if "string" in body else json.dumps(body)
            elif isinstance(body, list):  # a stream, in lines with or without their ends
                body = ("" if any("\n" in line for line in body) else "\n").join(body)
        except (TypeError, ValueError):
            raise ParseError(f"{at}: `{path}` does not hold a body") from None
        return self._text(body, at) if isinstance(body, bytes) else str(body or "")

    def _text(self, body: bytes, at: str) -> str:
        if body.startswith((b"\x1f\x8b", b"\x78")):
            body = inflate(body, at, self.allowance)
            self.allowance -= len(body)
        try:
            return text_of(body, at)
        except ParseError:
            hint = "record it decompressed (in vcrpy, decode_compressed_response=True)"
            raise ParseError(f"{at}: the body is not text, gzip or deflate; {hint}") from None
