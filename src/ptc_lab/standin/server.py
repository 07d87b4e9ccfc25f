"""The ASGI application that serves a stand-in over HTTP.

This is the only module of the stand-in that imports starlette. Import it only where a server is needed.
"""

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ..http.server import WEB_PAGE_REJECTION, is_from_web_page, read_body
from ..transcript.secrets import find_credentials
from . import limits
from .api import Reply, StandIn, refusal_reply
from .errors import stand_in_refusal


def application(api: StandIn) -> ASGIApp:
    """Return an ASGI application that passes each HTTP request to `api`."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            reply = await _handle(api, Request(scope, receive))
        except ClientDisconnect:
            return
        response = Response(reply.body, reply.status, media_type=reply.media_type)
        await response(scope, receive, send)

    return app


async def _handle(api: StandIn, request: Request) -> Reply:
    """Check the request's headers, read its body, and return the stand-in's reply."""
    if is_from_web_page(request):
        return refusal_reply(stand_in_refusal(WEB_PAGE_REJECTION, status=403))
    content_type = request.headers.get("content-type", "")
    if request.method == "POST" and not content_type.startswith("application/json"):
        return refusal_reply(stand_in_refusal("send the body with Content-Type: application/json"))

    body = await read_body(request, limits.BODY_BYTES)
    query = request.scope["query_string"].decode("latin-1")
    credentials = find_credentials(request.headers.items(), f"?{query}")
    # `handle` blocks while a program runs. On a thread, it does not delay other requests.
    return await run_in_threadpool(
        api.handle, method=request.method, path=request.scope["path"], body=body, credentials=credentials
    )
