"""Serves one connection of the stand-in on a real WebSocket.

The requests of one lane are handled in order. Different lanes run at the same time, so their events may interleave.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress

from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from . import limits
from .api import StandIn
from .socket_connection import ClientMessage, Connection, SocketReply


async def serve_connection(api: StandIn, connection: Connection, socket: WebSocket) -> None:
    """Accept a socket, and reply to its messages until one side closes it."""
    # An asyncio lock is given out in the order in which it was asked for, which keeps each lane in order.
    lane_locks: defaultdict[str | None, asyncio.Lock] = defaultdict(asyncio.Lock)
    in_flight = asyncio.Semaphore(limits.SOCKET_RESPONSES_IN_FLIGHT)

    async def reply_to(message: ClientMessage) -> None:
        async with lane_locks[message.lane], in_flight:
            if _is_open(socket):
                # This blocks while a program runs. On a thread, it delays neither other lanes nor pings.
                reply = await run_in_threadpool(api.handle_message, connection, message)
                await _send(socket, reply)

    await socket.accept()
    async with asyncio.TaskGroup() as replies:
        while True:
            frame = await socket.receive()
            if frame["type"] == "websocket.disconnect":
                break
            data = frame.get("text")
            if data is None:
                data = frame["bytes"]
            replies.create_task(reply_to(connection.read(data)))


async def _send(socket: WebSocket, reply: SocketReply) -> None:
    """Send a reply, or as much of it as can be sent before the client or another lane closes the socket."""
    with suppress(WebSocketDisconnect):
        for event in reply.events:
            if _is_open(socket):
                await socket.send_text(to_json(event).decode())
        if reply.close is not None and _is_open(socket):
            await socket.close(reply.close.code, reply.close.reason)


def _is_open(socket: WebSocket) -> bool:
    return socket.client_state is WebSocketState.CONNECTED and socket.application_state is WebSocketState.CONNECTED
