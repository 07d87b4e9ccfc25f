"""What differs between the two formats on the server's side. The model behind them reads and writes items."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic_core import to_json

from ..wire import sse
from ..wire.formats import CHAT, RESPONSES, Format
from ..wire.json_values import Json
from ..wire.stream import DONE
from . import chat_completions, stream_events, validation


@dataclass(frozen=True)
class Dialect:
    format: Format
    read: Callable[[bytes], Json]
    """From a body to a request of the right shape."""
    write: Callable[[Json], Json]
    """From a Responses response to this format's."""
    stream: Callable[[Json, Json], list[Json]]
    """From what `write` gave, and its request, to events."""
    frame: Callable[[Json], bytes]
    end: bytes = b""

    def sse(self, sent: list[Json]) -> bytes:
        return b"".join(map(self.frame, sent)) + self.end


_ALL = (
    Dialect(
        RESPONSES,
        read=validation.read_responses,
        write=lambda response: response,
        stream=lambda response, _: stream_events.stream(response),
        frame=lambda event: sse.make_frame(to_json(event), name=event["type"]),
    ),
    Dialect(
        CHAT,
        read=validation.read_chat,
        write=chat_completions.completion,
        stream=chat_completions.chunks,
        frame=lambda chunk: sse.make_frame(to_json(chunk)),
        end=sse.make_frame(DONE.encode()),
    ),
)
DIALECTS = {f"/v1{each.format.path}": each for each in _ALL}
