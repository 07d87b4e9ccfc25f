"""Which items of a response await us, and which of them repeat a call that we have seen.

Gateways reuse call ids and deliver replies twice. So two calls count as the same only if their id, name and arguments
all agree, and the same call never runs twice.
"""

import json
from collections import Counter

from ..wire.items import Call, Item
from ..wire.kinds import ANSWERED_BY, awaiting, is_final, pending_call_id
from ..wire.responses import to_input
from ..wire.tools import script_name
from ..wire.values import Json, same_json
from .results import arguments_of
from .state import EarlierCall, State

_NEVER_ANSWERED = ("multi_agent_call",)


def call_id_of(call: Json) -> str:
    """Return the id that a call's output must quote."""
    return str(pending_call_id(call) or call.get("call_id"))


def name_and_arguments(call: Json) -> tuple[str, str]:
    """Return the full name of a call's tool, and its arguments as text."""
    name = script_name(call.get("namespace"), call) if "name" in call else call["type"]
    arguments = arguments_of(call)
    return name, arguments if isinstance(arguments, str) else json.dumps(arguments, sort_keys=True)


def items_awaiting_us(items: list[Item], output: list[Json]) -> list[Item]:
    """Return the parsed items that need an output from us. `output` is the same response before parsing."""
    others = [item for item in items if not isinstance(item, Call) and _may_await_us(item)]
    open_ids = {call_id_of(item) for item in awaiting(output) + _unknown_calls(output)} if others else set()
    awaited = {id(item) for item in others if call_id_of(to_input([item])[0]) in open_ids}
    return [item for item in items if isinstance(item, Call) or id(item) in awaited]


def _may_await_us(item: Item) -> bool:
    return item.type in ANSWERED_BY or item.type.endswith("_call")


def _unknown_calls(output: list[Json]) -> list[Json]:
    """Return the calls of a type that we do not know, if the endpoint has neither run them nor gone on without them."""
    calls: list[Json] = []
    for item in output:
        kind = item.get("type", "message")
        if is_final(item):
            calls = []
        elif kind.endswith("_output"):
            calls = [call for call in calls if call["call_id"] != item.get("call_id")]
        elif kind.endswith("_call") and kind not in (*ANSWERED_BY, *_NEVER_ANSWERED):
            runs_on_server = item.get("execution") == "server" or not item.get("call_id")
            if not runs_on_server:
                calls.append(item)
    return calls


def indexes_of_duplicates(calls: list[Json]) -> set[int]:
    """Return the index of each call that is the same as an earlier one in the list."""
    seen: dict[str, list[tuple[str, str]]] = {}
    duplicates = set()
    for index, call in enumerate(calls):
        name, arguments = name_and_arguments(call)
        with_this_id = seen.setdefault(call_id_of(call), [])
        if any(name == other_name and same_json(arguments, other) for other_name, other in with_this_id):
            duplicates.add(index)
        else:
            with_this_id.append((name, arguments))
    return duplicates


def find_earlier_call(call: Json, state: State) -> EarlierCall | None:
    """Return the record of the same call, if it has run in this run already."""
    for earlier in state.earlier_calls.get(call_id_of(call), []):
        name, arguments = name_and_arguments(call)
        if earlier.name == name and same_json(earlier.arguments, arguments):
            return earlier
    return None


def keys_for_user(calls: list[Json]) -> list[str]:
    """Return the key by which the user approves or answers each call. One key never stands for two calls."""
    ids = [call_id_of(call) for call in calls]
    counts = Counter(ids)
    taken = set(ids)
    keys = []
    for call_id in ids:
        key, number = call_id, 0
        while counts[call_id] > 1 and key in taken:
            number += 1
            key = f"{call_id}#{number}"
        taken.add(key)
        keys.append(key)
    return keys
