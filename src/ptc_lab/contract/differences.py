"""List the ways in which a request's history differs from what the API sent.

An item can be missing, have a changed field, or be out of order. This module finds these differences once for each
request. The rules then pick the ones that they are about.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..wire.json_values import Json
from ..wire.kinds import agent_name, final_messages, is_assistant_message, owning_program_id
from .fields import find_changed_fields
from .ledger import SentItem, SentResponse, compaction_key
from .losses import ChangedField, MisplacedItem, MissingItem
from .replay import Replay

KeptIndexes = dict[int, int]
"""The items of one response that a request has: from the index in that response to the index in `Replay.items`."""


@dataclass(slots=True)
class Differences:
    """How one request's history differs from what the API sent."""

    missing: list[MissingItem] = field(default_factory=list)
    changed: list[ChangedField] = field(default_factory=list)
    misplaced: list[MisplacedItem] = field(default_factory=list)
    kept: dict[SentResponse, KeptIndexes] = field(default_factory=dict)
    """For each response that the request replays, which of its items are there."""


def find_differences(replay: Replay) -> Differences:
    """Compare a request's items with their originals."""
    differences = Differences()
    for response in replay.replayed_responses:
        differences.kept[response] = {}

    originals: dict[int, SentItem] = {}  # by index, for the items that can be compared
    for index, sent in enumerate(replay.originals):
        if sent is None:
            continue
        response, output_index, original = sent
        kept = differences.kept[response]
        if output_index in kept:
            continue  # a second copy, which the rule `duplicate-item` reports
        kept[output_index] = index
        if response.format is not replay.format:
            continue  # the conversation moved to the other format, whose items have other fields

        originals[index] = sent
        if replay.items[index] != original:
            differences.changed += find_changed_fields(sent, replay.items[index], replay.request_index(index))

    for originals_of_one_agent in _split_by_agent(originals):
        differences.misplaced += _find_misplaced(replay, originals_of_one_agent)
    if not replay.history_is_on_server:
        differences.missing += _find_missing(replay, differences.kept)
    return differences


# Items that are out of order


def _split_by_agent(originals: dict[int, SentItem]) -> list[dict[int, SentItem]]:
    """Return the items of each agent. Agents work at the same time, so only the order within one of them counts."""
    if not any("agent" in sent.item for sent in originals.values()):
        return [originals]
    by_agent: defaultdict[str, dict[int, SentItem]] = defaultdict(dict)
    for index, sent in originals.items():
        by_agent[agent_name(sent.item)][index] = sent
    return list(by_agent.values())


def _find_misplaced(replay: Replay, originals: dict[int, SentItem]) -> Iterator[MisplacedItem]:
    """Yield a loss for each item that stands after an item which the API sent later."""
    # Among the items so far, track the one that the API sent last. Track it separately for the items that are not
    # messages. A moved message is only a warning, so it must not hide that two other items are swapped.
    latest_position = latest_non_message_position = (-1, -1)
    latest_index = latest_non_message_index = 0

    for index, sent in originals.items():
        position = (sent.response.depth, sent.output_index)
        is_message = "role" in sent.item

        if position >= latest_position:
            latest_position = position
            latest_index = index
        elif not is_message and position < latest_non_message_position:
            yield _misplaced_item(replay, index, latest_non_message_index)
        else:
            yield _misplaced_item(replay, index, latest_index)

        if not is_message and position > latest_non_message_position:
            latest_non_message_position = position
            latest_non_message_index = index


def _misplaced_item(replay: Replay, index: int, other_index: int) -> MisplacedItem:
    item = replay.original(index)
    other_item = replay.original(other_index)
    return MisplacedItem(
        item=item,
        index=replay.request_index(index),
        other_item=other_item,
        other_index=replay.request_index(other_index),
        program_id=owning_program_id(item) or owning_program_id(other_item),
        response=replay.response_of(index),
    )


# Items that are missing


