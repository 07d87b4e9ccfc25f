"""Server-sent events as frames of bytes, so that an event which needs no change can go on byte for byte."""

import re

from ..wire.json_values import Json
from .encoding import decode, encode

_BLANK_LINE = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_LONGEST_BLANK_LINE = 4


class FrameSplitter:
    """Cuts the chunks of a stream into frames. A frame is one event, with the blank line that ends it."""

    def __init__(self) -> None:
        self.unfinished = bytearray()

    def split(self, chunk: bytes) -> list[bytes]:
        """Return the frames that a chunk completes."""
        search_from = max(len(self.unfinished) - _LONGEST_BLANK_LINE, 0)  # the rest was searched before
        self.unfinished += chunk
        frames = []
        start = 0
        for blank_line in _BLANK_LINE.finditer(self.unfinished, search_from):
            frames.append(bytes(self.unfinished[start : blank_line.end()]))
            start = blank_line.end()
        del self.unfinished[:start]
        return frames


def parse_frame(frame: bytes) -> Json | None:
    """Return a frame's event, or None if it holds none, as a comment or `[DONE]` does not."""
    data_lines = [line.removeprefix(b"data:") for line in frame.splitlines() if line.startswith(b"data:")]
    event = decode(b"\n".join(data_lines))
    return event if isinstance(event, dict) else None


def make_frame(event: Json) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (str(event.get("type")).encode(errors="replace"), encode(event))
