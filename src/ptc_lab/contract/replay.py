"""One request laid beside what the API sent. It only gathers facts: the rules say what they mean."""

from collections import defaultdict
from collections.abc import Iterator

from ..wire.formats import format_of
from ..wire.json_values import Json
from ..wire.kinds import (
    ANSWERS,
    answered_call_id,
    ends_turn,
    is_assistant_message,
    is_reference,
    owning_program,
    pending_call_id,
)
from ..wire.tools import flatten
from .deferred_tools import LOADERS, in_reach, loaded
from .ledger import Ledger, Sent, Turn, compaction_key, cue_of


class Replay:
    """`held` is the conversation that the server holds for a stored request. Without it, only the end is in sight."""

    def __init__(self, request: Json, ledger: Ledger, held: list[Json] | None = None) -> None:
        self.request, self.ledger, self.format = request, ledger, format_of(request)
        given = self.format.history(request)
        self.stored = held is None and bool(request.get("previous_response_id") or request.get("conversation"))
        self.previous = self._previous(given) if self.stored else None
        held = self.previous.output if self.previous else held or []
        self.start = len(held)
        """Where the request's own items begin. Add it to a loss's `at` for an index into `items`."""
        self.items: list[Json] = held + given
        self.whole = not self.stored
        """Whether all of the conversation is in sight, so that what is absent is really gone."""

        self.sent: list[Sent | None] = []
        """The original of each item."""
        self.by_type: defaultdict[object, list[int]] = defaultdict(list)
        self.questions: dict[str, int] = {}
        self.answers: list[tuple[str, int]] = []
        self.references: list[int] = []
        self.cue: str | None = None
        """The last item of the client's own."""
        self._match()

        self.drawn: dict[Turn, int] = {}
        """Each response that the request draws on, and where it first does."""
        self.strangers: list[int] = []
        """The items, answers aside, that no known response sent."""
        for index, sent in enumerate(self.sent):
            if sent:
                self.drawn.setdefault(sent.turn, index)
            elif self.items[index].get("type") not in ANSWERS:
                self.strangers.append(index)
        answered_ids = {answered for answered, _ in self.answers}
        self.unanswered = [question for question in self.questions if question not in answered_ids]
        for answered, index in self.answers:
            if answered not in self.questions and (sent := ledger.questions.get(answered)):
                self.drawn.setdefault(sent.turn, index)
        self.parent = self.previous or max(self.drawn, key=lambda turn: turn.depth, default=None)

        compactions = self.by_type.get("compaction")
        self.compaction = compaction_key(self.items[compactions[-1]]) if compactions else None
        self.tools = self.format.tools(request)
        loaders = [self.items[index] for index in sorted(at for at, _ in self.each(*LOADERS))]
        inherited = self.previous.loaders if self.previous else []
        self.loaders: list[Json] = inherited + loaders
        """The items that load tools, with those that the server holds from earlier requests."""
        self.reach = in_reach(self.tools, self.loaders)
        """The tools that can be called now."""
        self.declared = list(flatten(self.tools + loaded(self.loaders)))
        """Every tool with its namespace, those that items load included."""

    def _previous(self, given: list[Json]) -> Turn | None:
        if known := self.ledger.responses.get(self.request.get("previous_response_id") or ""):
            return known
        asked = (self.ledger.questions.get(answered_call_id(item) or "") for item in given)
        return max((each.turn for each in asked if each), key=lambda turn: turn.depth, default=None)

    def _match(self) -> None:
        nameless = []
        for index, item in enumerate(self.items):
            kind = item.get("type")
            if kind in ANSWERS and (answered := answered_call_id(item)):
                sent = self.ledger.items.get((kind, answered))  # a hosted tool's output is the API's own
                self.answers.append((answered, index))
                self.cue = answered
            else:
                sent = self.ledger.find(item, self.cue)
                if kind in (None, "item_reference") and is_reference(item):
                    self.references.append(index)
                    self.whole &= sent is not None
                    item = self.items[index] = sent.item if sent else item
                    kind = item.get("type")
                if question := pending_call_id(item):
                    self.questions.setdefault(question, index)
                elif sent is None and (own := cue_of(item)) is not None:
                    self.cue = own
                elif sent is None and not item.get("call_id"):
                    nameless.append(index)
            self.sent.append(sent)
            self.by_type[kind or ("message" if "role" in item else "item_reference")].append(index)
        if self.ledger.namesakes:
            self._match_namesakes()
        if nameless:
            self._match_by_place(nameless)

    def _match_namesakes(self) -> None:
        """Of calls that share a call_id, the last in the request is the last that was sent, and so on backwards."""
        due: dict[int, Sent] = {}
        for index, latest in reversed(list(enumerate(self.sent))):
            if latest:
                sent = self.sent[index] = due.get(id(latest.item), latest)
                due[id(latest.item)] = self.ledger.namesakes.get(id(sent.item), sent)

    def _match_by_place(self, nameless: list[int]) -> None:
        """Match each item that has no id by the item after it.

        An unknown id is matched in the same way where a stream's events are gone, since it may be the id from `done`.
        """
        taken = {id(sent.item) for sent in self.sent if sent}
        for index in reversed(nameless):
            item, after = self.items[index], self.sent[index + 1] if index + 1 < len(self.items) else None
            if after is None:
                continue
            if item.get("id") and after.turn.done is not None:
                continue
            for place in range(after.place - 1, -1, -1):
                original = after.turn.output[place]
                if id(original) in taken:
                    break
                if original.get("type") == item.get("type") or (
                    is_assistant_message(original) and is_assistant_message(item)
                ):
                    self.sent[index] = Sent(after.turn, place, original)
                    taken.add(id(original))
                    break

    def each(self, *kinds: str) -> Iterator[tuple[int, Json]]:
        """The items of some types, each with its index."""
        for kind in kinds:
            for index in self.by_type.get(kind, ()):
                yield index, self.items[index]

    def original(self, index: int) -> Json:
        """An item as the API sent it, or else as the request has it."""
        sent = self.sent[index]
        return sent.item if sent else self.items[index]

    def waiting(self) -> dict[str, int]:
        """The programs that this request must move on, and where the last piece of each stands."""
        found: dict[str, int] = {}
        for index in range(len(self.items) - 1, -1, -1):
            item = self.items[index]
            if "caller" not in item and "call_id" not in item:
                if ends_turn(item):
                    break
            elif owner := owning_program(item):
                found.setdefault(owner, index)
        for _, item in self.each("program_output"):
            found.pop(item.get("call_id") or "", None)
        return found
