"""The repair as a server on 127.0.0.1, for an agent in any language and with any version of `openai`."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import lru_cache

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from ..repair.enable_ptc import Programmatic
from ..repair.errors import log
from ..store import Location
from ..wire.errors import PTCError
from .proxy_log import REQUEST_ID_HEADER, start_request
from .refusals import error_response
from .repair import OptionalPath, make_repair_wrapper
from .server import WEB_PAGE_REJECTION, is_from_web_page, read_body, serve_in_background
from .threads import allow_many_threads
from .transports import Layer, WrapTransport
from .upstream import UpstreamTransport

MAX_BODY = 64 * 2**20
_STATUSES_WITHOUT_A_BODY = (204, 304)

RawHeaders = list[tuple[bytes, bytes]]

# These describe one connection and not the message, so a proxy must not pass them on (RFC 9110, section 7.6.1).
_HOP_BY_HOP = {
    b"connection", b"keep-alive", b"transfer-encoding", b"te", b"trailer", b"upgrade", b"expect", b"host",
    b"proxy-authorization", b"proxy-authenticate", b"proxy-connection",
}  # fmt: skip


@contextmanager
def serve(
    upstream: str,
    programmatic: Programmatic = (),
    state: Location = None,
    record: OptionalPath = None,
    port: int = 0,
    *,
    owner: str | None = None,
) -> Iterator[str]:
    """Run the proxy until the block ends, and yield the base URL to give the agent.

    `upstream` is the base URL of the real endpoint. With port 0, the system chooses a free port. The other arguments
    are those of `repairing`.
    """
    upstream_url = _parse_upstream(upstream)
    # The event loop is our own, so we can use `asyncio.to_thread`. It has less overhead than anyio's threads.
    wrap = make_repair_wrapper(programmatic, state, record, owner=owner, on_a_thread=asyncio.to_thread)
    app = make_proxy_app(upstream_url, wrap)
    with serve_in_background(app, port, lifespan=True) as url:
        yield url


def _parse_upstream(upstream: str) -> httpx2.URL:
    try:
        url = httpx2.URL(upstream)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        raise PTCError("--upstream: expected a base URL such as https://api.openai.com/v1, with no user and no query")
    return url


def make_proxy_app(upstream: httpx2.URL, wrap: WrapTransport) -> ASGIApp:
    """Make the ASGI application that sends each request to `upstream`, through the transport that `wrap` makes."""
    transport = wrap(UpstreamTransport(upstream))

    async def relay(scope: Scope, receive: Receive, send: Send) -> None:
        request_id = start_request()
        try:
            reply = await _forward(Request(scope, receive), upstream, transport)
        except ClientDisconnect:
            return
        except asyncio.CancelledError:  # only the server's shutdown cancels a request
            reply = _error_reply("it was stopped while it waited for the API", 503)
        async with aclosing(reply):
            if reply.is_stream_consumed:
                response = Response(reply.content, reply.status_code)
            else:
                response = StreamingResponse(reply.aiter_raw(), reply.status_code)
            if reply.status_code in _STATUSES_WITHOUT_A_BODY:
                reply.headers.pop("content-length", None)  # or our server would wait for that many bytes
            response.raw_headers = [*_end_to_end_headers(reply.headers.raw), (REQUEST_ID_HEADER, request_id.encode())]
            try:
                await response(scope, receive, send)
            except httpx2.RequestError as error:
                # The status has gone out already. Leaving the reply unfinished closes the agent's connection too.
                log.warning("the reply from %s was cut off (%s)", upstream.host, type(error).__name__)
            except asyncio.CancelledError:
                log.warning("the reply from %s was cut off, because the proxy was stopped", upstream.host)

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        allow_many_threads()
        async with transport:
            yield

    return Router(default=relay, lifespan=lifespan)


async def _forward(request: Request, upstream: httpx2.URL, transport: Layer) -> httpx2.Response:
    """Forward a request, and return the reply with its body unread. If that cannot be done, return an error."""
    path = upstream_path(request.scope["raw_path"], upstream.raw_path)
    if is_from_web_page(request):
        return _error_reply(WEB_PAGE_REJECTION, 403)
    if path is None or ".." in request.scope["path"].split("/"):
        return _error_reply("it serves only what is under /v1/ or /openai/. Does base_url end in /v1?", 404)
    if asks_for_websocket(request):
        return _error_reply("the repair works only over HTTP, and not on a WebSocket. Switch the agent to HTTP", 426)
    body = await read_body(request, MAX_BODY)
    if len(body) > MAX_BODY:
        return _error_reply(f"the body is larger than the limit of {MAX_BODY >> 20} MB", 413)

    if query := request.scope["query_string"]:
        path += b"?" + query
    forwarded = httpx2.Request(
        request.method,
        _with_path(upstream, path),
        headers=_end_to_end_headers(request.headers.raw),
        content=body,
    )
    try:
        return await transport.handle_async_request(forwarded)
    except httpx2.RequestError as error:
        status = 504 if isinstance(error, httpx2.TimeoutException) else 502
        return _error_reply(f"no usable reply from {upstream.netloc.decode()} ({type(error).__name__})", status)


@lru_cache(maxsize=16)  # parsing a URL is slow, and an agent asks for the same few
def _with_path(url: httpx2.URL, raw_path: bytes) -> httpx2.URL:
    return url.copy_with(raw_path=raw_path)


def asks_for_websocket(request: Request) -> bool:
    """Tell whether a request is the handshake of a WebSocket."""
    return "websocket" in request.headers.get("upgrade", "").lower()


def upstream_path(path: bytes, base: bytes) -> bytes | None:
    """Return the path to ask upstream for, given the upstream URL's own path. Return None if we do not serve it."""
    base = base.rstrip(b"/")
    # An Azure client adds /openai/ to its azure_endpoint, which may be our address with or without /v1.
    path_without_v1 = path.removeprefix(b"/v1")
    if not path_without_v1.startswith(b"/openai/"):
        return base + path_without_v1 if path.startswith(b"/v1/") else None

    for azure_base in (b"/openai/v1", b"/openai"):
        if base.endswith(azure_base):
            return base.removesuffix(azure_base) + path_without_v1
    if base.endswith(b"/v1"):  # an endpoint with OpenAI's own paths, such as the stand-in
        return base + path_without_v1.removeprefix(b"/openai").removeprefix(b"/v1")
    return base + path_without_v1


def _end_to_end_headers(headers: RawHeaders) -> RawHeaders:
    """Remove the hop-by-hop headers: the standard ones, and any that the Connection header names."""
    dropped = set(_HOP_BY_HOP)
    for name, value in headers:
        if name.lower() == b"connection":
            dropped.update(option.strip() for option in value.lower().split(b","))
        elif name.lower() == b"transfer-encoding":
            dropped.add(b"content-length")  # a message that has both is read by its chunks (RFC 9112, section 6.3)
    return [(name, value) for name, value in headers if name.lower() not in dropped]


def _error_reply(cause: str, status: int) -> httpx2.Response:
    log.warning("%s: %s", "failed" if status >= 500 else "refused", cause)
    return error_response(f"PTC Lab proxy: {cause}", status)
