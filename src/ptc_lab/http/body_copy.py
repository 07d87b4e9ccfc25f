"""Copies the body of a reply while the caller reads it, so that a stream can be recorded without being delayed."""

from collections.abc import AsyncIterator, Callable, Iterator

import httpx2
from pydantic_core import from_json

from ..wire import sse
from ..wire.stream import DONE

_FINAL_EVENT_TYPES = ("response.completed", "response.incomplete", "response.failed", "error")
_MAX_CHECKS_OF_UNFINISHED_FRAME = 16
"""Each check parses the frame from its start. Without a limit, a frame of many lines would take quadratic time."""


def with_body_copy(reply: httpx2.Response, on_body: Callable[[str], None]) -> httpx2.Response:
    """Return the same reply, decompressed. Call `on_body` once with its text, when it is complete or is cut off.

    A stream is complete at its final event. `on_body` is called before the caller sees that event, because many callers
    stop reading there and never close the stream.
    """
    headers = reply.headers.copy()
    content_encoding = headers.pop("content-encoding", None)
    if content_encoding:
        headers.pop("content-length", None)  # it is the length of the compressed body
    stream = _CopyingStream(reply, on_body)
    return httpx2.Response(reply.status_code, headers=headers, stream=stream, extensions=reply.extensions)


class _CopyingStream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A reply's body, which keeps a copy of each chunk that it passes on."""

    def __init__(self, reply: httpx2.Response, on_body: Callable[[str], None]) -> None:
        self._reply = reply
        self._on_body = on_body
        self._copy = bytearray()
        self._is_copy_delivered = False
        self._splitter = sse.FrameSplitter()
        self._checks_of_unfinished_frame = 0

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._reply.iter_bytes():
                self._add_to_copy(chunk)
                yield chunk
        finally:
            self._deliver_copy()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._reply.aiter_bytes():
                self._add_to_copy(chunk)
                yield chunk
        finally:
            self._deliver_copy()

    def close(self) -> None:
        self._deliver_copy()
        self._reply.close()

    async def aclose(self) -> None:
        self._deliver_copy()
        await self._reply.aclose()

    def _add_to_copy(self, chunk: bytes) -> None:
        if self._is_copy_delivered:
            return
        self._copy += chunk
        if self._completes_final_event(chunk):
            # The chunk may end with half a line from after the final event.
            end_of_last_line = sse.length_of_whole_lines(self._copy)
            del self._copy[end_of_last_line:]
            self._deliver_copy()

    def _completes_final_event(self, chunk: bytes) -> bool:
        """Tell whether, with this chunk, the caller has all of the stream's final event."""
        for frame in self._splitter.split(chunk):
            self._checks_of_unfinished_frame = 0
            if _is_final_event(frame):
                return True

        # A caller that reads line by line sees an event before the blank line that ends its frame.
        unfinished = self._splitter.unfinished
        if not unfinished or not sse.has_line_end(chunk):
            return False
        if self._checks_of_unfinished_frame >= _MAX_CHECKS_OF_UNFINISHED_FRAME:
            return False
        self._checks_of_unfinished_frame += 1
        whole_lines = unfinished[: sse.length_of_whole_lines(unfinished)]
        return _is_final_event(bytes(whole_lines))

    def _deliver_copy(self) -> None:
        """Call `on_body`, unless that has been done already."""
        if self._is_copy_delivered:
            return
        self._is_copy_delivered = True
        self._on_body(self._copy.decode("utf-8-sig", errors="replace"))
        self._copy.clear()


def _is_final_event(frame: bytes) -> bool:
    event = sse.parse_frame(frame)
    if event is None:
        return False
    try:
        value = from_json(event.data)
    except ValueError:
        return event.data.strip() == DONE.encode()
    return isinstance(value, dict) and value.get("type") in _FINAL_EVENT_TYPES
