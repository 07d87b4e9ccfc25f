"""The rule about calls that lose their `namespace` field.

A call has a namespace in two cases. If its tool is in a namespace, it has that one's name. If its tool is a deferred
top-level tool that a search has loaded, it has the tool's name.
"""

from collections.abc import Iterator

from ...wire.json_values import Json
from ...wire.kinds import CALL_TYPES
from ..deferred_tools import loaded_tools
from ..differences import Differences
from ..losses import Loss
from ..replay import Replay
from ..rule import Rule
from .common import REJECTED, REPLAY_EVERY_ITEM, absent_field


@Rule(
    id="namespace-dropped",
    mistake="A call is sent back without its namespace field",
    reaction=REJECTED,
    grade="reported",
    source="vercel/ai PR 15193",
    fixes=(REPLAY_EVERY_ITEM,),
    lesson_section="the-dropped-item#other-losses",
    required_by_ptc=True,
    api_message="Missing namespace for function_call '{name}'.",
)
def namespace_dropped(replay: Replay, differences: Differences) -> Iterator[Loss]:
    """Report each call without a namespace, if its original had one or its tool needs one."""
    for loss in differences.changed:
        if loss.field == "namespace" and loss.absent:
            yield loss

    namespaced_names = _names_only_in_namespaces(replay)
    if namespaced_names:
        for index, call in _unknown_calls_without_namespace(replay):
            if call.get("name") in namespaced_names:
                yield absent_field(replay, index, "namespace")

    load_indexes = _deferred_tool_load_indexes(replay)
    if load_indexes:
        for index, call in _unknown_calls_without_namespace(replay):
            name = call.get("name")
            if name in load_indexes and load_indexes[name] < index:
                yield absent_field(replay, index, "namespace")


def _unknown_calls_without_namespace(replay: Replay) -> Iterator[tuple[int, Json]]:
    """Yield the index and the call, for each call that has no namespace and no original to compare with."""
    for index, call in replay.items_of_type(*CALL_TYPES):
        if not call.get("namespace") and replay.originals[index] is None:
            yield index, call


def _names_only_in_namespaces(replay: Replay) -> set[str | None]:
    """Return the names of the tools that are in a namespace, unless a top-level tool has the same name."""
    namespaced_names = set()
    top_level_names = set()
    for namespace, tool in replay.declared_tools:
        if namespace:
            namespaced_names.add(tool.get("name"))
        else:
            top_level_names.add(tool.get("name"))
    return namespaced_names - top_level_names


def _deferred_tool_load_indexes(replay: Replay) -> dict[str | None, int]:
    """Return the name of each deferred top-level tool that is loaded, with the index of the item that first did so."""
    if not replay.tool_loading_items:
        return {}

    loading_items = []
    if replay.previous_response:
        for item in replay.previous_response.tool_loading_items:
            loading_items.append((-1, item))  # it is on the server, before all the items that we can see
    loading_items += replay.items_of_type("tool_search_output")

    load_indexes: dict[str | None, int] = {}
    for index, item in loading_items:
        for tool in loaded_tools([item]):
            if tool.get("defer_loading") and tool.get("name"):
                load_indexes.setdefault(tool["name"], index)

    # A call needs no namespace if a tool of the same name is available without a search.
    for namespace, tool in replay.declared_tools:
        if namespace is None and not tool.get("defer_loading"):
            load_indexes.pop(tool.get("name"), None)
    return load_indexes
