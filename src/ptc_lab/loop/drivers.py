"""The loop's I/O: take each step of a conversation, over a blocking or an async `openai` client."""

import asyncio
import inspect
from collections.abc import Awaitable, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import aclosing, closing, contextmanager, suppress
from typing import Any

import httpx2
import openai
from pydantic_core import to_json

from ..transcript import Exchange, exchange
from ..transcript.bodies import Unreadable, http_exchange, value_of
from ..wire.errors import ControlError, ParseError, StreamError
from ..wire.items import Item
from ..wire.stream import FailedStreamError, OnEvent
from ..wire.tools import Tool
from ..wire.values import Json
from .batch import Batch
from .conversation import Ask, Conversation, Work
from .endpoints import Target
from .results import Result
from .threads import shared_loop

Input = str | Sequence[Json | Item]
Approvals = Mapping[str, bool] | None
Answers = Mapping[str, object] | None


def run(
    client: Target,
    *,
    input: Input,
    model: str | None = None,
    tools: Iterable[Tool] = (),
    store: bool = False,
    stream: bool = False,
    max_turns: int = 10,
    on_event: OnEvent | None = None,
    **options: Any,
) -> Result:
    """Ask, run the calls and answer, until a final message comes or something needs your decision.

    `client` may be a list of clients or Endpoints. Whatever ends the run early has a `transcript` and a `state`.
    """
    options.update(model=model, tools=tools, store=store, stream=stream, max_turns=max_turns, on_event=on_event)
    return _drive(Conversation.begin(client, input, options))


async def arun(client: Target, *, input: Input, **options: Any) -> Result:
    """`run` over async clients, with the same options. Async tools run on the caller's loop, others on threads."""
    return await _adrive(Conversation.begin(client, input, options))


def resume(client: Target, state: str, *, approve: Approvals = None, answers: Answers = None, **options: Any) -> Result:
    """Go on from `result.state` or `error.state`, in any process. Give the `tools` again; no finished call reruns."""
    talk = Conversation.resume(client, state, options)
    talk.decide(approve or {}, answers or {})
    return _drive(talk)


async def aresume(
    client: Target, state: str, *, approve: Approvals = None, answers: Answers = None, **options: Any
) -> Result:
    talk = Conversation.resume(client, state, options)
    talk.decide(approve or {}, answers or {})
    return await _adrive(talk)


def _drive(talk: Conversation) -> Result:
    if any(isinstance(each.client, openai.AsyncOpenAI) for each in talk.route.endpoints):
        raise TypeError("run and resume take a blocking client. With an AsyncOpenAI, use `await arun(...)` or aresume")

    def tell() -> None:
        for told in _tell(talk):
            asyncio.run_coroutine_threadsafe(asyncio.wait_for(told, None), shared_loop()).result()

    with _explaining(talk):
        while not isinstance(step := talk.next(), Result):
            if isinstance(step, Work):
                with Batch(step.jobs, shared_loop, talk.settle, eager=bool(talk.options.on_event)) as batch:
                    batch.start()
                    while batch.left:
                        futures.wait([batch.news()], batch.patience)
                        batch.collect()
                        tell()
                continue
            with _asking(talk, step), closing(_post(talk, step)) as reply:
                for event in _events(reply) if step.reader else ():
                    _feed(step, event)
                    tell()
                talk.receive(step, step.reader.finish() if step.reader else _body(reply))
            tell()
        return step


async def _adrive(talk: Conversation) -> Result:
    if any(isinstance(each.client, openai.OpenAI) for each in talk.route.endpoints):
        raise TypeError("arun and aresume take an AsyncOpenAI. With a blocking client, use `run(...)` or resume")
    loop = asyncio.get_running_loop()

    async def tell() -> None:
        for told in _tell(talk):
            await told

    with _explaining(talk):
        while not isinstance(step := talk.next(), Result):
            if isinstance(step, Work):
                with Batch(step.jobs, lambda: loop, talk.settle, eager=bool(talk.options.on_event)) as batch:
                    batch.start()
                    while batch.left:
                        await asyncio.wait([asyncio.wrap_future(batch.news())], timeout=batch.patience)
                        batch.collect()
                        await tell()
                continue
            with _asking(talk, step):
                async with aclosing(await _post(talk, step)) as reply:
                    if step.reader:
                        async for event in _events(reply):
                            _feed(step, event)
                            await tell()
                    talk.receive(step, step.reader.finish() if step.reader else _body(reply))
            await tell()
        return step


def _tell(talk: Conversation) -> Iterator[Awaitable[object]]:
    """Calls `on_event` for each step in turn. What an async one returns is the driver's to await."""
    if on_event := talk.options.on_event:
        for step in talk.events():
            if inspect.isawaitable(told := on_event(step)):
                yield told


def _post(talk: Conversation, ask: Ask) -> Any:
    # Not `responses.create`, which spends longer retyping a large body than the stand-in does answering it.
    options: Any = {"security": {"bearer_auth": True}, **talk.options.http}
    client: Any = ask.endpoint.client
    body: Json = {"body": ask.request}
    if type(client) in (openai.OpenAI, openai.AsyncOpenAI) and not talk.options.before_request:
        with suppress(ValueError):  # three times as fast as the package's encoder, but Azure's client reads the dict
            body = {"content": to_json(ask.request)}
    return client.post(talk.format.path, cast_to=httpx2.Response, options=options, stream=bool(ask.reader), **body)


def _events(reply: httpx2.Response) -> httpx2.EventSource:
    """Not the `openai` package's stream, which hides [DONE]: some Chat endpoints end with nothing else."""
    reply.headers["content-type"] = "text/event-stream"  # gateways mislabel it
    return httpx2.EventSource(reply, max_event_size=None)


def _feed(ask: Ask, event: httpx2.ServerSentEvent) -> None:
    if event.data and ask.reader:
        value = value_of(event.data, "an event")
        if isinstance(value, Unreadable):
            raise StreamError(value.cause)
        ask.reader.feed(value)


def _body(reply: httpx2.Response) -> Json:
    try:
        body: Json = reply.json()
    except ValueError as error:
        raise ParseError(f"the response is not JSON ({error}). Is base_url right?") from None
    return body


@contextmanager
def _explaining(talk: Conversation) -> Iterator[None]:
    """Tools may have run before any failure or interrupt, so each says what had happened and how to go on."""
    try:
        yield
    except BaseException as error:
        vars(error).update(transcript=talk.transcript, state=None)
        with suppress(ValueError, TypeError):  # an option that is not JSON, which is then what the error says
            vars(error)["state"] = talk.saved()
        raise


@contextmanager
def _asking(talk: Conversation, ask: Ask) -> Iterator[None]:
    """Records a failure. It is raised unless the next endpoint gets a try."""
    before = len(talk.transcript)
    try:
        yield
    except (ParseError, ControlError, openai.APIError, httpx2.TransportError) as error:
        events = ask.reader.events if ask.reader else []
        if talk.failed(error, _record(ask, error, events) if len(talk.transcript) == before else None):
            return
        if events and not isinstance(error, ParseError | ControlError):
            raise StreamError(f"the stream failed after {len(events)} events: {error}") from error
        raise


def _record(ask: Ask, error: Exception, events: list[Json]) -> Exchange:
    if isinstance(error, openai.APIStatusError):
        return http_exchange(ask.request, error.response.text, error.status_code, "response")
    if events and not isinstance(error, FailedStreamError):
        return exchange(ask.request, None, events=events, damage=str(error) or "cut off")
    return exchange(ask.request, {"error": {"message": str(error)}}, events=events or None)
