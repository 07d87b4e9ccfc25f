"""A run's WebSocket, blocking or async: it is opened with the client's `responses.connect`, and has time limits.

Messages go out and come in as plain JSON text, since the `openai` package's event models would cost more CPU than the
rest of the loop. `websockets` answers the server's pings by itself, on its own thread or on the event loop.

The stand-in's in-process client also has `responses.connect`. Its connection has no network under it, so the parts of
this module that watch and cut a network connection do nothing there.
"""

import asyncio
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from typing import Any

import httpx2
import openai

from ..transcript.secrets import find_credentials
from ..wire.json_values import Json
from .endpoints import Endpoint
from .options import Options
from .socket_errors import handshake_error, transfer_error

_CLOSE_SECONDS = 1.0
"""How long to wait for the server to confirm that the socket is closed."""


class _Socket:
    """What the blocking and the async socket share. Their methods raise only `openai` errors."""

    def __init__(self, options: Options, secrets: set[str]) -> None:
        self._options = options
        self._secrets = secrets
        self._endpoint: Endpoint | None = None
        """The endpoint that the socket is open to. It is None if the socket is closed or aborted."""
        self._connection: Any = None
        """What `responses.connect` gave."""
        self._network_connection: Any = None
        """The `websockets` connection inside that, if there is one."""
        self._read_timeout: float | None = None

    def is_open_to(self, endpoint: Endpoint) -> bool:
        """Tell whether a request to this endpoint can use the socket as it is."""
        return self._endpoint is endpoint

    def _connect(self, endpoint: Endpoint, headers: Mapping[str, Any], create_connection: Callable[..., Any]) -> Any:
        """Return the context manager that opens the connection."""
        client: Any = endpoint.client
        given = self._options.timeout
        timeout = httpx2.Timeout(client.timeout if isinstance(given, openai.NotGiven) else given)
        self._read_timeout = timeout.read
        settings: Json = {
            "use_sdk_errors": True,
            "open_timeout": timeout.connect,
            "close_timeout": _CLOSE_SECONDS,
            "max_queue": None,  # a full queue would stop the reading, and so the answers to pings
            "create_connection": create_connection,
        }
        query = self._options.extra_query or {}
        return client.responses.connect(extra_headers=headers, extra_query=query, websocket_connection_options=settings)

    @contextmanager
    def _handshake(self, endpoint: Endpoint) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._note_credentials(endpoint)
            raise handshake_error(error, self._secrets) from None
        self._note_credentials(endpoint)

    def _note_credentials(self, endpoint: Endpoint) -> None:
        """Learn the credentials that were really sent. A client may fetch a new token for each handshake."""
        if sent := getattr(self._network_connection, "request", None):
            self._secrets |= find_credentials(sent.headers.raw_items(), sent.path)
        else:  # the handshake failed early, or the stand-in is in this process
            self._secrets |= find_credentials([("api-key", endpoint.client.api_key)])


