"""HTTP clients that append each Responses or Chat Completions exchange to a transcript. Headers are never stored."""

import logging
import os
import time
from collections import deque
from functools import partial
from typing import Unpack

import httpx2

from ..transcript.bodies import exchange_from_http
from ..transcript.format import Exchange, append_exchanges, prepare_transcript_file, retry_count_of, with_retry_count
from ..transcript.json_text import parse_json
from ..transcript.routes import is_finished_response, is_model_call, is_response_fetch
from ..transcript.secrets import clean_error, find_credentials, secrets_of_current_run
from ..wire.errors import ParseError
from ..wire.json_values import Json
from .body_copy import with_body_copy
from .transports import ClientOptions, Layer, Transport, async_client, client

_log = logging.getLogger(__name__)

NO_REPLY_STATUS = 599
"""The status that we record for a request that got no reply. Many proxies and HTTP clients use it in that sense."""
_MAX_RECENT_SECRETS = 32


def recording(path: str | os.PathLike[str], **options: Unpack[ClientOptions]) -> httpx2.Client:
    """Make a client for `OpenAI(http_client=...)` that appends each exchange to a transcript.

    Args:
        path: The transcript's file. It is created if it is missing, and whatever it already holds is kept.
        **options: These go to the HTTP client, as `timeout` or `proxy` do.
    """
    return client(partial(RecordingTransport, path=path), **options)


def async_recording(path: str | os.PathLike[str], **options: Unpack[ClientOptions]) -> httpx2.AsyncClient:
    """Make a client for `AsyncOpenAI(http_client=...)`. The arguments are those of `recording`."""
    return async_client(partial(RecordingTransport, path=path), **options)


class RecordingTransport(Layer):
    """A transport that sends each request through `inner`, and appends the exchange to the transcript at `path`.

    It records model calls, and each `GET /responses/{id}` that returns a finished background response. Other requests
    only pass through.

    Set `may_lose_replies` if a recorded reply can still fail to reach the client, as in a proxy. Each retry by the
    `openai` package then gets a `retry_count`, by which the checker recognizes the reply that was lost.
    """

    def __init__(self, inner: Transport, path: str | os.PathLike[str], *, may_lose_replies: bool = False) -> None:
        super().__init__(inner)
        self._may_lose_replies = may_lose_replies
        self.path = prepare_transcript_file(path)
        # An exchange may quote a secret that only an earlier request held, such as a token that was renewed since.
        self._recent_secrets: deque[str] = deque(maxlen=_MAX_RECENT_SECRETS)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        """Send a request and return the reply. The exchange is recorded when the reply ends or is closed."""
        request_body = None
        if is_model_call(request.method, str(request.url)):
            request_body = request.read()
        started_at = time.time()
        try:
            reply = self.inner.handle_request(request)
        except BaseException as error:
            self._record_no_reply(request, request_body, error, started_at=started_at)
            raise
        return self._record_when_read(request, request_body, reply, started_at=started_at)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """Do as `handle_request` does, for an async client."""
        request_body = None
        if is_model_call(request.method, str(request.url)):
            request_body = await request.aread()
        started_at = time.time()
        try:
            reply = await self.inner.handle_async_request(request)
        except BaseException as error:
            self._record_no_reply(request, request_body, error, started_at=started_at)
            raise
        return self._record_when_read(request, request_body, reply, started_at=started_at)

    def _record_no_reply(
        self, request: httpx2.Request, request_body: bytes | None, error: BaseException, *, started_at: float
    ) -> None:
        """Record a failed connection, a timeout or a cancellation. Otherwise the checker could pass that run."""
        body = {"error": {"message": f"the request got no reply ({type(error).__name__})"}}
        reply = httpx2.Response(NO_REPLY_STATUS, json=body)
        self._record_when_read(request, request_body, reply, started_at=started_at).read()

    def _record_when_read(
        self, request: httpx2.Request, request_body: bytes | None, reply: httpx2.Response, *, started_at: float
    ) -> httpx2.Response:
        """Return a reply that records its exchange when it is read. `request_body` is None except in a model call."""
        url = str(request.url)
        if reply.has_redirect_location:  # the request that follows the redirect is recorded instead
            return reply
        if request_body is None and not is_response_fetch(request.method, url):
            return reply
        secrets = find_credentials(request.headers.multi_items(), url).union(secrets_of_current_run.get())
        record = partial(
            self._record,
            request_body=request_body,
            status=reply.status_code,
            secrets=secrets,
            retry_count=retry_count_of(request.headers.multi_items()) if self._may_lose_replies else 0,
            started_at=started_at,
        )
        return with_body_copy(reply, on_body=record)

    def _record(
        self,
        reply_body: str,
        *,
        request_body: bytes | None,
        status: int,
        secrets: set[str],
        retry_count: int,
        started_at: float,
    ) -> None:
        ended_at = time.time()
        try:
            request = _parse_request(request_body)
            secrets = self._with_recent_secrets(secrets | find_credentials([], body=request))
            exchange = exchange_from_http(request, reply_body, status=status, location="response", secrets=secrets)
            if request_body is None:
                if not _ends_background_run(exchange):
                    return
            elif request is None:
                exchange["damage"] = "the request's body is not a JSON object"
            exchange["started_at"] = round(started_at, 6)
            exchange["ended_at"] = round(ended_at, 6)
            append_exchanges(self.path, with_retry_count(exchange, retry_count))
        except Exception as error:
            # The user has paid for the response, so they must get it even if it cannot be recorded.
            _log.error("An exchange was not recorded in %s: %s", self.path, clean_error(str(error), secrets))

    def _with_recent_secrets(self, secrets: set[str]) -> set[str]:
        """Remember a request's secrets, and return them together with those of earlier requests."""
        recent_secrets = set(self._recent_secrets)
        self._recent_secrets.extend(secrets - recent_secrets)
        return secrets | recent_secrets


def _parse_request(body: bytes | None) -> Json | None:
    """Return a request's body as a JSON object, or None if it is not one."""
    if body is None:
        return None
    try:
        request = parse_json(body.decode(), "request")
    except (ParseError, UnicodeDecodeError):
        return None
    if not isinstance(request, dict):
        return None
    return request


def _ends_background_run(fetch: Exchange) -> bool:
    """Tell whether `GET /responses/{id}` returned a finished response of a background run.

    One with no `background` field counts too. Any other response was recorded when it was created.
    """
    response = fetch["response"]
    if response is None or not is_finished_response(response):
        return False
    return response.get("background") is not False
