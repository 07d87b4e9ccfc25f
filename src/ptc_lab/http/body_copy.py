"""A copy of a response's body, taken while the caller reads it."""

from collections.abc import AsyncIterator, Callable, Iterator

import httpx2
from pydantic_core import from_json

from ..wire import sse
from ..wire.stream import DONE

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")
_MAX_EARLY_CHECKS = 16
"""How often a frame is read before it is whole. Without a limit, a frame of many lines would take quadratic time."""


def tapped(response: httpx2.Response, on_body: Callable[[str], None]) -> httpx2.Response:
    """The same response, decompressed. `on_body` gets its text once: when it is whole, or when it is cut short.

    A stream is whole at its last event. `on_body` runs before the caller sees that event, since many read no further.
    """
    headers = response.headers.copy()
    if headers.pop("content-encoding", None):
        headers.pop("content-length", None)
    stream = _Tap(response, on_body)
    return httpx2.Response(response.status_code, headers=headers, stream=stream, extensions=response.extensions)


class _Tap(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, on_body: Callable[[str], None]) -> None:
        self.response, self.on_body = response, on_body
        self.body = bytearray()
        self.splitter = sse.FrameSplitter()
        self.early_checks = 0
        self.reported = False

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self.response.iter_bytes():
                self._keep(chunk)
                yield chunk
        finally:
            self._report()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self.response.aiter_bytes():
                self._keep(chunk)
                yield chunk
        finally:
            self._report()

    def close(self) -> None:
        self._report()
        self.response.close()

    async def aclose(self) -> None:
        self._report()
        await self.response.aclose()

    def _keep(self, chunk: bytes) -> None:
        if self.reported:
            return
        self.body += chunk
        if self._completes_last_event(chunk):
            del self.body[sse.length_of_whole_lines(self.body) :]
            self._report()

    def _completes_last_event(self, chunk: bytes) -> bool:
        for frame in self.splitter.split(chunk):
            self.early_checks = 0
            if _is_last(frame):
                return True

        # A caller that reads line by line sees an event before the blank line that ends its frame.
        unfinished = self.splitter.unfinished
        if unfinished and self.early_checks < _MAX_EARLY_CHECKS and sse.has_line_end(chunk):
            self.early_checks += 1
            return _is_last(bytes(unfinished[: sse.length_of_whole_lines(unfinished)]))
        return False

    def _report(self) -> None:
        if not self.reported:
            self.reported = True
            self.on_body(self.body.decode("utf-8-sig", errors="replace"))
            self.body.clear()


def _is_last(frame: bytes) -> bool:
    event = sse.parse_frame(frame)
    if event is None:
        return False
    try:
        value = from_json(event.data)
    except ValueError:
        return event.data.strip() == DONE.encode()
    return isinstance(value, dict) and value.get("type") in _LAST_EVENTS
