"""`run` and `resume`, blocking and async. Each takes the steps that its conversation asks for."""

import asyncio
import inspect
from collections.abc import Awaitable, Iterable, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager, suppress
from functools import partial
from typing import Any, Unpack

from ..wire.errors import PTCError
from .conversation import Conversation
from .credentials import client_that_answered, credentials_of_next_request, credentials_of_next_request_async
from .endpoints import AsyncClient, BlockingClient, Target
from .event_loops import background_loop
from .journal import Journal, open_journal
from .keywords import RunKeywords
from .renewed_tokens import RenewedTokens, could_hold_token
from .requests import send, send_async
from .results import Parsed, Result
from .socket_requests import send_on_socket, send_on_socket_async
from .sockets import AsyncSocket, BlockingSocket
from .starting import begin_conversation, resume_conversation
from .state import load_state
from .steps import Claim, RunTools, SendRequest, Stop
from .tool_runner import ToolRunner

Input = str | Iterable[object]
"""A user's message, or a history of dicts, `ptc_lab` items or `openai` objects."""
_TOKEN_FETCH_SECONDS = 10


def run(
    client: Target, *, input: Input, text_format: type[Parsed] | None = None, **options: Unpack[RunKeywords]
) -> Result[Parsed]:
    """Ask the model, run the tools that it or its programs call, and go on until it gives a final message.

    The run pauses instead if a call needs your approval or your answer. Then `result.pending` says what waits, and
    `resume` takes `result.state`. An error that ends a run has a `transcript` and a `state` too.

    Args:
        client: An `openai.OpenAI`, or a list of clients or `Endpoint`s to try in order.
        input: The user's message, or a whole history.
        text_format: A pydantic model that the final message must fit. `result.parsed` is then an instance of it.
        **options: `model`, `tools`, the loop's other options, and the API's own parameters. See docs/loop.md.
    """
    return _drive(begin_conversation(client, input, {**options, "text_format": text_format}))


async def arun(
    client: Target, *, input: Input, text_format: type[Parsed] | None = None, **options: Unpack[RunKeywords]
) -> Result[Parsed]:
    """Do as `run` does, with an `openai.AsyncOpenAI`. Async tools run on your event loop, and others on threads."""
    return await _drive_async(begin_conversation(client, input, {**options, "text_format": text_format}))


def resume(
    client: Target,
    state: str | None,
    *,
    approve: Mapping[str, bool] | None = None,
    answers: Mapping[str, object] | None = None,
    credentials: Mapping[str, object] | None = None,
    allow_mcp_repeats: bool = False,
    allow_new_journal: bool = False,
    text_format: type[Parsed] | None = None,
    **options: Unpack[RunKeywords],
) -> Result[Parsed]:
    """Go on with a run that paused or failed. A call whose result is in the state does not run again.

    If more than one process can resume the same state, give the run a `journal`. Without one, each of those processes
    runs the approved calls.

    Args:
        client: The client, or the list of endpoints, that the run had.
        state: `result.state` or `error.state`.
        approve: True or False for each pending call that needs approval, by its `call_id`.
        answers: The output for each pending call that needs an answer, by its `call_id`.
        credentials: Values that were removed from the state and that no other argument holds. The error names them.
        allow_mcp_repeats: Send a request again after a failure or a crash, even if it may have run MCP calls.
        allow_new_journal: Go on although the journal is lost. If this state was resumed before, its calls run again.
        text_format: The model that the run had, if any.
        **options: Give `tools` again, and any function, header or credential that the run had. The rest carries over.
    """
    keywords = {**options, "text_format": text_format}
    saved = load_state(state)
    # Approved tools run before the first request, and their results may quote a credential.
    secrets = credentials_of_next_request(client_that_answered(client, saved), options.get("extra_headers"))
    conversation = resume_conversation(client, saved, keywords, credentials=credentials or {}, client_secrets=secrets)
    conversation.take_decisions(
        approve or {}, answers or {}, allow_mcp_repeats=allow_mcp_repeats, allow_new_journal=allow_new_journal
    )
    return _drive(conversation)


