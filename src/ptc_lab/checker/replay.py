"""One Responses request against the responses that it continues."""

from collections.abc import Iterator

from ..contract import Violation, dropped_program, violations
from ..contract.request import CALLS, OUTPUTS, program_of
from ..wire.kinds import has_program, input_items, is_reference, text_of
from ..wire.tools import allows
from ..wire.values import Json
from .changes import changes, in_contract, label
from .ledger import Ledger, Turn, cue_of, is_reply, key_of


class Replay:
    """Only a response that the request draws on must be whole in it, so finished turns may be trimmed."""

    def __init__(self, request: Json, ledger: Ledger) -> None:
        self.ledger = ledger
        self.tools: list[Json] = request.get("tools") or []
        self.previous = ledger.responses.get(request.get("previous_response_id"))
        self.stored = bool(request.get("previous_response_id") or request.get("conversation"))
        self.whole = not self.stored
        self.kept: dict[Turn, set[int]] = {}
        self.found: list[Violation] = []
        self.strangers: list[Json] = []  # calls that no response in the file sent
        self.items: list[Json] = input_items(request.get("input") or [])
        self._match()
        self.parent = self.previous or max(self.kept, key=lambda turn: (turn.depth, turn.number), default=None)

    def _match(self) -> None:
        items, known, calls, kept = self.items, self.ledger.items, self.ledger.calls, self.kept
        cue: object = None
        reached, furthest = (-1, -1), items[0] if items else {}
        for position, item in enumerate(items):
            kind = item.get("type")
            if kind in OUTPUTS and (sent := calls.get(item.get("call_id"))):
                cue = item["call_id"]
                if sent[0] not in kept:
                    kept[sent[0]] = set()
                continue
            sent = known.get(key_of(item))
            if is_reference(item):
                self.whole &= sent is not None
                item = items[position] = sent[2] if sent else item
            elif sent is None and is_reply(item):
                sent = self.ledger.replies.get((cue, text_of(item.get("content")).strip()))
            if sent is None:
                cue = own if (own := cue_of(item)) is not None else cue
                if kind in CALLS:
                    self.strangers.append(item)
                continue
            turn, index, original = sent
            kept.setdefault(turn, set()).add(index)
            if item != original:
                self.found += changes(original, item, turn)
            if (turn.depth, index) >= reached:
                reached, furthest = (turn.depth, index), original
            else:
                pair = original, furthest
                binding = any(in_contract(each) or each.get("type") == "reasoning" for each in pair)
                binding &= not any(map(is_reply, pair))
                what = f"has the {label(furthest)} before the {label(original)}, which came first"
                self.found.append(Violation("reordered" if binding else "detail-lost", what))

    def violations(self) -> list[Violation]:
        if self.stored:  # the server holds all up to the last response, and the request answers that one
            held = self.parent.output if self.parent else []
            alone = list(violations([*held, *self.items], self.tools, whole=False))
            if self.previous:
                alone += self._strays()
            return self.found + [each for each in alone if each.rule != "reasoning-stranded"]
        alone = list(violations(self.items, self.tools, whole=self.whole))
        missing = list(self._missing())
        # Where the file shows the response, say which one sent the program.
        named = {each.facts.get("program") for each in missing if each.rule.startswith("program-")}
        alone = [each for each in alone if each.rule != "program-dropped" or each.facts["program"] not in named]
        return missing + self.found + alone + list(self._unlinked())

    def _strays(self) -> Iterator[Violation]:
        own = {item.get("call_id") for item in self.items if item.get("type") in CALLS}
        for item in self.items:
            if (
                item.get("type") in OUTPUTS
                and item.get("call_id") not in own
                and item.get("call_id") not in self.ledger.calls
            ):
                yield Violation("output-without-call", f"has an output for {item.get('call_id')}, but no such call")

    def _missing(self) -> Iterator[Violation]:
        # A response that moves a program on is nothing without the one before it.
        needed = [turn for turn in self.kept if not self._trimmed_to_its_answer(turn)]
        for turn in needed:
            if turn.parent and turn.parent not in self.kept and turn.output and in_contract(turn.output[0]):
                self.kept[turn.parent] = set()
                needed.append(turn.parent)
        gaps = [turn for turn in needed if len(self.kept[turn]) < len(turn.output)]
        if not gaps:
            return
        present = {key_of(item) for item in self.items} - {None}
        linked = {program_of(item) for item in self.items if item.get("type") in CALLS}
        for turn in sorted(gaps, key=lambda each: each.number):
            for index, item in enumerate(turn.output):
                if index not in self.kept[turn] and key_of(item) not in present and not _silent(item):
                    yield self._loss(turn, index, present, linked)

    def _trimmed_to_its_answer(self, turn: Turn) -> bool:
        """All of a finished program is gone, and only the message that followed it is kept."""
        if self.kept[turn] != {len(turn.output) - 1} or not is_reply(turn.output[-1]):
            return False
        earlier: Turn | None = turn
        while earlier and not has_program(earlier.output):
            if (earlier := earlier.parent) and earlier in self.kept:
                return False
        return earlier is not None

    def _loss(self, turn: Turn, index: int, present: set[object], linked: set[str | None]) -> Violation:
        item = turn.output[index]
        kind, what = item.get("type"), f"lacks the {label(item)} that response {turn.number} sent"
        if kind == "program":
            return dropped_program(item.get("call_id"), linked=item.get("call_id") in linked, what=what)
        after = turn.output[index + 1] if index + 1 < len(turn.output) else {}
        rule = "program-changed" if in_contract(item) else "detail-lost"
        if kind == "reasoning" and after.get("type") == "program" and key_of(after) in present:
            rule = "reasoning-dropped"
        program = item.get("call_id") if kind == "program_output" else program_of(item)
        return Violation(rule, what, {"program": program, "lost": kind})

    def _unlinked(self) -> Iterator[Violation]:
        """With no history, a call that only a program could have made still gives the loss away."""
        only = {each.get("name") for each in self.tools if not allows(each, "direct")} if self.strangers else set()
        for call in self.strangers:
            if call.get("name") in only and not program_of(call):
                what = f"has the call {call.get('call_id')} to {call['name']}, which only a program may make, without"
                if self.whole and not has_program(self.items):
                    yield dropped_program(None, linked=False, what=f"{what} a program or a caller")
                else:
                    yield Violation("caller-lost", f"{what} a caller")
                return


def _silent(item: Json) -> bool:
    """A message with nothing to say cannot be lost."""
    return is_reply(item) and not text_of(item.get("content")).strip()
