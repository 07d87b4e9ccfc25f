"""The two paths that the stand-in serves, and how each one parses a request and sends a response.

The scripted model works only in the Responses format. A route converts its response to the client's format.
"""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic_core import to_json

from ..wire import sse
from ..wire.formats import CHAT, RESPONSES, Format
from ..wire.json_values import Json
from ..wire.stream import DONE
from . import chat_completions, stream_events, validation


@dataclass(frozen=True, kw_only=True)
class ApiRoute:
    """Everything that differs between `/v1/responses` and `/v1/chat/completions`."""

    format: Format
    parse_request: Callable[[bytes], Json]
    """Returns the request in a body, or raises a Refusal."""
    convert_response: Callable[[Json], Json]
    """Converts a response from the Responses format to this route's format."""
    make_events: Callable[[Json, Json], list[Json]]
    """Takes a converted response and its request, and returns the events that stream the response."""
    encode_stream: Callable[[list[Json]], bytes]
    """Returns the HTTP body that carries these events."""


def _encode_responses_stream(events: list[Json]) -> bytes:
    frames = [sse.make_frame(to_json(event), name=event["type"]) for event in events]
    return b"".join(frames)


def _encode_chat_stream(chunks: list[Json]) -> bytes:
    frames = [sse.make_frame(to_json(chunk)) for chunk in chunks]
    frames.append(sse.make_frame(DONE.encode()))
    return b"".join(frames)


ROUTES = {
    f"/v1{RESPONSES.path}": ApiRoute(
        format=RESPONSES,
        parse_request=validation.parse_responses_request,
        convert_response=lambda response: response,
        make_events=lambda response, _request: stream_events.to_events(response),
        encode_stream=_encode_responses_stream,
    ),
    f"/v1{CHAT.path}": ApiRoute(
        format=CHAT,
        parse_request=validation.parse_chat_request,
        convert_response=chat_completions.to_completion,
        make_events=chat_completions.to_chunks,
        encode_stream=_encode_chat_stream,
    ),
}
"""Each route, by its path."""
