"""Which tools can be called at a point of a conversation: a deferred one only after an item has loaded it."""

from collections.abc import Iterable

from ..wire.json_values import Json

SEARCH = "tool_search"
LOADERS = ("additional_tools", "tool_search_output")


def loaded(items: Iterable[Json]) -> list[Json]:
    """The tools that items load. One that comes with `additional_tools` was never deferred."""
    found: list[Json] = []
    for item in items:
        if item.get("type") == "tool_search_output":
            found += item.get("tools") or ()
        elif item.get("type") == "additional_tools":
            found += ({**each, "defer_loading": False} for each in item.get("tools") or ())
    return found


def up_front(tools: list[Json]) -> list[Json]:
    """A request's tools without the deferred ones."""
    kept = (each for each in tools if not each.get("defer_loading"))
    return [{**each, "tools": up_front(each["tools"])} if each.get("tools") else each for each in kept]


def in_reach(tools: list[Json], items: Iterable[Json]) -> list[Json]:
    """The tools that can be called after these items."""
    return up_front(tools) + loaded(items)


def search_tool(tools: Iterable[Json]) -> Json | None:
    return next((each for each in tools if each.get("type") == SEARCH), None)


def client_searches(tools: Iterable[Json]) -> bool:
    """Whether the client runs the search, and so may load tools that no request declares."""
    return (search_tool(tools) or {}).get("execution") == "client"
