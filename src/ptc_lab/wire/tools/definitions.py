"""Questions about tool definitions, which are the plain dicts in a request's `tools`."""

from collections.abc import Iterable, Iterator

from ..json_values import Json

HOSTED_TOOL_TYPE = "programmatic_tool_calling"
"""The type of the hosted tool that runs programs. PTC is on when a request has this tool."""
SEARCH_TOOL_TYPE = "tool_search"
"""The type of the tool with which the model finds and loads deferred tools."""


def allows_caller(definition: Json, caller: str) -> bool:
    """Tell whether a tool allows "direct" or "programmatic" calls. Without `allowed_callers`, only direct ones."""
    allowed_callers = definition.get("allowed_callers") or ("direct",)
    return caller in allowed_callers


def flatten_namespaces(definitions: Iterable[Json]) -> Iterator[tuple[str | None, Json]]:
    """Yield `(namespace, definition)` for every tool, including those inside a namespace. The namespace may be None."""
    for definition in definitions:
        if definition.get("type") == "namespace":
            for member in definition.get("tools") or ():
                yield definition.get("name"), member
        else:
            yield None, definition


def tool_name(definition: Json) -> str | None:
    """Return a tool's name from a definition in either format. Chat Completions nests it under the tool's type."""
    nested = definition.get(str(definition.get("type")))
    if isinstance(nested, dict):
        return nested.get("name")
    return definition.get("name")


def name_in_program(namespace: str | None, tool: Json) -> str:
    """Return the name by which a program calls a tool, given the tool's definition or a call to it.

    For a tool in a namespace, the form `namespace__name` is assumed. It has not been seen on the real API.
    """
    name = str(tool.get("name"))
    if namespace in (None, name):
        return name
    return f"{namespace}__{name}"


def is_async_for_programs(definition: Json) -> bool:
    """Tell whether a tool has `async: true` and also allows programs to call it, which the API forbids."""
    return definition.get("async") is True and allows_caller(definition, "programmatic")


def refuse_async_for_programs(definition: Json) -> None:
    """Raise ValueError if a tool has `async: true` and also allows programs to call it."""
    if is_async_for_programs(definition):
        raise ValueError(
            f"{definition.get('name')}.async: a program cannot call a tool that has `async: true`. "
            "Remove it, or take 'programmatic' out of allowed_callers"
        )
