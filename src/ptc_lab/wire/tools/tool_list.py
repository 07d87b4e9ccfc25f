"""Turn a list of tools into the `tools` of a Responses request."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from ..json_values import Json
from ..strict import first_strict_problem
from .base import AnyTool, BaseTool
from .definitions import (
    HOSTED_TOOL_TYPE,
    SEARCH_TOOL_TYPE,
    allows_caller,
    flatten_namespaces,
    refuse_async_for_programs,
    tool_name,
)


def to_tools(tools: Iterable[AnyTool]) -> list[Any]:
    """Return the `tools` for a Responses request, from tool objects and definitions that are dicts already.

    If any tool allows programs to call it, the hosted tool `programmatic_tool_calling` is added, which turns PTC on.
    If any tool is deferred, `tool_search` is added. Neither is added twice. Raises ValueError for two tools with the
    same name, and for a dict that the API would refuse.

    The dicts are typed as `Any`, so that a type checker lets you give them to an `openai` client.
    """
    definitions = []
    hosted_tools = []
    for definition in checked_definitions(tools):
        if definition.get("type") == HOSTED_TOOL_TYPE:
            hosted_tools.append(definition)
        else:
            definitions.append(definition)

    every_tool = [definition for _, definition in flatten_namespaces(definitions)]
    needs_search = any(definition.get("defer_loading") for definition in every_tool)
    has_search = any(definition.get("type") == SEARCH_TOOL_TYPE for definition in definitions)
    if needs_search and not has_search:
        definitions.append({"type": SEARCH_TOOL_TYPE})

    if hosted_tools:
        definitions.append(hosted_tools[0])
    elif any(allows_caller(definition, "programmatic") for definition in every_tool):
        definitions.append({"type": HOSTED_TOOL_TYPE})
    return definitions


def checked_definitions(tools: Iterable[AnyTool]) -> list[Json]:
    """Return `to_definitions(tools)`, or raise ValueError for a dict that the API would refuse."""
    tools = list(tools)
    definitions = to_definitions(tools)
    handwritten = [tool for tool in tools if isinstance(tool, dict)]  # a tool object was checked when it was made
    for _, definition in flatten_namespaces(handwritten):
        refuse_async_for_programs(definition)
        _check_strict_parameters(definition)
    return definitions


def to_definitions(tools: Iterable[AnyTool]) -> list[Json]:
    """Return each tool's definition, with the tools of one namespace together. A dict is copied as it is.

    Raises ValueError if two tools have the same name, unless they are in different namespaces.
    """
    definitions: list[Json] = []
    namespaces: dict[object, Json] = {}
    for index, tool in enumerate(tools):
        definition = _definition_of(tool, index)
        name = definition.get("name")
        if definition.get("type") != "namespace":
            definitions.append(definition)
        elif name in namespaces:
            _merge_namespace(namespaces[name], definition)
        else:
            namespaces[name] = definition
            definitions.append(definition)

    for name, namespace in namespaces.items():
        if namespace.get("description") == "":
            namespace["description"] = name
    _refuse_duplicate_names(definitions)
    return definitions


def _definition_of(tool: object, index: int) -> Json:
    """Return a new definition for one tool. A tool in a namespace gives that namespace, with only itself inside."""
    if isinstance(tool, dict):
        return deepcopy(tool)
    if not isinstance(tool, BaseTool):
        raise ValueError(f"tools[{index}]: expected a tool or a dict. To make a tool from a function, use @tool")
    if tool.group is None:
        return tool.definition()
    return {
        "type": "namespace",
        "name": tool.group.name,
        "description": tool.group.description,
        "tools": [tool.definition()],
    }


def _merge_namespace(namespace: Json, addition: Json) -> None:
    """Add the tools of `addition` to a namespace. For any other field, the first value that is not empty is kept."""
    members = list(namespace.get("tools") or ())
    members += addition.get("tools") or ()
    for key, value in addition.items():
        if not namespace.get(key):
            namespace[key] = value
    namespace["tools"] = members


def _refuse_duplicate_names(definitions: list[Json]) -> None:
    seen = set()
    for namespace, definition in flatten_namespaces(definitions):
        name = tool_name(definition)
        if name and (namespace, name) in seen:
            raise ValueError(f"tools: two tools are named {name!r}. Rename one, or put it in another namespace")
        seen.add((namespace, name))


def _check_strict_parameters(definition: Json) -> None:
    """Raise ValueError if a definition, in either format, has `strict: true` and a schema that strict mode refuses."""
    function = definition
    if isinstance(definition.get("function"), dict):
        function = definition["function"]
    if function.get("strict") is not True or not function.get("parameters"):
        return
    problem = first_strict_problem(function["parameters"], f"{function.get('name')}.parameters")
    if problem:
        raise ValueError(f"{problem}, or set strict to false")
