"""Server-sent events, cut so that one which needs no change can go on byte for byte."""

import json
import re
from itertools import pairwise
from typing import Any

from pydantic_core import from_json, to_json

from ..wire.values import Json

_BLANK_LINE = re.compile(rb"\r\n\r\n|\n\n|\r\r")


def decoded(data: bytes) -> Any:
    """None if it is not JSON. Only `json` takes half a surrogate pair, which JavaScript clients do send."""
    try:
        return from_json(data, allow_inf_nan=False, cache_strings="keys")
    except ValueError:
        try:
            return json.loads(data)
        except (ValueError, RecursionError):
            return None


def encoded(value: object) -> bytes:
    try:
        return to_json(value)
    except ValueError:
        return json.dumps(value).encode()


class Frames:
    def __init__(self) -> None:
        self.rest = bytearray()

    def cut(self, chunk: bytes) -> list[bytes]:
        searched = max(len(self.rest) - 3, 0)
        self.rest += chunk
        ends = [0, *(found.end() for found in _BLANK_LINE.finditer(self.rest, searched))]
        frames = [bytes(self.rest[start:end]) for start, end in pairwise(ends)]
        del self.rest[: ends[-1]]
        return frames


def event_in(frame: bytes) -> Json:
    """Empty for a comment, a [DONE] and the like."""
    event = decoded(b"\n".join(line[5:] for line in frame.splitlines() if line.startswith(b"data:")))
    return event if isinstance(event, dict) else {}


def framed(event: Json) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (str(event.get("type")).encode(), encoded(event))
