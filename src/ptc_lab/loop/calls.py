"""Which items of a response await us, and which of them repeat a call that we have seen.

Gateways reuse call ids and deliver replies twice. So two calls count as the same only if their id, name and arguments
all agree, and the same call never runs twice.
"""

import json
from collections import Counter

from ..wire.items import Call, Item
from ..wire.json_values import Json, same_json
from ..wire.kinds import OUTPUT_TYPE_FOR, is_final_message, pending_call_id, pending_items
from ..wire.responses import to_input
from ..wire.tools import name_in_program
from .results import arguments_of
from .state import EarlierCall, State

TOOL_CALLS = ("function_call", "custom_tool_call")
"""The calls that the loop can run by itself."""
_TOOL_OUTPUTS = tuple(OUTPUT_TYPE_FOR[call_type] for call_type in TOOL_CALLS)
_NEVER_ANSWERED = ("multi_agent_call",)


def call_id_of(call: Json) -> str:
    """Return the id that a call's output must quote."""
    return str(pending_call_id(call) or call.get("call_id"))


def name_and_arguments(call: Json) -> tuple[str, str]:
    """Return the full name of a call's tool, and its arguments as text."""
    name = name_in_program(call.get("namespace"), call) if "name" in call else call["type"]
    arguments = arguments_of(call)
    return name, arguments if isinstance(arguments, str) else json.dumps(arguments, sort_keys=True)


def items_awaiting_us(items: list[Item], output: list[Json]) -> list[Item]:
    """Return the parsed items that need an output from us. `output` is the same response before parsing."""
    open_ids: set[str] = set()
    if any(_may_await_us(item) and not isinstance(item, Call) for item in items):
        open_ids = {call_id_of(item) for item in pending_items(output) + _unknown_calls(output)}

    awaited = []
    for item in items:
        if isinstance(item, Call) or (_may_await_us(item) and call_id_of(to_input([item])[0]) in open_ids):
            awaited.append(item)
        elif item.type in _TOOL_OUTPUTS:
            # A gateway has run that call itself, so we must not run it too.
            answered_id = getattr(item, "call_id", None)
            awaited = [call for call in awaited if getattr(call, "call_id", None) != answered_id]
    return awaited


def _may_await_us(item: Item) -> bool:
    return item.type in OUTPUT_TYPE_FOR or item.type.endswith("_call")


def _unknown_calls(output: list[Json]) -> list[Json]:
    """Return the calls of a type that we do not know, which have no output and no final message after them."""
    calls: list[Json] = []
    for item in output:
        kind = item.get("type", "message")
        if is_final_message(item):
            calls = []
        elif kind.endswith("_output"):
            calls = [call for call in calls if call["call_id"] != item.get("call_id")]
        elif kind.endswith("_call") and kind not in (*OUTPUT_TYPE_FOR, *_NEVER_ANSWERED):
            runs_on_server = item.get("execution") == "server" or not item.get("call_id")
            if not runs_on_server:
                calls.append(item)
    return calls


def indexes_of_duplicates(calls: list[Json]) -> set[int]:
    """Return the index of each call that is the same as an earlier one in the list."""
    seen: dict[str, list[Json]] = {}
    duplicates = set()
    for index, call in enumerate(calls):
        with_this_id = seen.setdefault(call_id_of(call), [])
        if with_this_id and any(_asks_for(call, *name_and_arguments(other)) for other in with_this_id):
            duplicates.add(index)
        else:
            with_this_id.append(call)
    return duplicates


def find_earlier_call(call: Json, state: State) -> EarlierCall | None:
    """Return the record of the same call, if it has run in this run already."""
    for earlier in state.earlier_calls.get(call_id_of(call), []):
        if _asks_for(call, earlier.name, earlier.arguments):
            return earlier
    return None


def _asks_for(call: Json, name: str, arguments: str) -> bool:
    """Tell whether a call has this name and these arguments, whatever their spacing and key order."""
    own_name, own_arguments = name_and_arguments(call)
    return own_name == name and same_json(own_arguments.strip() or "{}", arguments.strip() or "{}")


def keys_for_user(state: State) -> list[str]:
    """Return the key by which the user approves or answers each of the state's calls.

    One key never stands for two calls of a run. Otherwise a second click on Approve could approve the next call.
    """
    ids = [call_id_of(call) for call in state.calls]
    counts = Counter(ids)
    taken = {*ids, *state.used_keys}
    keys = []
    for call_id in ids:
        is_ambiguous = counts[call_id] > 1 or call_id in state.used_keys
        key, number = call_id, 0
        while is_ambiguous and key in taken:
            number += 1
            key = f"{call_id}#{number}"
        taken.add(key)
        keys.append(key)
    return keys
