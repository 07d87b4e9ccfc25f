"""Controls: the options `tool_choice`, `parallel_tool_calls` and `max_tool_calls`, which limit the model's calls.

Some endpoints ignore these options. So we also check every response against them before any tool runs, and they mean
the same on every endpoint.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from .caching import cached_property
from .errors import ControlError
from .formats import Format
from .json_values import Json
from .kinds import CALL_TYPES, calling_program_id, has_program, pending_items
from .sdk_objects import without
from .tools import HOSTED_TOOL_TYPE, allows_caller, flatten_namespaces, tool_name

MAX_TOOL_CALLS = 128
"""The default for `max_tool_calls`, and also its largest value."""


class _AllowedTool(NamedTuple):
    """One entry of a `tool_choice` of the type `allowed_tools`. A hosted tool has no name."""

    type: object
    name: str | None


@dataclass(frozen=True)
class Controls:
    """The controls of one run. They apply to direct calls. Only `allowed_tools` also applies to a program's calls."""

    tool_choice: str | Json | None = None
    """As in the API: "auto", "none", "required", or a dict in either format."""
    parallel_tool_calls: bool | None = None
    """If False, a response may make only one direct call."""
    max_tool_calls: int = MAX_TOOL_CALLS
    """The most direct calls that one response may make."""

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

    # What `tool_choice` says

    @property
    def _choice_fields(self) -> Json:
        """The fields of `tool_choice`. There are none if it is a string or None."""
        if isinstance(self.tool_choice, dict):
            return self.tool_choice
        return {}

    @property
    def forced_tool_name(self) -> str | None:
        """The name of the function or custom tool that `tool_choice` forces, or None if it forces no such tool."""
        choice = self._choice_fields
        if choice.get("type") not in ("function", "custom"):
            return None
        return tool_name(choice) or ""

    def forced_tool(self, tools: list[Json]) -> tuple[str | None, Json]:
        """Return the namespace and the definition of the tool that `tool_choice` forces.

        A tool outside any namespace is preferred. Raises ValueError if no tool fits, or if several do.
        """
        name = self.forced_tool_name
        chosen_namespace = self._choice_fields.get("namespace")
        by_namespace: dict[str | None, Json] = {}
        for namespace, definition in flatten_namespaces(tools):
            is_chosen = tool_name(definition) == name and chosen_namespace in (None, namespace)
            if is_chosen and allows_caller(definition, "direct"):
                by_namespace[namespace] = definition

        if not by_namespace:
            raise ValueError(f"tool_choice: no declared tool named {name!r} allows direct calls")
        if None in by_namespace:
            return None, by_namespace[None]
        if len(by_namespace) > 1:
            raise ValueError(f"tool_choice: several namespaces have a tool {name!r}. Add the key 'namespace'")
        return by_namespace.popitem()

    @cached_property
    def _allowed_tools(self) -> set[_AllowedTool] | None:
        """The tools that `tool_choice` lists, or None if it is not of the type `allowed_tools`."""
        choice = self._choice_fields
        if choice.get("type") != "allowed_tools":
            return None
        fields = choice.get("allowed_tools") or choice  # Chat Completions nests the fields
        match fields:
            case {"tools": [*tools]} if all(isinstance(tool, dict) for tool in tools):
                return {_AllowedTool(tool.get("type"), tool_name(tool)) for tool in tools}
        raise ValueError("tool_choice: allowed_tools needs `tools`, a list such as [{'type': 'function', 'name': ...}]")

    def permits(self, tool_type: str, name: str | None = None, namespace: str | None = None) -> bool:
        """Tell whether `allowed_tools` lists a tool or its namespace. Without `allowed_tools`, every tool passes."""
        allowed = self._allowed_tools
        if allowed is None:
            return True
        return _AllowedTool(tool_type, name) in allowed or _AllowedTool("namespace", namespace) in allowed

    def without_forced_call(self) -> Self:
        """Return the controls for the requests after the model's first response.

        They no longer force a call. If they did, the model could never give its final message.
        """
        if self.tool_choice in ("none", "auto"):
            return self
        choice = self._choice_fields
        if choice.get("type") != "allowed_tools":
            return replace(self, tool_choice=None)
        nested = choice.get("allowed_tools")
        if isinstance(nested, dict):
            return replace(self, tool_choice={**choice, "allowed_tools": {**nested, "mode": "auto"}})
        return replace(self, tool_choice={**choice, "mode": "auto"})

    # Writing a request

    def request_fields(self, tools: list[Json], api_format: Format) -> Json:
        """Return a request's `tools`, `tool_choice` and `parallel_tool_calls`. `max_tool_calls` is never sent."""
        if self._allowed_tools and _AllowedTool("function", HOSTED_TOOL_TYPE) in self._allowed_tools:
            raise ValueError(f"tool_choice: list the hosted tool by its type, as {{'type': '{HOSTED_TOOL_TYPE}'}}")
        if self.tool_choice == "none":
            return api_format.fields_for_no_tools()

        fields: Json
        if self.forced_tool_name is not None:
            fields = self._fields_for_forced_tool(tools, api_format)
        elif tools:
            fields = {"tools": tools}
            if self.tool_choice is not None:
                fields["tool_choice"] = self.tool_choice
        elif self.tool_choice in (None, "auto"):
            return {}
        else:
            raise ValueError(f"tool_choice: {self.tool_choice!r} needs at least one tool")

        if self.parallel_tool_calls is not None:
            fields["parallel_tool_calls"] = self.parallel_tool_calls
        return fields

    def _fields_for_forced_tool(self, tools: list[Json], api_format: Format) -> Json:
        """Return the `tools` and `tool_choice` that leave the model one tool, which it must call."""
        namespace, definition = self.forced_tool(tools)
        definition = without(definition, "defer_loading")  # the model gets no chance to search for it first
        if namespace is not None:
            # A `tool_choice` that names a tool has no field for a namespace. With one tool, "required" means the same.
            group = next(tool for tool in tools if tool.get("type") == "namespace" and tool.get("name") == namespace)
            return {"tools": [{**group, "tools": [definition]}], "tool_choice": "required"}
        if definition.get("type") == "custom":
            return {"tools": [definition], "tool_choice": self.tool_choice}
        return {"tools": [definition], "tool_choice": api_format.tool_choice_for(str(self.forced_tool_name))}

    # Checking a response

    def check_response(self, output: Sequence[Json]) -> None:
        """Raise ControlError if a response's items do not obey the controls."""
        calls = [item for item in pending_items(output) if item["type"] in CALL_TYPES]
        if self._allowed_tools is not None:
            if has_program(output) and not self.permits(HOSTED_TOOL_TYPE):
                raise ControlError(f"allowed_tools does not list {HOSTED_TOOL_TYPE}, but the response has a program")
            for call in calls:
                self._require_allowed(call)
        direct_calls = [call for call in calls if not calling_program_id(call)]
        self._check_direct_calls(direct_calls)

    def _require_allowed(self, call: Json) -> None:
        # A function_call is for a tool of the type "function", a custom_tool_call for "custom", and so on.
        tool_type = call["type"].removesuffix("_call").removesuffix("_tool")
        name = call.get("name")
        namespace = call.get("namespace")
        if self.permits(tool_type, name, namespace):
            return
        if tool_type == "computer" and self.permits("computer_use_preview", name, namespace):
            return
        raise ControlError(f"allowed_tools does not list {call.get('name', tool_type)}, but the response calls it")

    def _check_direct_calls(self, calls: list[Json]) -> None:
        names = [str(call.get("name", call["type"])) for call in calls]
        if names and self.tool_choice == "none":
            raise ControlError(f"tool_choice is 'none', but the response calls {names[0]}")
        if self.forced_tool_name is not None and set(names) != {self.forced_tool_name}:
            distinct_names = dict.fromkeys(names)
            called = ", ".join(distinct_names) or "nothing"
            raise ControlError(f"tool_choice names {self.forced_tool_name}, but the response calls {called}")
        if len(calls) > 1 and self.parallel_tool_calls is False:
            raise ControlError(f"parallel_tool_calls is false, but the response makes {len(calls)} calls")
        if len(calls) > self.max_tool_calls:
            raise ControlError(f"max_tool_calls is {self.max_tool_calls}, but the response makes {len(calls)} calls")
