"""Cassettes and HAR files, all read by one table. Headers and URLs only say what to hide, and are never copied."""

import base64
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..wire.errors import ParseError
from ..wire.formats import format_at
from ..wire.json_values import Json
from . import unsupported
from .bodies import MAX_BYTES, LimitError, exchange_within_limits, inflate, parse, text_of, value_of, why_no_object
from .format import Exchange, exchange
from .secrets import credentials_in


class Layout(NamedTuple):
    """Where a tool keeps each part. A part is a dotted path, or several of which the first with a value counts."""

    entries: str
    method: str
    url: str
    headers: str
    request: str
    status: str
    response: str


LAYOUTS = {
    "HAR": Layout(
        entries="log.entries",
        method="request.method",
        url="request.url",
        headers="request.headers",
        request="request.postData.text",
        status="response.status",
        response="response.content.text",
    ),
    "vcrpy or go-vcr": Layout(
        entries="interactions",
        method="request.method",
        url="request.uri request.url",
        headers="request.headers",
        request="request.parsed_body request.body",
        status="response.status.code response.status_code response.code",
        response="response.parsed_body response.body response.content",
    ),
    "Ruby VCR": Layout(
        entries="http_interactions",
        method="request.method",
        url="request.uri",
        headers="request.headers",
        request="request.body.base64_string request.body",
        status="response.status.code",
        response="response.body.base64_string response.body",
    ),
    "httpmock": Layout(
        entries="mocks",  # the file has a YAML document for each, which `gathered` puts here
        method="when.method",
        url="when.path",
        headers="when.header when.headers",
        request="when.body_base64 when.json_body when.body",
        status="then.status",
        response="then.body_base64 then.json_body then.body",
    ),
    "Azure test-proxy": Layout(
        entries="Entries",
        method="RequestMethod",
        url="RequestUri",
        headers="RequestHeaders",
        request="RequestBody",
        status="StatusCode",
        response="ResponseBody",
    ),
    "agentic-api": Layout(
        entries="turns",
        method="request.method",
        url="request.path",
        headers="request.headers",
        request="request.body",
        status="response.status_code",
        response="response.body response.sse",
    ),
}
_BY_KEY = {layout.entries.partition(".")[0]: layout for layout in LAYOUTS.values()}
YAML_ARCHIVE = re.compile(rf"""(?:^|\r)(?:[ \t]*|["'])({"|".join(_BY_KEY)}|when)["']?[ \t]*:""", re.MULTILINE)

_OTHER_MODEL_ROUTE = re.compile(
    r"(:(stream)?generateContent|:(stream)?rawPredict|/model/.+/(converse|invoke)[\w-]*|/v1/completions)/?$",
    re.IGNORECASE,
)
# A request to one of these can look like a model call, but is no turn of a conversation.
_AUXILIARY_ROUTE = re.compile(r"/(embed(dings)?|moderations|speech|\w*token\w*|compact|traces|ingest|threads)/?$")
_DECODERS: dict[str, Callable[[str], bytes]] = {"base64": base64.b64decode, "hex": bytes.fromhex}

# Why an entry is passed over, as the words that follow "1 entry" or "2 entries".
_OTHER_ROUTE = "to other routes than Responses and Chat Completions"
_UNFINISHED_POLL = "that asked for a stored response and got no finished one"
_FOLLOWED_REDIRECT = "with a redirect that was followed"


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


def _path_of(url: str, at: str) -> str:
    try:
        return urlsplit(url).path
    except ValueError:
        raise ParseError(f"{at}: the URL is malformed") from None


def _header_pairs(headers: Any) -> Iterator[tuple[str, str]]:
    """Yield each name and value. HAR has a list of objects, and a cassette maps a name to one value or several."""
    if isinstance(headers, dict):
        headers = headers.items()
    elif not isinstance(headers, list):
        return
    for header in headers:
        match header:
            case {"name": name, "value": values} | [name, values]:
                if not isinstance(values, list):
                    values = [values]
                for value in values:
                    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
                    yield str(name), text


def _encoding_of(entry: Any, path: str) -> str | None:
    """Return "base64" or "hex" if the body at a path is encoded so."""
    if "base64" in path:
        return "base64"
    _, holder = _find(entry, path.rpartition(".")[0])
    match holder:
        case {"encoding": "base64" | "hex" as encoding}:
            return str(encoding)
        case {"_isBinary": True}:  # Polly.js before version 6
            return "hex"
    return None


def _decode(body: Any, encoding: str) -> bytes:
    """Decode a body. Polly.js writes a JSON list of chunks, and encodes each on its own."""
    if isinstance(body, str) and body.lstrip().startswith("["):
        body = parse(body, "chunks")
    chunks = body if isinstance(body, list) else [body]
    return b"".join(map(_DECODERS[encoding], chunks))


