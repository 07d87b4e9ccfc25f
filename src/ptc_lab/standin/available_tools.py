"""Says which tools the model and its programs can call at one point in a conversation.

Three things decide that. The request must declare the tool, or an item must load it. A deferred tool must be loaded
first. And `tool_choice` must permit it.
"""

from typing import NamedTuple

from ..contract.deferred_tools import callable_tools
from ..wire.controls import Controls
from ..wire.json_values import Json
from ..wire.tools import HOSTED_TOOL_TYPE, allows_caller, flatten_namespaces, name_in_program
from .errors import stand_in_refusal
from .item_factory import PlannedCall

NOT_LISTED = "is not listed in tool_choice's allowed_tools"
_NOT_LOADED = "is deferred and not loaded: a tool search must load it first"


class ToolInNamespace(NamedTuple):
    """The definition of a function or a custom tool, and its namespace if it has one."""

    namespace: str | None
    definition: Json


class AvailableTools:
    """The tools that are available after `items`, for a request that declares the tools in `declared`.

    Every tool name here is the one that a program uses, such as `crm__refund` for a tool in a namespace.
    """

    def __init__(self, declared: list[Json], items: list[Json], controls: Controls) -> None:
        self._declared = declared
        self._controls = controls
        self._loaded_definitions = callable_tools(declared, items)

        self.loaded = _tools_by_name(self._loaded_definitions)
        """The tools that were never deferred, and the deferred ones that an item has loaded."""
        self.known = _tools_by_name(declared) | self.loaded
        """The loaded tools, and the deferred ones that are not loaded yet."""
        self.has_hosted_tool = any(tool.get("type") == HOSTED_TOOL_TYPE for tool in self._loaded_definitions)
        """Whether the hosted tool is there, without which the model writes no program."""

        self._forced_name: str | None = None
        """The tool that `tool_choice` names. The model can call it without a search (assumed)."""
        if controls.forced_tool_name is not None:
            namespace, definition = controls.forced_tool(declared)
            self._forced_name = name_in_program(namespace, definition)

    def permits(self, name: str) -> bool:
        """Tell whether `tool_choice` permits a known tool. Only a list of `allowed_tools` can exclude one."""
        namespace, definition = self.known[name]
        return self._controls.permits(definition["type"], definition["name"], namespace)

    def is_custom(self, name: str) -> bool:
        """Tell whether a known tool is a custom tool, which takes a string and not JSON."""
        return bool(self.known[name].definition["type"] == "custom")

    def for_harness(self) -> Json:
        """Return what a program's runtime must know about each tool. `harness.js` describes the fields."""
        tools = {}
        for name, (_, definition) in self.known.items():
            why_not = None
            if not self.permits(name):
                why_not = NOT_LISTED
            elif name not in self.loaded:
                why_not = f"{_NOT_LOADED}, before the program starts"
            tools[name] = {
                "allowed": why_not is None and allows_caller(definition, "programmatic"),
                "whyNot": why_not,
                "custom": self.is_custom(name),
                "parsed": definition.get("output_schema") is not None,
            }
        return tools

    def plan_call(self, name: str, arguments: str) -> PlannedCall:
        """Return a call to a known tool, ready for the item factory."""
        namespace, definition = self.known[name]
        if not namespace and definition.get("defer_loading"):
            # As recorded, a call to a deferred tool outside a namespace has the tool's own name as its `namespace`.
            namespace = definition["name"]
        return PlannedCall(definition, namespace, arguments)

    def check_direct_call(self, name: str) -> None:
        """Raise a Refusal if the model cannot call this tool directly."""
        is_forced = name == self._forced_name
        another_is_forced = self._forced_name is not None and not is_forced
        if name not in self.known or another_is_forced:
            raise stand_in_refusal(
                f"the script calls {name} next, which tool_choice or `tools` rules out", param="tool_choice"
            )
        if name not in self.loaded and not is_forced:
            raise stand_in_refusal(f"the script calls {name} next, which {_NOT_LOADED}", param="tools")
        if not allows_caller(self.known[name].definition, "direct"):
            cause = "the script calls it directly" if self.has_hosted_tool else "the request does not enable PTC"
            raise stand_in_refusal(f"{name} is for programs only, and {cause}", param="tools")

    def mcp_server(self, label: str) -> Json:
        """Return the definition of the MCP server with this label, or raise a Refusal if it cannot be called."""
        server = _find_mcp_server(self._loaded_definitions, label)
        if server is not None:
            return server
        if _find_mcp_server(self._declared, label) is not None:
            raise stand_in_refusal(f"the script calls the MCP server {label} next, which {_NOT_LOADED}", param="tools")
        raise stand_in_refusal(f"the script calls the MCP server {label} next, which `tools` lacks", param="tools")


def _tools_by_name(definitions: list[Json]) -> dict[str, ToolInNamespace]:
    """Return the functions and custom tools among some definitions, by the name that a program uses."""
    tools = {}
    for namespace, definition in flatten_namespaces(definitions):
        if definition.get("type") in ("function", "custom") and "name" in definition:
            tools[name_in_program(namespace, definition)] = ToolInNamespace(namespace, definition)
    return tools


def _find_mcp_server(definitions: list[Json], label: str) -> Json | None:
    for definition in definitions:
        if definition.get("type") == "mcp" and definition.get("server_label") == label:
            return definition
    return None
