"""The steps that a script can have, and how each is read from the dict that the user wrote."""

import re
from collections.abc import Callable, Sequence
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


@dataclass(frozen=True)
class Subagent:
    """One subagent, and the steps that it takes."""

    name: str
    steps: tuple[CallStep | ProgramStep, ...]
    answer: Callable[[list[Any]], str] | None
    """Makes its final message from the results of its steps. Without it, that message is the last result."""


@dataclass(frozen=True)
class SpawnStep:
    """The model starts these subagents, and waits until all of them have finished."""

    subagents: tuple[Subagent, ...]


ScriptStep = SearchStep | ProgramStep | CallStep | McpStep | SpawnStep

_OTHER_KEYS_BY_KIND = {
    "search": ("arguments",),
    "program": (),
    "spawn": (),
    "mcp": ("call", "arguments", "output"),
    "call": ("namespace", "arguments"),
}
"""Each key that sets the kind of a step, with the other keys that such a step may have. An MCP step has the key "call"
too, so "mcp" must come first."""
_SUBAGENT_KEYS = ("name", "steps", "answer")


def parse_step(step: object, path: str) -> ScriptStep:
    """Return the step that a dict describes, or raise ValueError. `path` names it in errors, such as "steps[0]"."""
    kind = _kind_of(step, path)
    assert isinstance(step, dict)
    _check_keys(step, (kind, *_OTHER_KEYS_BY_KIND[kind]), f"{path}: a {kind} step")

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
    if kind == "spawn":
        return _parse_spawn_step(step, path)
    if kind == "call":
        return CallStep(_full_tool_name(step, path), arguments)
    if kind == "mcp":
        return _parse_mcp_step(step, arguments, path)
    return _parse_search_step(step, path)


def check_answer(answer: object, path: str) -> None:
    """Raise ValueError unless the `answer` of a script or a subagent is a function or None."""
    if answer is not None and not callable(answer):
        raise ValueError(f"{path}: expected a function that takes the list of results, not {answer!r:.80}")


def check_subagent_names(steps: Sequence[ScriptStep]) -> None:
    """Raise ValueError if two subagents of a script have the same name. Only the name tells their items apart."""
    names = set()
    for step_index, step in enumerate(steps):
        if not isinstance(step, SpawnStep):
            continue
        for index, subagent in enumerate(step.subagents):
            if subagent.name in names:
                raise ValueError(f"steps[{step_index}].spawn[{index}].name: another subagent is named {subagent.name}")
            names.add(subagent.name)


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


def _check_keys(fields: Json, allowed_keys: tuple[str, ...], subject: str) -> None:
    for key in fields:
        if key not in allowed_keys:
            raise ValueError(f"{subject} has no key {key!r}. It takes only: {', '.join(allowed_keys)}")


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


def _parse_spawn_step(step: Json, path: str) -> SpawnStep:
    subagents = []
    for index, fields in enumerate(_required_list(step, "spawn", path)):
        subagents.append(_parse_subagent(fields, f"{path}.spawn[{index}]"))
    return SpawnStep(tuple(subagents))


def _parse_subagent(fields: object, path: str) -> Subagent:
    if not isinstance(fields, dict):
        raise ValueError(f"{path}: expected a dict with the keys name and steps, not {fields!r:.80}")
    _check_keys(fields, _SUBAGENT_KEYS, f"{path}: a subagent")
    name = _required_text(fields, "name", path)
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"{path}.name: expected only letters, digits, _ and -, not {name!r:.80}")
    check_answer(fields.get("answer"), f"{path}.answer")

    steps = []
    for index, step_fields in enumerate(_required_list(fields, "steps", path)):
        step_path = f"{path}.steps[{index}]"
        step = parse_step(step_fields, step_path)
        if not isinstance(step, CallStep | ProgramStep):
            raise ValueError(f"{step_path}: a subagent takes only call steps and program steps")
        steps.append(step)
    return Subagent(name, tuple(steps), fields.get("answer"))


def _required_list(fields: Json, key: str, path: str) -> Sequence[object]:
    value = fields.get(key)
    if not isinstance(value, list | tuple) or not value:
        raise ValueError(f"{path}.{key}: expected a list that is not empty, not {value!r:.80}")
    return value
