"""Sends one request through the user's `openai` client, and gives its response to the conversation.

We call the client's own `create`, so that tracing libraries and mocks see each request. The body goes in `extra_body`
and the reply is taken raw, because converting both to and from `openai`'s types takes more CPU time than the loop.
"""

import uuid
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import aclosing, closing, contextmanager
from functools import partial
from typing import Any

import httpx2
import openai
from openai._httpx2 import request_exceptions

from ..transcript import Exchange, make_exchange
from ..transcript.bodies import exchange_from_http
from ..transcript.secrets import clean_error, secrets_of_current_run
from ..wire.errors import ControlError, ParseError, StreamError
from ..wire.json_values import Json, parse_body
from ..wire.sse import after_leading_comments
from ..wire.stream import FailedStreamError, StreamReader
from .conversation import Conversation
from .credentials import credentials_in_failed_request, credentials_in_request
from .endpoints import Client
from .multi_agent import beta_header
from .steps import SendRequest
from .stream_body import StreamBody

_IDEMPOTENCY_KEY = "idempotency-key"


def send(conversation: Conversation, request: SendRequest) -> Generator[None, None, None]:
    """Send a request over a blocking client. This yields after each event, for the driver to pass on progress."""
    create = _prepare_create(conversation, request)
    with recording_failure(conversation, request):
        with _allowing_failover(conversation), _sharing_secrets(conversation):
            raw_response = create()
        with closing(_http_reply(raw_response)) as reply:
            conversation.secrets |= credentials_in_request(reply.request)
            if request.reader is None:
                conversation.receive(request, _parse(reply.content), events=None)
                return
            body = StreamBody(reply, request.reader)
            for event in body.events():
                if not body.feed(event):
                    break
                yield
            conversation.receive(request, *_response_and_events(body, request.reader))


async def send_async(conversation: Conversation, request: SendRequest) -> AsyncGenerator[None, None]:
    """Do as `send` does, over an async client."""
    create = _prepare_create(conversation, request)
    with recording_failure(conversation, request):
        with _allowing_failover(conversation), _sharing_secrets(conversation):
            raw_response = await create()
        async with aclosing(_http_reply(raw_response)) as reply:
            conversation.secrets |= credentials_in_request(reply.request)
            if request.reader is None:
                conversation.receive(request, _parse(reply.content), events=None)
                return
            body = StreamBody(reply, request.reader)
            async for event in body.events_async():
                if not body.feed(event):
                    break
                yield
            conversation.receive(request, *_response_and_events(body, request.reader))


def _prepare_create(conversation: Conversation, request: SendRequest) -> Callable[[], Any]:
    """Return the call of the client's `create` that sends this request."""
    client: Any = request.endpoint.client
    if request.can_run_mcp_calls:
        client = _without_retries(conversation, client)
    options = conversation.options
    arguments = {
        "model": request.body.get("model", openai.omit),
        "stream": True if request.reader else openai.omit,
        "extra_body": request.body,
        "extra_headers": extra_headers(conversation, client),
        "extra_query": options.extra_query,
        "timeout": options.timeout,
    }
    return partial(conversation.format.sdk_create(client), **arguments)


@contextmanager
def _allowing_failover(conversation: Conversation) -> Iterator[None]:
    """Let the next endpoint be tried after any error of the client, such as one from its token provider."""
    try:
        yield
    except Exception as error:
        if isinstance(error, openai.APIError) or not conversation.route.can_try_another:
            raise
        cause = clean_error(f"{type(error).__name__}: {error}", conversation.secrets)
        no_request = httpx2.Request("POST", "/")
        raise openai.APIConnectionError(message=f"the client failed: {cause}", request=no_request) from error


@contextmanager
def _sharing_secrets(conversation: Conversation) -> Iterator[None]:
    """Tell a recording client, if the user has one, what it must hide."""
    token = secrets_of_current_run.set(conversation.secrets)
    try:
        yield
    finally:
        secrets_of_current_run.reset(token)


