"""The base class for a transport that wraps another one, and functions that put such a transport into a client.

A transport is the part of an httpx2 client that sends a request and returns the reply.
"""

import os
from collections.abc import Callable, Mapping
from functools import partial
from ssl import SSLContext
from typing import Any, Self, TypedDict, TypeVar

import httpx2
import openai

from ..wire.errors import PTCError

Transport = httpx2.BaseTransport | httpx2.AsyncBaseTransport
_Client = TypeVar("_Client", httpx2.Client, httpx2.AsyncClient)
_OWN_TRANSPORT_AFTER_FORK = (
    "this client has a transport of your own, and was used before a fork(). Two processes that share its connections "
    "could read each other's replies. Make a new client and a new transport in the child process"
)


class ClientOptions(TypedDict, total=False):
    """The keyword arguments of an httpx2 client. They are listed so that a type checker can find a misspelled one."""

    auth: Any
    params: Any
    headers: Any
    cookies: Any
    verify: SSLContext | str | bool
    cert: Any
    trust_env: bool
    http1: bool
    http2: bool
    proxy: httpx2.URL | httpx2.Proxy | str | None
    mounts: Mapping[str, Transport | None] | None
    timeout: Any
    follow_redirects: bool
    limits: httpx2.Limits
    max_redirects: int
    event_hooks: Mapping[str, list[Callable[..., Any]]] | None
    base_url: httpx2.URL | str
    transport: Transport | None
    default_encoding: str | Callable[[bytes], str | None]


class Layer(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """The base class for a transport that wraps another transport, `inner`.

    It opens and closes `inner`. A subclass defines `handle_request` for sync clients, `handle_async_request` for async
    clients, or both.
    """

    def __init__(self, inner: Transport) -> None:
        self.inner: Any = inner

    def __enter__(self) -> Self:
        self.inner.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self.inner.__exit__(*error)

    def close(self) -> None:
        """Close the inner transport."""
        self.inner.close()

    async def __aenter__(self) -> Self:
        await self.inner.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self.inner.__aexit__(*error)

    async def aclose(self) -> None:
        """Close the inner transport, which must be an async one."""
        await self.inner.aclose()


WrapTransport = Callable[[Transport], Layer]
"""A function that puts one or more layers around a transport."""


def client(wrap: WrapTransport, **options: Any) -> httpx2.Client:
    """Make the `openai` package's default HTTP client with these options, and wrap all its transports.

    `wrap` is called for the main transport, and for that of each proxy and mount, so no request can bypass it.
    """
    return _make_wrapped_client(partial(openai.DefaultHttpx2Client, **options), wrap)


def async_client(wrap: WrapTransport, **options: Any) -> httpx2.AsyncClient:
    """Make an async client, as `client` makes a sync one."""
    return _make_wrapped_client(partial(openai.DefaultAsyncHttpx2Client, **options), wrap)


def async_transport_for(url: httpx2.URL) -> httpx2.AsyncBaseTransport:
    """Return the transport that the `openai` package's async client would use for a URL.

    That may be one that goes through a proxy which the environment names, but not for 127.0.0.1. A proxy on another
    machine cannot reach a server on this one.
    """
    if url.host == "127.0.0.1":
        return httpx2.AsyncHTTPTransport(limits=openai.DEFAULT_CONNECTION_LIMITS)
    return openai.DefaultAsyncHttpx2Client()._transport_for_url(url)


def _make_wrapped_client(make_client: Callable[[], _Client], wrap: WrapTransport) -> _Client:
    # We cannot pass our layer as `transport=`. The client would then ignore `verify`, `limits` and the environment's
    # proxies, and traffic for `proxy` and `mounts` would bypass the layer. So we let the client build its transports,
    # and wrap them afterwards. httpx2 has no public way to reach them.
    def new_transport(url_pattern: Any) -> Transport:
        new_client = make_client()
        return new_client._mounts.get(url_pattern) or new_client._transport

    http_client = make_client()
    http_client._transport = wrap(_ForkSafe(http_client._transport, make_new=partial(new_transport, None)))
    for url_pattern, transport in list(http_client._mounts.items()):
        if transport is not None:  # None stands for the main transport
            http_client._mounts[url_pattern] = wrap(_ForkSafe(transport, make_new=partial(new_transport, url_pattern)))
    return http_client


class _ForkSafe(Layer):
    """Gives the child of a fork its own connections. If two processes share one, each may read the other's reply.

    The child gets a new transport, and never closes its parent's. Closing an async transport would end the parent's
    connections too. Closing a sync one could hang, if one of the parent's threads held its lock during the fork.
    """

    def __init__(self, inner: Transport, *, make_new: Callable[[], Transport]) -> None:
        super().__init__(inner)
        self._make_new = make_new
        self._process_id: int | None = None
        """The process whose connections `inner` holds. It is None before the first request."""
        self._inherited: list[Transport] = []
        """The transports of parent processes. We keep them so that the garbage collector does not close them."""

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        self._replace_if_inherited()
        reply: httpx2.Response = self.inner.handle_request(request)
        return reply

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._replace_if_inherited()
        reply: httpx2.Response = await self.inner.handle_async_request(request)
        return reply

    def __exit__(self, *error: Any) -> None:
        if not self._is_inherited():
            super().__exit__(*error)

    def close(self) -> None:
        if not self._is_inherited():
            super().close()

    async def __aexit__(self, *error: Any) -> None:
        if not self._is_inherited():
            await super().__aexit__(*error)

    async def aclose(self) -> None:
        if not self._is_inherited():
            await super().aclose()

    def _is_inherited(self) -> bool:
        return self._process_id not in (None, os.getpid())

    def _replace_if_inherited(self) -> None:
        """After a fork, replace the inherited transport. If two threads do this at once, one transport is wasted."""
        inherited = self.inner
        if self._is_inherited() and not isinstance(inherited, httpx2.MockTransport):  # a mock has no connections
            new_transport = self._make_new()
            if new_transport is inherited:
                raise PTCError(_OWN_TRANSPORT_AFTER_FORK)
            self._inherited.append(inherited)
            self.inner = new_transport
        self._process_id = os.getpid()
