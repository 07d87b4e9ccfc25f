"""Sort a run's keyword arguments: the loop's own, the connection's, and the fields of each request."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from difflib import get_close_matches
from importlib import import_module
from typing import Any, Literal, Protocol

import openai
from pydantic_core import to_jsonable_python

from ..wire.controls import MAX_TOOL_CALLS
from ..wire.formats import FORMATS
from ..wire.items import Item
from ..wire.sdk import plain
from ..wire.stream import OnEvent
from ..wire.tools import Tool
from ..wire.values import Json

_HTTP = {"timeout": "timeout", "extra_headers": "headers", "extra_query": "params"}
_PARAMETERS = {
    "responses": ("openai.types.responses.response_create_params", "ResponseCreateParamsBase"),
    "chat": ("openai.types.chat.completion_create_params", "CompletionCreateParamsBase"),
}
_UNSTORED = ("tools", "on_event", "parser", "before_request", "http")


class Parser(Protocol):
    """The three steps that `today` and `ptc_lab` both offer."""

    def parse_output(self, response: object) -> list[Item]: ...
    def to_input(self, items: Iterable[Item]) -> list[Json]: ...
    def to_tools(self, tools: Iterable[Tool]) -> list[Json]: ...


@dataclass(frozen=True, kw_only=True)
class Options:
    model: str | None = None
    api: Literal["responses", "chat"] = "responses"
    store: bool = False
    stream: bool = False
    max_turns: int = 10
    max_resumes: int = 1000
    max_restarts: int = 0
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    max_tool_calls: int = MAX_TOOL_CALLS
    require_parameters: bool = False
    extra_body: Json | None = None

    tools: Iterable[Tool] = ()
    on_event: OnEvent | None = None
    parser: Parser | None = None
    before_request: Callable[[Json], Json] | None = None
    http: Json
    """The `openai` package's request options."""

    def __post_init__(self) -> None:
        if self.api not in FORMATS or (self.parser and self.api != "responses"):
            raise ValueError("api: expected 'responses', or 'chat' without a parser")
        for name, least in (("max_turns", 1), ("max_resumes", 0), ("max_restarts", 0)):
            if not isinstance(value := getattr(self, name), int | float) or value < least:
                raise ValueError(f"{name}: expected at least {least}, not {value!r}")

    def storable(self) -> Json:
        return {key: value for key, value in vars(self).items() if key not in _UNSTORED}


_OWN = {each.name for each in fields(Options)} - {"http"}


def as_json(value: Any) -> Any:
    """A copy in which each `openai` object, however deep, is the dict that would be sent for it."""
    return json.loads(json.dumps(value, default=lambda each: to_jsonable_python(plain(each))))


def sort(given: Json) -> tuple[Options, Json]:
    """The loop's options, and the rest, which go into each request."""
    given = {key: value for key, value in given.items() if not isinstance(value, openai.Omit | openai.NotGiven)}
    http = {name: given[key] for key, name in _HTTP.items() if key in given and (given[key] or key == "timeout")}
    given |= as_json({key: given[key] for key in given.keys() - {*_UNSTORED, *_HTTP}})
    options = Options(http=http, **{key: value for key, value in given.items() if key in _OWN})
    rest = {key: value for key, value in given.items() if key not in _OWN and key not in _HTTP}
    if rest:
        _refuse_unknown(rest, options.api)
    return options, rest


def _refuse_unknown(rest: Json, api: str) -> None:
    module, name = _PARAMETERS[api]
    parameters: Any = getattr(import_module(module), name)
    known = {*parameters.__annotations__, *_OWN, *_HTTP, "instructions"} - {"input", "messages"}
    for key in sorted(rest.keys() - known):
        guess = "".join(f" Did you mean {each}?" for each in get_close_matches(key, known, 1, 0.75))
        raise TypeError(
            f"{key}: neither the loop nor the {FORMATS[api].title} API takes this option.{guess} "
            f"To send a field that only your endpoint knows, use extra_body={{{key!r}: ...}}"
        )
