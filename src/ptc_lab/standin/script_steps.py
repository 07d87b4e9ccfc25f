"""The steps that a script can have, and how each is read from the dict that the user wrote."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..wire.json_values import Json, dumps

StepArguments = Json | str | Callable[[list[Any]], Json | str]
"""A call's arguments, or a function that makes them from the results of the earlier steps."""


@dataclass(frozen=True)
class SearchStep:
    """The model runs a tool search for these deferred tools, namespaces or MCP servers."""

    names: tuple[str, ...]
    arguments: StepArguments | None = None
    """The arguments for a search that the client runs. If None, they are made from the names."""


@dataclass(frozen=True)
class ProgramStep:
    """The model writes this program."""

    code: str


@dataclass(frozen=True)
class CallStep:
    """The model calls a tool directly."""

    name: str
    """The name that a program would use, such as `crm__refund` for a tool in a namespace."""
    arguments: StepArguments


@dataclass(frozen=True)
class McpStep:
    """The model calls a tool of an MCP server. No server is contacted, so the step gives the output too."""

    server_label: str
    name: str
    arguments: StepArguments
    output: str


ScriptStep = SearchStep | ProgramStep | CallStep | McpStep

_OTHER_KEYS_BY_KIND = {
    "search": ("arguments",),
    "program": (),
    "mcp": ("call", "arguments", "output"),
    "call": ("namespace", "arguments"),
}
"""Each key that sets the kind of a step, with the other keys that such a step may have. An MCP step has the key "call"
too, so "mcp" must come first."""


def parse_step(step: object, path: str) -> ScriptStep:
    """Return the step that a dict describes, or raise ValueError. `path` names it in errors, such as "steps[0]"."""
    kind = _kind_of(step, path)
    assert isinstance(step, dict)
    _check_keys(step, kind, path)

    arguments = step.get("arguments", {})
    if not callable(arguments):
        # Only a direct call can be to a custom tool, which takes a string.
        is_custom = kind == "call" and isinstance(arguments, str)
        try:
            encode_arguments(arguments, is_custom=is_custom)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path}.arguments: {error}") from None

    if kind == "program":
        return ProgramStep(_required_text(step, "program", path))
    if kind == "call":
        return CallStep(_full_tool_name(step, path), arguments)
    if kind == "mcp":
        return _parse_mcp_step(step, arguments, path)
    return _parse_search_step(step, path)


def encode_arguments(arguments: object, *, is_custom: bool = False) -> str:
    """Return arguments as the text that a call carries: a dict as JSON, and the string for a custom tool as it is."""
    if is_custom:
        if not isinstance(arguments, str):
            raise TypeError(f"expected a string for a custom tool, not {arguments!r:.80}")
        return arguments
    if not isinstance(arguments, dict):
        raise TypeError(f"expected a dict, not {arguments!r:.80}")
    return dumps(arguments)


def _kind_of(step: object, path: str) -> str:
    if isinstance(step, dict):
        for kind in _OTHER_KEYS_BY_KIND:
            if kind in step:
                return kind
    kinds = ", ".join(_OTHER_KEYS_BY_KIND)
    raise ValueError(f"{path}: expected a dict with one of the keys {kinds}, not {step!r:.80}")


def _check_keys(step: Json, kind: str, path: str) -> None:
    allowed_keys = (kind, *_OTHER_KEYS_BY_KIND[kind])
    for key in step:
        if key not in allowed_keys:
            raise ValueError(f"{path}: a {kind} step has no key {key!r}. It takes only: {', '.join(allowed_keys)}")


def _required_text(step: Json, key: str, path: str) -> str:
    value = step.get(key)
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{path}.{key}: expected a string that is not empty, not {value!r:.80}")
    return value


def _full_tool_name(step: Json, path: str) -> str:
    """Return the name that a program would use for the tool of a call step."""
    # The API gives a deferred tool outside a namespace its own name as `namespace`. That is no real namespace.
    if step.get("namespace") in (None, step["call"]):
        return _required_text(step, "call", path)
    namespace = _required_text(step, "namespace", path)
    name = _required_text(step, "call", path)
    return f"{namespace}__{name}"


def _parse_mcp_step(step: Json, arguments: StepArguments, path: str) -> McpStep:
    output = step.get("output", "")
    if not isinstance(output, str):
        raise ValueError(f"{path}.output: expected a string, not {output!r:.80}")
    return McpStep(
        server_label=_required_text(step, "mcp", path),
        name=_required_text(step, "call", path),
        arguments=arguments,
        output=output,
    )


def _parse_search_step(step: Json, path: str) -> SearchStep:
    names = step["search"]
    is_list_of_names = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if not is_list_of_names or not names:
        raise ValueError(f"{path}.search: expected a list of names of tools or namespaces, not {names!r:.80}")
    return SearchStep(tuple(names), step.get("arguments"))
