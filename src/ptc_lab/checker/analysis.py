"""Walk a transcript once, and note of each exchange what an account of the whole will need."""

from dataclasses import dataclass, field

from ..contract import Ledger, Replay, Turn, Violation, compare, validation
from ..contract.deferred_tools import loaded
from ..transcript import Exchange, Source
from ..wire.errors import ParseError
from ..wire.failures import failure_of, shortfall_of
from ..wire.formats import format_of
from ..wire.json_values import Json
from ..wire.kinds import CALLS, has_program, owning_program, spelled, text_of
from .stream_versions import done_items


@dataclass(eq=False, slots=True)
class Visit:
    position: int
    """Counted from 1 over all files."""
    source: Source
    conversation: int
    parent: "Visit | None" = None
    """The response that its request continues."""
    turn: Turn | None = None
    """Its response, if that is whole and no failure."""
    status: int = 200
    failure: str | None = None
    damage: str | None = None
    shortfall: str | None = None
    """Why its response is cut short. It is a turn all the same, since a client may go on from it."""
    is_queued: bool = False
    """Whether its response was only a promise, whose result has to be fetched."""
    violations: list[Violation] = field(default_factory=list)
    """Those that no earlier request of the conversation had."""
    marks: list[str] = field(default_factory=list)
    """Its errors, old ones too, in a few words each."""
    dropped: set[str | None] = field(default_factory=set)
    """The programs that its request lacks."""
    accepted: bool = False
    continued: bool = False
    retry: "Visit | None" = None
    """The next request that stands at the same point of the same conversation."""
    said: list[str] = field(default_factory=list)
    """Its request's messages of unknown origin, the user's among them. Kept only where a lost program may show."""
    task: str = ""
    repeats: bool = False
    """Whether all that ties it to a lost program is that it makes the same request."""
    foreign_calls: list[str] = field(default_factory=list)

    @property
    def output(self) -> list[Json]:
        return self.turn.output if self.turn else []


@dataclass(eq=False, slots=True)
class Run:
    """One program, from the response in which it is first seen."""

    call_id: str
    start: Visit
    end: Visit | None = None
    result: Json | None = None


def _is_disproved(violation: Violation, visit: Visit) -> bool:
    """Return whether a rule only predicted a restart, and the response shows that the program went on."""
    rule, loss = violation
    if rule.effect != "restart" or rule.binding or visit.turn is None:
        return False
    return loss.program in visit.turn.programs


