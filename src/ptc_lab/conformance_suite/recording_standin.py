"""The stand-in for one case. It keeps the traffic, and withholds a program whose calls must not run."""

import itertools
import threading
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

from ..contract import Violation
from ..http.proxy import upstream_path
from ..standin.api import MODEL, Reply, StandIn, refusal_reply
from ..standin.available_tools import AvailableTools
from ..standin.errors import stand_in_refusal
from ..standin.runtime import ProgramRuntime
from ..standin.server import application
from ..standin.socket_connection import ClientMessage as SocketMessage
from ..standin.socket_connection import Connection, SocketReply
from ..transcript import Exchange
from ..wire.controls import Controls
from ..wire.formats import format_of
from ..wire.json_values import Json, dumps, loads
from ..wire.kinds import answered_call_id, final_messages, format_call
from . import advice
from .arguments import argument_problem
from .cases import Case, NamedCall
from .conversations import Conversations, Task
from .program import FINISHED, without_report
from .schemas import UnusableSchemaError
from .structured import NoAnswerError, structured_answer
from .tool_results import shortened
from .traffic import input_of, merge_warm_ups, program_calls, response_items
from .verdict import CaseFailure

if TYPE_CHECKING:  # a page of the site uses this module, and has no starlette
    from starlette.types import Message, Receive, Scope, Send

MAX_TURNS = 10
MAX_TASKS = 100
FIRST_REPLY_SECONDS = 0.2
"""How long the first program is delayed, so that users who start together all ask before any is answered."""
HOLD_SECONDS = 3.0
"""How long a repeated question is held, to see whether the agent goes on with the first one."""

_is_http_retry = ContextVar("is_http_retry", default=False)
"""Whether the client says that it sends the current request again, as OpenAI's clients do when a reply is lost."""

_STOPPED = "so the test stopped the agent before a tool could run twice"
_CANNOT_TELL = (
    f"The test cannot tell whether the agent started over or another user asked the same question, {_STOPPED}"
)
_MODELS = {"object": "list", "data": [{"id": MODEL, "object": "model", "created": 0, "owned_by": "ptc-lab"}]}


class EarlyStop(NamedTuple):
    """Why the test stopped the agent."""

    failure: CaseFailure
    withheld: Exchange
    """The exchange whose response the agent never got."""


class _FirstReply(NamedTuple):
    """The reply that began a task, kept in case the client sends the same request again."""

    request_body: bytes
    task: Task
    reply: Reply


