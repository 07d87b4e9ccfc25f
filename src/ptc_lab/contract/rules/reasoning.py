"""Rules about reasoning items. A reasoning item and the item after it belong together, and must go back together.

The items of several agents are interleaved, so "the item after it" is the next item of the same agent.
"""

from collections.abc import Iterator
from dataclasses import replace

from ...wire.json_values import Json
from ...wire.kinds import CALL_OUTPUT_TYPES, agent_name
from ..differences import Differences
from ..losses import Loss, MissingItem
from ..replay import Replay
from ..rule import Rule
from .common import REJECTED, REPLAY_EVERY_ITEM

_TYPE_IN_ERROR_MESSAGE = {"program": "code_mode", "function_call": "function_call"}
"""The item types that need their reasoning, and what the API's error message calls each."""


@Rule(
    id="reasoning-stranded",
    mistake="A reasoning item is sent back with its id, but without any of the items that followed it",
    reaction=REJECTED,
    grade="reported",
    source="continuedev/continue 8933",
    fixes=(REPLAY_EVERY_ITEM,),
    lesson_section="the-dropped-item#other-losses",
    api_message="Item '{id}' of type 'reasoning' was provided without its required following item.",
)
def reasoning_stranded(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each reasoning item with an id that is not followed by an item from the API."""
    for index, reasoning in replay.items_of_type("reasoning"):
        if index < replay.stored_count or not reasoning.get("id"):
            continue
        next_index = index + 1
        while next_index < len(replay.items) and replay.agents[next_index] != replay.agents[index]:
            next_index += 1
        if next_index == len(replay.items) or _is_written_by_client(replay, next_index):
            yield MissingItem(
                item={"type": "next item"},
                index=replay.request_index(next_index),
                evidence=f"which must follow the reasoning {reasoning['id']}",
                message_values={"id": reasoning["id"]},
            )


def _is_written_by_client(replay: Replay, index: int) -> bool:
    """Tell whether an item is a tool output or a message that the client wrote, such as the user's."""
    if replay.originals[index]:
        return False
    item = replay.items[index]
    is_client_message = "role" in item and item["role"] != "assistant"
    return is_client_message or item.get("type") in CALL_OUTPUT_TYPES


@Rule(
    id="reasoning-dropped",
    mistake="A program, or a call with its id, is sent back without the reasoning item before it",
    reaction=REJECTED,
    grade="reported",
    source="combycode/llm-sdk-ts at d5d7ca4a; continuedev/continue 12056",
    fixes=(REPLAY_EVERY_ITEM,),
    lesson_section="the-dropped-item#other-losses",
    api_message="Item '{id}' of type '{kind}' was provided without its required 'reasoning' item: '{reasoning}'.",
)
def reasoning_dropped(replay: Replay, differences: Differences) -> Iterator[Loss]:
    """Report each missing reasoning item whose next item is a program or a function call that has kept its id."""
    for loss in differences.missing:
        reasoning = loss.item
        if reasoning.get("type") != "reasoning" or not reasoning.get("id") or loss.response is None:
            continue
        next_index = differences.kept[loss.response].get(
            _next_index_of_same_agent(loss.response.output, loss.output_index)
        )
        if next_index is None:
            continue

        next_item = replay.items[next_index]
        if next_item.get("id") and next_item.get("type") in _TYPE_IN_ERROR_MESSAGE:
            type_name = _TYPE_IN_ERROR_MESSAGE[next_item["type"]]
            yield replace(loss, message_values={"id": next_item["id"], "kind": type_name, "reasoning": reasoning["id"]})


def _next_index_of_same_agent(output: list[Json], index: int) -> int:
    """Return the index of the next item that this item's agent has in a response, or else the response's length."""
    next_index = index + 1
    while next_index < len(output) and agent_name(output[next_index]) != agent_name(output[index]):
        next_index += 1
    return next_index
