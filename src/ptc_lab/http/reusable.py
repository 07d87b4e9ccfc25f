"""HTTP clients that go on working after they were closed.

Some frameworks wrap each request in `with OpenAI(http_client=ours)`, which closes our client every time. Here, closing
only releases the idle connections, and only once no request is using the client.
"""

import os
import threading
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any, Self

import httpx2

from .transports import Layer, Transport, WrapTransport, async_client, client


def reusable_client(wrap: WrapTransport, **options: Any) -> httpx2.Client:
    """Make a client as `transports.client` does, but one that can be closed any number of times."""
    http_client = client(lambda inner: _CloseWhenIdle(wrap(inner)), **options)
    # The openai package sets the defaults, and offers no class to derive from. So we change the class of its client.
    http_client.__class__ = _ReusableClient
    return http_client


def async_reusable_client(wrap: WrapTransport, **options: Any) -> httpx2.AsyncClient:
    """Make a client as `transports.async_client` does, but one that can be closed any number of times."""
    http_client = async_client(lambda inner: _CloseWhenIdle(wrap(inner)), **options)
    http_client.__class__ = _AsyncReusableClient
    return http_client


class _ReusableClient(httpx2.Client):
    """A client that closes its transports, but never marks itself as closed."""

    def close(self) -> None:
        for transport in filter(None, [self._transport, *self._mounts.values()]):
            transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object, **named: object) -> None:
        self.close()


class _AsyncReusableClient(httpx2.AsyncClient):
    """The async form of `_ReusableClient`."""

    async def aclose(self) -> None:
        for transport in filter(None, [self._transport, *self._mounts.values()]):
            await transport.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object, **named: object) -> None:
        await self.aclose()


class _CloseWhenIdle(Layer):
    """Delays closing a transport until its last reply is closed, so that no running request is cut off."""

    def __init__(self, inner: Transport) -> None:
        super().__init__(inner)
        self.reset()
        _all_transports.add(self)

    def reset(self) -> None:
        """Start with no running requests. The child of a fork does this, since it has none of its parent's threads."""
        self._lock = threading.RLock()
        self._active_requests = 0
        self._close_was_requested = False

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        self._add_request()
        try:
            response: httpx2.Response = self.inner.handle_request(request)
        except BaseException:
            self.release()
            raise
        if response.is_closed:
            self.release()
        else:
            response.stream = _ReleasingStream(response.stream, self)
        return response

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._add_request()
        try:
            response: httpx2.Response = await self.inner.handle_async_request(request)
        except BaseException:
            await self.arelease()
            raise
        if response.is_closed:
            await self.arelease()
        else:
            response.stream = _ReleasingStream(response.stream, self)
        return response

    def close(self) -> None:
        self._add_request()  # count this call as a request, so that the transport closes when none is left
        self._close_was_requested = True
        self.release()

    async def aclose(self) -> None:
        self._add_request()
        self._close_was_requested = True
        await self.arelease()

    def release(self) -> None:
        """Count a request as ended. If it was the last one and `close` has been called, close the transport."""
        with self._lock:  # no other thread may start a request while the connections close
            if self._remove_request():
                self.inner.close()

    async def arelease(self) -> None:
        """Do as `release` does, for an async transport."""
        if self._remove_request():
            await self.inner.aclose()

    def _add_request(self) -> None:
        with self._lock:
            self._active_requests += 1

    def _remove_request(self) -> bool:
        """Count a request as ended. Return True if the transport should now be closed."""
        with self._lock:
            self._active_requests -= 1
            if self._active_requests > 0 or not self._close_was_requested:
                return False
            self._close_was_requested = False
            return True


_all_transports: weakref.WeakSet[_CloseWhenIdle] = weakref.WeakSet()


def _reset_all_transports() -> None:
    for transport in _all_transports:
        transport.reset()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_reset_all_transports)


class _ReleasingStream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """A reply's body, which tells its transport when it is closed."""

    def __init__(self, stream: Any, transport: _CloseWhenIdle) -> None:
        self._stream = stream
        self._transport = transport

    def __iter__(self) -> Iterator[bytes]:
        yield from self._stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            yield chunk

    def close(self) -> None:
        try:
            self._stream.close()
        finally:
            self._transport.release()

    async def aclose(self) -> None:
        try:
            await self._stream.aclose()
        finally:
            await self._transport.arelease()