def _without_retries(conversation: Conversation, client: Any) -> Any:
    """Return a client that sends a request only once."""
    if client.max_retries == 0:
        return client
    replacement = vars(client.responses).get("create")
    # `with_options` copies the client, and the copy lacks a patched `create`. Losing a tracer for one request is
    # acceptable. Losing a mock would send a real request, so we raise.
    if replacement is not None and not hasattr(replacement, "__wrapped__"):
        conversation.request_was_not_sent()
        raise ValueError(
            "client: its responses.create has been replaced, so its retries cannot be turned off for a request that "
            "can run MCP calls. Nothing was sent. Make the client with max_retries=0"
        )
    return client.with_options(max_retries=0)


def _http_reply(created: Any) -> httpx2.Response:
    """Return the HTTP reply behind what `create` returned. A mock of `create` returns a parsed response instead."""
    if isinstance(created, openai.BaseModel):
        return httpx2.Response(200, json=created.to_dict(mode="json"), request=httpx2.Request("POST", "/"))
    if not isinstance(getattr(created, "status_code", None), int):
        raise TypeError(
            f"client: its create returned a {type(created).__name__}. A mock of create must return a Response or a "
            "ChatCompletion of the openai package. Or test with standin.client(), which needs no mock"
        )
    reply: httpx2.Response = created.http_response
    return reply


def extra_headers(conversation: Conversation, client: Client) -> Json:
    """Return the run's extra headers. Only a run's first request gets the user's Idempotency-Key as it is.

    A gateway would answer a second request with the same key by repeating its first response.
    """
    headers = dict(conversation.options.extra_headers or {})
    is_first_request = not conversation.transcript and not conversation.is_resumed
    for name, value in {**client.default_headers, **headers}.items():
        if name.lower() == _IDEMPOTENCY_KEY and isinstance(value, str):
            # A key among the client's own headers is shared with its other runs, so it never goes as it is.
            goes_as_it_is = is_first_request and name in headers
            headers[name] = value if goes_as_it_is else f"{value}-{uuid.uuid4().hex[:16]}"
    if conversation.options.multi_agent is not None:
        headers |= beta_header({**client.default_headers, **headers})
    return headers


def _parse(content: bytes | bytearray) -> Json:
    try:
        response: Json = parse_body(after_leading_comments(bytes(content)))
    except (ValueError, RecursionError) as error:
        raise ParseError(f"the response is not JSON ({error}). Is base_url right?") from None
    return response


def _response_and_events(body: StreamBody, reader: StreamReader) -> tuple[Json, list[Json] | None]:
    if body.plain_json:
        return _parse(body.plain_json), None
    return reader.finish(), reader.events


@contextmanager
def recording_failure(conversation: Conversation, request: SendRequest) -> Iterator[None]:
    """Add a failed request to the transcript. Raise its error, unless it gets another try."""
    exchanges_before = len(conversation.transcript)
    failures: tuple[type[Exception], ...] = (ParseError, ControlError, openai.APIError, *request_exceptions())
    try:
        yield
    except failures as error:
        conversation.secrets |= credentials_in_failed_request(error)
        is_ours = isinstance(error, ParseError | ControlError)
        if is_ours:
            error.args = tuple(clean_error(list(error.args), conversation.secrets))  # it may quote the endpoint

        is_recorded = len(conversation.transcript) > exchanges_before
        record = None if is_recorded else _failed_exchange(request, error, conversation.secrets)
        if conversation.request_failed(error, record):
            return
        if request.reader and request.reader.events and not is_ours:
            cause = clean_error(str(error), conversation.secrets)
            raise StreamError(f"the stream failed after {len(request.reader.events)} events: {cause}") from error
        raise


def _failed_exchange(request: SendRequest, error: Exception, secrets: set[str]) -> Exchange:
    if isinstance(error, openai.APIStatusError):
        return exchange_from_http(request.body, error.response.text, error.status_code, "response", secrets=secrets)
    events = request.reader.events if request.reader else []
    if events and not isinstance(error, FailedStreamError):
        return make_exchange(request.body, None, events=events, damage=str(error) or "cut off", secrets=secrets)
    return make_exchange(request.body, {"error": {"message": str(error)}}, events=events or None, secrets=secrets)
