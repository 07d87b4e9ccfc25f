"""One response through two parsers: what becomes of each item, and of the answers to its calls. The contract judges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .. import today
from ..contract import Ledger, Replay, Turn, Violation, validation
from ..contract import compare as judge
from ..contract.losses import Altered, Misplaced, Missing, Unanswered
from ..transcript import Exchange
from ..transcript.read import read_response
from ..wire import responses
from ..wire.errors import ParseError
from ..wire.items import Call
from ..wire.json_values import Json
from ..wire.kinds import answered_call_id, awaiting, input_items, is_assistant_message, pending_call_id, text_of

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
    earlier: list[Fate]
    """The items of earlier responses, and the outputs that answered them."""
    request: list[Json]
    """All that this side sends back, without the user's messages."""
    added: list[Json]
    """What it sends that is none of the above."""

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
    before: Sequence[Json] = ()
    after: Sequence[Json] = ()
    """The user's messages around the sides' items. Once a run has ended, it takes another to make a next request."""

    def request(self, side: Side) -> list[Json]:
        return [*self.before, *side.request, *self.after]


def compare(response: object) -> Comparison:
    """A response by itself. Its calls are answered with a placeholder."""
    output = responses.to_input(responses.parse_output(response))
    if fault := validation.response_problem({"output": output}):
        raise ParseError(fault)
    return Comparison(output, _sides([output], {}))


def compare_file(name: str, data: bytes, notes: list[str] | None = None) -> Comparison:
    """Compare the response in a file. What the reader says of entries that it passed over is added to `notes`."""
    response = read_response(name, data, notes)
    try:
        return compare(response)
    except ParseError as error:
        raise ParseError(f"{name}: {error}") from None


def compare_run(transcript: Sequence[Exchange], number: int) -> Comparison:
    """Response `number` of a whole run, after each side has built its history from those before it."""
    outputs = [(each["response"] or {})["output"] for each in transcript[:number]]
    first, last = (input_items((each["request"] or {})["input"]) for each in (transcript[0], transcript[-1]))
    after = [] if awaiting(outputs[-1]) else [{"role": "user", "content": "Thanks. Now the same again."}]
    return Comparison(outputs[-1], _sides(outputs, _values(last)), first, after)


def compare_sent(name: str, output: list[Json], sent: list[Json]) -> Comparison:
    """What some client really sent after a first response, beside what the fixed parser sends."""
    return Comparison(output, _sides([output], _values(sent), (name, sent)))


def compare_requests(outputs: list[list[Json]], **sent: list[Json]) -> Comparison:
    """Two versions of the request that follows these responses, each under its name."""
    (one, first), (other, second) = sent.items()
    due = [_sent_back(responses, output, _values(second))[len(output) :] for output in outputs]
    return Comparison(outputs[-1], (_side(one, outputs, due, first), _side(other, outputs, due, second)))


def _values(items: list[Json]) -> dict[str | None, object]:
    return {answered_call_id(item): item["output"] for item in items if "output" in item}


def _sides(
    outputs: list[list[Json]], values: Mapping[str | None, object], other: tuple[str, list[Json]] | None = None
) -> tuple[Side, Side]:
    due = [_sent_back(responses, output, values)[len(output) :] for output in outputs]
    old, new = (
        [item for each in outputs for item in _sent_back(parser, each, values)] for parser in (today, responses)
    )
    name, old = other or ("Today's parser", old)
    return _side(name, outputs, due, old), _side("The fixed parser", outputs, due, new)


def _sent_back(parser: Any, output: list[Json], values: Mapping[str | None, object]) -> list[Json]:
    kept = parser.parse_output(output)
    answers = [item.result(values.get(item.call_id, "…")) for item in kept if isinstance(item, Call)]
    items: list[Json] = parser.to_input([*kept, *answers])
    return items


def _judged(outputs: list[list[Json]], request: list[Json]) -> tuple[Replay, list[Violation]]:
    ledger, turns, cue = Ledger(), list[Turn](), None
    for output in outputs:
        turns.append(Turn(output, turns[-1] if turns else None, tools=[]))
        ledger.add(turns[-1], cue=cue)
        cue = next((pending_call_id(item) for item in reversed(awaiting(output))), cue)
    replay = Replay({"input": request}, ledger)
    for turn in turns:
        replay.drawn.setdefault(turn, 0)  # even if nothing of it is kept
    return replay, [each for each in judge(replay) if not isinstance(each.loss, Unanswered)]


def _side(name: str, outputs: list[list[Json]], due: list[list[Json]], request: list[Json]) -> Side:
    """Only what a parser adds to the faults of the responses themselves, which may begin or end in mid-run."""
    whole = [item for output, answers in zip(outputs, due, strict=True) for item in (*output, *answers)]
    inherent = {(each.rule, each.loss.sentence()) for each in _judged(outputs, whole)[1]}
    replay, found = _judged(outputs, request)
    violations = [each for each in found if (each.rule, each.loss.sentence()) not in inherent]
    if dropped := [each.loss for each in violations if isinstance(each.loss, Missing) and each.loss.turn]:
        # What strands a reasoning item is the loss of the item after it.
        violations = [
            each._replace(loss=dropped[-1]) if each.rule.id == "reasoning-stranded" else each for each in violations
        ]
    fates = {id(item): Fate(item) for item in whole}
    own, own_answers = ([fates[id(item)] for item in items] for items in (outputs[-1], due[-1]))
    answers = {answered_call_id(item): fates[id(item)] for each in due for item in each}
    replies = [fate for fate in own if is_assistant_message(fate.sent) and text_of(fate.sent.get("content")).strip()]
    at: dict[int, Fate] = {}
    added = []
    for place, (item, sent) in enumerate(zip(request, replay.sent, strict=True)):
        if fate := fates[id(sent.item)] if sent else answers.get(answered_call_id(item)):
            fate.back, fate.place, at[place] = item, place, fate
        elif is_assistant_message(item) and (poured := [fate for fate in replies if fate.back is None]):
            for fate in poured:  # today's parser pours all messages into one
                fate.back, fate.place = item, place
        else:
            added.append(item)
    for violation in violations:
        loss = violation.loss
        if fate := fates.get(id(loss.item)) or at.get(loss.at):
            fate.violations.append(violation)
    earlier = list(fates.values())[: len(fates) - len(own) - len(own_answers)]
    return Side(name, own, own_answers, violations, earlier, request, added)
