"""One side of a comparison: what a parser sent back for each item, and the words for what it lost."""

from dataclasses import dataclass, field
from typing import Literal

from ..contract import Violation
from ..contract.losses import ChangedField, Loss, MisplacedItem, MissingItem
from ..wire.json_values import Json
from ..wire.kinds import is_item_reference

LossLevel = Literal["error", "warning", "whole"]
"""How the checker rates the worst loss. "whole" means that it reports none. Each value is also a CSS class."""

_EMPTY_VALUES: tuple[object, ...] = (None, "", [], {})


@dataclass
class TrackedItem:
    """An item that the next request should hold, and what became of it."""

    original: Json
    """The item as the API sent it. For a tool output, the one that a correct client would send."""
    sent_back: Json | None = None
    """The item as the parser sent it back. None if it was dropped."""
    request_index: int = 0
    """The index of `sent_back` in the next request."""
    violations: list[Violation] = field(default_factory=list)

    @property
    def loss_level(self) -> LossLevel:
        """Return how bad the item's worst loss is."""
        return _worst_level(self.violations)

    @property
    def is_reference(self) -> bool:
        """Tell whether an `item_reference` was sent in place of the item."""
        return self.sent_back is not None and is_item_reference(self.sent_back) and self.sent_back != self.original

    @property
    def harmless_losses(self) -> list[str]:
        """Return the names of what the item loses without breaking a rule, such as "status"."""
        if self.sent_back is None or self.is_reference:
            return []
        reported_fields = self._altered_fields()
        names = []
        for name, value in self.original.items():
            if name in reported_fields:
                continue
            if name not in self.sent_back:
                names.append(f"its empty {name}" if value in _EMPTY_VALUES else name)
            elif self.sent_back[name] != value:
                names.append(f"the exact {name}")
        return names

    @property
    def lost_fields(self) -> list[str]:
        """Return the names of the fields that were dropped. A field that no rule needs is left out."""
        return [name for name in self._altered_fields() if not self.has_field(name)]

    @property
    def changed_fields(self) -> list[str]:
        """Return the names of the fields that came back with another value, where a rule minds that."""
        return [name for name in self._altered_fields() if self.has_field(name)]

    @property
    def verdict(self) -> str:
        """Return what became of the item in a few words, such as "dropped" or "loses caller"."""
        if not self.violations:
            return self._verdict_without_violations()
        if self.sent_back is None:
            return "dropped"
        if any(is_dropped_item(violation.loss) for violation in self.violations):
            return "merged with other messages"  # the item is gone, but its text came back inside another
        return f"loses {_join_with_and(_names_of_losses(self.violations))}"

    def has_field(self, name: str) -> bool:
        """Tell whether the item was sent back with this field."""
        return self.sent_back is not None and name in self.sent_back

    def _verdict_without_violations(self) -> str:
        if self.sent_back is None:
            return "dropped (allowed)"
        if self.is_reference:
            return "sent as an item_reference"
        if self.harmless_losses:
            return f"loses only {_join_with_and(self.harmless_losses)} (harmless)"
        return "kept whole"

    def _altered_fields(self) -> list[str]:
        names = []
        for violation in self.violations:
            if isinstance(violation.loss, ChangedField):
                names.append(str(violation.loss.field))
        return names


@dataclass(frozen=True, kw_only=True)
class Side:
    """What one parser, or one client, sends in the request that follows a response."""

    name: str
    request: list[Json]
    """The input items of that request, without the user's messages."""
    violations: list[Violation]
    """The rules that the request breaks."""
    response_items: list[TrackedItem]
    """The items of the response."""
    tool_outputs: list[TrackedItem]
    """The tool output for each call of the response."""
    earlier_items: list[TrackedItem]
    """The items of earlier responses, and the tool outputs for their calls."""
    extra_items: list[Json]
    """The items of the request that are none of the above."""

    @property
    def items(self) -> list[TrackedItem]:
        """Return all the items that the request should hold."""
        return self.earlier_items + self.response_items + self.tool_outputs

    @property
    def loss_level(self) -> LossLevel:
        """Return how bad this side's worst loss is."""
        return _worst_level(self.violations)

    @property
    def headline(self) -> str:
        """Return the worst losses in a few words, such as "loses program and caller" or "loses nothing"."""
        names = self._errors() or self._warnings()
        if names:
            return f"loses {_join_with_and(names)}"
        if any(item.sent_back is None or item.harmless_losses for item in self.items):
            return "loses nothing that the checker reports"
        return "loses nothing"

    @property
    def allowed_drops(self) -> str:
        """Return a sentence about the dropped items that break no rule, or "" if there are none.

        An example is a program that starts and ends in one response. A client may trim all of it from its history.
        """
        types = []
        for item in self.items:
            if item.sent_back is None and not item.violations:
                types.append(item.original["type"])
        if not types:
            return ""
        distinct_types = list(dict.fromkeys(types))
        return f"It drops {_join_with_and(distinct_types)}, which the checker allows here."

    @property
    def summary(self) -> str:
        """Return all of the losses in a few sentences, the worst first."""
        summary = f"{self.name} {self.headline}."
        warnings = self._warnings()
        if warnings and self._errors():
            summary += f" It also loses {_join_with_and(warnings)}."
        if self.allowed_drops:
            summary += f" {self.allowed_drops}"
        return summary

    def _errors(self) -> list[str]:
        """Return the names of the losses that the checker calls errors."""
        return _names_of_losses([violation for violation in self.violations if _is_error(violation)])

    def _warnings(self) -> list[str]:
        """Return the names of the other losses."""
        errors = self._errors()
        return [name for name in _names_of_losses(self.violations) if name not in errors]


def is_dropped_item(loss: Loss) -> bool:
    """Tell whether a loss is that of a whole item, which a known response sent."""
    return isinstance(loss, MissingItem) and loss.response is not None


def _is_error(violation: Violation) -> bool:
    # A comparison sends nothing, so no endpoint has shown that it accepts the request.
    return violation.severity(accepted=False) == "error"


def _worst_level(violations: list[Violation]) -> LossLevel:
    if any(map(_is_error, violations)):
        return "error"
    if violations:
        return "warning"
    return "whole"


def _names_of_losses(violations: list[Violation]) -> list[str]:
    """Return the name of each loss, without duplicates. Errors come before warnings, and items before fields."""
    names = [_name_of_loss(violation.loss) for violation in sorted(violations, key=_worst_first)]
    return list(dict.fromkeys(names))


def _worst_first(violation: Violation) -> tuple[bool, bool]:
    return not _is_error(violation), not isinstance(violation.loss, MissingItem)


def _name_of_loss(loss: Loss) -> str:
    """Return the words that complete "The parser loses ..."."""
    if isinstance(loss, MissingItem):
        return str(loss.item["type"])
    if isinstance(loss, MisplacedItem):
        return "the order"
    if isinstance(loss, ChangedField) and loss.absent:
        return loss.part or str(loss.field)
    if isinstance(loss, ChangedField):
        return f"the exact {loss.field}"
    return loss.summary


def _join_with_and(names: list[str]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    *others, last = names
    if not others:
        return last
    return f"{', '.join(others)} and {last}"
