"""The keyword arguments of `run` and `resume`, for type checkers and editors. docs/loop.md explains each."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Protocol, TypedDict

import httpx2

from ..wire.items import Item
from ..wire.json_values import Json
from ..wire.stream import OnEvent
from ..wire.tools import AnyTool


class Parser(Protocol):
    """The three functions that the modules `ptc_lab` and `ptc_lab.today` both offer."""

    def parse_output(self, response: object) -> list[Item]:
        """Return the items in a response's output."""

    def to_input(self, items: Iterable[Item]) -> list[Json]:
        """Return the items as the `input` of the next request."""

    def to_tools(self, tools: Iterable[AnyTool]) -> list[Json]:
        """Return the tools as the `tools` of a request."""


class ApiParameters(TypedDict, total=False):
    """The parameters of the Responses and Chat Completions APIs that go into each request as they are."""

    access_programs: Any
    audio: Any
    background: Literal[False] | None
    background_options: Any
    context_management: Any
    conversation: Any
    frequency_penalty: float | None
    function_call: Any
    functions: Any
    image: Any
    include: Iterable[str] | None
    instructions: str | None
    logit_bias: Mapping[str, int] | None
    logprobs: bool | None
    max_completion_tokens: int | None
    max_output_tokens: int | None
    max_tokens: int | None
    metadata: Mapping[str, str] | None
    modalities: Iterable[str] | None
    moderation: Any
    n: int | None
    prediction: Any
    presence_penalty: float | None
    previous_response_id: str | None
    prompt: Any
    prompt_cache_key: str | None
    prompt_cache_options: Any
    prompt_cache_retention: str | None
    reasoning: Any
    reasoning_effort: str | None
    response_format: Any
    safety_identifier: str | None
    seed: int | None
    service_tier: str | None
    stop: str | Iterable[str] | None
    storage_routing: Any
    stream_options: Any
    temperature: float | None
    text: Any
    top_logprobs: int | None
    top_p: float | None
    truncation: Literal["auto", "disabled"] | None
    user: str | None
    verbosity: str | None
    web_search_options: Any


class RunKeywords(ApiParameters, total=False):
    """The loop's own options, and those that the `openai` package takes for each request."""

    model: str | None
    tools: Iterable[AnyTool]
    api: Literal["responses", "chat"]
    transport: Literal["http", "websocket"]
    multi_agent: Mapping[str, Any] | None
    store: bool
    stream: bool
    on_event: OnEvent | None
    max_turns: int
    max_resumes: int
    max_restarts: int
    max_concurrency: int
    journal: str | os.PathLike[str] | None
    parser: Parser | None
    before_request: Callable[[Json], Json] | None
    require_parameters: bool

    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    max_tool_calls: int

    timeout: float | httpx2.Timeout | None
    extra_headers: Mapping[str, Any] | None
    extra_query: Mapping[str, object] | None
    extra_body: Mapping[str, Any] | None
