"""The stand-in on a port of 127.0.0.1."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ..http.server import NOT_FOR_PAGES, body_of, is_from_a_page
from ..transcript.secrets import credentials_in
from . import limits
from .api import Reply, StandIn, refused
from .errors import ours


def application(api: StandIn) -> ASGIApp:
    async def answer(request: Request) -> Reply:
        if is_from_a_page(request):
            return refused(ours(NOT_FOR_PAGES, status=403))
        if request.method == "POST" and not request.headers.get("content-type", "").startswith("application/json"):
            return refused(ours("send the body with Content-Type: application/json"))
        body = await body_of(request, limits.BODY)
        query = request.scope["query_string"].decode("latin-1")
        credentials = credentials_in(request.headers.items(), f"?{query}")
        return await run_in_threadpool(api.handle, request.method, request.scope["path"], body, credentials)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            reply = await answer(Request(scope, receive))
        except ClientDisconnect:
            return
        await Response(reply.body, reply.status, media_type=reply.media_type)(scope, receive, send)

    return app
