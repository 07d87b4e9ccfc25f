"""Runs a web server on 127.0.0.1, for the stand-in and the proxy.

Any web page that is open in the user's browser can send requests to 127.0.0.1. Both servers reject those.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import HTTPConnection, Request
from starlette.types import ASGIApp

WEB_PAGE_REJECTION = "it accepts requests from software on this machine, but not from web pages"

_LOCAL_HOST_NAMES = ("127.0.0.1", "localhost")
_STARTUP_POLL_SECONDS = 0.005
_PING_SECONDS = 20.0
"""How often a WebSocket is pinged, and how long its client has to answer."""


def is_from_web_page(request: HTTPConnection) -> bool:
    """Tell whether a request, or the handshake of a WebSocket, comes from a web page in a browser."""
    # A browser adds Origin to every POST and every handshake, and Sec-Fetch-Site to a GET as well.
    if "origin" in request.headers or "sec-fetch-site" in request.headers:
        return True
    # A page that points its own domain at 127.0.0.1 (DNS rebinding) still sends that domain as Host.
    host_name, _, _ = request.headers.get("host", "").partition(":")
    return host_name not in _LOCAL_HOST_NAMES


async def read_body(request: Request, limit: int) -> bytes:
    """Read a request's body, but stop once it is longer than `limit`. The caller must check the length."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            break
    return bytes(body)


@contextmanager
def serve_in_background(
    app: ASGIApp, port: int = 0, *, lifespan: bool = False, websockets: bool = False
) -> Iterator[str]:
    """Serve an application on a background thread until the block ends, and yield its base URL, which ends in /v1.

    With port 0, the system chooses a free port. With `lifespan`, the application's startup and shutdown code is run.
    Without `websockets`, the application gets the handshake of a WebSocket as an ordinary HTTP request.
    """
    import uvicorn  # it is slow to import, and a notebook never starts a server

    from .server_protocol import IgnoresHttp2Offers

    config = uvicorn.Config(
        app,
        http=IgnoresHttp2Offers,
        log_config=None,
        access_log=False,
        server_header=False,
        date_header=False,
        proxy_headers=False,
        lifespan="on" if lifespan else "off",
        ws="websockets-sansio" if websockets else "none",
        ws_ping_interval=_PING_SECONDS,
        ws_ping_timeout=_PING_SECONDS,
        ws_per_message_deflate=False,  # on one machine, compressing only costs time
        timeout_graceful_shutdown=3,
    )
    server = uvicorn.Server(config)

    with socket.create_server(("127.0.0.1", port)) as listener:
        # Without TCP_NODELAY, each reply waits 40 ms for the client to acknowledge its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _, actual_port = listener.getsockname()
        thread = threading.Thread(target=server.run, kwargs={"sockets": [listener]}, daemon=True)
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(_STARTUP_POLL_SECONDS)
            yield f"http://127.0.0.1:{actual_port}/v1"
        finally:
            server.should_exit = True
            thread.join()
