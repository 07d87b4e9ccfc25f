"""Works out what the stand-in sent earlier, from the stamps in the history that the client sends back.

The contract finds a client's mistakes by comparing its request with a ledger of the earlier responses. The checker
reads those responses from a transcript. The stand-in has kept none, so it rebuilds them here. See `stamped_ids.py` for
what a stamp and a group are.

A stamp shows that a value was changed or dropped, but not what the value was. The rebuilt item then holds `_UNKNOWN`,
which differs from whatever the client sent.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..contract import Ledger, SentResponse
from ..contract.ledger import compaction_key
from ..contract.rules.items import SDK_ADDED_CALL_FIELDS
from ..wire.json_values import Json
from ..wire.kinds import CALL_OUTPUT_TYPES, ROOT_AGENT, agent_name, calling_program_id, is_from_subagent
from .stamped_ids import (
    HAS_NAMESPACE,
    HAS_PROGRAM,
    HAS_REASONING,
    IS_LAST_CALL,
    Stamp,
    call_checksum,
    fingerprint,
    frozen_time_of,
    program_output_checksum,
    read_stamp,
)

_UNKNOWN = "(not as it was sent)"


class _StampedCall(NamedTuple):
    stamp: Stamp
    item: Json
    """The call as the history has it. It is empty if the history has only the call's output."""


@dataclass
class _StampGroup:
    """The items of one group that are in the history. If an item is there twice, this holds the first."""

    stamp: Stamp
    """The stamp of the group's program and reasoning."""
    reasoning: Json = field(default_factory=dict)
    program: Json = field(default_factory=dict)
    calls: dict[int, _StampedCall] = field(default_factory=dict)
    """By the call's number."""
    program_output: Json = field(default_factory=dict)

    def agent(self) -> str:
        """Return the name of the agent that made the group. A subagent whose name is lost gets one of its own."""
        if not self.stamp.is_from_subagent:
            return ROOT_AGENT
        calls = [call.item for call in self.calls.values()]
        for item in (self.reasoning, self.program, *calls, self.program_output):
            if is_from_subagent(item):
                return agent_name(item)
        return f"{_UNKNOWN} {self.stamp.group_id}"

    def add(self, item: Json, stamp: Stamp) -> None:
        """Put an item with this stamp where it belongs in the group."""
        item_type = item.get("type")
        if item_type == "program_output":
            if not self.program_output:
                self.program_output = item
        elif item_type in CALL_OUTPUT_TYPES:
            if stamp.number not in self.calls:
                self.calls[stamp.number] = _StampedCall(stamp, {})
        elif stamp.number > 0:
            if stamp.number not in self.calls or not self.calls[stamp.number].item:
                self.calls[stamp.number] = _StampedCall(stamp, item)
        elif item_type == "reasoning":
            if not self.reasoning:
                self.reasoning = item
        elif not self.program:
            self.program = item


def rebuild_ledger(history: list[Json]) -> Ledger:
    """Return a ledger of what the stand-in must have sent, for a client to have this history.

    Each group becomes one entry, even a program that took several responses. That is enough, because the contract
    requires either all of a program's responses or none of them.
    """
    groups = _collect_groups(history)
    compaction = _latest_compaction(history)
    ledger = Ledger()
    previous_entry = None
    for group, next_group in zip(groups, _next_groups_of_same_agent(groups), strict=True):
        output = _rebuild_output(group)
        if next_group is not None and _program_output_was_dropped(group, next_group):
            output.append({"type": "program_output", "id": _UNKNOWN, "call_id": group.stamp.call_id})
        if group.stamp.is_from_subagent:
            agent = {"agent_name": group.agent()}
            output = [{**item, "agent": agent} for item in output]

        entry = SentResponse(output, previous_entry)
        entry.done_items = _fields_in_done_events(group)
        entry.compaction = compaction
        ledger.add(entry)
        previous_entry = entry
    return ledger


def _next_groups_of_same_agent(groups: list[_StampGroup]) -> list[_StampGroup | None]:
    """Return for each group the one that its agent made next, or None if it is that agent's last."""
    next_groups = []
    next_by_agent: dict[str, _StampGroup] = {}
    for group in reversed(groups):
        agent = group.agent()
        next_groups.append(next_by_agent.get(agent))
        next_by_agent[agent] = group
    return next_groups[::-1]


def _latest_compaction(history: list[Json]) -> object:
    for item in reversed(history):
        if item.get("type") == "compaction":
            return compaction_key(item)
    return None


def _collect_groups(history: list[Json]) -> list[_StampGroup]:
    """Sort the stamped items of a history into groups, and return those in the order in which they were sent."""
    groups: dict[str, _StampGroup] = {}
    for item in history:
        item_stamp = _stamp_of(item)
        # An item without a stamp may still name a program as its caller, which shows that this program was sent.
        stamp = item_stamp or read_stamp(calling_program_id(item))
        if stamp is None:
            continue
        if stamp.group_id not in groups:
            groups[stamp.group_id] = _StampGroup(stamp.group_stamp())
        if item_stamp is not None:
            groups[stamp.group_id].add(item, item_stamp)
    return [groups[group_id] for group_id in sorted(groups)]


