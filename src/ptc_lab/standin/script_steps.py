"""The steps of a script, and how they are read from plain dicts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..wire.json_values import Json, dumps

Arguments = Json | str | Callable[[list[Any]], Json | str]


@dataclass(frozen=True)
class Search:
    names: tuple[str, ...]
    arguments: Arguments | None = None
    """For a search that the client runs."""


@dataclass(frozen=True)
class Program:
    code: str


@dataclass(frozen=True)
class Call:
    name: str
    """As a program would spell it."""
    arguments: Arguments


@dataclass(frozen=True)
class McpCall:
    server: str
    name: str
    arguments: Arguments
    output: str


Step = Search | Program | Call | McpCall

_KEYS = {
    "search": ("arguments",),
    "program": (),
    "mcp": ("call", "arguments", "output"),
    "call": ("namespace", "arguments"),
}


def read_step(given: object, place: str) -> Step:
    if not isinstance(given, dict) or not (kind := next((key for key in _KEYS if key in given), None)):
        raise ValueError(f"{place}: expected a dict with one of the keys {', '.join(_KEYS)}, not {given!r:.80}")
    if extra := [key for key in given if key != kind and key not in _KEYS[kind]]:
        raise ValueError(f"{place}: a {kind} step has no key {extra[0]!r}")

    def text(key: str) -> str:
        if not isinstance(value := given.get(key), str) or not value.strip():
            raise ValueError(f"{place}.{key}: expected a string that is not empty, not {value!r:.80}")
        return value

    arguments = given.get("arguments", {})
    if not callable(arguments):
        try:
            encoded(arguments, custom=kind == "call" and isinstance(arguments, str))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{place}.arguments: {error}") from None
    if kind == "program":
        return Program(text("program"))
    if kind == "call":
        spaced = given.get("namespace") not in (None, given["call"])
        return Call(f"{text('namespace')}__{text('call')}" if spaced else text("call"), arguments)
    if kind == "mcp":
        if not isinstance(output := given.get("output", ""), str):
            raise ValueError(f"{place}.output: expected a string, not {output!r:.80}")
        return McpCall(text("mcp"), text("call"), arguments, output)
    names = given["search"]
    if not isinstance(names, list | tuple) or not names or not all(isinstance(each, str) for each in names):
        raise ValueError(f"{place}.search: expected a list of names of tools or namespaces, not {names!r:.80}")
    return Search(tuple(names), given.get("arguments"))


def encoded(arguments: object, *, custom: bool = False) -> str:
    """Arguments as a call carries them."""
    if not isinstance(arguments, str if custom else dict):
        raise TypeError(f"expected {'a string for a custom tool' if custom else 'a dict'}, not {arguments!r:.80}")
    return arguments if isinstance(arguments, str) else dumps(arguments)
