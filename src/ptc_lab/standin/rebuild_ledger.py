"""Rebuild what the stand-in sent from the stamps in a conversation, so that the contract can be asked as usual.

A stamp shows that a value changed, but not what it was. Such a value is UNKNOWN here, which equals nothing.
"""

from dataclasses import dataclass, field
from itertools import zip_longest

from ..contract import Ledger, Turn
from ..contract.ledger import compaction_key
from ..contract.rules.items import ADDED_TO_CALLS
from ..wire.json_values import Json
from ..wire.kinds import OUTPUTS, calling_program
from .stamped_ids import (
    LAST,
    PROGRAM,
    REASONED,
    SPACED,
    Stamp,
    check_of_call,
    check_of_result,
    fingerprint,
    read_stamp,
    time_of,
)

UNKNOWN = "(not as it was sent)"


@dataclass
class _Pieces:
    """What the conversation holds of one run."""

    head: Stamp
    reasoning: Json = field(default_factory=dict)
    program: Json = field(default_factory=dict)
    calls: dict[int, tuple[Stamp, Json]] = field(default_factory=dict)
    result: tuple[Stamp | None, Json] | None = None


def recall(history: list[Json]) -> Ledger:
    """Each run is one turn: the contract asks for all of a program's responses or for none."""
    ledger, turn = Ledger(), None
    compaction = next((compaction_key(item) for item in reversed(history) if item.get("type") == "compaction"), None)
    runs = [pieces for _, pieces in sorted(_gather(history).items())]
    for pieces, after in zip_longest(runs, runs[1:]):
        turn = _turn(pieces, turn)
        if after and _implies_a_result(pieces, after.head):
            turn.output.append({"type": "program_output", "id": UNKNOWN, "call_id": pieces.head.call_id})
        turn.compaction = compaction
        ledger.add(turn)
    return ledger


def _implies_a_result(pieces: _Pieces, after: Stamp) -> bool:
    """The model reasons about its next step only once a program has ended. A restart has no reasoning."""
    unfinished = pieces.program and not pieces.result
    return bool(unfinished and after.flags & REASONED and after.run[:3] > pieces.head.run[:3])


def _gather(history: list[Json]) -> dict[str, _Pieces]:
    runs: dict[str, _Pieces] = {}
    for item in history:
        kind = item.get("type")
        own = read_stamp(item.get("id")) if kind == "program_output" else None
        stamp = own or read_stamp(item.get("call_id")) or read_stamp(item.get("id"))
        if stamp is None:
            if head := read_stamp(calling_program(item)):
                runs.setdefault(head.run, _Pieces(head.head()))
            continue
        pieces = runs.get(stamp.run) or runs.setdefault(stamp.run, _Pieces(stamp.head()))
        if kind == "program_output":
            pieces.result = pieces.result or (own, item)
        elif kind in OUTPUTS:
            pieces.calls.setdefault(stamp.number, (stamp, {}))
        elif stamp.number:
            if not pieces.calls.get(stamp.number, (stamp, {}))[1]:
                pieces.calls[stamp.number] = stamp, item
        elif kind == "reasoning":
            pieces.reasoning = pieces.reasoning or item
        else:
            pieces.program = pieces.program or item
    return runs


def _turn(pieces: _Pieces, parent: Turn | None) -> Turn:
    head, turn = pieces.head, Turn([], parent)
    caller = {"type": "program", "caller_id": head.call_id} if head.flags & PROGRAM else None
    if head.flags & REASONED:
        sealed = pieces.reasoning.get("encrypted_content") or UNKNOWN
        turn.output.append({"type": "reasoning", "id": head.id("rs"), "encrypted_content": sealed})
    if caller:
        program = {"code": UNKNOWN, **pieces.program, "type": "program", "id": head.id("cm"), "call_id": head.call_id}
        now = time_of(program)
        turn.output.append(program | {"fingerprint": fingerprint(program, now)})
        turn.done = {program["id"]: {"fingerprint": fingerprint(program, now, "done")}}

    ending = pieces.result[0] if pieces.result else None
    count = max(pieces.calls, default=0)
    if ending:
        count = max(count, ending.number - 1)
    elif not pieces.result and not (count and pieces.calls[count][0].flags & LAST):
        count += 1  # more came in the same response
    for number in range(1, count + 1):
        if number in pieces.calls:
            turn.output.append(_call(*pieces.calls[number], caller))
        elif number - 1 in pieces.calls or number == 1:  # one stands for a whole gap
            turn.output.append({"type": "function_call", "call_id": f"number {number}", "caller": caller})

    if caller and pieces.result:
        result = {**pieces.result[1], "type": "program_output", "call_id": head.call_id}
        if ending is None:
            result["id"] = UNKNOWN
        elif ending.check != check_of_result(result):
            result["result"] = UNKNOWN
        turn.output.append(result)
    return turn


def _call(stamp: Stamp, given: Json, caller: Json | None) -> Json:
    call = {"type": "function_call", **given, "call_id": stamp.call_id, "caller": caller}
    for added in ADDED_TO_CALLS:
        call.pop(added, None)
    if stamp.flags & SPACED and not given.get("namespace"):
        call["namespace"] = UNKNOWN
    elif stamp.check != check_of_call(stamp.run, given):
        call["input" if "input" in given else "arguments"] = UNKNOWN
    return call
