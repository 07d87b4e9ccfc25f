"""The stand-in API itself: a path and a body in, a status and a body out. It knows nothing of sockets."""

import hashlib
import os
import secrets
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from pydantic_core import to_json

from ..assets import STAND_IN_MODEL
from ..contract import Replay, Violation, compare, deciding
from ..transcript import Exchange, append, exchange
from ..transcript.format import prepare
from ..transcript.secret_values import hide_secrets
from ..transcript.secrets import credentials_in
from ..wire.controls import Controls
from ..wire.formats import RESPONSES, Format
from ..wire.json_values import Json
from . import limits, usage
from .errors import Refusal, explain, log, ours, printable, refuse
from .item_factory import Mint
from .rebuild_ledger import recall
from .response_store import Store
from .routes import DIALECTS
from .runtime import Runtime
from .scenarios import Scenario
from .scripted_model import Model

MODEL = STAND_IN_MODEL
Record = str | os.PathLike[str] | Callable[[Exchange], object] | None
SEEDED_TIME = 1_790_000_000
_ECHOED: Json = {
    "incomplete_details": None, "instructions": None, "max_output_tokens": None, "metadata": {},
    "parallel_tool_calls": True, "previous_response_id": None, "store": True, "temperature": 1,
    "text": {"format": {"type": "text"}}, "tool_choice": "auto", "tools": [], "top_p": 1, "truncation": "disabled",
}  # fmt: skip


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    media_type: str = "application/json"


def refused(refusal: Refusal, credentials: Collection[str] = ()) -> Reply:
    log.warning("%d: %s", refusal.status, printable(hide_secrets(refusal.explanation, credentials)))
    return Reply(refusal.status, to_json(refusal.body))


class StandIn:
    def __init__(
        self,
        scenario: Scenario,
        runtime: Runtime,
        seed: int | None = None,
        record: Record = None,
    ) -> None:
        self.scenario, self.runtime, self.seed = scenario, runtime, seed
        self.record = partial(append, prepare(record)) if isinstance(record, str | os.PathLike) else record
        self.store = Store()

    def handle(self, method: str, path: str, body: bytes, credentials: Collection[str] = ()) -> Reply:
        dialect, request = DIALECTS.get(path), None
        if method != "POST" or dialect is None:
            return refused(ours(f"it serves POST {' and POST '.join(DIALECTS)} only", status=404))
        try:
            if len(body) > limits.BODY:
                raise ours(f"the body is larger than the limit of {limits.BODY >> 20} MB", status=413)
            request = dialect.read(body)
            response = dialect.write(self._respond(dialect.format, request, body))
        except Refusal as refusal:
            if self.record:
                self.record(exchange(request, refusal.body, refusal.status, secrets=credentials))
            return refused(refusal, {*credentials, *credentials_in((), body=request)})
        sent = dialect.stream(response, request) if request.get("stream") else None
        if self.record:
            self.record(exchange(request, response, events=sent, secrets=credentials))
        return Reply(200, to_json(response)) if sent is None else Reply(200, dialect.sse(sent), "text/event-stream")

    def _respond(self, wire: Format, request: Json, body: bytes) -> Json:
        held, given = self.store.resolve(request) if wire.can_store else ([], request)
        replay = Replay(given, recall(held + wire.history(given)), held)
        violations = compare(replay)
        decisive = deciding(violations)
        if decisive and decisive.rule.effect == "refusal":
            raise refuse(decisive)
        for each in violations:
            if each.rule.id.startswith("hosted-tool") or each.rule.effect == "failure":
                log.info("%s", printable(explain(each)))
        response = self._generate({**request, "tools": replay.tools}, replay.items, body, decisive)
        if wire.can_store and response["store"]:
            self.store.keep(response, replay.items, len(body) + len(to_json(response["output"])))
        return response

    def _generate(self, request: Json, history: list[Json], body: bytes, decisive: Violation | None) -> Json:
        try:
            controls = Controls(request.get("tool_choice"), request.get("parallel_tool_calls"))
            controls.request(request["tools"], RESPONSES)
        except ValueError as error:
            raise ours(str(error), param="tool_choice") from None
        if self.seed is None:
            mint = Mint(secrets.token_hex(), int(time.time()), history)
        else:
            mint = Mint(f"{self.seed}{hashlib.sha256(body).hexdigest()}", SEEDED_TIME, history)
        output = Model(self.scenario, self.runtime, mint, request, history, controls).respond(decisive)
        echoed = {key: default if request.get(key) is None else request[key] for key, default in _ECHOED.items()}
        return {
            "id": mint.id("resp"),
            "object": "response",
            "created_at": mint.now,
            "completed_at": mint.now,
            "status": "completed",
            "model": MODEL,
            "output": output,
            **echoed,
            "error": None,
            "usage": usage.estimate(request, history, output),
        }
