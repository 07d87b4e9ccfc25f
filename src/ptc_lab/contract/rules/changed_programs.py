"""Rules that a program's items must go back exactly as the API sent them: complete, unchanged and in order."""

from collections.abc import Iterator

from ...wire.json_values import Json
from ...wire.kinds import calling_program_id, ends_turn, is_assistant_message, owning_program_id
from ..differences import Differences
from ..losses import ExtraItem, Loss, MisplacedItem, MissingItem
from ..replay import Replay
from ..rule import Rule
from .common import GUIDE_STATES_RULE, REACTION_UNKNOWN, REPLAY_EVERY_ITEM

_ESSENTIAL_CALL_FIELDS = ("type", "call_id", "name", "namespace", "arguments", "input", "action", "operation")
"""The fields that say what a call does. A change to any other field of a program's call is only a warning."""


@Rule(
    id="program-changed",
    mistake="A program's code, fingerprint, calls or result are changed or missing",
    reaction=REACTION_UNKNOWN,
    grade="assumed",
    source=GUIDE_STATES_RULE,
    fixes=(REPLAY_EVERY_ITEM,),
    lesson_section="the-same-bug-elsewhere#step-through-a-stream",
    required_by_ptc=True,
)
def program_changed(replay: Replay, differences: Differences) -> Iterator[Loss]:
    """Report each item of a program that is missing, changed or made up by the client."""
    reported_program_output = False
    for missing in differences.missing:
        if missing.program_id is not None:
            yield missing
        if missing.item.get("type") == "program_output":
            reported_program_output = True

    for changed in differences.changed:
        is_minor_call_field = calling_program_id(changed.item) and changed.field not in _ESSENTIAL_CALL_FIELDS
        if changed.program_id is not None and not is_minor_call_field:
            yield changed

    if not replay.ledger.has_gaps:
        yield from _invented_items(replay)
    if not reported_program_output:
        yield from _unrecorded_missing_results(replay)


def _invented_items(replay: Replay) -> Iterator[Loss]:
    """Yield a loss for each item that claims to belong to a known program, but that the API never sent."""
    for index in replay.unmatched_indexes:
        item = replay.items[index]
        program_id = owning_program_id(item)
        if program_id and replay.ledger.find_program(program_id):
            yield ExtraItem(
                item=item,
                index=replay.request_index(index),
                program_id=program_id,
                reason=f"which the API never sent as part of the program {program_id}",
            )


def _unrecorded_missing_results(replay: Replay) -> Iterator[Loss]:
    """Yield a loss for each program that is followed by its agent's final message, but has no `program_output`.

    The model writes its final message only after the program has ended. So there was a `program_output`, even if no
    recorded response shows it.
    """
    if replay.compaction is not None:
        return
    for program_id, index in _programs_without_result(replay).items():
        message_index = replay.last_final_message_index(replay.agents[index])
        if message_index is None or message_index < index:
            continue
        if not program_id or program_id in replay.waiting_programs():
            continue
        if _api_sent_no_result(replay, program_id, program_index=index, message_index=message_index):
            continue
        if _was_restarted(replay, index):
            continue
        yield MissingItem(
            item={"type": "program_output", "call_id": program_id},
            index=replay.request_index(message_index),
            program_id=program_id,
            evidence="although it has the final message that comes after that program",
        )


def _programs_without_result(replay: Replay) -> dict[str | None, int]:
    """Return the call id and the index of each program that has no `program_output` among the items."""
    indexes: dict[str | None, int] = {}
    for index, program in replay.items_of_type("program"):
        indexes[program.get("call_id")] = index

    if replay.previous_response:
        # The `program` item may be on the server, where we cannot see it. Its first visible call stands for it.
        for index, item in enumerate(replay.previous_response.output):
            program_id = calling_program_id(item)
            if program_id:
                indexes.setdefault(program_id, index)

    for _, program_output in replay.items_of_type("program_output"):
        indexes.pop(program_output.get("call_id"), None)
    return indexes


def _api_sent_no_result(replay: Replay, program_id: str, *, program_index: int, message_index: int) -> bool:
    """Tell whether the endpoint itself went from the program to the final message without a `program_output`."""
    program_response = replay.response_of(program_index)
    message_response = replay.response_of(message_index)
    if program_response is None or message_response is None:
        return False
    return program_response.precedes(message_response) and not replay.ledger.has_program_ended(program_id)


def _was_restarted(replay: Replay, program_index: int) -> bool:
    """Tell whether a later program of the same turn has the same code. If so, this one was abandoned unfinished."""
    program = replay.items[program_index]
    program_id = owning_program_id(program)
    last_index = max(index for index, item in enumerate(replay.items) if owning_program_id(item) == program_id)

    for index in range(last_index + 1, len(replay.items)):
        item = replay.items[index]
        if ends_turn(item):
            return False
        is_same_agent = replay.agents[index] == replay.agents[program_index]
        if is_same_agent and item.get("type") == "program" and item.get("code") == program.get("code"):
            return True
    return False


@Rule(
    id="reordered",
    mistake="Items are sent back in a different order",
    reaction=REACTION_UNKNOWN,
    grade="assumed",
    source=GUIDE_STATES_RULE,
    fixes=(
        "Keep the conversation as one list of items, in the order in which they arrived. Do not group them by type, "
        "and put each tool output after its call.",
    ),
    lesson_section="the-dropped-item#other-losses",
    required_by_ptc=True,
)
def reordered(replay: Replay, differences: Differences) -> Iterator[Loss]:
    """Report reordered program or reasoning items, an output before its call, and a call before its program."""
    for loss in differences.misplaced:
        if _order_matters(loss):
            yield loss

    # The checks below need no originals, so they also work on a request whose responses were not recorded.
    for output_index, call_id in replay.output_call_ids.items():
        call_index = replay.call_indexes.get(call_id)
        if call_index is not None and call_index > output_index:
            yield _must_come_before(replay, call_index, output_index)

    program_indexes = {}
    for index, program in replay.items_of_type("program"):
        program_indexes[program.get("call_id")] = index
    if not program_indexes:
        return
    for index in replay.unmatched_indexes:
        program_id = owning_program_id(replay.items[index])
        if program_id and program_id in program_indexes and program_indexes[program_id] > index:
            yield _must_come_before(replay, program_indexes[program_id], index)


def _order_matters(loss: MisplacedItem) -> bool:
    """Tell whether swapping these two items is an error. If not, the rule `detail-lost` warns of it."""
    if _may_move(loss.item) or _may_move(loss.other_item):
        return False
    involves_reasoning = "reasoning" in (loss.item.get("type"), loss.other_item.get("type"))
    return involves_reasoning or loss.program_id is not None


def _may_move(item: Json) -> bool:
    """Tell whether no program depends on an item's position: a message, or a search or MCP item outside programs."""
    if is_assistant_message(item):
        return True
    is_search_or_mcp = str(item.get("type")).startswith(("tool_search_", "mcp_"))
    return is_search_or_mcp and not owning_program_id(item)


def _must_come_before(replay: Replay, index: int, other_index: int) -> Loss:
    item = replay.items[index]
    return MisplacedItem(
        item=item,
        index=replay.request_index(index),
        other_item=replay.items[other_index],
        other_index=replay.request_index(other_index),
        program_id=owning_program_id(item),
    )
