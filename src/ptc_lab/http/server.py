"""What the stand-in and the proxy share: a port on 127.0.0.1 that web pages cannot use."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import Request
from starlette.types import ASGIApp

NOT_FOR_PAGES = "it answers programs on this machine, not web pages"


def is_from_a_page(request: Request) -> bool:
    """A page's POST always has an Origin, and its GET a Sec-Fetch-Site. One that rebinds its own name to us still
    sends that name as Host."""
    host = request.headers.get("host", "").split(":")[0]
    return "origin" in request.headers or "sec-fetch-site" in request.headers or host not in ("127.0.0.1", "localhost")


async def body_of(request: Request, limit: int) -> bytes:
    """Reading stops once it is over the limit."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            break
    return bytes(body)


@contextmanager
def listening(app: ASGIApp, port: int = 0, *, lifespan: bool = False) -> Iterator[str]:
    """Serve on a thread until the block ends. Yields the base URL."""
    import uvicorn  # slow to import, and a notebook serves nothing

    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            date_header=False,
            lifespan="on" if lifespan else "off",
            ws="none",
            timeout_graceful_shutdown=3,
        )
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
