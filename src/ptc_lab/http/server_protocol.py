"""Lets our servers read the requests of a client that offers HTTP/2, as Java's `HttpClient` does by default.

Such a request has the header `Upgrade: h2c`. A server may ignore the offer, but uvicorn's parser stops at the end of
the headers, and the request's body is lost. So we parse the request again, without that header.
"""

import sys

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class IgnoresHttp2Offers(HttpToolsProtocol):
    """uvicorn's HTTP/1.1 protocol. We override its hooks for WebSockets, to catch `Upgrade: h2c` too."""

    def data_received(self, data: bytes) -> None:
        """Read the next bytes from the client."""
        self._latest_data = data
        super().data_received(data)

    def _offers_other_protocol(self) -> bool:
        return any(name == b"upgrade" and value.lower() != b"websocket" for name, value in self.headers)

    def _should_upgrade(self) -> bool:
        return self._offers_other_protocol() or super()._should_upgrade()

    def _unsupported_upgrade_warning(self) -> None:
        """Say nothing. uvicorn would advise installing a WebSocket library, but the proxy gives the real reason."""

    def handle_websocket_upgrade(self) -> None:
        """Parse an offer again without its Upgrade header. Leave a WebSocket to uvicorn."""
        error = sys.exception()  # uvicorn calls this method while it handles the parser's error
        if not self._offers_other_protocol() or not isinstance(error, httptools.HttpParserUpgrade):
            super().handle_websocket_upgrade()
            return

        (end_of_headers,) = error.args
        lines = [b"%s %s HTTP/1.1" % (self.parser.get_method(), self.url)]
        lines += [name + b": " + value for name, value in self.headers if name != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"\r\n".join(lines) + b"\r\n\r\n" + self._latest_data[end_of_headers:])
