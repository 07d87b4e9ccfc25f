"""Makes the items of a script's MCP step. No MCP server is contacted: the script gives each call's output."""

from collections.abc import Sequence

from ..wire.json_values import Json
from .item_factory import ItemFactory
from .script_functions import make_arguments
from .script_progress import ScriptProgress
from .script_steps import McpStep, ScriptStep


def mcp_step_items(
    step: McpStep, *, server: Json, progress: ScriptProgress, history: list[Json], factory: ItemFactory
) -> list[Json]:
    """Return the next items of an MCP step: the request for approval if one is needed, or else the call.

    `server` is the server's definition. The first use of a server in a conversation also lists its tools.
    """
    items = []
    if not _has_listed_tools(step.server_label, history):
        tool_names = _tool_names_in_script(step.server_label, progress.steps)
        items.append(factory.mcp_list_tools(step.server_label, tool_names))

    approved_request = progress.approved_mcp_request
    if approved_request is not None:
        call_fields = _call_fields(step, str(approved_request.get("arguments")))
        items.append(factory.mcp_call(call_fields, step.output, approval_request_id=approved_request.get("id")))
        return items

    call_fields = _call_fields(step, make_arguments(step.arguments, progress.results))
    if _needs_approval(server, step.name):
        items += factory.mcp_approval_request(call_fields)
    else:
        items.append(factory.mcp_call(call_fields, step.output, approval_request_id=None))
    return items


def _call_fields(step: McpStep, arguments: str) -> Json:
    return {"arguments": arguments, "name": step.name, "server_label": step.server_label}


def _has_listed_tools(server_label: str, history: list[Json]) -> bool:
    return any(item.get("type") == "mcp_list_tools" and item.get("server_label") == server_label for item in history)


def _tool_names_in_script(server_label: str, steps: Sequence[ScriptStep]) -> list[str]:
    names = []
    for step in steps:
        if isinstance(step, McpStep) and step.server_label == server_label and step.name not in names:
            names.append(step.name)
    return names


def _needs_approval(server: Json, tool_name: str) -> bool:
    """Tell whether the client must approve a call. It must, unless `require_approval` says "never" for the tool."""
    match server.get("require_approval"):
        case "never":
            return False
        case {"never": {"tool_names": [*exempt_names]}}:
            return tool_name not in exempt_names
    return True
