"""Walk a transcript, and fold what each request got wrong under its cause."""

import os
from collections.abc import Iterable
from importlib import import_module

from ..contract import Violation, rule_behind
from ..contract.request import CALLS, program_of
from ..transcript.bulk import collector_paused
from ..transcript.secrets import hide_keys
from ..wire.errors import ParseError
from ..wire.kinds import has_program
from ..wire.sdk import error_message
from ..wire.values import Json
from . import chat
from .changes import label
from .findings import Findings
from .ledger import Ledger, Turn, is_reply, last_cue
from .malformed import malformed
from .replay import Replay

_DROPS = ("program-dropped", "program-and-caller-dropped")
_FOLLOW_A_DROP = ("caller-lost", "program-changed", "reasoning-stranded", "output-without-call")


@collector_paused()
def check(transcript: Iterable[Json] | str | os.PathLike[str]) -> Findings:
    """Diagnose exchanges, or a file of them. Raises ParseError if they are malformed or hold nothing to check."""
    if isinstance(transcript, str | os.PathLike):
        return check(import_module("ptc_lab.transcript.read").read(transcript))  # the readers load YAML
    walk = _Walk()
    for number, exchange in enumerate(transcript, 1):
        try:
            walk.visit(number, exchange)
        except (AttributeError, TypeError, KeyError, IndexError):
            # Validating each item first would double the time; looking for the culprit afterwards costs nothing.
            raise ParseError(f"exchange {number}: {malformed(exchange)}") from None
    return walk.finish()


