"""HTTP clients that repair each Responses request. The proxy serves the same transport."""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, closing
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import httpx2

from ..repair import Repair, RepairSession, StreamRewriter
from ..repair.enable_ptc import Programmatic
from ..repair.encoding import decode
from ..repair.session import HISTORY_REJECTED_STATUSES
from ..store import Location
from ..wire.errors import PTCError
from ..wire.formats import format_of_path
from ..wire.sdk_objects import error_message
from .record import RecordingTransport
from .refusals import record_refusal, refusal_response
from .retries import send_with_retries, send_with_retries_async
from .reusable import async_reusable_client, reusable_client
from .threads import OnAThread, on_anyio_thread
from .transports import ClientOptions, Layer, Transport, WrapTransport

OptionalPath = str | os.PathLike[str] | None
_HEADERS_ABOUT_THE_BODY = {b"content-length", b"content-encoding", b"transfer-encoding"}


def repairing(
    programmatic: Programmatic = (),
    state: Location = None,
    record: OptionalPath = None,
    *,
    owner: str | None = None,
    **options: Unpack[ClientOptions],
) -> httpx2.Client:
    """Make a client for `OpenAI(http_client=...)` that puts back what your agent drops of a program.

    Args:
        programmatic: The names of the tools that programs may call. A mapping also gives each tool an
            `output_schema`: a JSON Schema, a type that pydantic knows, or None.
        state: Where waiting programs are remembered: a SQLite file or a `redis://` URL. Without it, only
            this client knows them, and they are forgotten when it ends.
        record: A transcript to which each exchange is appended, as the endpoint saw it. The repair's refusals are
            appended too.
        owner: A name under which programs are remembered, in place of the API key. Give one if the key may change
            while a program waits.
        **options: These go to the HTTP client, as `timeout` or `proxy` do.
    """
    return reusable_client(make_repair_wrapper(programmatic, state, record, owner=owner), **options)


def async_repairing(
    programmatic: Programmatic = (),
    state: Location = None,
    record: OptionalPath = None,
    *,
    owner: str | None = None,
    **options: Unpack[ClientOptions],
) -> httpx2.AsyncClient:
    """Make a client for `AsyncOpenAI(http_client=...)`. The arguments are those of `repairing`."""
    return async_reusable_client(make_repair_wrapper(programmatic, state, record, owner=owner), **options)


def make_repair_wrapper(
    programmatic: Programmatic,
    state: Location,
    record: OptionalPath,
    *,
    owner: str | None = None,
    on_a_thread: OnAThread = on_anyio_thread,
) -> WrapTransport:
    """Return a function that puts the repair around a transport."""
    repair = Repair(programmatic, state, owner)

    def wrap(inner: Transport) -> Layer:
        if not record:
            return RepairingTransport(inner, repair, on_a_thread)
        recorder = RecordingTransport(inner, record, may_lose_replies=True)
        return RepairingTransport(recorder, repair, on_a_thread, transcript=recorder.path)

    return wrap


class RepairingTransport(Layer):
    """A transport that repairs each Responses request. A `RepairSession` decides what to send."""

    def __init__(
        self, inner: Transport, repair: Repair, on_a_thread: OnAThread, *, transcript: Path | None = None
    ) -> None:
        super().__init__(inner)
        self.on_a_thread = on_a_thread
        self._repair = repair
        self._transcript = transcript

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        """Send the repaired request, and return the reply. The session may ask for further requests before that."""
        session = None
        try:
            if _is_responses_request(request):
                session = self._begin(request, request.read())
            while True:
                reply: httpx2.Response = self.inner.handle_request(_request_to_send(request, session))
                if session is None:
                    return reply
                if reply.status_code != 200:
                    body = session.receive_error(reply.status_code, reply.read())
                elif session.expects_stream(reply.headers.get("content-type", "")):
                    return _with_new_body(reply, stream=_RepairedStream(self, request, session, reply))
                else:
                    body = session.receive_body(reply.read())
                if body is not None:
                    return _with_new_body(reply, content=body)
        except (PTCError, httpx2.RequestError) as error:
            return self._refuse_or_raise(request, session, error)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """Do as `handle_request` does, for an async client."""
        session = None
        try:
            if _is_responses_request(request):
                session = await self.on_a_thread(partial(self._begin, request, await request.aread()))
            while True:
                reply: httpx2.Response = await self.inner.handle_async_request(_request_to_send(request, session))
                if session is None:
                    return reply
                if reply.status_code != 200:
                    body = session.receive_error(reply.status_code, await reply.aread())
                elif session.expects_stream(reply.headers.get("content-type", "")):
                    return _with_new_body(reply, stream=_RepairedStream(self, request, session, reply))
                else:
                    body = await self.on_a_thread(partial(session.receive_body, await reply.aread()))
                if body is not None:
                    return _with_new_body(reply, content=body)
        except (PTCError, httpx2.RequestError) as error:
            return self._refuse_or_raise(request, session, error)

    def _refuse_or_raise(
        self, request: httpx2.Request, session: RepairSession | None, error: PTCError | httpx2.RequestError
    ) -> httpx2.Response:
        """Return the reply for a refusal. Re-raise a connection error so that the client retries, if that is safe."""
        refusal = None
        if isinstance(error, PTCError):
            refusal = error
        elif session is not None:
            refusal = session.unsafe_retry_error(type(error).__name__)
        if refusal is None:
            raise error
        self.record_refusal(request, session, refusal)
        return refusal_response(refusal)

    def record_refusal(self, request: httpx2.Request, session: RepairSession | None, error: PTCError) -> None:
        """Append a refusal to the transcript, if we keep one. `session` is None if nothing was sent to the API."""
        if self._transcript is not None:
            withheld_response_id = None if session is None else session.withheld_response_id
            record_refusal(self._transcript, request, error, withheld_response_id=withheld_response_id)

    def _begin(self, request: httpx2.Request, body: bytes) -> RepairSession | None:
        return self._repair.begin(body, request.headers.multi_items(), request.url.query)


