"""Sorts a run's keyword arguments into the loop's own options and the fields of each request."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import httpx2
import openai
from openai._httpx2 import normalize_httpx_timeout
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ..store import is_url
from ..wire.controls import MAX_TOOL_CALLS
from ..wire.formats import FORMATS
from ..wire.json_values import Json, parse_body
from ..wire.sdk_objects import to_plain
from ..wire.stream import OnEvent
from ..wire.tools import AnyTool
from .keywords import Parser
from .multi_agent import MULTI_AGENT_ON_SOCKET

_NEEDED_AGAIN = ("before_request", "text_format", "extra_headers", "extra_query")
"""The options that a state cannot hold, and without which a resumed run would send something else."""
_NOT_JSON = ("tools", "on_event", "parser", "timeout", "journal", *_NEEDED_AGAIN)
_MINIMUMS = {"max_turns": 1, "max_resumes": 0, "max_restarts": 0, "max_concurrency": 1}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of a run that are not fields of its requests."""

    model: str | None = None
    api: Literal["responses", "chat"] = "responses"
    transport: Literal["http", "websocket"] = "http"
    multi_agent: Json | None = None
    store: bool = False
    stream: bool = False
    max_turns: int = 10
    max_resumes: int = 1000
    max_restarts: int = 0
    max_concurrency: int = 128
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    max_tool_calls: int = MAX_TOOL_CALLS
    require_parameters: bool = False
    extra_body: Json | None = None

    tools: Iterable[AnyTool] = ()
    on_event: OnEvent | None = None
    parser: Parser | None = None
    before_request: Callable[[Json], Json] | None = None
    text_format: type[BaseModel] | None = None
    journal: str | os.PathLike[str] | None = None
    timeout: float | httpx2.Timeout | openai.NotGiven | None = openai.not_given
    extra_headers: Mapping[str, Any] | None = None
    extra_query: Mapping[str, object] | None = None

    def __post_init__(self) -> None:
        if self.api not in FORMATS or (self.parser and self.api != "responses"):
            raise ValueError("api: expected 'responses', or 'chat' without a parser")
        for name, minimum in _MINIMUMS.items():
            value = getattr(self, name)
            if not isinstance(value, int | float) or not value >= minimum:
                raise ValueError(f"{name}: expected at least {minimum}, not {value!r}")
        if not isinstance(self.journal, str | os.PathLike | None):
            kind = type(self.journal).__name__  # the value may hold a password
            raise ValueError(f"journal: expected a file's path or a redis:// URL as a str, not {kind}")
        if not isinstance(self.timeout, int | float | httpx2.Timeout | openai.NotGiven | None):
            raise ValueError(f"timeout: expected seconds, a Timeout or None, not {self.timeout!r:.80}")
        self._check_transport()
        self._check_multi_agent()

    @property
    def uses_socket(self) -> bool:
        """Whether the requests go over a WebSocket."""
        return self.transport == "websocket"

    def _check_transport(self) -> None:
        if self.transport not in ("http", "websocket"):
            raise ValueError(f"transport: expected 'http' or 'websocket', not {self.transport!r:.80}")
        if self.uses_socket and self.api != "responses":
            raise ValueError("transport: Chat Completions has no WebSocket mode. Use api='responses', or HTTP")

    def _check_multi_agent(self) -> None:
        if not isinstance(self.multi_agent, dict | None):
            raise ValueError(f"multi_agent: expected a dict such as {{'enabled': True}}, not {self.multi_agent!r:.80}")
        if self.multi_agent is not None and self.api != "responses":
            raise ValueError("multi_agent: Chat Completions has no subagents. Use api='responses'")
        if self.uses_socket and (self.multi_agent or {}).get("enabled") is True:
            raise ValueError(MULTI_AGENT_ON_SOCKET)

    def for_state(self) -> Json:
        """Return the options that carry over to a resumed run, as JSON."""
        stored = {name: value for name, value in vars(self).items() if name not in _NOT_JSON}
        if isinstance(self.timeout, httpx2.Timeout):
            stored["timeout"] = self.timeout.as_dict()
        elif not isinstance(self.timeout, openai.NotGiven):
            stored["timeout"] = self.timeout
        if self.journal is not None and not is_url(self.journal):
            stored["journal"] = os.fspath(self.journal)
        return stored

    def needed_again(self) -> list[str]:
        """Return the names of the options that `resume` must be given again."""
        names = [name for name in _NEEDED_AGAIN if getattr(self, name)]
        if self.journal is not None and is_url(self.journal):
            names.append("journal")  # the URL may hold a password
        return names


_OPTION_NAMES = {field.name for field in fields(Options)}


def json_copy(value: Any) -> Any:
    """Return a deep copy in which each `openai` object is the dict that would be sent for it."""
    return parse_body(json.dumps(value, default=_to_json_value))


def _to_json_value(value: object) -> Any:
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(to_plain(value))


def without_omitted(keywords: Mapping[str, Any]) -> Json:
    """Leave out each value that is the `openai` package's way to say "not given"."""
    return {name: value for name, value in keywords.items() if not isinstance(value, openai.Omit | openai.NotGiven)}


def sort_keywords(keywords: Json) -> tuple[Options, Json]:
    """Return the loop's options, and the other keywords, which go into each request."""
    own: Json = {}
    request_fields: Json = {}
    for name, value in without_omitted(keywords).items():
        if name in _OPTION_NAMES:
            own[name] = value if name in _NOT_JSON else json_copy(value)
        else:
            request_fields[name] = value

    if isinstance(own.get("timeout"), dict):  # as a state holds it
        own["timeout"] = httpx2.Timeout(**own["timeout"])
    elif "timeout" in own:
        own["timeout"] = normalize_httpx_timeout(own["timeout"])  # `openai` also takes that of the older `httpx`
    if isinstance(own.get("journal"), str | os.PathLike) and _is_path(own["journal"]):
        own["journal"] = Path(own["journal"]).absolute()  # the run may be resumed from another folder
    options = Options(**own)

    if request_fields:
        _refuse_unknown_fields(request_fields, options.api)
    if request_fields.get("background") or (options.extra_body or {}).get("background"):
        raise ValueError("background: the loop needs each response at once, so it cannot run in the background")
    return options, json_copy(request_fields)


def _refuse_unknown_fields(request_fields: Json, api: str) -> None:
    """Check the names against the installed `openai` package, which may know newer parameters than we do."""
    module, type_name = FORMATS[api].sdk_parameters
    parameters = getattr(import_module(module), type_name).__annotations__
    known = {*parameters, *_OPTION_NAMES, "instructions"} - {FORMATS[api].history_key}
    if unknown := request_fields.keys() - known:
        name = min(unknown)
        close_matches = get_close_matches(name, known, n=1, cutoff=0.75)
        guess = f" Did you mean {close_matches[0]}?" if close_matches else ""
        raise TypeError(
            f"{name}: neither the loop nor the {FORMATS[api].title} API takes this option.{guess} "
            f"To send a field that only your endpoint knows, use extra_body={{{name!r}: ...}}"
        )


def _is_path(journal: str | os.PathLike[str]) -> bool:
    """Tell whether a journal names a file. `open_store` explains what is wrong with "" and ":memory:"."""
    return journal not in ("", ":memory:") and not is_url(journal)
