"""Compare one replayed item with its original, field by field.

Many changes do no harm, such as other spacing in a call's arguments. All such changes are listed in this module.
"""

from collections.abc import Iterator
from typing import Any

from ..wire.json_values import Json, same_json
from ..wire.kinds import CALL_TYPES, calling_program_id, is_assistant_message, owning_program_id, text_of
from .ledger import SentItem
from .losses import ChangedField

_EMPTY_VALUES: tuple[object, ...] = (None, "", [], {})
_OUTPUT_ONLY_FIELDS = ("logprobs", "created_by", "parsed_arguments", "parsed", "async_")
"""Fields that a response may have, and that a request need not repeat."""
_FIELDS_THAT_VARY_IN_A_STREAM = ("id", "fingerprint", "encrypted_content")
"""Fields that can differ between `output_item.done` and `response.completed`. Either value may go back."""
_TEXT_PART_FIELDS = ("type", "text", "refusal", *_OUTPUT_ONLY_FIELDS)
"""The fields of a message's content part that a bare string can replace."""


def find_changed_fields(sent: SentItem, replayed: Json, request_index: int) -> Iterator[ChangedField]:
    """Yield a loss for each field of the original that the replayed item lacks or changes."""
    for name, expected in sent.item.items():
        actual = replayed.get(name)
        if actual == expected or _is_preserved(expected, actual) or _is_harmless_change(sent, name, actual):
            continue

        lost_part = ""
        if name == "content" and is_assistant_message(sent.item) and _have_same_text(expected, actual):
            lost_part = _lost_content_field(expected, actual)
            if not lost_part:
                continue

        yield ChangedField(
            item=sent.item,
            index=request_index,
            field=name,
            expected=expected,
            absent=actual is None or bool(lost_part),
            part=lost_part,
            program_id=owning_program_id(sent.item),
            response=sent.response,
        )


def _is_preserved(expected: Any, actual: Any) -> bool:
    """Tell whether `actual` holds all the information of `expected`. It may add keys, and drop empty values."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key not in _OUTPUT_ONLY_FIELDS and not _is_preserved(value, actual.get(key)):
                return False
        return True
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return all(map(_is_preserved, expected, actual))
    if expected == actual:
        return True
    return expected in _EMPTY_VALUES and actual in _EMPTY_VALUES


def _is_harmless_change(sent: SentItem, name: str, actual: Any) -> bool:
    """Tell whether the field `name` may come back with the value `actual`, which is None if the field is absent."""
    item = sent.item
    item_type = item.get("type")
    expected = item[name]

    if name in _OUTPUT_ONLY_FIELDS:
        return True
    if name == "status":
        if item_type in CALL_TYPES:
            return True  # a client may mark a call as completed once it has run it
        return actual is None and item_type in ("reasoning", "message")
    if name in _FIELDS_THAT_VARY_IN_A_STREAM and actual:
        streamed_items = sent.response.done_items
        if streamed_items is None:
            return True  # the events were not kept, so the other valid value is unknown
        return bool(actual == streamed_items.get(item.get("id"), {}).get(name))
    if name == "caller":
        # A direct call can be written with no caller, a null caller or {"type": "direct"}.
        return calling_program_id(item) is None and calling_program_id({"caller": actual}) is None
    if name == "arguments" and isinstance(expected, str) and isinstance(actual, str):
        return same_json(expected.strip() or "{}", actual.strip() or "{}")
    if name == "phase" and "type" not in item:
        # Chat Completions has no phase. We add one to a message with calls, and lost calls are reported separately.
        return True
    if name == "type" and item_type == "message":
        return actual is None
    if name == "id" and item_type == "reasoning":
        return actual is None
    return False


def _have_same_text(expected_content: Any, actual_content: Any) -> bool:
    return text_of(expected_content).strip() == text_of(actual_content).strip()


def _lost_content_field(expected_content: Any, actual_content: Any) -> str:
    """Return the name of a field that a message's content parts have lost, or "" if they have lost none.

    A message may go back as a bare string, unless its parts held more than text, such as citations in `annotations`.
    """
    actual_parts = _content_parts(actual_content)
    for expected_part in _content_parts(expected_content):
        for name, value in expected_part.items():
            if name in _TEXT_PART_FIELDS or value in _EMPTY_VALUES:
                continue
            if not any(_is_preserved(value, part.get(name)) for part in actual_parts):
                return name
    return ""


def _content_parts(content: Any) -> list[Json]:
    if not isinstance(content, list):
        return []
    return [part for part in content if isinstance(part, dict)]
