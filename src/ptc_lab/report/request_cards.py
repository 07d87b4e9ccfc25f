"""Lay out the items of a request as cards. A card has a line for each field, marked as in a diff."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup

from ..wire.json_values import Json
from .markup import inline_json, shorten
from .sides import TrackedItem

DiffTag = Literal["del", "ins", "mark", "span"]
"""The HTML element for a field that is lost, kept where the other side loses it, changed, or none of these."""

# The reader tells items apart by these fields, so they are shown at length. Other values are cut short.
_IDENTIFYING_FIELDS = ("id", "call_id", "caller", "name", "namespace", "type")
_MAX_IDENTIFYING_LENGTH = 400
_MAX_VALUE_LENGTH = 52
# A tool's name may look like an id, but it must not be abbreviated.
_NAME_FIELDS = ("name", "namespace")


@dataclass(frozen=True)
class CardField:
    """One line of a card."""

    tag: DiffTag
    key: str
    value: Markup


@dataclass(frozen=True)
class ItemCard:
    """One item of a request."""

    item_type: str
    fields: list[CardField]


def diff_card(item: TrackedItem, abbreviate: Callable[[str], str], other_side: TrackedItem | None = None) -> ItemCard:
    """Return the card for an item, with its lost and changed fields marked.

    `other_side` is the same item on the other side of the comparison. The fields that are lost there are marked as
    kept here.
    """
    fields = []
    for name in _field_names(item):
        value = item.original.get(name)
        if item.sent_back is not None and name in item.sent_back:
            value = item.sent_back[name]
        tag = _diff_tag(name, item, other_side)
        fields.append(CardField(tag, _format_key(name), _format_value(name, value, abbreviate)))
    return ItemCard(item.original.get("type", "message"), fields)


def plain_card(item: Json, abbreviate: Callable[[str], str]) -> ItemCard:
    """Return the card for an item that is not compared, such as a user's message."""
    return diff_card(TrackedItem(item, sent_back=item), abbreviate)


def _field_names(item: TrackedItem) -> list[str]:
    """Return the fields to show, with `type` first. A field whose loss is harmless is left out."""
    if item.sent_back is None:
        shown = set(item.original)
    else:
        shown = {*item.sent_back, *item.lost_fields}
    in_order = dict.fromkeys(["type", *item.original, *(item.sent_back or {})])
    return [name for name in in_order if name in shown]


def _diff_tag(name: str, item: TrackedItem, other_side: TrackedItem | None) -> DiffTag:
    if not item.has_field(name):
        return "del"
    if other_side is not None and (other_side.sent_back is None or name in other_side.lost_fields):
        return "ins"
    if name in item.changed_fields:
        return "mark"
    return "span"


def _format_key(name: str) -> str:
    if name == "caller":
        return inline_json(name)  # this gives the term its colour and shape
    return f'"{shorten(name, 200)}"'


def _format_value(name: str, value: object, abbreviate: Callable[[str], str]) -> Markup:
    if name in _NAME_FIELDS:
        return inline_json(value, _MAX_IDENTIFYING_LENGTH)
    if name in _IDENTIFYING_FIELDS:
        return inline_json(value, _MAX_IDENTIFYING_LENGTH, abbreviate)
    return inline_json(value, _MAX_VALUE_LENGTH, abbreviate)
