"""The stand-in's API, without any I/O.

It has two layers. `StandIn.create_response` makes the response to a parsed request, and knows nothing about HTTP.
`StandIn.handle` wraps it for HTTP: it finds the route, parses the body, and sends the response as JSON or as a stream.
`StandIn.connect` and `StandIn.handle_message` wrap it for a WebSocket, with the help of `socket_connection.py`.
"""

import hashlib
import itertools
import os
import secrets
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from pydantic_core import to_json

from ..assets import STAND_IN_MODEL
from ..contract import Replay, Violation, decisive_violation, find_violations
from ..transcript import Exchange, append_exchanges, make_exchange
from ..transcript.format import prepare_transcript_file, with_retry_count
from ..transcript.secrets import find_credentials
from ..wire.controls import Controls
from ..wire.formats import RESPONSES, Format
from ..wire.json_values import Json
from ..wire.websocket import is_warm_up
from . import limits
from .errors import Refusal, explain_violation, log, log_refusal, refusal_for, safe_for_log, stand_in_refusal
from .item_factory import ItemFactory
from .rebuild_ledger import rebuild_ledger
from .response_store import ResponseMemory, ResponseStore
from .routes import ROUTES
from .runtime import ProgramRuntime
from .scenarios import Scenario
from .scripted_model import ScriptedModel
from .socket_connection import SOCKET_PATH, ClientMessage, Connection, SocketReply, is_pause
from .usage import estimate_usage

MODEL = STAND_IN_MODEL
"""The model that every response names, whichever model the request asked for."""

RecordTarget = str | os.PathLike[str] | Callable[[Exchange], object] | None
"""Where to record each exchange: in a transcript file, with a function, or nowhere."""

DropSocket = bool | Collection[int]
"""When to close a socket: never, at every pause, or at the pauses with these numbers. The first pause is number 1."""

_SEEDED_TIME = 1_790_000_000
"""The Unix time of every response from a stand-in that has a seed."""

_ECHOED_DEFAULTS: Json = {
    "incomplete_details": None,
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "store": True,
    "temperature": 1,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": 1,
    "truncation": "disabled",
}
"""The fields that a response copies from its request, with the value to use if the request has none."""


@dataclass(frozen=True)
class Reply:
    """An HTTP response."""

    status: int
    body: bytes
    media_type: str = "application/json"


def refusal_reply(refusal: Refusal, credentials: Collection[str] = ()) -> Reply:
    """Log a refusal, and return it as an HTTP response. The `credentials` are kept out of the log."""
    log_refusal(refusal, credentials)
    return Reply(refusal.status, to_json(refusal.body))


