"""The repair as a server on 127.0.0.1, for any language and any version of `openai`."""

from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager

import httpx2
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Mount
from starlette.types import ASGIApp, Receive, Scope, Send

from ..wire.errors import PTCError
from .layers import Wrap, async_client
from .repair import File, layers, refusal
from .server import NOT_FOR_PAGES, body_of, is_from_a_page, listening

MAX_BODY = 64 * 2**20
TIMEOUT = httpx2.Timeout(900, connect=10)
_ONE_HOP = {b"connection", b"keep-alive", b"transfer-encoding", b"te", b"trailer", b"upgrade", b"expect", b"host"}
_ONE_HOP |= {b"proxy-authorization", b"proxy-authenticate", b"proxy-connection"}


@contextmanager
def serve(
    upstream: str, programmatic: Collection[str] = (), state: File = None, record: File = None, port: int = 0
) -> Iterator[str]:
    """Yields the `base_url` to give the agent. `upstream` is the one that it had."""
    with listening(application(_checked(upstream), layers(programmatic, state, record)), port, lifespan=True) as url:
        yield url


def _checked(upstream: str) -> httpx2.URL:
    try:
        url = httpx2.URL(upstream)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        raise PTCError("--upstream: expected a base URL such as https://api.openai.com/v1, with no user and no query")
    return url


def application(upstream: httpx2.URL, wrap: Wrap) -> ASGIApp:
    # A proxy that the environment names could not reach this machine's own port.
    client = async_client(wrap, follow_redirects=False, trust_env=upstream.host != "127.0.0.1")

    async def forward(request: Request) -> httpx2.Response:
        path: bytes = request.scope["raw_path"]
        if is_from_a_page(request):
            return refusal(f"PTC Lab proxy: {NOT_FOR_PAGES}", 403)
        if not path.startswith(b"/v1/") or ".." in request.scope["path"].split("/"):
            return refusal("PTC Lab proxy: it serves only what is under /v1/. Does base_url end in /v1?", 404)
        if "upgrade" in request.headers and "websocket" in request.headers["upgrade"].lower():
            return refusal("PTC Lab proxy: it does not carry WebSockets. Use HTTP", 426)
        if len(body := await body_of(request, MAX_BODY)) > MAX_BODY:
            return refusal(f"PTC Lab proxy: the body is larger than the limit of {MAX_BODY >> 20} MB", 413)
        query = request.scope["query_string"]
        url = upstream.copy_with(raw_path=upstream.raw_path.rstrip(b"/") + path[3:] + (query and b"?" + query))
        headers = [(name, value) for name, value in request.headers.raw if name not in _ONE_HOP]
        sent = httpx2.Request(
            request.method, url, headers=headers, content=body, extensions={"timeout": TIMEOUT.as_dict()}
        )
        try:
            return await client.send(sent, stream=True)
        except httpx2.RequestError as error:
            status = 504 if isinstance(error, httpx2.TimeoutException) else 502
            return refusal(f"PTC Lab proxy: no answer from {upstream.host} ({type(error).__name__})", status)
        finally:
            client.cookies.clear()

    async def relay(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            reply = await forward(Request(scope, receive))
        except ClientDisconnect:
            return
        async with aclosing(reply):
            status, whole = reply.status_code, reply.is_stream_consumed
            response = Response(reply.content, status) if whole else StreamingResponse(reply.aiter_raw(), status)
            response.raw_headers = [(name, value) for name, value in reply.headers.raw if name.lower() not in _ONE_HOP]
            await response(scope, receive, send)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with client:
            yield

    return Starlette(routes=[Mount("", relay)], lifespan=lifespan)
