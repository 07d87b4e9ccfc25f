"""What the API has sent so far, indexed so that a request finds the responses that it continues."""

from dataclasses import dataclass, field

from ..contract.request import OUTPUTS
from ..wire.kinds import text_of
from ..wire.values import Json


@dataclass(eq=False, slots=True)
class Turn:
    """One exchange, and its place in its conversation."""

    number: int
    parent: "Turn | None"
    conversation: int
    depth: int
    output: list[Json] = field(default_factory=list)
    streamed: bool = False
    done: dict[object, Json] | None = None
    """Items as a stream's `done` events gave them, by id, if the events were kept."""
    continued: bool = False

    @classmethod
    def after(cls, parent: "Turn | None", number: int) -> "Turn":
        if parent is None:
            return cls(number, None, number, 0)
        parent.continued = True
        return cls(number, parent, parent.conversation, parent.depth + 1)


Sent = tuple[Turn, int, Json]
"""An item, with its response and its index there."""


def key_of(item: Json) -> object:
    """Clients strip an `id` more readily than a `call_id`."""
    call_id = item.get("call_id")
    return (item.get("type"), call_id) if call_id else item.get("id")


def is_reply(item: Json) -> bool:
    return item.get("role") == "assistant"


def cue_of(item: Json) -> object:
    """What a client's own item is known by, or None for one that the API made."""
    if item.get("type") in OUTPUTS:
        return item.get("call_id")
    if item.get("role") in ("user", "system", "developer", "tool"):
        return item.get("tool_call_id") or text_of(item.get("content"))
    return None


def last_cue(items: list[Json]) -> object:
    return next((cue for item in reversed(items) if (cue := cue_of(item)) is not None), None)


class Ledger:
    """Where ids repeat, as they do when one recording is replayed twice, the latest wins."""

    def __init__(self) -> None:
        self.items: dict[object, Sent] = {}
        self.calls: dict[object, Sent] = {}
        self.responses: dict[object, Turn] = {}
        self.replies: dict[tuple[object, str], Sent] = {}
        """A message that lost its id is known by its text and by what it answered."""

    def add(self, turn: Turn, response_id: object, cue: object) -> None:
        self.responses[response_id] = turn
        for index, item in enumerate(turn.output):
            sent = turn, index, item
            self.items[key_of(item)] = self.items[item.get("id")] = sent
            if is_reply(item):
                self.replies[cue, text_of(item.get("content")).strip()] = sent
            elif str(item.get("type")).endswith("_call"):
                self.calls[item.get("call_id")] = sent
        self.items.pop(None, None)
        self.responses.pop(None, None)
