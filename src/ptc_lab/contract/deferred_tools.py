"""Work out which tools can be called at a given point of a conversation.

A tool with `defer_loading` is deferred: the model cannot call it until a tool search has loaded it. The search's
result is a `tool_search_output` item. A client can also add tools in an `additional_tools` item.
"""

from collections.abc import Iterable

from ..wire.json_values import Json

SEARCH_TOOL_TYPE = "tool_search"
"""The type of the search tool in a request's `tools`."""
TOOL_LOADING_TYPES = ("additional_tools", "tool_search_output")
"""The types of the items that load tools."""


def loaded_tools(items: Iterable[Json]) -> list[Json]:
    """Return the tools that these items load.

    A tool from `additional_tools` needs no search, so it is returned with `defer_loading` set to false.
    """
    tools: list[Json] = []
    for item in items:
        item_type = item.get("type")
        if item_type == "tool_search_output":
            tools += item.get("tools") or ()
        elif item_type == "additional_tools":
            for tool in item.get("tools") or ():
                tools.append({**tool, "defer_loading": False})
    return tools


def without_deferred_tools(tools: list[Json]) -> list[Json]:
    """Return a request's tools without the deferred ones, at the top level and in namespaces."""
    available = []
    for tool in tools:
        if tool.get("defer_loading"):
            continue
        if tool.get("tools"):
            available.append({**tool, "tools": without_deferred_tools(tool["tools"])})
        else:
            available.append(tool)
    return available


def callable_tools(tools: list[Json], items: Iterable[Json]) -> list[Json]:
    """Return the tools that can be called after these items: those that are not deferred, and those now loaded."""
    return without_deferred_tools(tools) + loaded_tools(items)


def find_search_tool(tools: Iterable[Json]) -> Json | None:
    """Return the search tool among a request's tools, or None."""
    for tool in tools:
        if tool.get("type") == SEARCH_TOOL_TYPE:
            return tool
    return None


def client_runs_search(tools: Iterable[Json]) -> bool:
    """Tell whether the client runs the tool search itself. If so, it may load tools that no request declares."""
    search = find_search_tool(tools)
    return search is not None and search.get("execution") == "client"
