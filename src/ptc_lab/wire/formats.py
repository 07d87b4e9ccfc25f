"""The two wire formats, as objects with the same methods. The layers above see items, whichever format carried them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from . import chat, failures, responses, stream, tools
from .items import Item
from .json_values import Json
from .kinds import input_items
from .sdk_objects import without
from .stream import OnEvent, Reader
from .tools import AnyTool


class Format(ABC):
    name: str
    title: str
    path: str
    """How its URL ends."""
    history_key: str
    """The request's field that holds the conversation."""
    stores: bool
    """Whether the server can hold the conversation, so that a request need not replay it."""
    no_tools: Json
    """What a request says when the model may call nothing."""
    streaming: Json
    """What a streamed request adds, to be told its usage."""

    parse_output: Callable[[object], list[Item]]
    to_input: Callable[[Iterable[Item]], list[Json]]
    to_tools: Callable[[Iterable[AnyTool]], list[Json]]
    reader: Callable[[OnEvent | None], Reader]
    require_whole: Callable[[Json], Json]
    """Returns a response, or raises a ParseError if it failed or was cut short."""

    @abstractmethod
    def history(self, request: Json) -> list[Json]:
        """A request's conversation, as a new list of Responses items."""

    @abstractmethod
    def output(self, response: Json) -> list[Json]:
        """What a response holds, as Responses items."""

    @abstractmethod
    def tools(self, request: Json) -> list[Json]:
        """A request's tools, as flat definitions."""

    @abstractmethod
    def forcing(self, name: str) -> Json:
        """The `tool_choice` that forces one function."""

    @abstractmethod
    def opening(self, given: list[Json], options: Json, store: bool) -> tuple[list[Json], Json]:
        """The history that a conversation starts with, and the other fields of each of its requests."""


class _Responses(Format):
    name, title, path, history_key, stores = "responses", "Responses", "/responses", "input", True

    def __init__(self) -> None:
        self.no_tools, self.streaming = {"tool_choice": "none"}, {}
        self.parse_output, self.to_input, self.to_tools = responses.parse_output, responses.to_input, tools.to_tools
        self.reader, self.require_whole = stream.ResponsesReader, failures.require_whole

    def history(self, request: Json) -> list[Json]:
        return input_items(request.get("input") or ())

    def output(self, response: Json) -> list[Json]:
        return response.get("output") or []

    def tools(self, request: Json) -> list[Json]:
        return request.get("tools") or []

    def forcing(self, name: str) -> Json:
        return {"type": "function", "name": name}

    def opening(self, given: list[Json], options: Json, store: bool) -> tuple[list[Json], Json]:
        fields = {**options, "store": store}
        if not store:
            fields["include"] = list(dict.fromkeys([*(options.get("include") or ()), "reasoning.encrypted_content"]))
        return given, fields


class _Chat(Format):
    name, title, path, history_key, stores = "chat", "Chat Completions", "/chat/completions", "messages", False

    def __init__(self) -> None:
        self.no_tools = {}  # it takes no tool_choice without tools
        self.streaming = {"stream_options": {"include_usage": True}}
        self.parse_output, self.to_input, self.to_tools = chat.parse_output, chat.to_messages, chat.to_tools
        self.reader, self.require_whole = chat.ChatReader, failures.require_whole

    def history(self, request: Json) -> list[Json]:
        return [item for message in request["messages"] for item in _items_of(message)]

    def output(self, response: Json) -> list[Json]:
        choices = response.get("choices")
        return _items_of({"role": "assistant", **choices[0]["message"]}) if choices else []

    def tools(self, request: Json) -> list[Json]:
        return [_flat(each) for each in request.get("tools") or ()]

    def forcing(self, name: str) -> Json:
        return {"type": "function", "function": {"name": name}}

    def opening(self, given: list[Json], options: Json, store: bool) -> tuple[list[Json], Json]:
        history = [{"role": "system", "content": options["instructions"]}] if options.get("instructions") else []
        if given[:1] == history:
            history = []  # an earlier run's history starts with the instructions already
        for each in given:
            history += [each] if "role" in each else chat.to_messages(responses.parse_output([each]))
        return history, without(options, "instructions") | ({"store": True} if store else {})


def _flat(nested: Json) -> Json:
    """Chat nests the fields of a tool or a call under `function` or `custom`."""
    kind = "custom" if nested.get("custom") else "function"
    return {"type": kind, **without(nested, kind), **(nested.get(kind) or {})}


def _items_of(message: Json) -> list[Json]:
    if message.get("role") == "tool":
        call_id, content = message.get("tool_call_id"), message.get("content")
        return [{"type": "function_call_output", "call_id": call_id, "output": content}]
    if not message.get("tool_calls"):
        return [message]
    items = [{**without(message, "tool_calls"), "phase": "commentary"}]  # text beside a call is never the answer
    for call in message["tool_calls"]:
        kind = "custom_tool_call" if call.get("custom") else "function_call"
        items.append({**without(_flat(call), "id", "index"), "type": kind, "call_id": call.get("id")})
    return items


RESPONSES: Format = _Responses()
CHAT: Format = _Chat()
FORMATS = {each.name: each for each in (RESPONSES, CHAT)}


def format_of(body: Any) -> Format:
    """The format of a request, a response or a stream's event."""
    return CHAT if isinstance(body, dict) and ("messages" in body or "choices" in body) else RESPONSES


def format_at(path: str) -> Format | None:
    """The format that a URL's path serves."""
    return next((each for each in FORMATS.values() if path.rstrip("/").endswith(each.path)), None)
