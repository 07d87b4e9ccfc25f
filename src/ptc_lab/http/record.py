"""A transport that appends each Responses or Chat Completions exchange to a transcript. Bodies only."""

import logging
import os
from functools import partial
from typing import Any, Unpack

import httpx2

from ..transcript.bodies import http_exchange, parse
from ..transcript.format import append, prepare
from ..transcript.http_archives import is_api_call, is_fetch, is_finished
from ..transcript.secrets import clean_error, credentials_in
from ..wire.errors import ParseError
from ..wire.json_values import Json
from .body_copy import tapped
from .transports import ClientOptions, Layer, Transport, async_client, client

_log = logging.getLogger(__name__)


def recording(path: str | os.PathLike[str], **options: Unpack[ClientOptions]) -> httpx2.Client:
    """For `OpenAI(http_client=...)`. Options go to the HTTP client."""
    return client(partial(RecordingTransport, path=path), **options)


def async_recording(path: str | os.PathLike[str], **options: Unpack[ClientOptions]) -> httpx2.AsyncClient:
    """For `AsyncOpenAI(http_client=...)`."""
    return async_client(partial(RecordingTransport, path=path), **options)


class RecordingTransport(Layer):
    def __init__(self, inner: Transport, path: str | os.PathLike[str]) -> None:
        super().__init__(inner)
        self.path = prepare(path)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        sent = request.read() if is_api_call(request.method, str(request.url)) else None
        return self._watch(request, sent, self.inner.handle_request(request))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        sent = await request.aread() if is_api_call(request.method, str(request.url)) else None
        return self._watch(request, sent, await self.inner.handle_async_request(request))

    def _watch(self, request: httpx2.Request, sent: bytes | None, response: httpx2.Response) -> httpx2.Response:
        if response.has_redirect_location or (sent is None and not is_fetch(request.method, str(request.url))):
            return response
        secrets = credentials_in(request.headers.multi_items(), str(request.url))
        return tapped(response, partial(self._write, sent=sent, status=response.status_code, secrets=secrets))

    def _write(self, body: str, *, sent: bytes | None, status: int, secrets: set[str]) -> None:
        try:
            request = None if sent is None else _request_in(sent)
            line: Any = http_exchange(request, body, status, "response", secrets=secrets)
            if sent is not None and request is None:
                line["damage"] = "the request's body is not a JSON object"
            if sent is not None or _ends_background_run(line["response"]):
                append(self.path, line)
        except Exception as error:  # the response is paid for, and the caller gets it whatever happens here
            _log.error("An exchange was not recorded in %s: %s", self.path, clean_error(str(error), secrets))


def _request_in(sent: bytes) -> Json | None:
    try:
        request = parse(sent.decode(), "request")
    except (ParseError, UnicodeDecodeError):
        return None
    return request if isinstance(request, dict) else None


def _ends_background_run(response: Any) -> bool:
    return is_finished(response) and response.get("background") is not False
