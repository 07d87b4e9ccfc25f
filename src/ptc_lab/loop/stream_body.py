"""Turns the reply to a request for a stream into server-sent events.

We do not use the `openai` package's stream, which hides [DONE]: some Chat endpoints end with nothing else.
"""

from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import httpx2

from ..wire.stream import DONE, Reader, is_keep_alive


class StreamBody:
    """Reads one reply, whatever its content type says: gateways label streams as JSON, and JSON as a stream.

    We read a stream to its end where we can, since only then can its connection be used again. But after the final
    event, we stop at a keep-alive and ignore a broken connection: the response is complete already.
    """

    def __init__(self, reply: httpx2.Response, reader: Reader) -> None:
        self.plain_json = bytearray()
        """The whole body, if it turns out to be JSON and no stream."""
        self._reply = reply
        self._reader = reader
        self._is_stream = False

    def events(self) -> httpx2.EventSource:
        return self._event_source(self._chunks())

    def events_async(self) -> httpx2.EventSource:
        return self._event_source(self._chunks_async())

    def feed(self, event: httpx2.ServerSentEvent) -> bool:
        """Give an event to the reader. Return whether to read on."""
        if self._reader.has_ended and is_keep_alive(event.event, event.data):
            return False
        self._reader.feed_sse(event.event, event.data)
        return event.data.strip() != DONE

    def _event_source(self, chunks: Iterator[bytes] | AsyncIterator[bytes]) -> httpx2.EventSource:
        headers = {"content-type": "text/event-stream; charset=utf-8-sig"}
        relabelled = httpx2.Response(200, headers=headers, content=chunks, request=self._reply.request)
        return httpx2.EventSource(relabelled, max_event_size=None)

    def _chunks(self) -> Iterator[bytes]:
        with self._ignoring_failure_after_the_end():
            for chunk in self._reply.iter_bytes():
                if self._is_filler_after_the_end(chunk):
                    return
                yield self._set_json_aside(chunk)

    async def _chunks_async(self) -> AsyncIterator[bytes]:
        with self._ignoring_failure_after_the_end():
            async for chunk in self._reply.aiter_bytes():
                if self._is_filler_after_the_end(chunk):
                    return
                yield self._set_json_aside(chunk)

    def _set_json_aside(self, chunk: bytes) -> bytes:
        """Return a chunk of a stream as it is. Append plain JSON to `plain_json`, and return empty bytes."""
        if self._is_stream:
            return chunk
        content = chunk.removeprefix(BOM_UTF8).lstrip()
        if self.plain_json or content.startswith(b"{"):
            self.plain_json += chunk
            return b""
        self._is_stream = bool(content)
        return chunk

    def _is_filler_after_the_end(self, chunk: bytes) -> bool:
        """A blank line, or one that starts with a colon, is a keep-alive too. But it never becomes an event."""
        return self._reader.has_ended and (chunk.isspace() or chunk.lstrip().startswith(b":"))

    @contextmanager
    def _ignoring_failure_after_the_end(self) -> Iterator[None]:
        try:
            yield
        except httpx2.RequestError:
            if not self._reader.has_ended:
                raise