class _Walk:
    def __init__(self) -> None:
        self.findings, self.ledger = Findings(), Ledger()
        self.attempts: dict[object, list[tuple[Json, Turn]]] = {}
        self.turns: list[Turn] = []
        self.passing: dict[Turn, str] = {}  # failures that a retry may yet make good
        self.told: set[tuple[int, str]] = set()
        self.substance = False

    def visit(self, number: int, exchange: Json) -> None:
        request, response = exchange.get("request"), exchange.get("response") or {}
        status = exchange.get("status") or 200
        if request is None:
            turn, cue, found = Turn.after(None, number), None, []
            self.findings.requests += status >= 400  # one too malformed to keep, whose refusal says what was wrong
        else:
            if not request.keys() & {"input", "messages", "previous_response_id", "prompt"}:
                raise ParseError(f"exchange {number}: the request has no `input` and no `messages`")
            replay = (chat.ChatReplay if "messages" in request else Replay)(request, self.ledger)
            turn, cue, found = Turn.after(replay.parent, number), last_cue(replay.items), replay.violations()
            retried = self._retries(request, turn, (cue, len(replay.items)))
            if not (retried and found):
                self._report(turn, found)
            self.findings.requests += 1
            if any(map(program_of, reversed(replay.items))):
                self.findings.last_with_program = turn.conversation
            if not self.substance:
                calls = any(item.get("type") in CALLS or item.get("tool_calls") for item in replay.items)
                self.substance = bool(request.get("tools") or turn.parent or calls)

        if status >= 400 or error_message(response):
            self._failure(turn, status, response, found)
            return
        turn.output = chat.output_of(response) if "choices" in response else response.get("output") or []
        if response and "choices" not in response and not isinstance(response["output"], list):
            raise TypeError
        for item in turn.output:  # the report reads these, so a list in their place must fail here
            hash((item.get("type"), item.get("call_id"), program_of(item)))
        events = exchange.get("events")
        turn.streamed = bool(events or (request or {}).get("stream"))
        if events:
            done = (event["item"] for event in events if event.get("type") == "response.output_item.done")
            turn.done = {item.get("id"): item for item in done}
        self.ledger.add(turn, response.get("id"), cue)
        self.turns.append(turn)
        if drop := next((each for each in found if each.rule in _DROPS), None):
            self._restart(turn, drop)

    def _retries(self, request: Json, turn: Turn, key: object) -> bool:
        """A request sent again replaces the earlier attempt, whose response nobody has to continue."""
        attempts = self.attempts.setdefault(key, [])
        for index, (earlier, old) in enumerate(attempts):
            if earlier == request and not old.continued:
                old.continued = True
                self.passing.pop(old, None)
                attempts[index] = request, turn
                return old.parent is turn.parent and turn.parent is not None
        attempts[:] = [*attempts[-15:], (request, turn)]
        return False

    def _report(self, turn: Turn, found: list[Violation]) -> None:
        found.sort(key=lambda each: (each.rule not in _DROPS, each.rank))
        drop = found[0].rule if found and found[0].rule in _DROPS else None
        dropped = {each.facts["program"] for each in found if each.rule in _DROPS}
        lost: dict[str, None] = {}
        for each in found:
            rule = each.rule
            if drop and (rule in _DROPS or (rule in _FOLLOW_A_DROP and each.facts.get("program") in {*dropped, None})):
                rule = drop
            if (turn.conversation, each.what) not in self.told:  # each later request replays the same loss
                self.told.add((turn.conversation, each.what))
                self.findings.note(turn.conversation, rule, turn.number, f"request {turn.number} {each.what}")
            name = (
                "program" if each.rule in _DROPS else "caller" if each.rule == "caller-lost" else each.facts.get("lost")
            )
            if name:
                lost[name] = None
        if lost:
            self.findings.lost[turn.number] = list(lost)

    def _failure(self, turn: Turn, status: int, response: Json, found: list[Violation]) -> None:
        cause = error_message(response) or response.get("detail") or response.get("message") or "no cause given"
        cause = hide_keys(str(cause))[:500]
        message = f"response {turn.number} is an error{f' ({status})' * (status != 200)}: {cause}"
        rule = rule_behind(cause)
        if rule is None and (status in (200, 408, 409, 429) or status >= 500):
            self.passing[turn] = message
            return
        if rule in _FOLLOW_A_DROP and found and found[0].rule in _DROPS:
            rule = found[0].rule
        self.findings.note(turn.conversation, rule or "request-failed", turn.number, message, always=True)

    def _restart(self, turn: Turn, drop: Violation) -> None:
        if not turn.parent or not has_program(turn.output):
            return
        before: list[Json] = []
        earlier: Turn | None = turn.parent
        while earlier:  # back to the start of the program that was lost
            if _concludes(earlier.output):
                return  # that one had finished, and this is a new task
            before += [item for item in earlier.output if item.get("type") in CALLS]
            earlier = None if has_program(earlier.output) else earlier.parent
        asked = {_spelled(item) for item in before}
        again = [_spelled(item) for item in turn.output if item.get("type") in CALLS and _spelled(item) in asked]
        listed = ", ".join(again[:3]) + (f" and {len(again) - 3} more" if len(again) > 3 else "")
        message = f"response {turn.number} starts over with a new program" + (
            f", and repeats {listed}" if again else ""
        )
        first = turn.parent.number not in self.findings.restarts
        finding = self.findings.note(turn.conversation, drop.rule, turn.number, message, always=first)
        finding.repeated_calls += again
        self.findings.restarts.add(turn.number)

    def finish(self) -> Findings:
        findings = self.findings
        if not findings.requests:
            raise ParseError("nothing to check: there is no request, so nothing shows what the client sent back")
        for turn, message in self.passing.items():
            findings.note(turn.conversation, "request-failed", turn.number, message)
        for turn in self.turns:
            if not turn.continued and turn.number not in findings.restarts and (loose := _loose_end(turn.output)):
                message = f"no request follows the {label(loose)} in response {turn.number}"
                findings.note(turn.conversation, "stopped-early", turn.number, message)
        if not self.substance and not findings:
            raise ParseError("nothing to check: no request declares a tool, answers a call or continues a response")
        findings.sort(key=lambda each: (each.severity != "error", each.request))
        return findings


def _spelled(call: Json) -> str:
    return f"{call.get('name')}({call.get('arguments', call.get('input', ''))})"


def _concludes(output: list[Json]) -> bool:
    return any(is_reply(item) and item.get("phase") != "commentary" for item in output)


def _loose_end(output: list[Json]) -> Json | None:
    answered = {item.get("call_id") for item in output if item.get("type") not in CALLS}
    for item in output:
        if item.get("type") in CALLS and item.get("call_id") not in answered:
            return item
    return None if _concludes(output) else next((item for item in output if item.get("type") == "program_output"), None)
