"""The stand-in API itself: a path and a body in, a status and a body out. It knows nothing of sockets."""

import hashlib
import os
import secrets
import time
from dataclasses import dataclass

from pydantic_core import to_json

from ..transcript import append, exchange
from ..wire.controls import Controls
from ..wire.values import Json
from . import completions, events, limits, usage
from .gate import admit
from .mint import Mint
from .model import Model, log
from .refusals import Refusal, explain, ours
from .requests import read_request
from .runtime import Runtime
from .scenarios import Scenario
from .store import Store

MODEL = "ptc-lab-scripted"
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


def refused(refusal: Refusal) -> Reply:
    # ascii(): a request's text must not reach the terminal as escape codes.
    log.warning("%d: %s", refusal.status, ascii(refusal.explanation[:1000])[1:-1])
    return Reply(refusal.status, to_json(refusal.body))


class StandIn:
    def __init__(
        self,
        scenario: Scenario,
        runtime: Runtime,
        seed: int | None = None,
        record: str | os.PathLike[str] | None = None,
    ) -> None:
        self.scenario, self.runtime, self.seed, self.record = scenario, runtime, seed, record
        self.store = Store()
        if record:
            append(record)  # an unwritable path fails now

    def handle(self, method: str, path: str, body: bytes) -> Reply:
        chat, request = path == "/v1/chat/completions", None
        try:
            if method != "POST" or not (chat or path == "/v1/responses"):
                raise ours("it serves POST /v1/responses and POST /v1/chat/completions only", status=404)
            if len(body) > limits.BODY:
                raise ours(f"the body is larger than the limit of {limits.BODY >> 20} MB", status=413)
            request = read_request(body, chat=chat)
            response = self._complete(request, body) if chat else self._respond(request, body)
        except Refusal as refusal:
            if self.record and refusal.status != 404:
                append(self.record, exchange(request, refusal.body, refusal.status))
            return refused(refusal)
        sent = None
        if request.get("stream"):
            with_usage = chat and bool((request.get("stream_options") or {}).get("include_usage"))
            sent = completions.chunks(response, usage=with_usage) if chat else events.stream(response)
        if self.record:
            append(self.record, exchange(request, response, events=sent))
        return Reply(200, to_json(response)) if sent is None else Reply(200, _sse(sent, chat), "text/event-stream")

    def _respond(self, request: Json, body: bytes) -> Json:
        history = self.store.history(request)
        for passing in admit(history, request.get("tools") or []):
            if passing.rule.startswith("hosted-tool"):
                log.info("%s", explain(passing))
        response = self._generate(request, history, body)
        if response["store"]:
            self.store.keep(response, history, len(body) + len(to_json(response["output"])))
        return response

    def _complete(self, request: Json, body: bytes) -> Json:
        return completions.completion(self._generate(*completions.as_responses(request), body))

    def _generate(self, request: Json, history: list[Json], body: bytes) -> Json:
        try:
            controls = Controls(request.get("tool_choice"), request.get("parallel_tool_calls"))
            controls.request(request.get("tools") or [], chat=False)
        except ValueError as error:
            raise ours(str(error), param="tool_choice") from None
        if self.seed is None:
            mint = Mint(secrets.token_hex(), int(time.time()))
        else:
            mint = Mint(f"{self.seed}{hashlib.sha256(body).hexdigest()}", SEEDED_TIME)
        output = Model(self.scenario, self.runtime, mint, request, history, controls).respond()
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


def _sse(sent: list[Json], chat: bool) -> bytes:
    if chat:
        return b"".join(b"data: %s\n\n" % to_json(each) for each in sent) + b"data: [DONE]\n\n"
    return b"".join(b"event: %s\ndata: %s\n\n" % (each["type"].encode(), to_json(each)) for each in sent)
