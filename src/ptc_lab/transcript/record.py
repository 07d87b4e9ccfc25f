"""HTTP clients that append each Responses or Chat Completions exchange to a transcript. Bodies only."""

import os
from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx2
import openai

from ..wire.errors import ParseError
from .archives import is_api_call
from .bodies import http_exchange, parse
from .format import append, exchange

StrPath = str | os.PathLike[str]


class _Tap(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """Passes a body on as it arrives, and writes the exchange when the body is closed."""

    def __init__(self, response: httpx2.Response, path: StrPath) -> None:
        self.response, self.path = response, path
        self.inner: Any = response.stream
        self.chunks: list[bytes] = []

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self.inner:
            self.chunks.append(chunk)
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self.inner:
            self.chunks.append(chunk)
            yield chunk

    def close(self) -> None:
        self.inner.close()
        self.write()

    async def aclose(self) -> None:
        await self.inner.aclose()
        self.write()

    def write(self, text: str | None = None) -> None:
        status, request = self.response.status_code, None
        try:
            request = parse(self.response.request.content.decode(), "request")
            if text is None:
                text = httpx2.Response(status, headers=self.response.headers, content=b"".join(self.chunks)).text
            line = http_exchange(request, text, status, "response")
        except (ParseError, httpx2.DecodingError) as error:  # recording must never break the run that it watches
            line = exchange(request, {"error": {"message": f"the body was cut off or unreadable: {error}"}}, status)
        append(self.path, line)


def _watch(response: httpx2.Response, path: StrPath) -> None:
    if is_api_call(response.request.method, str(response.request.url)):
        tap = _Tap(response, path)
        if response.is_closed:  # an in-process transport hands over a body that is already read
            tap.write(response.text)
        else:
            response.stream = tap


def recording(path: StrPath, **options: Any) -> httpx2.Client:
    """For `OpenAI(http_client=...)`. Options go to the HTTP client."""
    append(path)  # an unwritable path fails now, not after a paid request
    client = openai.DefaultHttpx2Client(**options)
    client.event_hooks["response"].append(lambda response: _watch(response, path))
    return client


def async_recording(path: StrPath, **options: Any) -> httpx2.AsyncClient:
    """For `AsyncOpenAI(http_client=...)`."""

    async def watch(response: httpx2.Response) -> None:
        _watch(response, path)

    append(path)
    client = openai.DefaultAsyncHttpx2Client(**options)
    client.event_hooks["response"].append(watch)
    return client