class StandIn:
    """One imitation of the API, whose model follows `scenario` and whose programs run in `runtime`."""

    def __init__(
        self,
        scenario: Scenario,
        runtime: ProgramRuntime,
        seed: int | None = None,
        record: RecordTarget = None,
        *,
        drop_socket: DropSocket = False,
    ) -> None:
        _check_drop_socket(drop_socket)
        self.scenario = scenario
        self.runtime = runtime
        self.seed = seed
        if isinstance(record, str | os.PathLike):
            record = partial(append_exchanges, prepare_transcript_file(record))
        self.record = record
        self.store = ResponseStore()
        """The stored responses that all requests share."""
        self.drop_socket = drop_socket
        self._socket_pause_numbers = itertools.count(1)

    def handle(
        self, method: str, path: str, body: bytes, credentials: Collection[str] = (), retry_count: int = 0
    ) -> Reply:
        """Return the reply to one HTTP request, and record the exchange.

        `credentials` are the secrets in the request's headers and URL. They are kept out of the log and the recording.
        `retry_count` says which of the `openai` package's own retries the request is.
        """
        route = ROUTES.get(path)
        if method != "POST" or route is None:
            served = " and POST ".join(ROUTES)
            return refusal_reply(stand_in_refusal(f"it serves POST {served} only", status=404))

        request = None
        try:
            _check_body_size(body)
            request = route.parse_request(body)
            response = self.create_response(request, request_format=route.format, store=self.store, body=body)
        except Refusal as refusal:
            if self.record:
                exchange = make_exchange(request, refusal.body, refusal.status, secrets=credentials)
                self.record(with_retry_count(exchange, retry_count))
            credentials_in_body = find_credentials((), body=request)
            return refusal_reply(refusal, {*credentials, *credentials_in_body})

        response = route.convert_response(response)
        events = None
        if request.get("stream"):
            events = route.make_events(response, request)
        if self.record:
            exchange = make_exchange(request, response, events=events, secrets=credentials)
            self.record(with_retry_count(exchange, retry_count))

        if events is None:
            return Reply(200, to_json(response))
        return Reply(200, route.encode_stream(events), "text/event-stream")

    def connect(self, path: str, credentials: Collection[str] = ()) -> Connection:
        """Return the state of a new socket, or raise a Refusal. `credentials` are the secrets in its handshake."""
        if path != SOCKET_PATH:
            raise stand_in_refusal(f"it serves a WebSocket at {SOCKET_PATH} only", status=404)
        return Connection(self, credentials)

    def handle_message(self, connection: Connection, message: ClientMessage) -> SocketReply:
        """Return the reply to one message on a socket, and record the exchange.

        Every message passes through here, so a subclass can wrap this method as it wraps `handle`.
        """
        return connection.handle(message)

    def drops_socket_after(self, response: Json) -> bool:
        """Tell whether to close the socket that carries this response. Pauses are counted over all sockets together."""
        if not is_pause(response["output"]):
            return False
        if isinstance(self.drop_socket, bool):
            return self.drop_socket
        return next(self._socket_pause_numbers) in self.drop_socket

    def create_response(self, request: Json, *, request_format: Format, store: ResponseMemory, body: bytes) -> Json:
        """Return the response to a request that `validation.py` has parsed, or raise a Refusal.

        The response is always in the Responses format. `store` is where earlier responses are looked up, and where
        this one is kept. `body` is the request as it arrived: a stand-in with a seed derives its ids from those bytes.
        """
        stored_items: list[Json] = []
        expanded_request = request
        if request_format.can_store:
            stored_items = store.previous_items(request)
            expanded_request = store.expand_references(request)

        ledger = rebuild_ledger(stored_items + request_format.history(expanded_request))
        replay = Replay(expanded_request, ledger, stored_items)
        deciding_violation = _enforce_contract(replay)

        # `replay` has the tools and the history in the Responses format, whichever format the client used.
        model_request = {**request, "tools": replay.tools}
        response = self._generate(model_request, replay.items, body, deciding_violation)

        if request_format.can_store:
            store.add(response, replay.items, len(body))
        return response

    def _generate(self, request: Json, history: list[Json], body: bytes, violation: Violation | None) -> Json:
        """Run the scripted model on an accepted request, and wrap its output in a response.

        A subclass may override this to read or change each response before it is stored and sent.
        """
        controls = _read_controls(request)
        factory = self._new_item_factory(body, history)
        model = ScriptedModel(
            scenario=self.scenario,
            runtime=self.runtime,
            factory=factory,
            declared_tools=request["tools"],
            history=history,
            controls=controls,
            violation=violation,
            multi_agent=request.get("multi_agent"),
        )
        output = [] if is_warm_up(request) else model.generate_output()
        return {
            "id": factory.new_id("resp"),
            "object": "response",
            "created_at": factory.now,
            "completed_at": factory.now,
            "status": "completed",
            "model": MODEL,
            "output": output,
            **_echoed_fields(request),
            "error": None,
            "usage": estimate_usage(request, history, output),
        }

    def _new_item_factory(self, body: bytes, history: list[Json]) -> ItemFactory:
        if self.seed is None:
            return ItemFactory(salt=secrets.token_hex(), now=int(time.time()), history=history)
        # The body is part of the salt, so that different requests get different ids in whatever order they arrive.
        body_hash = hashlib.sha256(body).hexdigest()
        return ItemFactory(salt=f"{self.seed}{body_hash}", now=_SEEDED_TIME, history=history)


def _check_drop_socket(drop_socket: object) -> None:
    if isinstance(drop_socket, bool):
        return
    if isinstance(drop_socket, Collection) and all(isinstance(number, int) and number >= 1 for number in drop_socket):
        return
    raise ValueError(f"drop_socket must be True, False or a list of pause numbers from 1, not {drop_socket!r:.80}")


def _check_body_size(body: bytes) -> None:
    if len(body) > limits.BODY_BYTES:
        megabytes = limits.BODY_BYTES // limits.MEGABYTE
        raise stand_in_refusal(f"the body is larger than the limit of {megabytes} MB", status=413)


def _enforce_contract(replay: Replay) -> Violation | None:
    """Raise a Refusal if the request breaks a rule for which the API refuses it.

    Some mistakes get no error, such as a dropped program. Return the one that decides what the model does, if any.
    """
    violations = find_violations(replay)
    deciding_violation = decisive_violation(violations)
    if deciding_violation and deciding_violation.rule.effect == "refusal":
        raise refusal_for(deciding_violation)

    # The response does not name these mistakes, so the log is the only place to learn of them.
    for violation in violations:
        if violation.rule.id.startswith("hosted-tool") or violation.rule.effect == "failure":
            log.info("%s", safe_for_log(explain_violation(violation)))
    return deciding_violation


def _read_controls(request: Json) -> Controls:
    """Return the request's `tool_choice` and `parallel_tool_calls`, or raise a Refusal if they are not valid."""
    try:
        controls = Controls(request.get("tool_choice"), request.get("parallel_tool_calls"))
        controls.request_fields(request["tools"], RESPONSES)  # called only to check that the choice fits the tools
    except ValueError as error:
        raise stand_in_refusal(str(error), param="tool_choice") from None
    return controls


def _echoed_fields(request: Json) -> Json:
    fields = dict(_ECHOED_DEFAULTS)
    for name in _ECHOED_DEFAULTS:
        if request.get(name) is not None:
            fields[name] = request[name]
    return fields