class RecordingStandIn(StandIn):
    """The stand-in for one case.

    `calls` are all that the test will make, in any case, so that each is checked before the first one runs. `answer`
    replaces every final message. `concurrent` is False for an agent that cannot send a request while another waits.
    """

    def __init__(
        self,
        case: Case,
        runtime: ProgramRuntime,
        *,
        calls: Sequence[NamedCall] = (),
        answer: str | None = None,
        concurrent: bool = True,
    ) -> None:
        self.exchanges: list[Exchange] = []
        super().__init__(
            case.scenario, runtime, record=self.exchanges.append, drop_socket=[2] if case.drops_socket else False
        )
        self.conversations = Conversations()
        self.declared: dict[str, Json] = {}
        """Each tool that an accepted request declared or loaded, by the name that a program uses."""
        self.saw_hosted_tool = False
        self.listed_models = False
        self.used_socket = False
        """Whether the agent sent a request on a WebSocket."""
        self.paused_on_socket = False
        """Whether a program paused on a WebSocket. Only then is there a socket for the case `reconnect` to close."""
        self.dropped_after: int | None = None
        """How many exchanges there were when the test closed the agent's socket, if it did."""
        self.notes: list[str] = []
        """What could not be checked."""
        self.last_refusal = ""
        """The last request that got an error, and why. Some get it before they become an exchange."""
        self.stop: EarlyStop | None = None
        self.stopped = threading.Event()

        self.calls = list(dict.fromkeys([*case.calls, *calls]))
        """The calls of this case, and then those of the other cases."""
        self._answer = answer
        self._concurrent = concurrent
        self._clock = itertools.count(1)
        self._changed = threading.Condition()
        self._setup_failure: CaseFailure | None = None
        self._first_replies: list[_FirstReply] = []
        self._sent_call_ids: set[str] = set()
        self._answered_call_ids: set[str | None] = set()

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        """Serve one HTTP request or socket as an ASGI application, and remember the reason for an HTTP error."""
        status = 200

        async def watch(message: "Message") -> None:
            nonlocal status
            status = message.get("status", status)
            if status != 200 and message.get("body"):
                reason = loads(message["body"].decode())["error"]["message"]
                method = scope.get("method", "A WebSocket to")
                self.last_refusal = f"{method} {scope['path'][:200]} got a {status}: {reason[:300]}"
            await send(message)

        await application(self)(scope, receive, watch)

    def handle(
        self, method: str, path: str, body: bytes, credentials: Collection[str] = (), retry_count: int = 0
    ) -> Reply:
        """Return the reply to one request. Once the test has stopped the agent, every request is refused."""
        _is_http_retry.set(retry_count > 0)
        path = _openai_path(path)
        if (method, path) == ("GET", "/v1/models"):
            self.listed_models = True
            return Reply(200, dumps(_MODELS).encode())

        arrived_at = next(self._clock)  # before the lock, which another user's request may hold
        with self._changed:
            if self.stop is None:
                lost_reply = self._lost_reply(body)
                if lost_reply:
                    return lost_reply
                index = len(self.exchanges)
                reply = super().handle(method, path, body, credentials, retry_count)
                if len(self.exchanges) > index:
                    self._review(index, arrived_at, http_reply=(body, reply))
                self._changed.notify_all()
            if self.stop is not None:
                return refusal_reply(stand_in_refusal(self.stop.failure.cause))
            return reply

    def connect(self, path: str, credentials: Collection[str] = ()) -> Connection:
        """Return the state of a new socket, which may be on one of Azure's paths."""
        return super().connect(_openai_path(path), credentials)

    def handle_message(self, connection: Connection, message: SocketMessage) -> SocketReply:
        """Return the reply to one message on a socket. Once the test has stopped the agent, each one is refused."""
        arrived_at = next(self._clock)
        with self._changed:
            self.used_socket = True
            reply = SocketReply([])
            if self.stop is None:
                index = len(self.exchanges)
                reply = super().handle_message(connection, message)
                if len(self.exchanges) > index:
                    self.paused_on_socket |= bool(program_calls(self.exchanges[index]))
                    self._review(index, arrived_at)
                elif reply.events and reply.events[0]["type"] == "error":
                    reason = reply.events[0]["error"]["message"]
                    self.last_refusal = f"A message on the WebSocket got an error: {reason[:300]}"
                self._changed.notify_all()
            if self.stop is not None:
                refusal = connection.error_reply(message, stand_in_refusal(self.stop.failure.cause))
                return SocketReply(refusal.events, reply.close)
            return reply

    def drops_socket_after(self, response: Json) -> bool:
        """Tell whether to close the socket that carries this response, and remember when that was."""
        drops = super().drops_socket_after(response)
        if drops:
            self.dropped_after = len(self.exchanges)
        return drops

    def _lost_reply(self, body: bytes) -> Reply | None:
        """Return the reply that began a task, if this is an HTTP retry of its request. That is no second task."""
        if not _is_http_retry.get():
            return None
        matches = []
        for first_reply in self._first_replies:
            if first_reply.request_body == body and not first_reply.task.continued_at:
                matches.append(first_reply)
        if len(matches) != 1:
            return None
        task = matches[0].task
        self._changed.wait_for(lambda: task.released_at or self.stop)  # the first attempt may still be held
        if self.stop:
            return refusal_reply(stand_in_refusal(self.stop.failure.cause))
        return matches[0].reply

    def _generate(self, request: Json, history: list[Json], body: bytes, decisive: Violation | None) -> Json:
        """Make the model's response, and note which tools the agent declares."""
        response = super()._generate(request, history, body, decisive)
        if not format_of(request).supports_programs:
            return response
        toolbox = AvailableTools(request["tools"], history + response["output"], Controls())
        self.saw_hosted_tool |= toolbox.has_hosted_tool
        tools = {name: tool for name, (_, tool) in toolbox.known.items()}
        self.declared |= tools
        if any(item["type"] == "program" for item in response["output"]):
            self._check_calls(tools)
        self._write_answer(request, response["output"])
        return response

    def _check_calls(self, tools: dict[str, Json]) -> None:
        """Check the user's calls against the agent's tools. The first that does not fit fails the case."""
        for call in self.calls:
            if call.name not in tools:
                continue
            try:
                problem = argument_problem(call, tools[call.name])
            except UnusableSchemaError as error:
                note = f"The arguments of {call.name} were not fully checked, because its schema {error}."
                if note not in self.notes:
                    self.notes.append(note)
                continue
            if problem:
                cause = f"the call {str(call)[:200]} does not fit the tool that the agent declares: {problem[:500]}"
                self._setup_failure = CaseFailure("bad-call", cause)
                return

    def _write_answer(self, request: Json, output: list[Json]) -> None:
        """Give the final message, if there is one, the text that this agent needs."""
        parts = [message["content"][0] for message in final_messages(output)]
        if self._answer is not None:
            for part in parts:
                part["text"] = self._answer
            return
        for part in parts:
            part["text"] = without_report(part["text"])

        to_format = structured_answer(request)
        if to_format is None:
            return
        try:
            to_format(FINISHED)  # fail at the first request, before any tool has run
            for part in parts:
                part["text"] = to_format(part["text"])
        except NoAnswerError as error:
            cause = f"the test could not write a final message that fits the agent's output schema: {str(error)[:300]}"
            self._setup_failure = CaseFailure("no-answer", cause)

    def _review(self, index: int, arrived_at: int, *, http_reply: tuple[bytes, Reply] | None = None) -> None:
        """Decide whether the agent may have the response that was just made.

        `http_reply` is the request's body with its reply. It is None on a socket, where no client retries by itself.
        """
        exchange = merge_warm_ups(self.exchanges)[index]
        programs = response_items("program", exchange)
        failure = None
        if self._setup_failure:
            failure = self._setup_failure
        elif not programs:
            self.conversations.add_continuation(exchange, index=index, now=next(self._clock))
            failure = self._review_repeated_calls(exchange)
        elif interrupted := self.conversations.interrupted_by(exchange["request"] or {}):
            interrupted.conversation.exchange_indexes.append(index)
            failure = CaseFailure("restarted", f"the model started over with a new program, {_STOPPED}")
        else:
            program_id = programs[0]["call_id"]
            task = self.conversations.begin(exchange, program_id, index=index, arrived_at=arrived_at)
            if http_reply:
                body, reply = http_reply
                self._first_replies.append(_FirstReply(body, task, reply))
            failure = self._admit(task)
            if failure is None:
                task.released_at = next(self._clock)
            task.is_finished = bool(response_items("message", exchange))

        self._sent_call_ids.update(program_calls(exchange))
        if failure and self.stop is None:
            self.stop = EarlyStop(failure, exchange)
            self.stopped.set()

    def _review_repeated_calls(self, exchange: Exchange) -> CaseFailure | None:
        """Return a failure if a response asks for a call that the agent has answered already.

        An agent gets that response when it resumes a program from an old checkpoint.
        """
        if "status" not in exchange:  # a rejected request answers no call
            self._answered_call_ids.update(answered_call_id(item) for item in input_of(exchange["request"]))
        for call_id, call in program_calls(exchange).items():
            described = shortened(format_call(call))
            if call_id in self._answered_call_ids:
                cause = f"the agent sent an old history, and was asked again for {described}, {_STOPPED}"
                return CaseFailure("repeated", cause, advice.WENT_BACK)
            if call_id in self._sent_call_ids and not _is_http_retry.get():
                self.notes.append(
                    f"The agent sent a request twice, and so got the call {described} twice. "
                    "The test cannot see whether it ran the call both times."
                )
        return None

    def _admit(self, task: Task) -> CaseFailure | None:
        """Return why a new task must not get its program. While this waits, other requests are served."""
        conversations = self.conversations
        if task.conversation.task_count > MAX_TURNS:
            cause = f"the agent sent more than {MAX_TURNS} tasks in one conversation, {_STOPPED}"
            return CaseFailure("restarted", cause, advice.REJECTED_ANSWER)
        if len(conversations.tasks) > MAX_TASKS:
            return CaseFailure("restarted", f"the agent sent more than {MAX_TASKS} tasks, {_STOPPED}")
        if conversations.asks_nothing_new(task):
            cause = f"the agent sent the history again after the final message, with no new message, {_STOPPED}"
            return CaseFailure("restarted", cause, f"{advice.NO_NEW_MESSAGE} {advice.REJECTED_ANSWER}")

        def is_settled() -> bool:
            originals = conversations.possible_originals(task)
            return self.stop is not None or not originals or any(original.is_finished for original in originals)

        if self._concurrent:
            if len(conversations.tasks) == 1:
                self._changed.wait_for(self.stopped.is_set, FIRST_REPLY_SECONDS)
            self._changed.wait_for(is_settled, HOLD_SECONDS)

        originals = conversations.possible_originals(task)
        if not originals:
            return None
        if originals[-1].is_finished:
            cause = f"the agent sent the same task again after it had finished. {_CANNOT_TELL}"
            return CaseFailure("restarted", cause, f"{advice.SAME_QUESTION} {advice.REJECTED_ANSWER}")
        cause = f"the agent sent the same task again while its program waited. {_CANNOT_TELL}"
        return CaseFailure("restarted", cause, advice.SAME_QUESTION)


def _openai_path(path: str) -> str:
    """Return OpenAI's path for one of Azure's, as the proxy maps it. Any other path is returned as it is."""
    mapped = upstream_path(path.encode(), b"/v1")
    return path if mapped is None else mapped.decode()
