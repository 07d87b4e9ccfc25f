"""The request side of the fix: let programs call the tools that the user named.

An agent that did not ask for programs may not be able to parse them, so this module also hides them from it.
"""

from collections.abc import Collection, Mapping

from pydantic import PydanticUserError

from ..contract.deferred_tools import TOOL_LOADING_TYPES, loaded_tools
from ..wire import schema
from ..wire.json_values import Json
from ..wire.kinds import PROGRAM_ITEM_TYPES, calling_program_id
from ..wire.sdk_objects import without
from ..wire.tools import HOSTED_TOOL_TYPE, allows_caller, flatten_namespaces, name_in_program
from .errors import schema_for_custom_tool

Programmatic = Collection[str] | Mapping[str, object]
"""The names of the tools that programs may call. A mapping also gives each a JSON Schema, a type, or None."""

Schemas = dict[str, Json | None]
"""The `output_schema` to give each named tool, or None to leave the tool's own."""


def read_programmatic(programmatic: Programmatic) -> Schemas:
    """Check the user's `programmatic` argument, and turn each type in it into a JSON Schema."""
    is_collection = isinstance(programmatic, Collection) and not isinstance(programmatic, str)
    if not is_collection or not all(isinstance(name, str) and name for name in programmatic):
        expected = "a list of tool names, or a mapping from names to schemas"
        raise ValueError(f"programmatic: expected {expected}, not {programmatic!r:.80}")
    for name in programmatic:
        if "=" in name or "," in name:
            raise ValueError(f"programmatic: {name!r} is no tool's name. To give schemas, pass {{name: schema}}")
    if not isinstance(programmatic, Mapping):
        return dict.fromkeys(programmatic)
    return {name: _read_schema(given, f"programmatic[{name!r}]") for name, given in programmatic.items()}


def _read_schema(given: object, place: str) -> Json | None:
    if given is None:
        return None
    if isinstance(given, dict):
        return read_json_schema(given, place)
    complaint = f"{place}: expected a JSON Schema, a type that pydantic knows, or None, not {given!r:.80}"
    if isinstance(given, str | int | float | list | tuple):
        raise ValueError(complaint)
    try:
        return schema.from_type(given, "serialization")
    except PydanticUserError:
        raise ValueError(complaint) from None


def read_json_schema(given: Json, place: str) -> Json:
    """Check a JSON Schema for a tool's result. `place` says where it came from, for the error."""
    if given and given.keys().isdisjoint(("type", "properties", "anyOf", "oneOf", "allOf", "enum", "const", "$ref")):
        raise ValueError(f'{place}: this has no "type". Give a JSON Schema, and not an example of a result')
    return schema.checked_copy(given, place)


class RequestTools:
    """The tools of one request, after those that the user named were enabled for programs."""

    def __init__(self, request: Json, items: list[Json], schemas: Schemas) -> None:
        self._schemas = schemas
        self.names_found: set[str] = set()
        """Those of the user's names that the request declares."""
        self.agent_tools: list[Json] = request.get("tools") or []
        tools_in_items = loaded_tools(items)  # by `additional_tools` items and by tool searches
        self.agent_asked_for_programs = _has_hosted_tool(self.agent_tools + tools_in_items)

        self.tools = self._enable_all(self.agent_tools)
        """The request's `tools` as they go to the endpoint."""
        tools_in_items = self._enable_all(tools_in_items)
        self.ptc_is_enabled = self.agent_asked_for_programs or bool(self.names_found)
        if self.ptc_is_enabled and not self.agent_asked_for_programs:
            self.tools.append({"type": HOSTED_TOOL_TYPE})

        self._definitions: dict[str, Json] = {}
        for namespace, tool in flatten_namespaces(self.tools + tools_in_items):
            self._definitions[name_in_program(namespace, tool)] = tool

    @property
    def is_empty(self) -> bool:
        return not self._definitions

    def definition_for(self, call: Json) -> Json | None:
        """Return the definition of the tool that a call names."""
        return self._definitions.get(name_in_program(call.get("namespace"), call))

    def has_tool_named(self, name: object) -> bool:
        """Tell whether the request has a tool with this name, in any namespace."""
        return any(definition.get("name") == name for definition in self._definitions.values())

    def has_added_schema(self, call: Json) -> bool:
        """Tell whether the `output_schema` of a call's tool is the repair's, so that the agent does not know of it."""
        return self._schemas.get(name_in_program(call.get("namespace"), call)) is not None

    def enable_in_items(self, items: list[Json]) -> list[Json]:
        """Return a history in which the named tools are enabled inside the items that declare tools."""
        enabled = []
        for item in items:
            if item.get("type") in TOOL_LOADING_TYPES and item.get("tools"):
                item = item | {"tools": self._enable_all(item["tools"])}
            enabled.append(item)
        return enabled

    def _enable_all(self, tools: list[Json], namespace: str | None = None) -> list[Json]:
        return [self._enable(tool, namespace) for tool in tools]

    def _enable(self, tool: Json, namespace: str | None) -> Json:
        if tool.get("type") == "namespace" and tool.get("tools"):
            return tool | {"tools": self._enable_all(tool["tools"], tool.get("name"))}
        name = name_in_program(namespace, tool)
        if tool.get("type") not in ("function", "custom") or name not in self._schemas:
            return tool

        self.names_found.add(name)
        if not allows_caller(tool, "programmatic"):
            callers = tool.get("allowed_callers") or ["direct"]
            tool = tool | {"allowed_callers": [*callers, "programmatic"]}
        if (output_schema := self._schemas[name]) is not None:
            if tool["type"] == "custom":
                raise schema_for_custom_tool(name)
            tool = tool | {"output_schema": output_schema}
        return tool


def _has_hosted_tool(tools: list[Json]) -> bool:
    return any(tool.get("type") == HOSTED_TOOL_TYPE for tool in tools)


def hide_program(item: Json, *, is_finished: bool = True) -> Json | None:
    """Return a response's item as an agent from before PTC expects it, or None if that agent must not see it."""
    if item.get("type") in PROGRAM_ITEM_TYPES:
        return None
    if not calling_program_id(item):
        return item
    plain_item = without(item, "caller")
    if is_finished and "status" in item:
        # A program's call is "in_progress" even in a finished response, and some agents run only completed calls.
        plain_item["status"] = "completed"
    return plain_item