async def aresume(
    client: Target,
    state: str | None,
    *,
    approve: Mapping[str, bool] | None = None,
    answers: Mapping[str, object] | None = None,
    credentials: Mapping[str, object] | None = None,
    allow_mcp_repeats: bool = False,
    allow_new_journal: bool = False,
    text_format: type[Parsed] | None = None,
    **options: Unpack[RunKeywords],
) -> Result[Parsed]:
    """Do as `resume` does, with an `openai.AsyncOpenAI`."""
    keywords = {**options, "text_format": text_format}
    saved = load_state(state)
    secrets = await credentials_of_next_request_async(client_that_answered(client, saved), options.get("extra_headers"))
    conversation = resume_conversation(client, saved, keywords, credentials=credentials or {}, client_secrets=secrets)
    conversation.take_decisions(
        approve or {}, answers or {}, allow_mcp_repeats=allow_mcp_repeats, allow_new_journal=allow_new_journal
    )
    return await _drive_async(conversation)


def _drive(conversation: Conversation) -> Result[Any]:
    if any(isinstance(endpoint.client, AsyncClient) for endpoint in conversation.route.endpoints):
        raise TypeError("run and resume take a blocking client. With an AsyncOpenAI, use `await arun(...)` or aresume")

    def fetch_credentials() -> set[str]:
        return credentials_of_next_request(conversation.route.current.client, conversation.options.extra_headers)

    renewed = RenewedTokens(fetch_credentials)
    socket = BlockingSocket(conversation.options, conversation.secrets)  # the first request that needs it opens it
    with _attaching_state(conversation), closing(socket):
        try:
            _take_steps(conversation, _open_journal(conversation, renewed), socket, renewed)
        finally:
            conversation.secrets |= renewed.that_may_be_in(conversation.unsent_results)
        return conversation.result()


def _take_steps(
    conversation: Conversation, journal: Journal | None, socket: BlockingSocket, renewed: RenewedTokens
) -> None:
    def report_events() -> None:
        for awaitable in _call_on_event(conversation):
            loop = background_loop()
            coroutine = asyncio.wait_for(awaitable, timeout=None)  # this takes any awaitable
            asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    send_request = partial(send_on_socket, socket=socket) if conversation.options.uses_socket else send
    while not isinstance(step := conversation.next_step(), Stop):
        if isinstance(step, SendRequest):
            if step.claim:
                step.claim.conclude(_is_ours(step.claim, journal))
            with closing(send_request(conversation, step)) as events:
                for _ in events:
                    report_events()
        elif isinstance(step, Claim):
            step.conclude(_is_ours(step, journal))
        else:
            if journal and step.batch:
                journal.claim_batch(step.batch)
            with _tool_runner(conversation, step, journal) as runner:
                while runner.advance():
                    report_events()
                    runner.wait()
            conversation.secrets |= renewed.fetched
        report_events()


async def _drive_async(conversation: Conversation) -> Result[Any]:
    if any(isinstance(endpoint.client, BlockingClient) for endpoint in conversation.route.endpoints):
        raise TypeError("arun and aresume take an AsyncOpenAI. With a blocking client, use `run(...)` or resume")
    loop = asyncio.get_running_loop()

    async def fetch_credentials() -> set[str]:
        client = conversation.route.current.client
        return await credentials_of_next_request_async(client, conversation.options.extra_headers)

    def fetch_from_tool_thread() -> set[str]:
        if not loop.is_running():
            return set()  # a tool that timed out has ended after the run
        return asyncio.run_coroutine_threadsafe(fetch_credentials(), loop).result(_TOKEN_FETCH_SECONDS)

    renewed = RenewedTokens(fetch_from_tool_thread)
    with _attaching_state(conversation):
        if conversation.options.journal is None:
            journal = _open_journal(conversation, renewed)
        else:
            journal = await asyncio.to_thread(_open_journal, conversation, renewed)
        try:
            async with aclosing(AsyncSocket(conversation.options, conversation.secrets)) as socket:
                await _take_steps_async(conversation, journal, socket, renewed)
        finally:
            conversation.secrets |= renewed.fetched
            if could_hold_token(conversation.unsent_results):
                with suppress(Exception):  # the run's own result or error matters more
                    conversation.secrets |= await asyncio.wait_for(fetch_credentials(), _TOKEN_FETCH_SECONDS)
        return conversation.result()


