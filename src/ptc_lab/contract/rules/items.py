"""Rules about single items: their fields, their ids, and items that are sent twice."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...wire.json_values import Json
from ...wire.kinds import CLIENT_OUTPUT_TYPES, is_assistant_message
from ..differences import Differences
from ..ledger import client_item_key
from ..losses import ExtraField, ExtraItem, InvalidValue, Loss
from ..replay import Replay
from ..rule import Rule
from .common import REJECTED, absent_field

SDK_ADDED_CALL_FIELDS = ("async_", "parsed_arguments")
"""The fields that the `openai` package adds to calls. The API never sends them."""

_REQUIRED_FIELDS = {
    "program": ("id", "call_id", "code", "fingerprint"),
    "program_output": ("id", "call_id", "result", "status"),
    "function_call": ("call_id", "name", "arguments"),
    "custom_tool_call": ("call_id", "name", "input"),
    "function_call_output": ("call_id", "output"),
    "custom_tool_call_output": ("call_id", "output"),
    "message": ("role", "content"),
    "item_reference": ("id",),
}


@Rule(
    id="unknown-field",
    mistake="An item has a field that the openai Python package added",
    reaction=f"{REJECTED} This has been seen for status: null on a reasoning item, which model_dump() writes. For the "
    "fields async_, parsed_arguments and parsed, the same reaction is only assumed.",
    grade="reported",
    source="openai/openai-python 3008; 1jehuang/jcode 1028",
    fixes=(
        "Send back only the fields that the API sent. Convert items with item.to_dict(), not item.model_dump(). If you "
        "use responses.stream() or responses.parse(), also remove the fields parsed_arguments and parsed.",
    ),
    lesson_section="one-exchange#every-field",
    api_message="Unknown parameter: 'input[{index}].{field}'.",
    code="unknown_parameter",
)
def unknown_field(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each field that the `openai` package is known to add, unless this endpoint really sent it."""
    for index, field in sorted(_fields_added_by_sdk(replay)):
        sent = replay.originals[index]
        if sent is None or field not in sent.item:
            yield ExtraField(item=replay.items[index], index=replay.request_index(index), field=field)


class _AddedField(NamedTuple):
    item_index: int
    path: str


def _fields_added_by_sdk(replay: Replay) -> Iterator[_AddedField]:
    for index, reasoning in replay.items_of_type("reasoning"):
        if "status" in reasoning and reasoning["status"] is None:
            yield _AddedField(index, "status")

    for field in SDK_ADDED_CALL_FIELDS:
        for index in replay.call_indexes.values():
            if field in replay.items[index]:
                yield _AddedField(index, field)

    for index, message in replay.items_of_type("message"):
        if not is_assistant_message(message) or not isinstance(message.get("content"), list):
            continue
        for part_index, part in enumerate(message["content"]):
            if isinstance(part, dict) and "parsed" in part:
                yield _AddedField(index, f"content[{part_index}].parsed")


@Rule(
    id="missing-field",
    mistake="An item lacks a required field, such as the id of a program or of a program_output",
    reaction=f"{REJECTED} This has been seen for a program_output without an id. The other fields are documented as "
    "required too.",
    grade="reported",
    source="combycode/llm-sdk-ts at d5d7ca4a",
    fixes=("When you store items and send them back, keep every field, including id.",),
    lesson_section="one-exchange#mistakes-in-a-history",
    required_by_ptc=True,
    api_message="Missing required parameter: 'input[{index}].{field}'.",
    code="missing_required_parameter",
)
def missing_field(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each required field that is absent or null."""
    for item_type, indexes in replay.indexes_by_type.items():
        for field in _REQUIRED_FIELDS.get(item_type, ()):
            for index in indexes:
                if replay.items[index].get(field) is None:
                    yield absent_field(replay, index, field)


@Rule(
    id="program-id",
    mistake='The id of a program item does not start with "cm"',
    reaction=REJECTED,
    grade="recorded",
    source="braintrustdata/lingua at 402dc4d1",
    fixes=("Send the program item back with the id that the API gave it. Do not generate a new id.",),
    lesson_section="one-exchange#mistakes-in-a-history",
    required_by_ptc=True,
    api_message="Invalid 'input[{index}].id': '{id}'. Expected an ID that begins with 'cm'.",
    code="invalid_value",
)
def program_id(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each program whose id has another prefix, unless this endpoint gave it that id."""
    for index, program in replay.items_of_type("program"):
        item_id = program.get("id")
        if item_id is None or item_id.startswith("cm"):
            continue

        sent = replay.originals[index]
        if sent is None:
            problem = f'is {item_id}, but must start with "cm"'
            yield InvalidValue(item=program, index=replay.request_index(index), field="id", problem=problem)
        elif sent.item.get("id") != item_id:
            loss = absent_field(replay, index, "id")
            yield replace(loss, absent=False, message_values={"id": item_id})


@Rule(
    id="duplicate-item",
    mistake="An item is sent twice",
    reaction=f"{REJECTED} This has been seen for items that have an id.",
    grade="reported",
    source="earendil-works/pi 5151; vercel/ai 13307",
    fixes=(
        "Add each item to the conversation only once. With previous_response_id, the server already has the earlier "
        "items, so send only the new ones.",
    ),
    lesson_section="one-exchange#mistakes-in-a-history",
    api_message="Duplicate item found with id {id}. Remove duplicate items from your input and try again.",
)
def duplicate_item(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each item that has the id, or the type and call id, of an earlier item."""
    seen_ids: set[str] = set()
    seen_call_ids: set[tuple[str | None, str]] = set()
    for index, item in enumerate(replay.items):
        is_duplicate = False

        item_id = item.get("id")
        if item_id is not None:
            is_duplicate = item_id in seen_ids
            seen_ids.add(item_id)

        call_id = item.get("call_id")
        if call_id:
            key = (item.get("type"), call_id)  # a call and its output share their call id
            if key in seen_call_ids:
                is_duplicate = True
            seen_call_ids.add(key)

        if is_duplicate or (replay.previous_response and _is_already_on_server(replay, index, item)):
            yield ExtraItem(item=item, index=replay.request_index(index), reason="which is already in the conversation")


def _is_already_on_server(replay: Replay, index: int, item: Json) -> bool:
    """Tell whether the request repeats an item from before the stored response that it continues."""
    if replay.previous_response is None or index < replay.stored_count:
        return False
    if not item.get("id") and not item.get("call_id"):
        return False

    if item.get("type") in CLIENT_OUTPUT_TYPES:
        sent = replay.ledger.calls.get(client_item_key(item) or "")  # an output is as old as its call
    else:
        sent = replay.originals[index]
    if sent is None or sent.item.get("async"):
        return False  # the output of an async call may come several responses later
    return sent.response.precedes(replay.previous_response)
