"""Lets our servers read the requests of a client that offers HTTP/2, as Java's `HttpClient` does by default.

Such a request has the header `Upgrade: h2c`. A server may ignore that, but uvicorn's fast parser, httptools, then drops
the request's body. Its other parser, h11, does not.
"""

import re

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_OFFER_OF_HTTP2 = re.compile(rb"\r\nupgrade: *h2c", re.IGNORECASE)


class FastProtocol(HttpToolsProtocol):
    """Reads a connection with httptools, unless its first request offers HTTP/2. Then h11 takes over."""

    def data_received(self, data: bytes) -> None:
        """Read the next bytes from the client."""
        is_first_request = self.cycle is None
        if not (is_first_request and _OFFER_OF_HTTP2.search(data)):
            super().data_received(data)
            return
        self._unset_keepalive_if_required()
        self.connections.discard(self)
        protocol = _QuietH11Protocol(self.config, self.server_state, self.app_state)
        protocol.connection_made(self.transport)
        self.transport.set_protocol(protocol)
        protocol.data_received(data)


class _QuietH11Protocol(H11Protocol):
    def _unsupported_upgrade_warning(self) -> None:
        """Say nothing. uvicorn would warn about every request, and advise installing a WebSocket library."""
