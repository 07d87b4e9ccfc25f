"""Read whatever people have into one transcript. A file is known by what it holds, not by its name."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..wire.errors import ParseError
from ..wire.sdk import error_message
from ..wire.values import Json
from .archives import Archive, load_yaml
from .bodies import MAX_BYTES, SSE, json_values, sse_values, streamed, text_of
from .format import Transcript, exchange
from .secrets import hide_keys

_FORMATS = "a transcript, a cassette, HAR, SSE, events, or a request or response body"
_DEBUG_LOG = (
    "this is OPENAI_LOG=debug output, which holds no bodies. To record some, pass "
    'http_client=ptc_lab.recording("run.jsonl") to OpenAI()'
)


def read(*paths: str | os.PathLike[str]) -> Transcript:
    """The exchanges in some files, in order."""
    return read_bytes((str(path), load(path)) for path in paths)


def load(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ParseError(f"{path}: {error.strerror}") from None


def read_bytes(files: Iterable[tuple[str, bytes]]) -> Transcript:
    """The same for (name, content) pairs. A loose response goes with the loose request before it."""
    transcript = Transcript()
    for name, data in files:
        found = list(_exchanges(_values(text_of(data, name), name)))
        if not found:
            raise ParseError(f"{name}: holds no Responses or Chat Completions traffic")
        for each in found:
            last = transcript[-1] if transcript else {}
            if each.get("request") is None and last.get("request") is not None and "response" not in last:
                transcript[-1] = each | {"request": last["request"]}
            else:
                transcript.append(each)
    return transcript


def read_response(name: str, data: bytes) -> Any:
    """The response in a file. Of several, the first that holds a program, or else the first."""
    responses = [each["response"] for each in read_bytes([(name, data)]) if each.get("response") is not None]
    if not responses:
        raise ParseError(f"{name}: this is a request, not a response")
    response = next((each for each in responses if _has_program(each)), responses[0])
    if cause := error_message(response):
        raise ParseError(f"{name}: this is an error, not a response: {hide_keys(cause)}")
    if isinstance(response, dict) and "choices" in response:
        raise ParseError(f"{name}: this is a Chat Completions response, which has no items to compare")
    return response


def _has_program(response: Any) -> bool:
    output = response.get("output") if isinstance(response, dict) else None
    return isinstance(output, list) and any(isinstance(item, dict) and item.get("type") == "program" for item in output)


def _values(text: str, name: str) -> Iterable[tuple[Any, str]]:
    if not text or text.isspace():
        raise ParseError(f"{name}: the file is empty")
    if re.match(r"\s*(\{|\[(?!\d{4}-))", text):
        return json_values(text, name)
    if SSE.match(text):
        return sse_values(text, name)
    if re.search(r"""^\s*["']?interactions["']?\s*:""", text, re.MULTILINE):
        return [(load_yaml(text, name), name)]
    if "openai._base_client" in text:
        raise ParseError(f"{name}: {_DEBUG_LOG}")
    raise ParseError(f"{name}, line 1: not JSON, and not {_FORMATS}")


def _is_event(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kind, choices = str(value.get("type")), value.get("choices")
    chunk = isinstance(choices, list) and all(isinstance(each, dict) and "message" not in each for each in choices)
    return chunk or kind.startswith("response.") or (kind == "error" and "error" not in value)


def _flat(values: Iterable[tuple[Any, str]]) -> Iterator[tuple[Any, str]]:
    """A list is a response's `output`, or else several things in a row."""
    for value, place in values:
        if not isinstance(value, list):
            yield value, place
        elif not value or (isinstance(value[0], dict) and "type" in value[0] and not _is_event(value[0])):
            yield {"output": value}, place
        else:
            yield from ((each, f"{place}, [{index}]") for index, each in enumerate(value))


def _exchanges(values: Iterable[tuple[Any, str]]) -> Iterator[Json]:
    events: list[Json] = []
    for value, place in _flat(values):
        inside = bool(events) and isinstance(value, dict) and ("type" in value or "error" in value)
        if _is_event(value) or inside:
            other_completion = events and value.get("id") and events[-1].get("id") not in (None, "", value["id"])
            if events and (value.get("type") == "response.created" or other_completion):
                yield streamed(None, events)
                events = []
            events.append(value)
            continue
        if events:
            yield streamed(None, events)
            events = []
        yield from _document(value, place)
    if events:
        yield streamed(None, events)


def _document(value: Any, place: str) -> Iterator[Json]:
    match value:
        case {"interactions": _} | {"log": _}:
            yield from Archive(place).exchanges(value)
        case {"request": dict() | None, "events": list(events)} if value.get("response") is None:
            yield streamed(value["request"], events)
        case {"request": dict() | None}:
            status, kept = value.get("status") or 200, value.get("events")
            if not isinstance(status, int) or not isinstance(kept, list | None):
                raise ParseError(f"{place}: `status` must be a number, and `events` a list")
            yield exchange(value["request"], value.get("response"), status, kept)
        case {"output": _} | {"choices": _} | {"error": dict() | str()}:
            yield exchange(None, value)
        case {"input": _} | {"messages": _} | {"model": _, "previous_response_id": _}:
            yield {"request": exchange(value, None)["request"]}
        case _:
            raise ParseError(f"{place}: this is no response or request. Expected {_FORMATS}")
