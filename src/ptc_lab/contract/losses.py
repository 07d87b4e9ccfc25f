"""The kinds of things that can be wrong with a request. We call each such thing a loss, as most are lost data.

A loss holds enough to describe itself in a sentence, and often enough to undo it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from ..wire.json_values import Json
from ..wire.kinds import answered_call_id
from .ledger import SentResponse


def item_label(item: Json) -> str:
    """Return a short name for an item, such as "program call_1" or "output for call_2"."""
    answered_id = answered_call_id(item)
    if answered_id:
        return f"output for {answered_id}"

    default_type = "message" if "role" in item else "item"
    item_type = item.get("type") or default_type
    item_id = item.get("call_id") or item.get("id") or ""
    return f"{item_type} {item_id}".strip()


@dataclass(slots=True, kw_only=True)
class Loss(ABC):
    """One thing that is wrong with a request."""

    item: Json
    """The item concerned: as the API sent it if that is known, and otherwise as the request has it."""
    index: int
    """The item's index among the request's items. For a missing item, this is the index where it belongs."""
    field: str | None = None
    """The field concerned, or None if the loss is about the whole item."""
    program_id: str | None = None
    """The call id of the program concerned. It is "" if a program is concerned but its id is unknown."""
    response: SentResponse | None = None
    """The response that sent the item, if that is known."""
    message_values: Json | None = None
    """Extra values for the placeholders in the API's error message."""

    @abstractmethod
    def sentence(self, sender: str = "the API") -> str:
        """Describe the loss, as the rest of a sentence that starts with "The request".

        `sender` names the response that sent the item, such as "response 1".
        """

    @property
    def summary(self) -> str:
        """The loss in two or three words, to label a request in a diagram."""
        return f"bad {self.field or self.item.get('type') or 'item'}"

    def _describe_item(self, sender: str) -> str:
        if self.response is None:
            return f"the {item_label(self.item)}"
        return f"the {item_label(self.item)} that {sender} sent"


@dataclass(slots=True, kw_only=True)
class MissingItem(Loss):
    """The request lacks an item. If the response that sent it is known, inserting `item` undoes the loss."""

    output_index: int = 0
    """The item's index in the response that sent it."""
    evidence: str = ""
    """If that response is not known, a clause that says how we can tell that the item is missing."""

    def sentence(self, sender: str = "the API") -> str:
        if self.evidence:
            return f"lacks {self._describe_item(sender)}, {self.evidence}"
        return f"lacks {self._describe_item(sender)}"

    @property
    def summary(self) -> str:
        return f"lacks {self.item.get('type') or 'message'}"


@dataclass(slots=True, kw_only=True)
class ChangedField(Loss):
    """A field of an item is absent or changed. Setting `field` to `expected` undoes the loss."""

    expected: Any
    """The value that the field should have, or None if that is unknown."""
    absent: bool
    """True if the value is absent, and False if it is changed."""
    part: str = ""
    """If only a field nested inside `field` is lost, the name of that nested field."""

    def sentence(self, sender: str = "the API") -> str:
        return f"{self._verb} the {self.part or self.field} field of {self._describe_item(sender)}"

    @property
    def summary(self) -> str:
        return f"{self._verb} {self.part or self.field}"

    @property
    def _verb(self) -> str:
        return "lacks" if self.absent else "changes"


@dataclass(slots=True, kw_only=True)
class ExtraItem(Loss):
    """The request has an item that should not be there. Removing the item undoes the loss."""

    reason: str
    """A clause that says why the item should not be there."""

    def sentence(self, sender: str = "the API") -> str:
        return f"has the {item_label(self.item)}, {self.reason}"

    @property
    def summary(self) -> str:
        return f"extra {self.item.get('type') or 'item'}"


@dataclass(slots=True, kw_only=True)
class ExtraField(Loss):
    """An item has a field that the API never sent. Removing `field` undoes the loss."""

    def sentence(self, sender: str = "the API") -> str:
        return f"adds the field {self.field} to the {item_label(self.item)}, although the API never sent that field"

    @property
    def summary(self) -> str:
        return f"extra {self.field}"


@dataclass(slots=True, kw_only=True)
class MisplacedItem(Loss):
    """An item stands after another that it should precede. Moving it to `other_index` undoes the loss."""

    other_item: Json
    """The item that stands too early."""
    other_index: int
    """The index of `other_item` among the request's items."""

    def sentence(self, sender: str = "the API") -> str:
        first, second = item_label(self.item), item_label(self.other_item)
        return f"has items in the wrong order: the {first} must come before the {second}"

    @property
    def summary(self) -> str:
        return "out of order"


@dataclass(slots=True, kw_only=True)
class UnansweredCall(Loss):
    """A call has no output. Only the client can undo this loss, because only it can run the tool."""

    def sentence(self, sender: str = "the API") -> str:
        return f"does not answer {self._describe_item(sender)}"

    @property
    def summary(self) -> str:
        return "lacks an output"


@dataclass(slots=True, kw_only=True)
class InvalidValue(Loss):
    """A field has a value that the API does not accept, and no response says what the right value is."""

    problem: str
    """What is wrong with the field, as the rest of a clause such as "whose id ..."."""

    def sentence(self, sender: str = "the API") -> str:
        return f"has the {item_label(self.item)}, whose {self.field} {self.problem}"


@dataclass(slots=True, kw_only=True)
class MissingTools(Loss):
    """The request's `tools` lack a tool or a setting that the rest of the request needs."""

    problem: str
    """What is wrong, as the rest of a sentence that starts with "The request"."""

    def sentence(self, sender: str = "the API") -> str:
        return self.problem

    @property
    def summary(self) -> str:
        return "lacks tools"


@dataclass(slots=True, kw_only=True)
class UnsupportedSetting(Loss):
    """The request has a setting that cannot be combined with the rest of it. `field` names the parameter."""

    problem: str
    """What is wrong, as the rest of a sentence that starts with "The request"."""

    def sentence(self, sender: str = "the API") -> str:
        return self.problem
