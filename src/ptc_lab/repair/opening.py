"""The way out: open the tools that the user named. And what a client that never asked for programs gets to see."""

from collections.abc import Collection

from ..wire.kinds import PROGRAM_ITEMS, program_of
from ..wire.sdk import without
from ..wire.tools import HOSTED, allows, script_name
from ..wire.values import Json


def has_hosted_tool(tools: list[Json]) -> bool:
    return any(each.get("type") == HOSTED for each in tools)


def opened(tools: list[Json], names: Collection[str]) -> tuple[list[Json], set[str]]:
    """The tools, and the names that were found among them. A tool keeps the callers that it had."""
    found = set()

    def each_of(tool: Json, namespace: str | None = None) -> Json:
        if tool.get("type") == "namespace":
            return {**tool, "tools": [each_of(member, tool.get("name")) for member in tool.get("tools") or ()]}
        if tool.get("type") not in ("function", "custom") or (name := script_name(namespace, tool)) not in names:
            return tool
        found.add(name)
        if allows(tool, "programmatic"):
            return tool
        return {**tool, "allowed_callers": [*(tool.get("allowed_callers") or ["direct"]), "programmatic"]}

    changed = [each_of(each) for each in tools]
    if found and not has_hosted_tool(tools):
        changed.append({"type": HOSTED})
    return changed, found


def disguised(item: Json, *, finished: bool = True) -> Json | None:
    """An item as a client from before PTC expects it, or None. Some such clients run only completed calls."""
    if item.get("type") in PROGRAM_ITEMS:
        return None
    if program_of(item) and finished and "status" in item:
        return without(item, "caller") | {"status": "completed"}
    return without(item, "caller")
