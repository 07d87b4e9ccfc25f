"""The ASGI application that serves a stand-in over HTTP and over WebSockets.

This module imports starlette, which is slow. Import it only where a server is needed.
"""

from collections.abc import Collection

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket

from ..http.server import WEB_PAGE_REJECTION, is_from_web_page, read_body
from ..transcript.format import retry_count_of
from ..transcript.secrets import find_credentials
from . import limits
from .api import Reply, StandIn, refusal_reply
from .errors import Refusal, stand_in_refusal
from .socket_server import serve_connection


def application(api: StandIn) -> ASGIApp:
    """Return an ASGI application that passes each request to `api`.

    For its WebSocket to work, serve it with `serve_in_background(..., websockets=True)`.
    """

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await _handle_socket(api, WebSocket(scope, receive, send))
            return
        try:
            reply = await _handle(api, Request(scope, receive))
        except ClientDisconnect:
            return
        await _to_response(reply)(scope, receive, send)

    return app


async def _handle(api: StandIn, request: Request) -> Reply:
    """Check the request's headers, read its body, and return the stand-in's reply."""
    if is_from_web_page(request):
        return refusal_reply(stand_in_refusal(WEB_PAGE_REJECTION, status=403))
    content_type = request.headers.get("content-type", "")
    if request.method == "POST" and not content_type.startswith("application/json"):
        return refusal_reply(stand_in_refusal("send the body with Content-Type: application/json"))

    body = await read_body(request, limits.BODY_BYTES)
    # `handle` blocks while a program runs. On a thread, it does not delay other requests.
    return await run_in_threadpool(
        api.handle,
        method=request.method,
        path=request.scope["path"],
        body=body,
        credentials=_credentials(request),
        retry_count=retry_count_of(request.headers.items()),
    )


async def _handle_socket(api: StandIn, socket: WebSocket) -> None:
    """Check a socket's handshake, and then serve it. A refused handshake gets an HTTP error."""
    try:
        # A browser lets any page open a socket to any address, so this check is all that keeps pages out.
        if is_from_web_page(socket):
            raise stand_in_refusal(WEB_PAGE_REJECTION, status=403)
        connection = api.connect(socket.scope["path"], _credentials(socket))
    except Refusal as refusal:
        await socket.send_denial_response(_to_response(refusal_reply(refusal)))
        return
    await serve_connection(api, connection, socket)


def _credentials(request: HTTPConnection) -> Collection[str]:
    query = request.scope["query_string"].decode("latin-1")
    return find_credentials(request.headers.items(), f"?{query}")


def _to_response(reply: Reply) -> Response:
    return Response(reply.body, reply.status, media_type=reply.media_type)
