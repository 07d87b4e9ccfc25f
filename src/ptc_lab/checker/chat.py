"""One Chat Completions request against the responses that it continues."""

from ..contract import Violation
from ..contract.chat import violations
from ..wire.kinds import text_of
from ..wire.values import Json
from .ledger import Ledger, Turn, cue_of, is_reply


def output_of(response: Json) -> list[Json]:
    """A completion in the ledger's terms: its message, then one entry for each call."""
    message: Json = response["choices"][0]["message"] if response.get("choices") else {}
    calls = [{"type": "function_call", "call_id": call["id"]} for call in message.get("tool_calls") or ()]
    return [message, *calls] if message else []


class ChatReplay:
    def __init__(self, request: Json, ledger: Ledger) -> None:
        self.items: list[Json] = request["messages"]
        self.parent: Turn | None = None
        self.found: list[Violation] = []
        cue: object = None
        for message in self.items:
            if not is_reply(message):
                cue = cue_of(message)
                sent = ledger.calls.get(message.get("tool_call_id"))
            elif calls := message.get("tool_calls"):
                sent = ledger.calls.get(calls[0].get("id"))
            else:
                sent = ledger.replies.get((cue, text_of(message.get("content")).strip()))
            if sent:
                self.parent = sent[0]
                if is_reply(message):
                    self._compare(sent[0], message)

    def _compare(self, turn: Turn, back: Json) -> None:
        sent, origin = turn.output[0], f"that response {turn.number} sent"
        if sent.get("reasoning_details") and back.get("reasoning_details") != sent["reasoning_details"]:
            what = f"{'changes' if back.get('reasoning_details') else 'lacks'} the reasoning_details {origin}"
            self.found.append(Violation("reasoning-details-lost", what, {"lost": "reasoning_details"}))
        kept = {call.get("id") for call in back.get("tool_calls") or ()}
        for call in turn.output[1:]:
            if call["call_id"] not in kept:
                self.found.append(Violation("detail-lost", f"lacks the call {call['call_id']} {origin}"))

    def violations(self) -> list[Violation]:
        return self.found + list(violations(self.items))