class Walk:
    def __init__(self) -> None:
        self.visits: list[Visit] = []
        self.runs: list[Run] = []
        self.requests = 0
        self.by_turn: dict[Turn, Visit] = {}
        self._ledger = Ledger()
        self._open: dict[str, list[Run]] = {}  # a list, since a recording that is replayed twice repeats its ids
        self._attempts: dict[object, Visit] = {}
        self._told: set[object] = set()
        self._background: dict[object, tuple[Visit, Replay]] = {}
        self._damaged = False
        self._tools: list[Json] = []

    def visit(self, source: Source, exchange: Exchange) -> None:
        self._require(source, validation.exchange_problem(exchange))
        position = len(self.visits) + 1
        visit = Visit(position, source, position, status=exchange.get("status") or 200, damage=exchange.get("damage"))
        self.visits.append(visit)
        request, response = exchange.get("request"), exchange.get("response") or {}
        reported = failure_of(response)
        if visit.status >= 300 or (reported and not visit.damage):
            cause = reported or response.get("detail") or response.get("message")
            visit.failure = str(cause or "no cause given")
        visit.accepted = not visit.failure and bool(response or exchange.get("events"))
        # A stream may have sent items before it failed.
        self._damaged |= bool(visit.damage or (visit.failure and visit.status == 200))
        self._ledger.has_gaps = self._damaged or bool(self._background)

        replay = None if request is None else self._request(visit, request)
        violations = compare(replay) if replay else []
        self.requests += request is not None or visit.status >= 400  # the stand-in keeps no malformed request
        if response and not visit.failure and not visit.damage:
            self._response(visit, replay, response, exchange.get("events"))
        for violation in violations:
            if not _is_disproved(violation, visit):
                self._note(visit, violation)

    def unlink(self) -> None:
        """Python frees a chain by recursion, and in a browser a few thousand links overflow the stack."""
        for visit in self.visits:
            visit.parent = visit.retry = None
            if visit.turn:
                visit.turn.parent = None

    def _require(self, source: Source, fault: str | None) -> None:
        if fault:
            raise ParseError(f"{source.file}, exchange {source.number}: {fault}".removeprefix(", "))

    def _request(self, visit: Visit, request: Json) -> Replay | None:
        fault = validation.request_problem(request)
        if fault and visit.status >= 400:
            return None  # its refusal says what was wrong
        self._require(visit.source, fault)

        replay = Replay(request, self._ledger)
        if replay.parent:
            visit.parent = self.by_turn[replay.parent]
            visit.parent.continued, visit.conversation = True, visit.parent.conversation
        point = replay.parent, replay.cue
        if earlier := self._attempts.get(point):
            earlier.retry = visit
            if not earlier.turn:
                visit.conversation = earlier.conversation
        self._attempts[point] = visit
        for index in replay.strangers:
            item = replay.items[index]
            if item.get("type") in CALLS:
                visit.foreign_calls.append(spelled(item))
            elif item.get("type") == "program_output" and self._ledger.has_gaps:
                self._end(visit, item)
        return replay

    def _note(self, visit: Visit, violation: Violation) -> None:
        rule, loss = violation
        severity = violation.severity(accepted=visit.accepted)
        if severity == "error" and (mark := loss.mark) not in visit.marks:
            visit.marks.append(mark)
        if rule.effect == "restart":
            visit.dropped.add(loss.program)
        # Each later request replays the same loss.
        item = loss.item.get("call_id") or loss.item.get("id") or (id(loss.item) if loss.turn else loss.at)
        key = visit.conversation, rule, severity, type(loss), loss.field, loss.item.get("type"), item
        if key not in self._told:
            self._told.add(key)
            visit.violations.append(violation)

    def _response(self, visit: Visit, replay: Replay | None, response: Json, events: list[Json] | None) -> None:
        if response.get("status") in ("queued", "in_progress"):
            visit.is_queued = True
            if replay:
                self._background[str(response.get("id"))] = visit, replay
                if not replay.request.get("background"):
                    visit.shortfall = shortfall_of(response)
            return
        wire = format_of(response)
        self._require(visit.source, validation.response_problem(response))
        if replay is None and response.get("id") in self._background:
            visit, replay = self._background.pop(response["id"])
        elif replay is None and response.get("id") in self._ledger.responses:
            return  # fetched once more

        turn = visit.turn = Turn(wire.output(response), replay.parent if replay else None, wire)
        self.by_turn[turn] = visit
        visit.shortfall = shortfall_of(response)
        if events:
            self._require(visit.source, validation.events_problem(events))
            turn.done = done_items(events, turn.output)
        elif replay is None or replay.request.get("stream"):
            turn.done = None
        if replay:
            if (reach := replay.reach + loaded(turn.output)) != self._tools:  # otherwise the turns share one list
                self._tools = reach
            turn.tools, turn.loaders, turn.compaction = self._tools, replay.loaders, replay.compaction
            turn.stored = replay.request.get("store") is not False
            if has_program(turn.output):
                self._remember_words(visit, replay)
        self._ledger.add(turn, response.get("id"), replay.cue if replay else None)
        self._follow_programs(visit)

    def _remember_words(self, visit: Visit, replay: Replay) -> None:
        for index in replay.strangers:
            item = replay.items[index]
            if item.get("role") in ("user", "assistant"):
                visit.said.append(text_of(item.get("content")))
                if item["role"] == "user":
                    visit.task = visit.said[-1]

    def _follow_programs(self, visit: Visit) -> None:
        for item in visit.output:
            if owner := owning_program(item):
                if item.get("type") == "program" or owner not in self._open:
                    self.runs.append(Run(owner, visit))
                    self._open.setdefault(owner, []).append(self.runs[-1])
                if item.get("type") == "program_output":
                    self._end(visit, item)

    def _end(self, visit: Visit, result: Json) -> None:
        if waiting := self._open.get(result.get("call_id") or ""):
            run = waiting.pop()
            run.end, run.result = visit, result
