"""Controls on direct calls. They are enforced here, so that they mean the same on every endpoint."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from .errors import ControlError
from .formats import Format
from .json_values import Json
from .kinds import CALLS, awaiting, calling_program, has_program
from .sdk_objects import without
from .tools import HOSTED, allows, flatten, name_of

MAX_TOOL_CALLS = 128


@dataclass(frozen=True)
class Controls:
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    max_tool_calls: int = MAX_TOOL_CALLS

    def __post_init__(self) -> None:
        if type(self.max_tool_calls) is not int or not 1 <= self.max_tool_calls <= MAX_TOOL_CALLS:
            raise ValueError(f"max_tool_calls: expected 1 to {MAX_TOOL_CALLS}, not {self.max_tool_calls!r}")
        if not isinstance(self.parallel_tool_calls, bool | None):
            raise ValueError(f"parallel_tool_calls: expected True or False, not {self.parallel_tool_calls!r}")
        if not isinstance(self.tool_choice, dict) and self.tool_choice not in (None, "auto", "none", "required"):
            raise ValueError(
                f"tool_choice: expected 'auto', 'none', 'required' or {{'type': 'function', 'name': ...}}, "
                f"not {self.tool_choice!r}"
            )

    @property
    def named(self) -> str | None:
        """The function or custom tool that `tool_choice` forces, in either format's spelling."""
        if isinstance(self.tool_choice, dict) and self.tool_choice.get("type") in ("function", "custom"):
            return name_of(self.tool_choice) or ""
        return None

    def forced_tool(self, tools: list[Json]) -> tuple[str | None, Json]:
        """Return the namespace and the definition of the tool that `named` names, or raise ValueError."""
        choice: Any = self.tool_choice
        found: dict[str | None, Json] = {}
        for namespace, definition in flatten(tools):
            is_named = name_of(definition) == self.named and choice.get("namespace") in (None, namespace)
            if is_named and allows(definition, "direct"):
                found[namespace] = definition
        if not found:
            raise ValueError(f"tool_choice: no declared tool named {self.named!r} allows direct calls")
        if None in found:
            return None, found[None]
        if len(found) > 1:
            raise ValueError(f"tool_choice: several namespaces have a tool {self.named!r}. Add the key 'namespace'")
        return found.popitem()

    def _forcing(self, tools: list[Json], wire: Format) -> tuple[list[Json], str | Json | None]:
        """Return the `tools` and `tool_choice` that leave the model one tool, which it must call."""
        namespace, definition = self.forced_tool(tools)
        definition = without(definition, "defer_loading")  # the model has no turn in which to search for it
        if namespace is not None:
            # The API's named choice has no field for a namespace. With one tool, "required" means the same.
            group = next(each for each in tools if each.get("type") == "namespace" and each.get("name") == namespace)
            return [{**group, "tools": [definition]}], "required"
        if definition.get("type") == "custom":
            return [definition], self.tool_choice
        return [definition], wire.tool_choice_for(str(self.named))

    @cached_property
    def _listed(self) -> set[tuple[object, str | None]] | None:
        """The type and name of each tool in an `allowed_tools` choice, in either format's spelling."""
        choice: Any = self.tool_choice
        if not isinstance(choice, dict) or choice.get("type") != "allowed_tools":
            return None
        match choice.get("allowed_tools") or choice:
            case {"tools": [*tools]} if all(isinstance(each, dict) for each in tools):
                return {(each.get("type"), name_of(each)) for each in tools}
        raise ValueError("tool_choice: allowed_tools needs `tools`, a list such as [{'type': 'function', 'name': ...}]")

    def permits(self, kind: str, name: str | None = None, namespace: str | None = None) -> bool:
        """Whether `allowed_tools`, if it is the choice, lists a tool of this type, or its namespace."""
        return self._listed is None or (kind, name) in self._listed or ("namespace", namespace) in self._listed

    def relaxed(self) -> Self:
        """The controls after the first turn: a choice that forces a call is lifted, so that the loop can end."""
        choice: Any = self.tool_choice
        match choice:
            case "none" | "auto":
                return self
            case {"type": "allowed_tools", "allowed_tools": dict(inner)}:
                return replace(self, tool_choice={**choice, "allowed_tools": {**inner, "mode": "auto"}})
            case {"type": "allowed_tools"}:
                return replace(self, tool_choice={**choice, "mode": "auto"})
        return replace(self, tool_choice=None)

    def request(self, tools: list[Json], wire: Format) -> Json:
        """The request's `tools`, `tool_choice` and `parallel_tool_calls`. `max_tool_calls` is never sent."""
        choice = self.tool_choice
        if self._listed and ("function", HOSTED) in self._listed:
            raise ValueError(f"tool_choice: list the hosted tool by its type, as {{'type': '{HOSTED}'}}")
        if self.named is not None:
            tools, choice = self._forcing(tools, wire)
        if not tools and choice not in (None, "auto", "none"):
            raise ValueError(f"tool_choice: {choice!r} needs at least one tool")
        if not tools or choice == "none":
            return wire.fields_for_no_tools() if choice == "none" else {}
        fields = {"tools": tools, "tool_choice": choice, "parallel_tool_calls": self.parallel_tool_calls}
        return {key: value for key, value in fields.items() if value is not None}

    def enforce(self, output: Sequence[Json]) -> None:
        """Reject a whole response that breaks a control. Only `allowed_tools` binds a program's calls too."""
        calls = [item for item in awaiting(output) if item["type"] in CALLS]
        if has_program(output) and not self.permits(HOSTED):
            raise ControlError(f"allowed_tools does not list {HOSTED}, but the response has a program")
        for call in calls if self._listed is not None else ():
            kind = call["type"].removesuffix("_call").removesuffix("_tool")
            kinds = (kind, "computer_use_preview") if kind == "computer" else (kind,)
            if not any(self.permits(each, call.get("name"), call.get("namespace")) for each in kinds):
                raise ControlError(f"allowed_tools does not list {call.get('name', kind)}, but the response calls it")
        names = [str(call.get("name", call["type"])) for call in calls if not calling_program(call)]
        if names and self.tool_choice == "none":
            raise ControlError(f"tool_choice is 'none', but the response calls {names[0]}")
        if self.named is not None and set(names) != {self.named}:
            called = ", ".join(dict.fromkeys(names)) or "nothing"
            raise ControlError(f"tool_choice names {self.named}, but the response calls {called}")
        if len(names) > 1 and self.parallel_tool_calls is False:
            raise ControlError(f"parallel_tool_calls is false, but the response makes {len(names)} calls")
        if len(names) > self.max_tool_calls:
            raise ControlError(f"max_tool_calls is {self.max_tool_calls}, but the response makes {len(names)} calls")
