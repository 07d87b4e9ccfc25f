"""What the API has sent so far, indexed so that a request finds the responses that it continues."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..wire.formats import RESPONSES, Format
from ..wire.json_values import Json
from ..wire.kinds import answered_call_id, is_assistant_message, owning_program, pending_call_id, text_of


@dataclass(eq=False, slots=True)
class Turn:
    """One response, and its place in its conversation."""

    output: list[Json]
    parent: "Turn | None" = None
    format: Format = RESPONSES
    stored: bool = True
    tools: list[Json] | None = None
    """What could be called by its end, where that is known."""
    loaders: list[Json] = field(default_factory=list)
    """The items before it that load tools."""
    done: dict[object, Json] | None = field(default_factory=dict)
    """A stream's items as their `done` events gave them, by the id that each has in `output`. None if it was streamed
    and the events are gone."""
    compaction: object = None
    """The latest compaction item in its request."""
    depth: int = 0
    root: "Turn | None" = None
    """The first turn of its conversation, unless it is that turn."""

    def __post_init__(self) -> None:
        if self.parent:
            self.depth, self.root = self.parent.depth + 1, self.parent.root or self.parent

    def precedes(self, other: "Turn") -> bool:
        return (self.root or self) is (other.root or other) and self.depth < other.depth

    @property
    def programs(self) -> set[str]:
        """The call_id of each program that has a part in it."""
        return {owner for item in self.output if (owner := owning_program(item))}


class Sent(NamedTuple):
    turn: Turn
    place: int
    item: Json


def cue_of(item: Json) -> str | None:
    """What an item of the client's own is known by. None for one that the API made."""
    if item.get("role") in ("user", "system", "developer"):
        return text_of(item.get("content"))
    return answered_call_id(item)


def compaction_key(item: Json) -> object:
    return item.get("encrypted_content") or item.get("id")


class Ledger:
    """Where ids repeat, as they do when one recording is replayed twice, the latest wins."""

    def __init__(self) -> None:
        self.items: dict[object, Sent] = {}
        """By `id`, and by type and `call_id`, which clients are slower to strip."""
        self.questions: dict[str, Sent] = {}
        self.responses: dict[str, Turn] = {}
        self.replies: dict[tuple[str | None, str], Sent] = {}
        """A message that lost its id is known by what it answered, and by its text."""
        self.namesakes: dict[int, Sent] = {}
        """From a call's `id()` to an earlier one of the same call_id: some endpoints name each first `call_0`."""
        self.has_gaps = False
        """Whether the API sent something that is not here, so that an unknown item proves nothing."""

    def add(self, turn: Turn, response_id: str | None = None, cue: str | None = None) -> None:
        if response_id:
            self.responses[response_id] = turn
        for place, item in enumerate(turn.output):
            sent = Sent(turn, place, item)
            if call_id := item.get("call_id"):
                key = item.get("type"), call_id
                if (earlier := self.items.get(key)) and earlier.turn.precedes(turn):
                    self.namesakes[id(item)] = earlier
                self.items[key] = sent
            if item.get("id"):
                self.items[item["id"]] = sent
            if turn.done and (done_id := turn.done.get(item.get("id"), {}).get("id")):
                self.items[done_id] = sent  # some gateways give an item one id in `done` and another in `completed`
            if question := pending_call_id(item):
                self.questions[question] = sent
            elif is_assistant_message(item) and (text := text_of(item.get("content")).strip()):
                self.replies[cue, text] = sent

    def find(self, item: Json, cue: str | None) -> Sent | None:
        """The original of a replayed item. `cue` is the client's own item before it."""
        sent = self.items.get((item.get("type"), item.get("call_id"))) or self.items.get(item.get("id"))
        if sent is None and is_assistant_message(item) and item.get("phase") != "commentary":
            return self.replies.get((cue, text_of(item.get("content")).strip()))
        return sent
