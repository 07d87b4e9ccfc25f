"""Sends a request again after a temporary failure.

The repair needs this for a request that it makes in the middle of a stream. The agent's client has had its status 200
by then, so it would not retry.
"""

import time
from contextlib import suppress

import anyio
import httpx2

WAITS_IN_SECONDS = (0.5, 1.0)
"""How long to wait before each retry, unless the reply's Retry-After header asks for a minute or less."""
_LONGEST_WAIT_IN_SECONDS = 60


def send_with_retries(transport: httpx2.BaseTransport, request: httpx2.Request) -> httpx2.Response:
    """Send a request, and retry twice after a temporary failure. Return the last reply, or raise the last error."""
    for seconds in WAITS_IN_SECONDS:
        with suppress(httpx2.TransportError):
            reply = transport.handle_request(request)
            if not _is_retryable(reply):
                return reply
            seconds = _seconds_to_wait(reply, default=seconds)
            reply.read()  # this closes it, and a recording gets the error's message
        time.sleep(seconds)
    return transport.handle_request(request)


async def send_with_retries_async(transport: httpx2.AsyncBaseTransport, request: httpx2.Request) -> httpx2.Response:
    """Do as `send_with_retries` does, on an async transport."""
    for seconds in WAITS_IN_SECONDS:
        with suppress(httpx2.TransportError):
            reply = await transport.handle_async_request(request)
            if not _is_retryable(reply):
                return reply
            seconds = _seconds_to_wait(reply, default=seconds)
            await reply.aread()
        await anyio.sleep(seconds)
    return await transport.handle_async_request(request)


def _is_retryable(reply: httpx2.Response) -> bool:
    if reply.headers.get("x-should-retry") == "false":  # OpenAI's own header
        return False
    return reply.status_code in (408, 409, 429) or reply.status_code >= 500


def _seconds_to_wait(reply: httpx2.Response, *, default: float) -> float:
    try:
        seconds = float(reply.headers.get("retry-after", ""))
    except ValueError:
        return default
    return seconds if 0 <= seconds <= _LONGEST_WAIT_IN_SECONDS else default
