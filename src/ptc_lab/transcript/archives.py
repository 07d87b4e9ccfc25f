"""vcrpy cassettes and HAR files. Headers are never copied out of them."""

import base64
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import yaml

from ..wire.errors import ParseError
from ..wire.values import Json
from .bodies import MAX_BYTES, MAX_NESTING, http_exchange, inflate, parse, text_of
from .format import exchange

MAX_YAML_NODES = 1_000_000

_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _CassetteLoader(_Loader):  # type: ignore[misc]
    """Every value must be one that JSON has: a date stays the text that it was."""


_CassetteLoader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)


def is_api_call(method: str, url: str) -> bool:
    return method.upper() == "POST" and urlsplit(url).path.rstrip("/").endswith(("/responses", "/chat/completions"))


def load_yaml(text: str, place: str) -> Any:
    try:
        _measure(text, place)
        return yaml.load(text, _CassetteLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise ParseError(f"{place}{where}: broken YAML: {getattr(error, 'problem', 'not text')}") from None


def _measure(text: str, place: str) -> None:
    """Refuse, before building anything, what would be too deep or too large with its aliases written out."""
    nodes = size = 0
    opened: list[tuple[str | None, int, int]] = []
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, _CassetteLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes, size))
            anchors.pop(event.anchor, None)
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, nodes_before, size_before = opened.pop()
            anchors[anchor] = nodes - nodes_before, size - size_before
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = 1, len(event.value)
            nodes, size = nodes + 1, size + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            more_nodes, more_size = anchors.get(event.anchor, (MAX_YAML_NODES, 0))  # one inside itself never ends
            nodes, size = nodes + more_nodes, size + more_size
        line = event.start_mark.line + 1 if event.start_mark else 1
        if len(opened) > MAX_NESTING:
            raise ParseError(f"{place}, line {line}: nested deeper than {MAX_NESTING} levels")
        if nodes > MAX_YAML_NODES or size > MAX_BYTES:
            limit = f"{MAX_YAML_NODES:,} values or {MAX_BYTES >> 20} MB"
            raise ParseError(f"{place}, line {line}: with its aliases, past the limit of {limit}")


class Archive:
    """Reads one file. All of its compressed bodies share one allowance."""

    def __init__(self, place: str) -> None:
        self.place = place
        self.allowance = MAX_BYTES

    def exchanges(self, document: Json) -> Iterator[Json]:
        har = "log" in document
        at = self.place
        try:
            for number, entry in enumerate(document["log"]["entries"] if har else document["interactions"], 1):
                at = f"{self.place}, {'entry' if har else 'interaction'} {number}"
                request = entry["request"]
                if is_api_call(request["method"], request["url" if har else "uri"]):
                    yield (self._har if har else self._cassette)(request, entry["response"], at)
        except ParseError:
            raise
        except KeyError as error:
            raise ParseError(f"{at}: the field {error} is missing") from None
        except (TypeError, AttributeError, ValueError, OverflowError):
            raise ParseError(f"{at}: not laid out as {'HAR' if har else 'a vcrpy cassette'} should be") from None

    def _har(self, request: Json, response: Json, at: str) -> Json:
        content = response["content"]
        body = content.get("text") or ""
        if not body and response["status"] == 200:
            raise ParseError(f"{at}: the response has no body; export the HAR with content")
        body = base64.b64decode(body) if content.get("encoding") == "base64" else body
        sent = parse(request["postData"]["text"], f"{at}, request")
        return http_exchange(sent, self._text(body, at), int(response["status"]), f"{at}, response")

    def _cassette(self, request: Json, response: Json, at: str) -> Json:
        sent = request.get("parsed_body") or parse(self._text(request["body"], at), f"{at}, request")
        status = int(response["status"]["code"] if "status" in response else response["status_code"])
        if "parsed_body" in response:
            return exchange(sent, response["parsed_body"], status)
        body = response["body"] if "body" in response else response["content"]
        return http_exchange(sent, self._text(body, at), status, f"{at}, response")

    def _text(self, body: Any, at: str) -> str:
        body = body["string"] if isinstance(body, dict) else body
        if not isinstance(body, bytes):
            return str(body or "")
        if body.startswith((b"\x1f\x8b", b"\x78")):
            body = inflate(body, at, self.allowance)
            self.allowance -= len(body)
        try:
            return text_of(body, at)
        except ParseError:
            hint = "record with decode_compressed_response=True"
            raise ParseError(f"{at}: the body is not text, gzip or deflate; {hint}") from None
