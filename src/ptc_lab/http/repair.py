"""A transport that mends each Responses request. The proxy serves the same one."""

import hashlib
import logging
import os
import re
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import aclosing, closing
from typing import Any

import httpx2

from ..repair import Passage, Relay, Repair
from ..repair.frames import decoded
from ..wire.errors import PTCError
from ..wire.formats import RESPONSES, format_at
from .layers import Layer, Transport, Wrap, async_client, client
from .record import RecordingTransport
from .store import Scoped, Store

File = str | os.PathLike[str] | None
_CREDENTIAL = re.compile(r"auth|(api|subscription|virtual)-?key|^openai-(organization|project)$")
_OF_THE_BODY = ("content-length", "content-encoding", "transfer-encoding")

log = logging.getLogger("ptc_lab.repair")


def repairing(
    programmatic: Collection[str] = (), state: File = None, record: File = None, **options: Any
) -> httpx2.Client:
    """For `OpenAI(http_client=...)`. Programs may call the tools named in `programmatic`. Options go to the client."""
    return client(layers(programmatic, state, record), **options)


def async_repairing(
    programmatic: Collection[str] = (), state: File = None, record: File = None, **options: Any
) -> httpx2.AsyncClient:
    """For `AsyncOpenAI(http_client=...)`."""
    return async_client(layers(programmatic, state, record), **options)


def layers(programmatic: Collection[str], state: File, record: File) -> Wrap:
    """What is recorded is what the endpoint saw."""
    repair, store = Repair(programmatic), Store(state)
    return lambda inner: RepairingTransport(RecordingTransport(inner, record) if record else inner, repair, store)


def refusal(error: object, status: int = 400) -> httpx2.Response:
    log.warning("%s", ascii(str(error))[1:-1])
    body = {"message": str(error), "type": "invalid_request_error", "param": None, "code": "ptc_lab_repair"}
    return httpx2.Response(status, json={"error": body})


class RepairingTransport(Layer):
    def __init__(self, inner: Transport, repair: Repair, store: Store) -> None:
        super().__init__(inner)
        self.repair, self.store = repair, store

    def _begin(self, request: httpx2.Request, body: bytes) -> Passage | None:
        """Only a hash of the credentials is kept, and it parts one owner's responses from another's."""
        headers = sorted(each for each in request.headers.multi_items() if _CREDENTIAL.search(each[0]))
        scope = hashlib.sha256(ascii((headers, request.url.query)).encode()).hexdigest()[:24]
        return self.repair.begin(body, Scoped(self.store, scope), scope)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            passage = self._begin(request, request.read()) if _is_ours(request) else None
            reply: httpx2.Response = self.inner.handle_request(_carrying(request, passage))
            while passage and reply.status_code == 200:
                if passage.is_stream(reply.headers.get("content-type", "")):
                    return _instead(reply, stream=_Stream(self.inner, request, passage, reply))
                content = passage.whole(reply.read())
                if not passage.again:
                    return _instead(reply, content=content)
                reply = self.inner.handle_request(_carrying(request, passage))
            return reply
        except PTCError as error:
            return refusal(error)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            passage = self._begin(request, await request.aread()) if _is_ours(request) else None
            reply: httpx2.Response = await self.inner.handle_async_request(_carrying(request, passage))
            while passage and reply.status_code == 200:
                if passage.is_stream(reply.headers.get("content-type", "")):
                    return _instead(reply, stream=_Stream(self.inner, request, passage, reply))
                content = passage.whole(await reply.aread())
                if not passage.again:
                    return _instead(reply, content=content)
                reply = await self.inner.handle_async_request(_carrying(request, passage))
            return reply
        except PTCError as error:
            return refusal(error)


def _is_ours(request: httpx2.Request) -> bool:
    return request.method == "POST" and format_at(request.url.path) is RESPONSES


def _carrying(request: httpx2.Request, passage: Passage | None) -> httpx2.Request:
    if passage is None or passage.body is request.content:
        return request
    dropped = (*_OF_THE_BODY, "idempotency-key") if passage.again else _OF_THE_BODY  # a follow-up is a new request
    headers = [(name, value) for name, value in request.headers.raw if name.decode().lower() not in dropped]
    return httpx2.Request(
        request.method, request.url, headers=headers, content=passage.body, extensions=request.extensions
    )


def _instead(reply: httpx2.Response, **body: Any) -> httpx2.Response:
    headers = [(name, value) for name, value in reply.headers.raw if name.decode().lower() not in _OF_THE_BODY]
    return httpx2.Response(200, headers=headers, extensions=reply.extensions, **body)


class _Stream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """The client's one stream, which may be made of several."""

    def __init__(self, inner: Any, request: httpx2.Request, passage: Passage, reply: httpx2.Response) -> None:
        self.inner, self.request, self.passage, self.reply = inner, request, passage, reply
        self.relay = Relay(passage)

    def __iter__(self) -> Iterator[bytes]:
        passage, relay = self.passage, self.relay
        while self.reply.status_code == 200:
            relay.begin()
            with closing(self.reply):
                for chunk in self.reply.iter_bytes():
                    yield relay.feed(chunk)
                    if relay.over:
                        break
            yield relay.end()
            if not passage.again:
                return
            self.reply = self.inner.handle_request(_carrying(self.request, passage))
        yield self._failure(self.reply.read())

    async def __aiter__(self) -> AsyncIterator[bytes]:
        passage, relay = self.passage, self.relay
        while self.reply.status_code == 200:
            relay.begin()
            async with aclosing(self.reply):
                async for chunk in self.reply.aiter_bytes():
                    yield relay.feed(chunk)
                    if relay.over:
                        break
            yield relay.end()
            if not passage.again:
                return
            self.reply = await self.inner.handle_async_request(_carrying(self.request, passage))
        yield self._failure(await self.reply.aread())

    def _failure(self, body: bytes) -> bytes:
        return self.relay.failure(decoded(body) or f"asked again, the endpoint answered {self.reply.status_code}")

    def close(self) -> None:
        self.reply.close()

    async def aclose(self) -> None:
        await self.reply.aclose()
