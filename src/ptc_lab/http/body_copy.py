"""A copy of a response's body, taken while the caller reads it."""

from collections.abc import AsyncIterator, Callable, Iterator

import httpx2
from pydantic_core import from_json

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")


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
        self.scanned = 0
        self.data = b""
        """The data of the event that is arriving."""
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
        start = len(self.body) - len(chunk)
        end = max(self.body.rfind(b"\n", start), self.body.rfind(b"\r", start)) + 1
        if end and self._holds_last_event(end):
            self.body[end:] = b"\n\n"  # the blank line that closes the event may not have come yet
            self._report()

    def _holds_last_event(self, end: int) -> bool:
        """Scan the lines that have become whole."""
        if self.body.startswith(b"\r\n", self.scanned - 1):  # one line end, split between two chunks
            self.scanned += 1
        lines, self.scanned = self.body[self.scanned : end].splitlines(), end
        for line in lines:
            if not line:
                self.data = b""
            elif line.startswith(b"data:"):
                self.data += line[5:]
                if _is_last(self.data):
                    return True
        return False

    def _report(self) -> None:
        if not self.reported:
            self.reported = True
            self.on_body(self.body.decode("utf-8-sig", errors="replace"))
            self.body.clear()


def _is_last(data: bytes) -> bool:
    try:
        event = from_json(data)
    except ValueError:
        return data.strip() == b"[DONE]"
    return isinstance(event, dict) and event.get("type") in _LAST_EVENTS
