"""A transport around another, and a client whose every route passes through one."""

from collections.abc import Callable, Mapping
from ssl import SSLContext
from typing import Any, Self, TypedDict, TypeVar

import httpx2
import openai

Transport = httpx2.BaseTransport | httpx2.AsyncBaseTransport
_Client = TypeVar("_Client", httpx2.Client, httpx2.AsyncClient)


class ClientOptions(TypedDict, total=False):
    """The keyword arguments of an httpx2 client, so that a type checker finds a misspelled one."""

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
    """Opens and closes the transport inside it, and is sync or async as that one is. A subclass handles requests."""

    def __init__(self, inner: Transport) -> None:
        self.inner: Any = inner

    def __enter__(self) -> Self:
        self.inner.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self.inner.__exit__(*error)

    def close(self) -> None:
        self.inner.close()

    async def __aenter__(self) -> Self:
        await self.inner.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self.inner.__aexit__(*error)

    async def aclose(self) -> None:
        await self.inner.aclose()


Wrap = Callable[[Transport], Layer]


def client(wrap: Wrap, **options: Any) -> httpx2.Client:
    """The `openai` package's default client with these options. `wrap` is called for its transport and each mount."""
    return _wrapped(openai.DefaultHttpx2Client(**options), wrap)


def async_client(wrap: Wrap, **options: Any) -> httpx2.AsyncClient:
    return _wrapped(openai.DefaultAsyncHttpx2Client(**options), wrap)


def _wrapped(built: _Client, wrap: Wrap) -> _Client:
    # A client that is given `transport=` ignores `verify`, `limits` and the environment's proxies, and sends `proxy`
    # and `mounts` traffic past it. So the client builds its own, which httpx2 offers no public way to reach.
    built._transport = wrap(built._transport)
    built._mounts = {pattern: None if each is None else wrap(each) for pattern, each in built._mounts.items()}
    return built