def _find_missing(replay: Replay, kept: dict[SentResponse, KeptIndexes]) -> Iterator[MissingItem]:
    """Yield a loss for each item that the request should replay and does not.

    A client may trim whole finished turns from its history. So a response must be complete only if the request has
    some part of it, or some part of its program. A response of the second kind is added to `kept`, with no items.
    """
    incomplete_responses = []
    for response, kept_indexes in kept.items():
        lacks_items = len(kept_indexes) < len(response.output)
        lacks_parent = response.parent is not None and response.parent not in kept
        if lacks_items or lacks_parent:
            incomplete_responses.append(response)
    if not incomplete_responses:
        return

    mentioned_programs = _mentioned_programs(replay)
    start_indexes: dict[SentResponse, int] = {}  # where the items of each required response belong
    for response in incomplete_responses:
        if not _is_trimmed_to_final_message(response, kept[response], mentioned_programs):
            start_indexes[response] = replay.replayed_responses[response]

    # A program spans several responses, and all of them must go back. So follow it back to its start.
    for response in list(start_indexes):
        parent = response.parent
        while parent and parent not in kept and parent.program_ids & (mentioned_programs | response.program_ids):
            start_indexes[parent] = start_indexes[response]
            kept[parent] = {}
            response = parent
            parent = response.parent

    for response in sorted(start_indexes, key=lambda response: response.depth):
        yield from _missing_from_response(
            replay, response, kept_indexes=kept[response], start_index=start_indexes[response]
        )


def _mentioned_programs(replay: Replay) -> set[str | None]:
    """Return the call id of each program of which the request has an item, or answers a call."""
    program_ids = {owning_program_id(replay.original(index)) for index in range(len(replay.items))}
    for call_id in replay.output_call_ids.values():
        call = replay.ledger.calls.get(call_id)
        if call:
            program_ids.add(owning_program_id(call.item))
    return program_ids


def _is_trimmed_to_final_message(
    response: SentResponse, kept_indexes: KeptIndexes, mentioned_programs: set[str | None]
) -> bool:
    """Tell whether a finished program is entirely gone, and only the message after it is kept. That is allowed."""
    program_ids = response.program_ids
    if not program_ids or program_ids & mentioned_programs:
        return False
    if not final_messages(response.output):
        return False
    return all(is_assistant_message(response.output[output_index]) for output_index in kept_indexes)


def _missing_from_response(
    replay: Replay, response: SentResponse, *, kept_indexes: KeptIndexes, start_index: int
) -> Iterator[MissingItem]:
    """Yield a loss for each item of one response that the request lacks."""
    index = start_index  # where the next missing item belongs
    compaction = response.compaction  # the last compaction before the current item
    for output_index, item in enumerate(response.output):
        if item.get("type") == "compaction":
            compaction = compaction_key(item)
        if output_index in kept_indexes:
            index = kept_indexes[output_index] + 1
            continue

        was_compacted_away = replay.compaction is not None and replay.compaction != compaction
        if was_compacted_away or _is_empty_message(item):
            continue
        # After a move to the other format, some items cannot be sent. That only matters for an unfinished program.
        if response.format is replay.format or _is_unfinished_program(replay, item):
            yield MissingItem(
                item=item,
                index=replay.request_index(index),
                output_index=output_index,
                program_id=owning_program_id(item),
                response=response,
            )


def _is_empty_message(item: Json) -> bool:
    """Tell whether an item is an assistant message with no content, so that dropping it loses nothing."""
    if not is_assistant_message(item):
        return False
    without_content = {name: item.get(name) for name in ("type", "id", "role", "status", "phase")}
    sent = SentItem(SentResponse([]), 0, item)
    return not any(find_changed_fields(sent, without_content, 0))


def _is_unfinished_program(replay: Replay, item: Json) -> bool:
    return item.get("type") == "program" and not replay.ledger.has_program_ended(item.get("call_id"))
