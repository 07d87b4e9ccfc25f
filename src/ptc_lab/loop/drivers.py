"""The loop's I/O: send requests through an `openai` client, and run a batch of calls at once."""

import asyncio
import inspect
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, contextmanager
from contextvars import copy_context
from typing import Any

import httpx2
import openai

from ..transcript import exchange
from ..transcript.bodies import Unreadable, http_exchange, value_of
from ..wire.errors import ParseError, StreamError
from ..wire.items import CallOutput, Item
from ..wire.stream import FailedStreamError, OnEvent, Reader
from ..wire.tools import Tool
from ..wire.values import Json
from .conversation import Conversation, Result
from .dispatch import Job

MAX_THREADS = 128


def run(
    client: openai.OpenAI,
    *,
    model: str,
    input: str | Sequence[Json | Item],
    tools: Iterable[Tool] = (),
    store: bool = False,
    stream: bool = False,
    max_turns: int = 10,
    on_event: OnEvent | None = None,
    **options: Any,
) -> Result:
    """Ask, run the calls, answer, until a final message comes. Any error that it raises has a `transcript`.

    `api`, `parser`, `max_resumes`, `before_request` and the controls are the loop's own options; the rest go into
    each request.
    """
    if isinstance(client, openai.AsyncOpenAI):
        raise TypeError("run takes a blocking client. With an AsyncOpenAI, use `await arun(...)`")
    options.update(tools=tools, store=store, stream=stream, max_turns=max_turns, on_event=on_event)
    talk = Conversation(model=model, input=input, **options)
    with _carrying_transcript(talk), ThreadPoolExecutor(MAX_THREADS) as pool:
        while True:
            request, reader = talk.request(), talk.reader()
            with _noting_failure(talk, request, reader):
                raw = _create(client, talk, request)
                if stream:
                    with closing(raw.http_response):
                        response = reader.finish(_value(each) for each in _events(raw) if each.data)
                else:
                    response = _body(raw)
            batch = talk.receive(request, response, reader.events if stream else None)
            if talk.result:
                return talk.result
            running = [pool.submit(copy_context().run, _work, job) for job in batch]
            talk.answer([each.result() for each in running])


async def arun(client: openai.AsyncOpenAI, *, model: str, input: str | Sequence[Json | Item], **options: Any) -> Result:
    """`run` over an async client, with the same options. Async tools run on the caller's loop, others on threads."""
    if isinstance(client, openai.OpenAI):
        raise TypeError("arun takes an AsyncOpenAI. With a blocking client, use `run(...)`")
    talk = Conversation(model=model, input=input, **options)
    pool = ThreadPoolExecutor(MAX_THREADS)
    try:
        with _carrying_transcript(talk):
            while True:
                request, reader = talk.request(), talk.reader()
                with _noting_failure(talk, request, reader):
                    raw = await _create(client, talk, request)
                    if talk.stream:
                        async with aclosing(raw.http_response):
                            async for event in _events(raw):
                                if event.data:
                                    reader.feed(_value(event))
                    response = reader.finish() if talk.stream else _body(raw)
                batch = talk.receive(request, response, reader.events if talk.stream else None)
                if talk.result:
                    return talk.result
                talk.answer(await asyncio.gather(*(_awork(job, pool) for job in batch)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _create(client: Any, talk: Conversation, request: Json) -> Any:
    # The body goes as extra_body: as `input`, the package would spend longer retyping it than the stand-in answering.
    options: Json = {
        "model": request["model"],
        "stream": talk.stream or openai.omit,
        "extra_body": request,
        **talk.http,
    }
    return talk.format.resource(client).with_raw_response.create(**{talk.format.history_key: []}, **options)


def _events(raw: Any) -> httpx2.EventSource:
    """Not the `openai` package's stream, which hides [DONE]: some Chat endpoints end with nothing else."""
    raw.http_response.headers["content-type"] = "text/event-stream"  # gateways mislabel it
    return httpx2.EventSource(raw.http_response, max_event_size=None)


def _value(event: httpx2.ServerSentEvent) -> object:
    value = value_of(event.data, "an event")
    if isinstance(value, Unreadable):
        raise StreamError(value.cause)
    return value


def _body(raw: Any) -> Json:
    try:
        body: Json = raw.http_response.json()
    except ValueError as error:
        raise ParseError(f"the response is not JSON ({error}). Is base_url right?") from None
    return body


def _work(job: Job | CallOutput) -> CallOutput:
    if not isinstance(job, Job):
        return job

    def outcome() -> object:
        value = job.work()
        return asyncio.run(value) if inspect.iscoroutine(value) else value

    return job.settle(outcome)


async def _awork(job: Job | CallOutput, pool: ThreadPoolExecutor) -> CallOutput:
    if isinstance(job, Job) and job.is_async:
        task = asyncio.ensure_future(job.work())
        await asyncio.gather(task, return_exceptions=True)
        return job.settle(task.result)
    return await asyncio.get_running_loop().run_in_executor(pool, copy_context().run, _work, job)


@contextmanager
def _carrying_transcript(talk: Conversation) -> Iterator[None]:
    """Tools may have run before any failure, so every error says what had happened."""
    try:
        yield
    except Exception as error:
        error.transcript = talk.transcript  # type: ignore[attr-defined]
        raise


@contextmanager
def _noting_failure(talk: Conversation, request: Json, reader: Reader) -> Iterator[None]:
    try:
        yield
    except openai.APIStatusError as error:
        talk.transcript.append(http_exchange(request, error.response.text, error.status_code, "response"))
        raise
    except (StreamError, openai.APIError, httpx2.TransportError) as error:
        if reader.events and not isinstance(error, FailedStreamError):
            talk.transcript.append(exchange(request, None, events=reader.events, damage=str(error) or "cut off"))
        else:
            talk.transcript.append(exchange(request, {"error": {"message": str(error)}}, events=reader.events or None))
        if reader.events and not isinstance(error, StreamError):
            raise StreamError(f"the stream failed after {len(reader.events)} events: {error}") from error
        raise
