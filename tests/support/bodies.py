"""The bodies of HTTP replies, and the text of transcript files."""

import json

import httpx2


def sse(events):
    """Return events as the text of a server-sent event stream."""
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def lines(values):
    """Return values as JSON Lines, the format of a transcript file."""
    return "".join(json.dumps(value) + "\n" for value in values)


def body(exchange):
    """Return the HTTP body that carried an exchange's response, whether it was streamed or not."""
    if "events" in exchange:
        return sse(exchange["events"])
    return json.dumps(exchange["response"])


class Arriving(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A body that arrives in pieces. A piece that is an exception is raised, as when the connection breaks."""

    def __init__(self, pieces):
        self.pieces, self.closed = pieces, False

    def __iter__(self):
        for piece in self.pieces:
            if isinstance(piece, Exception):
                raise piece
            yield piece

    async def __aiter__(self):
        for piece in self:
            yield piece

    def close(self):
        self.closed = True

    async def aclose(self):
        self.closed = True