async def _take_steps_async(
    conversation: Conversation, journal: Journal | None, socket: AsyncSocket, renewed: RenewedTokens
) -> None:
    async def report_events() -> None:
        for awaitable in _call_on_event(conversation):
            await awaitable

    send_request = partial(send_on_socket_async, socket=socket) if conversation.options.uses_socket else send_async
    while not isinstance(step := conversation.next_step(), Stop):
        if isinstance(step, SendRequest):
            if step.claim:
                step.claim.conclude(await asyncio.to_thread(_is_ours, step.claim, journal))
            async with aclosing(send_request(conversation, step)) as events:
                async for _ in events:
                    await report_events()
        elif isinstance(step, Claim):
            step.conclude(await asyncio.to_thread(_is_ours, step, journal))
        else:
            if journal and step.batch:
                await asyncio.to_thread(journal.claim_batch, step.batch)
            with _tool_runner(conversation, step, journal, asyncio.get_running_loop()) as runner:
                while runner.advance():
                    await report_events()
                    await runner.wait_async()
            conversation.secrets |= renewed.fetched
        await report_events()


def _is_ours(claim: Claim, journal: Journal | None) -> bool:
    if journal is None:
        return True  # only resumes can compete for a claim, and this is a new run
    if claim.check_only:
        return not journal.is_claimed(claim.key)
    return journal.claim_exclusively(claim.key)


def _open_journal(conversation: Conversation, renewed: RenewedTokens) -> Journal | None:
    """Return the journal of a resumed run, or None for a new run, which claims nothing.

    Both kinds of run save the stamp (a random id) of a file or Redis journal. The next resume uses it to check that
    it has the same journal.
    """

    def secrets_in(result: object) -> set[str]:
        return conversation.secrets | conversation.earlier_credentials.found_in(result) | renewed.that_may_be_in(result)

    location = conversation.options.journal
    if location is None:
        return open_journal(None, secrets_in) if conversation.is_resumed else None
    journal = open_journal(location, secrets_in)
    if conversation.journal_stamp is not None:
        journal.check_stamp(conversation.journal_stamp)
    conversation.journal_stamp = journal.stamp()
    conversation.journal_is_checked = True
    return journal if conversation.is_resumed else None


@contextmanager
def _tool_runner(
    conversation: Conversation, step: RunTools, journal: Journal | None, loop: asyncio.AbstractEventLoop | None = None
) -> Iterator[ToolRunner]:
    limit = conversation.options.max_concurrency
    runner = ToolRunner(step.jobs, conversation, max_concurrency=limit, journal=journal, loop=loop)
    try:
        yield runner
    finally:
        runner.stop()


def _call_on_event(conversation: Conversation) -> Iterator[Awaitable[object]]:
    """Give each new event to `on_event`. If that is async, yield what the driver has to await."""
    on_event = conversation.options.on_event
    if on_event is None:
        return
    for event in conversation.take_events():
        returned = on_event(event)
        if inspect.isawaitable(returned):
            yield returned


@contextmanager
def _attaching_state(conversation: Conversation) -> Iterator[None]:
    """Give whatever ends the run early a `transcript` and a `state`, since tools may have run by then."""
    try:
        yield
    except BaseException as error:
        state = None
        # Saving fails if an option is not JSON. The original error reports that already, so we do not replace it.
        with suppress(ValueError, TypeError):
            state = conversation.save()
        _attach(error, "transcript", conversation.transcript)
        _attach(error, "state", state)
        raise


def _attach(error: BaseException, name: str, value: object) -> None:
    """Set `error.ptc_<name>`, and also `error.<name>` unless the user's own exception has an attribute of that name."""
    attributes = vars(error)
    if name in attributes:
        may_set = f"ptc_{name}" in attributes and attributes[name] is attributes[f"ptc_{name}"]  # an inner run set it
    else:
        may_set = not hasattr(error, name) or _is_our_default(error, name)
    attributes[f"ptc_{name}"] = value
    if may_set:
        attributes[name] = value


def _is_our_default(error: BaseException, name: str) -> bool:
    """Tell whether an error has an attribute only because it derives from PTCError."""
    return isinstance(error, PTCError) and getattr(error, name) is getattr(PTCError, name)