class BlockingSocket(_Socket):
    """The socket of `run` and `resume`."""

    def __init__(self, options: Options, secrets: set[str]) -> None:
        super().__init__(options, secrets)
        self._cleanup = ExitStack()
        self._watchdog = _Watchdog()

    def open(self, endpoint: Endpoint, headers: Mapping[str, Any]) -> None:
        """Close the socket if it is open, and connect to this endpoint."""
        self.close()
        self._watchdog = _Watchdog()
        with self._handshake(endpoint):
            self._connection = self._cleanup.enter_context(self._connect(endpoint, headers, self._create_connection))
        if self._network_connection is not None and self._read_timeout is not None:
            self._cleanup.callback(self._watchdog.stop)
            self._watchdog.start(self._read_timeout, on_timeout=self.abort)
        self._endpoint = endpoint

    def _create_connection(self, *arguments: Any, **keywords: Any) -> Any:
        from websockets.sync.client import ClientConnection

        self._network_connection = ClientConnection(*arguments, **keywords)
        return self._network_connection

    def send(self, message: str) -> None:
        """Send one message. If this raises, the endpoint has not received the whole of it."""
        self._within_timeout(self._connection.send_raw, message)

    def receive(self) -> bytes:
        """Wait for the next message."""
        message: bytes = self._within_timeout(self._connection.recv_bytes)
        return message

    def _within_timeout(self, transfer: Callable[..., Any], *arguments: object) -> Any:
        self._watchdog.waiting_since = time.monotonic()
        try:
            return transfer(*arguments)
        except Exception as error:
            raise transfer_error(TimeoutError() if self._watchdog.has_fired else error, self._secrets) from None
        finally:
            self._watchdog.waiting_since = None

    def abort(self) -> None:
        """Cut the connection without waiting for the server. This also wakes a thread that is blocked on it."""
        self._endpoint = None
        if connection := self._network_connection:
            # Behind an HTTPS proxy, `websockets` wraps the real socket, and keeps it as `ssl_socket`.
            tcp_socket = getattr(connection.socket, "ssl_socket", connection.socket)
            # Call the base class's `shutdown`. `SSLSocket.shutdown` would first turn encryption off, and a thread that
            # is still sending could then send plain text.
            with suppress(OSError):
                socket.socket.shutdown(tcp_socket, socket.SHUT_RDWR)

    def close(self) -> None:
        """Close the socket, if it is open. A failure to do so must not hide the run's result."""
        with suppress(Exception):
            self._cleanup.close()
        self._endpoint = self._connection = self._network_connection = None


class AsyncSocket(_Socket):
    """The socket of `arun` and `aresume`. `BlockingSocket` describes each method."""

    def __init__(self, options: Options, secrets: set[str]) -> None:
        super().__init__(options, secrets)
        self._cleanup = AsyncExitStack()

    async def open(self, endpoint: Endpoint, headers: Mapping[str, Any]) -> None:
        """Close the socket if it is open, and connect to this endpoint."""
        await self.aclose()
        with self._handshake(endpoint):
            manager = self._connect(endpoint, headers, self._create_connection)
            self._connection = await self._cleanup.enter_async_context(manager)
        self._endpoint = endpoint

    def _create_connection(self, *arguments: Any, **keywords: Any) -> Any:
        from websockets.asyncio.client import ClientConnection

        self._network_connection = ClientConnection(*arguments, **keywords)
        return self._network_connection

    async def send(self, message: str) -> None:
        """Send one message."""
        await self._within_timeout(self._connection.send_raw, message)

    async def receive(self) -> bytes:
        """Wait for the next message."""
        message: bytes = await self._within_timeout(self._connection.recv_bytes)
        return message

    async def _within_timeout(self, transfer: Callable[..., Any], *arguments: object) -> Any:
        try:
            async with asyncio.timeout(self._read_timeout):
                return await transfer(*arguments)
        except Exception as error:
            raise transfer_error(error, self._secrets) from None

    def abort(self) -> None:
        """Cut the connection without waiting for the server."""
        self._endpoint = None
        if transport := getattr(self._network_connection, "transport", None):
            transport.abort()

    async def aclose(self) -> None:
        """Close the socket, if it is open."""
        with suppress(Exception):
            await self._cleanup.aclose()
        self._endpoint = self._connection = self._network_connection = None


class _Watchdog:
    """A thread that ends a wait which takes too long. The blocking `send_raw` and `recv_bytes` take no timeout."""

    def __init__(self) -> None:
        self.waiting_since: float | None = None
        """When the current wait began, or None between two waits."""
        self.has_fired = False
        self._stopped = threading.Event()

    def start(self, timeout: float, on_timeout: Callable[[], None]) -> None:
        threading.Thread(target=self._watch, args=(timeout, on_timeout), name="ptc-lab socket", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self, timeout: float, on_timeout: Callable[[], None]) -> None:
        remaining = timeout
        while not self._stopped.wait(min(remaining, threading.TIMEOUT_MAX)):
            since = self.waiting_since
            remaining = timeout if since is None else since + timeout - time.monotonic()
            if remaining <= 0:
                self.has_fired = True
                on_timeout()
                return