def _stamp_of(item: Json) -> Stamp | None:
    """Return the stamp in an item's `call_id` or `id`. A client may have dropped or replaced either one."""
    if item.get("type") == "program_output":
        # Its `call_id` is the program's, so only its `id` has its own stamp.
        return read_stamp(item.get("id")) or read_stamp(item.get("call_id"))
    return read_stamp(item.get("call_id")) or read_stamp(item.get("id"))


def _program_output_was_dropped(group: _StampGroup, next_group: _StampGroup) -> bool:
    """Tell whether a program must have ended, although the history has no `program_output` for it.

    The model reasons about its next step only after a program has ended. A restart has no reasoning item.
    """
    if not group.program or group.program_output:
        return False
    is_later = next_group.stamp.group_number > group.stamp.group_number
    return is_later and bool(next_group.stamp.flags & HAS_REASONING)


def _rebuild_output(group: _StampGroup) -> list[Json]:
    """Return the items of a group as the stand-in sent them."""
    output = []
    if group.stamp.flags & HAS_REASONING:
        output.append(_rebuild_reasoning(group))

    if group.stamp.flags & HAS_PROGRAM:
        output.append(_rebuild_program(group))
        output += _rebuild_calls(group, caller={"type": "program", "caller_id": group.stamp.call_id})
        if group.program_output:
            output.append(_rebuild_program_output(group))
    else:
        output += _rebuild_calls(group, caller=None)
    return output


def _fields_in_done_events(group: _StampGroup) -> dict[object, Json]:
    """Return the fields that had another value in a stream's `done` events, by item id. A client may send either."""
    if not group.stamp.flags & HAS_PROGRAM:
        return {}
    program = _rebuild_program(group, stage="done")
    return {program["id"]: {"fingerprint": program["fingerprint"]}}


def _rebuild_reasoning(group: _StampGroup) -> Json:
    encrypted_content = group.reasoning.get("encrypted_content") or _UNKNOWN
    return {"type": "reasoning", "id": group.stamp.item_id("rs"), "encrypted_content": encrypted_content}


def _rebuild_program(group: _StampGroup, stage: str = "completed") -> Json:
    """Return the program with the fingerprint that fits its code. If the client changed either, the two differ."""
    program = {
        "code": _UNKNOWN,
        **group.program,
        "type": "program",
        "id": group.stamp.item_id("cm"),
        "call_id": group.stamp.call_id,
    }
    program["fingerprint"] = fingerprint(program, frozen_time_of(program), stage)
    return program


def _rebuild_calls(group: _StampGroup, caller: Json | None) -> list[Json]:
    """Return the calls of a group, with a placeholder wherever the history lacks one or more of them."""
    calls = []
    for number in range(1, _count_calls(group) + 1):
        if number in group.calls:
            calls.append(_rebuild_call(group.calls[number], caller))
        elif number == 1 or number - 1 in group.calls:
            # One placeholder is enough to show a gap, however many calls are missing in a row.
            calls.append({"type": "function_call", "call_id": f"number {number}", "caller": caller})
    return calls


def _count_calls(group: _StampGroup) -> int:
    """Return the smallest number of calls that the group can have had."""
    highest_number = max(group.calls, default=0)
    if group.program_output:
        output_stamp = read_stamp(group.program_output.get("id"))
        if output_stamp is None:
            return highest_number
        return max(highest_number, output_stamp.number - 1)

    if highest_number > 0 and group.calls[highest_number].stamp.flags & IS_LAST_CALL:
        return highest_number
    # The call that ended the response is missing, so there was at least one more.
    return highest_number + 1


def _rebuild_call(stamped_call: _StampedCall, caller: Json | None) -> Json:
    stamp, item = stamped_call
    call = {"type": "function_call", **item, "call_id": stamp.call_id, "caller": caller}
    for field_name in SDK_ADDED_CALL_FIELDS:
        call.pop(field_name, None)

    if stamp.flags & HAS_NAMESPACE and not item.get("namespace"):
        call["namespace"] = _UNKNOWN
    elif stamp.checksum != call_checksum(stamp.group_id, item):
        # The checksum cannot tell which field changed, so the change is reported as one of the arguments.
        arguments_field = "input" if "input" in item else "arguments"
        call[arguments_field] = _UNKNOWN
    return call


def _rebuild_program_output(group: _StampGroup) -> Json:
    program_output = {**group.program_output, "call_id": group.stamp.call_id}
    stamp = read_stamp(program_output.get("id"))
    if stamp is None:
        program_output["id"] = _UNKNOWN
    elif stamp.checksum != program_output_checksum(program_output):
        program_output["result"] = _UNKNOWN
    return program_output
