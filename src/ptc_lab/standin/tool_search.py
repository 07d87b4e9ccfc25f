"""Tool search, with which the model loads deferred tools: what it searches for, and what it finds."""

import re

from ..contract.deferred_tools import client_runs_search
from ..wire.json_values import Json
from ..wire.tools import flatten_namespaces, name_in_program
from .available_tools import AvailableTools
from .errors import stand_in_refusal
from .scenarios import Scenario


def names_to_search_for(scenario: Scenario, declared_tools: list[Json], available: AvailableTools) -> tuple[str, ...]:
    """Return the names of the tools that a scenario needs, that are not loaded, and that a search could load."""
    needed_names = list(scenario.tools)
    if not needed_names:
        needed_names = _tool_names_in_code(scenario.program, available)

    names = []
    for name in dict.fromkeys(needed_names):  # without repeats, and in order
        # A client that runs the search may load tools that the request does not declare.
        could_be_found = name in available.known or client_runs_search(declared_tools)
        if could_be_found and name not in available.loaded:
            names.append(name)
    return tuple(names)


def _tool_names_in_code(code: str, available: AvailableTools) -> list[str]:
    """Guess which tools a program calls: each known tool that it mentions, and each name that follows `tools.`."""
    # A hyphen may be part of a tool's name or a minus sign, so both readings count.
    words = set(re.findall(r"[\w$-]+", code))
    words.update(re.findall(r"[\w$]+", code))
    mentioned_names = [name for name in available.known if name in words]
    return mentioned_names + re.findall(r"\btools\.([\w$]+)", code)


def run_hosted_search(names: list[str], declared_tools: list[Json]) -> list[Json]:
    """Return the deferred tools that have these names, or raise a Refusal if a name matches none.

    The name of a namespace matches all of its deferred tools.
    """
    wanted_names = set(names)
    matched_names: set[str | None] = set()
    found: list[Json] = []
    for definition in declared_tools:
        matching_tools = []
        for namespace, tool in flatten_namespaces([definition]):
            names_of_tool = {namespace, tool.get("name"), tool.get("server_label"), name_in_program(namespace, tool)}
            if tool.get("defer_loading") and names_of_tool & wanted_names:
                matched_names |= names_of_tool
                matching_tools.append(tool)

        if not matching_tools:
            continue
        if definition["type"] == "namespace":
            found.append({**definition, "tools": matching_tools})
        else:
            found.append(definition)

    unmatched_names = wanted_names - matched_names
    if unmatched_names:
        name = min(unmatched_names)
        raise stand_in_refusal(
            f"the script searches for {name}, which names nothing deferred in `tools`", param="tools"
        )
    return found


def client_search_arguments(names: list[str], search_definition: Json) -> Json:
    """Return the arguments for a search that the client runs.

    The client chooses the search's parameters, so the names go into every parameter that is a string or an array.
    """
    parameters = search_definition.get("parameters")
    if not isinstance(parameters, dict) or not isinstance(parameters.get("properties"), dict):
        return {"paths": names}

    arguments: Json = {}
    for parameter, schema in parameters["properties"].items():
        if not isinstance(schema, dict):
            continue
        if schema.get("type") == "string":
            arguments[parameter] = " ".join(names)
        elif schema.get("type") == "array":
            arguments[parameter] = names
    return arguments
