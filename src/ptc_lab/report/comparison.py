"""One response through two parsers: what becomes of each item, and of the answers to its calls. The contract judges."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .. import today
from ..checker import shapes
from ..contract import Ledger, Replay, Turn, Violation
from ..contract import compare as judge
from ..contract.losses import Altered, Misplaced, Missing, Unanswered
from ..wire import responses
from ..wire.errors import ParseError
from ..wire.items import Call
from ..wire.kinds import answer_id, is_reply, text_of
from ..wire.values import Json

ABOUT = "Today's parser is our rendering of the one in openhands-sdk 1.58.2."
MARKS = {"error": "✕", "warning": "△", "whole": "✓"}
KEY = "✓ goes back whole. △ is a loss that ptc-lab check warns of. ✕ is one that it calls an error."

State = Literal["error", "warning", "whole"]


def _state(violations: list[Violation]) -> State:
    if any(each.severity(accepted=False) == "error" for each in violations):
        return "error"
    return "warning" if violations else "whole"


def _lost(violation: Violation) -> str:
    loss = violation.loss
    if isinstance(loss, Missing):
        return str(loss.item["type"])
    if isinstance(loss, Misplaced):
        return "the order"
    if isinstance(loss, Altered):
        return (loss.part or str(loss.field)) if loss.absent else f"the exact {loss.field}"
    return loss.mark


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


@dataclass
class Fate:
    sent: Json
    back: Json | None = None
    place: int = 0
    """Its position in the next request."""
    violations: list[Violation] = field(default_factory=list)

    @property
    def state(self) -> State:
        return _state(self.violations) if self.violations or self.back else "warning"

    @property
    def lost(self) -> list[str]:
        """The fields that are gone, where that matters."""
        losses = (each.loss for each in self.violations)
        return [str(each.field) for each in losses if isinstance(each, Altered) and each.field not in (self.back or {})]

    @property
    def changed(self) -> list[str]:
        losses = (each.loss for each in self.violations)
        return [str(each.field) for each in losses if isinstance(each, Altered) and each.field in (self.back or {})]

    @property
    def verdict(self) -> str:
        if self.back is None:
            return "dropped"
        if any(isinstance(each.loss, Missing) and each.loss.turn for each in self.violations):
            return "merged with other messages"
        return f"loses {_listed(list(dict.fromkeys(map(_lost, self.violations))))}" if self.violations else "kept whole"


@dataclass(frozen=True)
class Side:
    name: str
    fates: list[Fate]
    """One for each item of the response."""
    answers: list[Fate]
    """One for each call: the output that is due, and the one that this side sends."""
    violations: list[Violation]

    @property
    def state(self) -> State:
        return _state(self.violations)

    def _losses(self) -> tuple[list[str], list[str]]:
        """Those that the checker calls errors, and the others."""
        grave = dict.fromkeys(_lost(each) for each in self.violations if _state([each]) == "error")
        slight = dict.fromkeys(name for each in self.violations if (name := _lost(each)) not in grave)
        return list(grave), list(slight)

    @property
    def headline(self) -> str:
        grave, slight = self._losses()
        return f"loses {_listed(grave) or _listed(slight) or 'nothing'}"

    @property
    def summary(self) -> str:
        grave, slight = self._losses()
        return f"{self.name} {self.headline}." + (f" It also loses {_listed(slight)}." if grave and slight else "")


@dataclass(frozen=True)
class Comparison:
    output: list[Json]
    sides: tuple[Side, Side]


def compare(response: object) -> Comparison:
    output = responses.to_input(responses.parse_output(response))
    if fault := shapes.response_fault({"output": output}):
        raise ParseError(fault)
    old, new = _next_request(today, output), _next_request(responses, output)
    due = new[len(output) :]
    return Comparison(output, (_side("Today's parser", output, due, old), _side("The fixed parser", output, due, new)))


def _next_request(parser: Any, output: list[Json]) -> list[Json]:
    kept = parser.parse_output(output)
    items: list[Json] = parser.to_input([*kept, *(item.result("…") for item in kept if isinstance(item, Call))])
    return items


def _judged(output: list[Json], request: list[Json]) -> tuple[Replay, list[Violation]]:
    """Only what a parser adds to the faults of the response itself, which may begin or end in mid-run."""
    ledger = Ledger()
    ledger.add(turn := Turn(output, tools=[]))
    replay = Replay({"input": request}, ledger)
    replay.drawn.setdefault(turn, 0)  # even if nothing of it is kept
    return replay, [each for each in judge(replay) if not isinstance(each.loss, Unanswered)]


def _side(name: str, output: list[Json], due: list[Json], request: list[Json]) -> Side:
    inherent = {(each.rule, each.loss.sentence()) for each in _judged(output, output + due)[1]}
    replay, found = _judged(output, request)
    violations = [each for each in found if (each.rule, each.loss.sentence()) not in inherent]
    if dropped := [each.loss for each in violations if isinstance(each.loss, Missing) and each.loss.turn]:
        # What strands a reasoning item is the loss of the item after it.
        violations = [
            each._replace(loss=dropped[-1]) if each.rule.id == "reasoning-stranded" else each for each in violations
        ]
    fates = {id(item): Fate(item) for item in output}
    answers = {answer_id(item): Fate(item) for item in due}
    at: dict[int, Fate] = {}
    for place, (item, sent) in enumerate(zip(request, replay.sent, strict=True)):
        if fate := fates[id(sent.item)] if sent else answers.get(answer_id(item)):
            fate.back, fate.place, at[place] = item, place, fate
        elif is_reply(item):  # today's parser pours all messages into one
            for fate in fates.values():
                if is_reply(fate.sent) and fate.back is None and text_of(fate.sent.get("content")).strip():
                    fate.back, fate.place = item, place
    for violation in violations:
        loss = violation.loss
        if fate := fates.get(id(loss.item)) or at.get(loss.at):
            fate.violations.append(violation)
    return Side(name, list(fates.values()), list(answers.values()), violations)
