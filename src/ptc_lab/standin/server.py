"""The stand-in on a port of 127.0.0.1."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from . import limits
from .api import Reply, StandIn, refused
from .refusals import ours


def application(api: StandIn) -> ASGIApp:
    async def answer(request: Request) -> Reply:
        # A page's POST always has an Origin, and one that rebinds its own name to us still sends that name as Host.
        host = request.headers.get("host", "").split(":")[0]
        if "origin" in request.headers or host not in ("127.0.0.1", "localhost"):
            return refused(ours("it answers programs on this machine, not web pages", status=403))
        if request.method == "POST" and not request.headers.get("content-type", "").startswith("application/json"):
            return refused(ours("send the body with Content-Type: application/json"))
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > limits.BODY:
                break
        return await run_in_threadpool(api.handle, request.method, request.scope["path"], bytes(body))

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            reply = await answer(Request(scope, receive))
        except ClientDisconnect:
            return
        await Response(reply.body, reply.status, media_type=reply.media_type)(scope, receive, send)

    return app


@contextmanager
def listening(app: ASGIApp, port: int = 0) -> Iterator[str]:
    """Serve on a thread until the block ends. Yields the base URL."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
        config = uvicorn.Config(app, log_config=None, lifespan="off", ws="none", timeout_graceful_shutdown=3)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.005)
            yield url
        finally:
            server.should_exit = True
            thread.join()
