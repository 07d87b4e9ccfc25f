"""What can be wrong with a request. A loss holds enough to say it in a sentence, and often to undo it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from ..wire.json_values import Json
from ..wire.kinds import answered_call_id
from .ledger import Turn


def label(item: Json) -> str:
    kind = item.get("type") or ("message" if "role" in item else "item")
    if answered := answered_call_id(item):
        return f"output for {answered}"
    return f"{kind} {item.get('call_id') or item.get('id') or ''}".strip()


@dataclass(slots=True, kw_only=True)
class Loss(ABC):
    item: Json
    """As the API sent it where that is known, and otherwise as the request has it."""
    at: int
    """Its index among the request's items, or the index before which it belongs."""
    field: str | None = None
    program: str | None = None
    """The call_id of the program concerned: empty if there is one, but nothing names it."""
    turn: Turn | None = None
    """The response that sent the item."""
    facts: Json | None = None
    """Whatever else the API's own wording needs."""

    @abstractmethod
    def sentence(self, sender: str = "the API") -> str:
        """Completes "The request ...". `sender` names the response that sent the item."""

    @property
    def mark(self) -> str:
        """The same in two or three words, for a figure."""
        return f"bad {self.field or self.item.get('type') or 'item'}"

    def _named(self, sender: str) -> str:
        return f"the {label(self.item)}" + (f" that {sender} sent" if self.turn else "")


@dataclass(slots=True, kw_only=True)
class Missing(Loss):
    """Undone by inserting `item` at `at`, if `turn` is known."""

    place: int = 0
    """Its index in that response."""
    evidence: str = ""
    """What shows the loss, where the item itself is not known."""

    def sentence(self, sender: str = "the API") -> str:
        return f"lacks {self._named(sender)}" + (f", {self.evidence}" if self.evidence else "")

    @property
    def mark(self) -> str:
        return f"lacks {self.item.get('type') or 'message'}"


@dataclass(slots=True, kw_only=True)
class Altered(Loss):
    """Undone by setting `field` to `due`."""

    due: Any
    absent: bool
    part: str = ""
    """Where inside the field, if only a part of it differs."""

    def sentence(self, sender: str = "the API") -> str:
        return f"{'lacks' if self.absent else 'changes'} the {self.part or self.field} of {self._named(sender)}"

    @property
    def mark(self) -> str:
        return f"{'lacks' if self.absent else 'changes'} {self.part or self.field}"


@dataclass(slots=True, kw_only=True)
class Surplus(Loss):
    """Undone by removing `field`, or with no field the item."""

    why: str

    def sentence(self, sender: str = "the API") -> str:
        return f"has {f'{self.field} on ' if self.field else ''}the {label(self.item)}, {self.why}"

    @property
    def mark(self) -> str:
        return f"extra {self.field or self.item.get('type') or 'item'}"


@dataclass(slots=True, kw_only=True)
class Misplaced(Loss):
    """Undone by moving the item to `before`."""

    before: int
    other: Json
    """The item at `before`, which should have come later."""

    def sentence(self, sender: str = "the API") -> str:
        return f"has the {label(self.other)} before the {label(self.item)}, which must come first"

    @property
    def mark(self) -> str:
        return "out of order"


@dataclass(slots=True, kw_only=True)
class Unanswered(Loss):
    """Only the client can undo this."""

    def sentence(self, sender: str = "the API") -> str:
        return f"has no answer to {self._named(sender)}"

    @property
    def mark(self) -> str:
        return "lacks an answer"


@dataclass(slots=True, kw_only=True)
class Invalid(Loss):
    """A value that the API does not take. No response says what was due in its place."""

    why: str

    def sentence(self, sender: str = "the API") -> str:
        return f"has the {label(self.item)}, whose {self.field} {self.why}"


@dataclass(slots=True, kw_only=True)
class Undeclared(Loss):
    """Something that the request's `tools` lack. Undone by adding those that are `due`, where they are known."""

    what: str
    due: list[Json]

    def sentence(self, sender: str = "the API") -> str:
        return self.what

    @property
    def mark(self) -> str:
        return "lacks tools"
