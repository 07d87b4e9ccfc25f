"""The tools as the model has them at one point of a conversation: declared, loaded and permitted."""

from collections.abc import Iterable

from ..contract.deferred_tools import in_reach
from ..wire.controls import Controls
from ..wire.json_values import Json
from ..wire.tools import HOSTED, allows, flatten, script_name
from .errors import ours
from .item_factory import Wanted

NOT_LOADED = "is deferred and not loaded: a tool search must load it first"
NOT_LISTED = "is not listed in tool_choice's allowed_tools"


def _by_name(tools: list[Json]) -> dict[str, tuple[str | None, Json]]:
    """By the name that a program uses: each tool's namespace and definition."""
    own = ((space, each) for space, each in flatten(tools) if each.get("type") in ("function", "custom"))
    return {script_name(space, each): (space, each) for space, each in own if "name" in each}


class Toolbox:
    def __init__(self, declared: list[Json], items: list[Json], controls: Controls) -> None:
        self.declared, self.controls = declared, controls
        self.reach = in_reach(declared, items)
        self.loaded = _by_name(self.reach)
        self.known = _by_name(declared) | self.loaded
        self.forced: str | None = None
        """The tool that tool_choice names. It needs no search first (assumed)."""
        if controls.named is not None:
            self.forced = script_name(*controls.forced_tool(declared))
        self.hosted = any(each.get("type") == HOSTED for each in self.reach)

    def permits(self, name: str) -> bool:
        space, tool = self.known[name]
        return self.controls.permits(tool["type"], tool["name"], space)

    def for_programs(self) -> Json:
        """As the engine's harness takes them."""
        offered = {}
        for name, (_, tool) in self.known.items():
            barred = None if name in self.loaded else f"{NOT_LOADED}, before the program starts"
            barred = barred if self.permits(name) else NOT_LISTED
            offered[name] = {
                "allowed": allows(tool, "programmatic") and not barred,
                "barred": barred,
                "custom": tool["type"] == "custom",
                "parsed": tool.get("output_schema") is not None,
            }
        return offered

    def wanted(self, name: str, arguments: str) -> Wanted:
        """As recorded, a deferred tool outside a namespace is called with its own name for one."""
        space, tool = self.known[name]
        return Wanted(tool, space or (tool["name"] if tool.get("defer_loading") else None), arguments)

    def require_direct(self, name: str) -> None:
        if name not in self.known or self.forced not in (None, name):
            raise ours(f"the script calls {name} next, which tool_choice or `tools` rules out", param="tool_choice")
        if name not in self.loaded and name != self.forced:
            raise ours(f"the script calls {name} next, which {NOT_LOADED}", param="tools")
        if not allows(self.known[name][1], "direct"):
            cause = "the script calls it directly" if self.hosted else "the request does not enable PTC"
            raise ours(f"{name} is for programs only, and {cause}", param="tools")

    def server(self, label: str) -> Json:
        for each in [*self.reach, *self.declared]:
            if each.get("type") == "mcp" and each.get("server_label") == label:
                if each not in self.reach:
                    raise ours(f"the script calls the MCP server {label} next, which {NOT_LOADED}", param="tools")
                return each
        raise ours(f"the script calls the MCP server {label} next, which `tools` lacks", param="tools")

    def search(self, names: Iterable[str]) -> list[Json]:
        """What a hosted search finds. A namespace's name stands for all of its deferred members."""
        found: list[Json] = []
        wanted, met = set(names), set()
        for entry in self.declared:
            members = []
            for space, tool in flatten([entry]):
                spellings = {space, tool.get("name"), tool.get("server_label"), script_name(space, tool)}
                if tool.get("defer_loading") and spellings & wanted:
                    met |= spellings
                    members.append(tool)
            if members:
                found.append({**entry, "tools": members} if entry["type"] == "namespace" else entry)
        if unmet := sorted(wanted - met):
            raise ours(f"the script searches for {unmet[0]}, which names nothing deferred in `tools`", param="tools")
        return found


def needs_approval(server: Json, name: str) -> bool:
    """Approval is the default, so only `never` lifts it."""
    match server.get("require_approval"):
        case "never":
            return False
        case {"never": {"tool_names": [*names]}}:
            return name not in names
    return True


def query(search: Json, names: list[str]) -> Json:
    """Arguments for a search that the client runs: the names, in each text or list that its schema takes."""
    fillers = {"string": " ".join(names), "array": names}
    match search.get("parameters"):
        case {"properties": dict(properties)}:
            kinds = {key: str(each.get("type")) for key, each in properties.items() if isinstance(each, dict)}
            return {key: fillers[kind] for key, kind in kinds.items() if kind in fillers}
    return {"paths": names}