def _is_responses_request(request: httpx2.Request) -> bool:
    request_format = format_of_path(request.url.path)
    return request.method == "POST" and request_format is not None and request_format.supports_programs


def _request_to_send(request: httpx2.Request, session: RepairSession | None) -> httpx2.Request:
    """Return the agent's request with the session's body."""
    if session is None:
        return request
    dropped = set(_HEADERS_ABOUT_THE_BODY)
    if not session.is_first_attempt:
        dropped.add(b"idempotency-key")  # or the endpoint might repeat its first response
    headers = _headers_without(request.headers, dropped)
    return httpx2.Request(
        request.method, request.url, headers=headers, content=session.request_body, extensions=request.extensions
    )


def _with_new_body(reply: httpx2.Response, **body: Any) -> httpx2.Response:
    headers = _headers_without(reply.headers, _HEADERS_ABOUT_THE_BODY)
    return httpx2.Response(reply.status_code, headers=headers, extensions=reply.extensions, **body)


def _headers_without(headers: httpx2.Headers, names: set[bytes]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers.raw if name.lower() not in names]


class _RepairedStream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """The body of a repaired stream. A `StreamRewriter` rewrites it, and this class sends any follow-up request."""

    def __init__(
        self, transport: RepairingTransport, request: httpx2.Request, session: RepairSession, reply: httpx2.Response
    ) -> None:
        self._inner: Layer = transport.inner
        self._on_a_thread = transport.on_a_thread
        self._request = request
        self._session = session
        self._reply = reply
        self._rewriter = StreamRewriter(session, on_refusal=partial(transport.record_refusal, request, session))

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from self._chunks()
        except httpx2.RequestError as error:
            yield self._connection_failed(error)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async with aclosing(self._chunks_async()) as chunks:
                async for chunk in chunks:
                    yield chunk
        except httpx2.RequestError as error:
            yield self._connection_failed(error)

    def _chunks(self) -> Iterator[bytes]:
        rewriter = self._rewriter
        while self._reply_is_a_stream():
            with closing(self._reply):
                chunks = self._reply.iter_bytes()
                for chunk in chunks:
                    yield rewriter.feed(chunk)
                    if rewriter.ready_to_finish:
                        break
                yield rewriter.finish()
                if not rewriter.discard_rest:
                    yield from chunks
            if not rewriter.needs_follow_up:
                return
            rewriter.start_next_stream()
            self._reply = self._send_follow_up()
        yield self._follow_up_failed(self._reply.read())

    async def _chunks_async(self) -> AsyncGenerator[bytes, None]:
        rewriter = self._rewriter
        while self._reply_is_a_stream():
            async with aclosing(self._reply):
                chunks = self._reply.aiter_bytes()
                async for chunk in chunks:
                    yield rewriter.feed(chunk)
                    if rewriter.ready_to_finish:
                        break
                yield await self._on_a_thread(rewriter.finish)
                if not rewriter.discard_rest:
                    async for chunk in chunks:
                        yield chunk
            if not rewriter.needs_follow_up:
                return
            rewriter.start_next_stream()
            self._reply = await self._send_follow_up_async()
        yield self._follow_up_failed(await self._reply.aread())

    def _reply_is_a_stream(self) -> bool:
        content_type = self._reply.headers.get("content-type", "")
        return self._reply.status_code == 200 and self._session.expects_stream(content_type)

    def _send_follow_up(self) -> httpx2.Response:
        request = _request_to_send(self._request, self._session)
        if self._session.endpoint_may_run_tools:
            return self._inner.handle_request(request)
        return send_with_retries(self._inner, request)

    async def _send_follow_up_async(self) -> httpx2.Response:
        request = _request_to_send(self._request, self._session)
        if self._session.endpoint_may_run_tools:
            return await self._inner.handle_async_request(request)
        return await send_with_retries_async(self._inner, request)

    def _connection_failed(self, error: httpx2.RequestError) -> bytes:
        """Raise the error, unless the agent must not retry. Then return the event that says so."""
        refusal = self._rewriter.refuse_unsafe_retry(type(error).__name__)
        if refusal is None:
            raise error
        return refusal

    def _follow_up_failed(self, body: bytes) -> bytes:
        """Return the event that ends the agent's stream with the follow-up request's error."""
        status = self._reply.status_code
        if refusal := self._rewriter.refuse_unsafe_retry(f"status {status}"):
            return refusal
        error_type = "invalid_request_error" if status in HISTORY_REJECTED_STATUSES else "server_error"
        match reply := decode(body):
            case {"error": {"code": str(code), "message": str(message)}}:
                return self._rewriter.fail(message, code=code, error_type=error_type)
        cause = error_message(reply) or f"the repair's follow-up request got no stream (status {status})"
        return self._rewriter.fail(cause, error_type=error_type)

    def close(self) -> None:
        self._reply.close()

    async def aclose(self) -> None:
        await self._reply.aclose()
