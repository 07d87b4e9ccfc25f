"""Makes `client.responses.connect()` reach a stand-in inside this process, without a socket.

The connection is `openai`'s own. Only the socket below it is replaced, by an object that passes each message straight
to the stand-in. `openai` has no public way to do that, so this module overrides a few of its private methods.

A page of the site has no `websockets` package, so the sync connection must work without it.
"""

import asyncio
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import openai
from openai.resources.responses.responses import (
    AsyncResponses,
    AsyncResponsesConnectionManager,
    Responses,
    ResponsesConnection,
    ResponsesConnectionManager,
)
from pydantic_core import to_json

from ..transcript.secrets import find_credentials
from ..wire.errors import PTCError
from .in_process import StandInTransport
from .socket_connection import SOCKET_PATH, Close

try:
    from websockets.exceptions import ConnectionClosed, ConnectionClosedError, ConnectionClosedOK
    from websockets.frames import Close as CloseFrame

    def _closed_error(close: Close) -> Exception:
        """Return the exception that a real socket raises once it is closed."""
        frame = CloseFrame(close.code, close.reason)
        if close.code in _NORMAL_CLOSE_CODES:
            return ConnectionClosedOK(frame, frame, rcvd_then_sent=True)
        return ConnectionClosedError(frame, frame, rcvd_then_sent=True)

except ImportError:

    class ConnectionClosed(ConnectionError):  # type: ignore[no-redef]
        """Takes the place of `websockets.ConnectionClosed` where that package is missing."""

    def _closed_error(close: Close) -> Exception:
        return ConnectionClosed(f"the socket was closed with code {close.code}. {close.reason}")  # type: ignore


__all__ = ["AsyncInProcessResponses", "ConnectionClosed", "InProcessResponses"]

_NORMAL_CLOSE_CODES = (1000, 1001)


class InProcessResponses(Responses):
    """The `responses` of a client whose stand-in is inside this process."""

    def connect(self, *arguments: Any, **options: Any) -> ResponsesConnectionManager:
        """Return what `openai` returns, except that its connection has no real socket."""
        manager = super().connect(*arguments, **options)
        manager.__class__ = _Manager
        assert isinstance(manager, _Manager)
        manager.client = self._client
        return manager


class AsyncInProcessResponses(AsyncResponses):
    """The async form of `InProcessResponses`."""

    def connect(self, *arguments: Any, **options: Any) -> AsyncResponsesConnectionManager:
        """Return what `openai` returns, except that its connection has no real socket."""
        manager = super().connect(*arguments, **options)
        manager.__class__ = _AsyncManager
        assert isinstance(manager, _AsyncManager)
        manager.client = self._client
        return manager


class _InProcessSocket:
    """Takes the place of a `websockets` connection. A message is handled as it is sent, and its events then wait."""

    def __init__(self, client: openai.OpenAI | openai.AsyncOpenAI, query: Mapping[str, object], headers: Any) -> None:
        transport = client._client._transport
        if not isinstance(transport, StandInTransport):
            raise PTCError(
                "this client's `http_client` was replaced, so its socket cannot find the stand-in. A socket does not "
                "pass through `http_client`. Use the client as `standin.client()` returned it, or use `standin.serve()`"
            )
        self._api = transport.api
        self._connection = self._api.connect(SOCKET_PATH, _credentials(client, query, headers))
        self._frames: deque[bytes] = deque()
        self._close: Close | None = None

    @property
    def is_idle(self) -> bool:
        """Whether the socket is open and has no event to receive."""
        return not self._frames and self._close is None

    def send(self, data: str | bytes) -> None:
        if self._close is not None:
            raise _closed_error(self._close)
        reply = self._api.handle_message(self._connection, self._connection.read(data))
        self._frames.extend(to_json(event) for event in reply.events)
        self._close = reply.close

    def recv(self) -> bytes:
        if self._frames:
            return self._frames.popleft()
        if self._close is not None:
            raise _closed_error(self._close)
        raise PTCError(
            "the socket has no more events, so a real one would wait here forever. "
            "Stop reading at `response.completed` or `error`, and send the next request"
        )

    def close(self, code: int = 1000, reason: str = "") -> None:
        if self._close is None:
            self._close = Close(code, reason)


class _AsyncSocket:
    """The async form of `_Socket`. Its `recv` waits, because another task may still send a request."""

    def __init__(self, socket: _InProcessSocket) -> None:
        self._socket = socket
        self._changed = asyncio.Event()

    async def send(self, data: str | bytes) -> None:
        self._socket.send(data)
        self._changed.set()

    async def recv(self, decode: bool = False) -> bytes:
        while self._socket.is_idle:
            self._changed.clear()
            await self._changed.wait()
        return self._socket.recv()

    async def close(self, code: int = 1000, reason: str = "") -> None:
        self._socket.close(code, reason)
        self._changed.set()


class _Connection(ResponsesConnection):
    """`openai`'s connection, with its own version of the two methods that import `websockets`."""

    def recv_bytes(self) -> bytes:
        socket: Any = self._connection
        frame: bytes = socket.recv()
        return frame

    def _iter_events(self) -> Iterator[Any]:
        while True:
            try:
                yield self.recv()
            except ConnectionClosed as error:
                if self._intentionally_closed:
                    return
                if not self._reconnect(error):
                    raise


class _Manager(ResponsesConnectionManager):
    client: openai.OpenAI

    def __enter__(self) -> ResponsesConnection:
        connection = super().__enter__()
        connection.__class__ = _Connection
        return connection

    enter = __enter__

    def _connect_ws(self, extra_query: Any, extra_headers: Any) -> Any:
        self.client._refresh_api_key()  # a real handshake also fetches the key, if that is a function
        return _InProcessSocket(self.client, extra_query, extra_headers)


class _AsyncManager(AsyncResponsesConnectionManager):
    client: openai.AsyncOpenAI

    async def _connect_ws(self, extra_query: Any, extra_headers: Any) -> Any:
        await self.client._refresh_api_key()
        return _AsyncSocket(_InProcessSocket(self.client, extra_query, extra_headers))


def _credentials(client: openai.OpenAI | openai.AsyncOpenAI, query: Any, extra_headers: Any) -> set[str]:
    """Return the secrets that the handshake of a real socket would carry."""
    headers = []
    for name, value in {**client.auth_headers, **client.default_headers, **extra_headers}.items():
        if isinstance(value, str):  # `openai` marks a header to leave out with an object
            headers.append((name, value))
    parameters: dict[str, Any] = {**client.default_query, **query}
    query_text = client.qs.stringify(parameters)
    return set(find_credentials(headers, f"?{query_text}"))