class Archive:
    """Reads one document. All of its compressed bodies share one allowance.

    Each entry becomes an exchange, which may be a damaged one, or is counted in `notes()`.
    """

    def __init__(self, layout: Layout, place: str) -> None:
        self.layout = layout
        self.place = place
        self.allowance = MAX_BYTES
        self.passed_over: Counter[str] = Counter()

    def exchanges(self, document: Json) -> Iterator[Exchange]:
        _, entries = _find(document, self.layout.entries)
        found = []
        for number, entry in enumerate(entries, 1):
            if each := self._read(entry, f"{self.place}, entry {number}"):
                found.append(each)

        requests = [each["request"] for each in found]
        for index, each in enumerate(found):
            is_redirect = each.get("status", 200) // 100 == 3
            if is_redirect and each["request"] in requests[index + 1 :]:
                self.passed_over[_FOLLOWED_REDIRECT] += 1
            else:
                yield each

    def notes(self) -> list[str]:
        """Say how many entries were passed over, and why."""
        notes = []
        for reason, count in self.passed_over.items():
            noun = "entry" if count == 1 else "entries"
            notes.append(f"{self.place}: passed over {count} {noun} {reason}.")
        return notes

    def _read(self, entry: Any, at: str) -> Exchange | None:
        try:
            method = self._field(entry, self.layout.method, at).upper()
            url = self._field(entry, self.layout.url, at)
            path = _path_of(url, at)
            if is_api_call(method, url):
                return self._call(entry, at)
            if is_fetch(method, url):
                return self._fetch(entry, path, at)
            if method == "GET" and format_at(path) and self._is_websocket(entry):
                raise ParseError(f"{at}: this is {unsupported.WEBSOCKET}")
            if method == "POST" and self._may_be_a_model_call(entry, path):
                return self._call_to_another_route(entry, path, at)
        except LimitError:
            raise
        except ParseError as error:
            return exchange(None, None, damage=str(error))
        self.passed_over[_OTHER_ROUTE] += 1
        return None

    def _call(self, entry: Any, at: str) -> Exchange:
        """Read a model call. If only its response is unreadable, the request is kept."""
        request = self._request(entry, f"{at}, request")
        try:
            return self._answered(entry, request, at)
        except LimitError:
            raise
        except ParseError as error:
            return exchange(request, None, damage=str(error), secrets=self._credentials(entry))

    def _fetch(self, entry: Any, path: str, at: str) -> Exchange | None:
        """Read a request for a stored response. An unreadable reply may have been the finished one."""
        fetched = self._answered(entry, None, at)
        if is_finished(fetched["response"]):
            return fetched
        if "damage" in fetched and "/responses/resp" in path:
            return fetched
        self.passed_over[_UNFINISHED_POLL] += 1
        return None

    def _is_websocket(self, entry: Any) -> bool:
        _, status = _find(entry, self.layout.status)
        return status == 101 or "_webSocketMessages" in entry

    def _may_be_a_model_call(self, entry: Any, path: str) -> bool:
        if _OTHER_MODEL_ROUTE.search(path) or path.endswith("/v1/messages"):
            return True
        if _AUXILIARY_ROUTE.search(path):
            return False
        try:
            request = self._request(entry, self.place)
        except ParseError:  # a form, an upload or telemetry
            return False
        match request:
            case {"messages": [{"role": _}, *_]} | {"model": _, "input": _}:
                return True
        return False

    def _call_to_another_route(self, entry: Any, path: str, at: str) -> Exchange:
        """Read a call that a gateway serves under a route of its own. Raise ParseError if it has another format."""
        if path.endswith("/v1/messages"):
            raise ParseError(f"{at}: this is {unsupported.ANTHROPIC}")
        if not _OTHER_MODEL_ROUTE.search(path):
            call = self._call(entry, at)
            match call["response"]:
                case {"output": list()} | {"choices": list()}:
                    return call
        raise ParseError(f"{at}: this looks like {unsupported.OTHER_API}")

    def _credentials(self, entry: Any) -> set[str]:
        _, headers = _find(entry, self.layout.headers)
        _, url = _find(entry, self.layout.url)
        return credentials_in(_header_pairs(headers), str(url))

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
        body = self._body(entry, self.layout.response, at)
        return exchange_within_limits(request, body, int(status), at, secrets=self._credentials(entry))

    def _body(self, entry: Any, paths: str, at: str) -> str:
        path, body = _find(entry, paths)
        try:
            if encoding := _encoding_of(entry, path):
                body = _decode(body, encoding)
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
