"""Rules about the two things that the API needs to resume a program: the `program` item, and each `caller` field."""

from collections.abc import Iterator

from ...wire.formats import CHAT, RESPONSES
from ...wire.json_values import Json
from ...wire.kinds import CALL_OUTPUT_TYPES, CALL_TYPES, CLIENT_OUTPUT_TYPES, calling_program_id, owning_program_id
from ...wire.tools import allows_caller
from ..differences import Differences
from ..losses import ChangedField, Loss, MissingItem
from ..replay import Replay
from ..rule import Rule
from .common import COPY_CALLER, GUIDE_STATES_RULE, REACTION_UNKNOWN, REPLAY_EVERY_ITEM


@Rule(
    id="program-dropped",
    mistake="The program item is dropped, but its call is sent back with the caller field",
    reaction="The API returns no error. The model writes a new program, which makes the same call again.",
    grade="recorded",
    source="braintrustdata/lingua at bf50db60",
    fixes=(REPLAY_EVERY_ITEM,),
    lesson_section="the-dropped-item#put-it-in-the-loop",
    effect="restart",
    required_by_ptc=True,
)
def program_dropped(replay: Replay, differences: Differences) -> Iterator[Loss]:
    """Report each program that is absent although another item of the request names it."""
    missing_programs = _missing_programs(differences)
    if missing_programs:
        caller_ids = {calling_program_id(item) for item in replay.items if item.get("type") not in CLIENT_OUTPUT_TYPES}
        for loss in missing_programs:
            if loss.program_id in caller_ids:
                yield loss

    if replay.shows_every_item:
        yield from _unrecorded_missing_programs(replay, missing_programs)


def _missing_programs(differences: Differences) -> list[MissingItem]:
    return [loss for loss in differences.missing if loss.item.get("type") == "program"]


def _unrecorded_missing_programs(replay: Replay, already_missing: list[MissingItem]) -> Iterator[Loss]:
    """Yield a loss for each absent program that no recorded response sent, but that an item belongs to."""
    known_ids = set()
    for loss in already_missing:
        known_ids.add(loss.program_id)
    for _, program in replay.items_of_type("program"):
        known_ids.add(program.get("call_id"))

    for index in replay.unmatched_indexes:
        item = replay.items[index]
        program_id = owning_program_id(item)
        if not program_id or program_id in known_ids:
            continue
        known_ids.add(program_id)
        request_index = replay.request_index(index)
        yield MissingItem(
            item={"type": "program", "call_id": program_id},
            index=request_index,
            program_id=program_id,
            evidence=f"although the {item.get('type')} at input[{request_index}] belongs to it",
        )


@Rule(
    id="program-and-caller-dropped",
    mistake="The program item and every caller field are dropped",
    reaction="We assume that the API returns no error, and that the model starts over with a new program. This has "
    "been seen only for a request that dropped the program but kept the call's caller field.",
    grade="assumed",
    source="An extension of program-dropped",
    fixes=(REPLAY_EVERY_ITEM, COPY_CALLER),
    lesson_section="the-dropped-item#put-it-in-the-loop",
    effect="restart",
    required_by_ptc=True,
    formats=(RESPONSES, CHAT),
)
def program_and_caller_dropped(replay: Replay, differences: Differences) -> Iterator[Loss]:
    """Report every missing program. `program-dropped` runs first, and takes those that a `caller` still names."""
    missing_programs = _missing_programs(differences)
    if missing_programs:
        yield from missing_programs
        return

    # Even if no recorded response sent a program, a call that only a program can make shows that there was one.
    if not replay.shows_every_item or "program" in replay.indexes_by_type:
        return
    call_indexes = _program_calls_without_caller(replay)
    if call_indexes:
        first_index = call_indexes[0]
        tool_name = replay.items[first_index]["name"]
        yield MissingItem(
            item={"type": "program"},
            index=replay.request_index(first_index),
            program_id="",
            evidence=f"although it has a call to {tool_name}, which only a program may call",
        )


def _program_calls_without_caller(replay: Replay) -> list[int]:
    """Return the index of each call that has no original and no caller, if only programs may call its tool."""
    call_indexes = []
    for index in replay.unmatched_indexes:
        item = replay.items[index]
        if item.get("type") in CALL_TYPES and not owning_program_id(item):
            call_indexes.append(index)
    if not call_indexes:
        return []

    program_only_names = set()
    for _, tool in replay.declared_tools:
        if tool.get("name") is not None and not allows_caller(tool, "direct"):
            program_only_names.add(tool["name"])
    return [index for index in call_indexes if replay.items[index].get("name") in program_only_names]


@Rule(
    id="caller-lost",
    mistake="The program item is kept, but the caller field of a call or a tool output is missing or changed",
    reaction=REACTION_UNKNOWN,
    grade="assumed",
    source=GUIDE_STATES_RULE,
    fixes=(COPY_CALLER,),
    lesson_section="one-exchange#follow-the-link",
    required_by_ptc=True,
)
def caller_lost(replay: Replay, differences: Differences) -> Iterator[Loss]:
    """Report each call whose `caller` differs from the original's, and each output whose differs from its call's."""
    for loss in differences.changed:
        if loss.field == "caller":
            yield loss

    for index, call_id in replay.output_call_ids.items():
        if call_id not in replay.call_indexes:
            continue
        call = replay.original(replay.call_indexes[call_id])
        output = replay.items[index]
        if output.get("caller") == call.get("caller") or output.get("type") not in CALL_OUTPUT_TYPES:
            continue
        program_id = calling_program_id(call) or calling_program_id(output)
        if program_id:
            yield _wrong_caller(replay, index, expected=call.get("caller"), program_id=program_id)

    for index in _program_calls_without_caller(replay):
        yield _wrong_caller(replay, index, expected=None, program_id="")


def _wrong_caller(replay: Replay, index: int, *, expected: Json | None, program_id: str) -> Loss:
    item = replay.items[index]
    return ChangedField(
        item=item,
        index=replay.request_index(index),
        field="caller",
        expected=expected,
        absent=not item.get("caller"),
        program_id=program_id,
    )
