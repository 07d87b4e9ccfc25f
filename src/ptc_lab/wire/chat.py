"""Chat Completions, on the same items and tools. PTC does not exist here, and trying it is an error."""

from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from .chat_stream import Deltas
from .errors import ParseError, explain
from .failures import reported_failure, require_whole
from .items import Call, CallOutput, CustomToolCall, FunctionCall, Item, Message
from .json_values import Json
from .sdk_objects import plain, without
from .stream import OnEvent, Progress
from .tools import HOSTED, SEARCH, AnyTool, allows, checked_definitions

__all__ = ["parse_output", "parse_stream", "to_messages", "to_tools"]

_NO_PTC = "Chat Completions has no Programmatic Tool Calling; use the Responses API"
_PADDING = ("refusal", "annotations", "audio", "function_call", "tool_calls")


class ChatMessage(Message):
    """A message in Chat's own form: all of its fields go back, `reasoning_details` among them."""


def parse_output(response: object) -> list[Item]:
    """A completion, or its message, as one Message followed by its calls. Raises ParseError if it failed."""
    body = plain(response)
    if cause := reported_failure(body):
        raise ParseError(f"this is an API error, not a completion: {cause}")
    match body:
        case {"choices": [{"message": dict(message)}, *_]} | ({"role": "assistant"} as message):
            fields = without(message, "parsed")
        case _:
            raise ParseError("this is not a completion: expected an object with `choices[0].message`, or that message")
    if all(key in fields for key in _PADDING):  # as a plain `model_dump()` writes it
        fields = {key: value for key, value in fields.items() if value is not None or key not in _PADDING[1:]}
    calls = fields.pop("tool_calls") if fields.get("tool_calls") else []
    if not isinstance(calls, list):
        raise ParseError("message.tool_calls: expected a list")
    place = "message"
    try:
        items: list[Item] = [ChatMessage.model_validate({"content": None, **fields, "type": "message"})]
        for index, call in enumerate(calls):
            place = f"message.tool_calls[{index}]"
            items.append(_parse_call(call, place))
    except ValidationError as error:
        raise ParseError(explain(error, place)) from None
    return items


def _parse_call(call: Any, place: str) -> Call:
    model: type[Call]
    match call:
        case {"id": str(), "function": dict(inner)}:
            model, kind, nest, payload = FunctionCall, "function_call", "function", "arguments"
        case {"id": str(), "custom": dict(inner)}:
            model, kind, nest, payload = CustomToolCall, "custom_tool_call", "custom", "input"
        case _:
            raise ParseError(f"{place}: a call needs an `id` and a `function`")
    fields = {"type": kind, "call_id": call["id"], **{key: inner[key] for key in ("name", payload) if key in inner}}
    # What the shared item has no place for, such as a provider's signature, waits under `chat` to go back.
    outside, inside = without(call, "id", "type", nest), without(inner, "name", payload, "parsed_arguments")
    return model.model_validate(fields | ({"chat": {**outside, nest: inside}} if outside or inside else {}))


def to_messages(items: Iterable[Item]) -> list[Any]:
    """Items as `messages`: calls join the assistant message before them, and their answers follow in call order."""
    messages: list[Json] = []
    owner: dict[str, tuple[int, int]] = {}  # call id -> its message, and its place there
    answers: dict[int, list[tuple[int, Json]]] = {}
    for index, item in enumerate(items):
        if item.type in ("program", "program_output") or getattr(getattr(item, "caller", None), "caller_id", None):
            raise ParseError(f"items[{index}] ({item.type}): {_NO_PTC}")
        if isinstance(item, Message):
            messages.append(_message(item))
        elif isinstance(item, Call):
            if not messages or messages[-1]["role"] != "assistant" or len(messages) - 1 in answers:
                messages.append({"role": "assistant", "content": None})
            calls = messages[-1]["tool_calls"] = messages[-1].get("tool_calls") or []
            owner[item.call_id] = len(messages) - 1, len(calls)
            calls.append(_call(item))
        elif isinstance(item, CallOutput):
            after, place = owner.get(item.call_id, (len(messages) - 1, index))
            answer = {"role": "tool", "tool_call_id": item.call_id, "content": _content(item.output, index)}
            answers.setdefault(after, []).append((place, answer))
        else:
            raise ParseError(f"items[{index}] ({item.type}): Chat Completions has no place for this item")
    ordered: list[Json] = []
    for index in range(-1, len(messages)):
        ordered += [messages[index]] if index >= 0 else []
        ordered += [answer for _, answer in sorted(answers.get(index, ()), key=lambda pair: pair[0])]
    return ordered


def _message(item: Message) -> Json:
    if isinstance(item, ChatMessage):
        return without(item.model_dump(exclude_unset=True), "type")
    return {"role": item.role, "content": item.text}


def _call(item: Call) -> Json:
    nest, payload = ("function", "arguments") if isinstance(item, FunctionCall) else ("custom", "input")
    fields = item.model_dump(exclude_unset=True)
    rest = fields.get("chat", {})
    inner = {"name": item.name, payload: fields[payload], **rest.get(nest, {})}
    return {"id": item.call_id, "type": nest, **rest, nest: inner}


def _content(output: str | list[Json], index: int) -> str | list[Json]:
    if isinstance(output, str):
        return output
    if any(part.get("type") != "input_text" for part in output):
        raise ParseError(f"items[{index}]: a Chat Completions tool message holds text only, not images or files")
    return [{"type": "text", "text": part["text"]} for part in output]


def to_tools(tools: Iterable[AnyTool]) -> list[Any]:
    """The nested format. It has no `allowed_callers`, `output_schema` or hosted search, so every tool is sent whole."""
    nested = []
    for each in checked_definitions(tools):
        kind = each.get("type")
        if kind == "namespace":
            raise ValueError(f"tools: Chat Completions has no namespaces, such as {each.get('name')!r}; use Responses")
        if kind == HOSTED or not allows(each, "direct"):
            raise ValueError(f"tools: {each.get('name', HOSTED)} is for programs only, and {_NO_PTC}")
        if kind in ("function", "custom") and "name" in each:
            nested.append({"type": kind, kind: _definition(each)})
        elif kind != SEARCH or each.get("execution") == "client":
            nested.append(each)
    return nested


def _definition(flat: Json) -> Json:
    inner = without(flat, "type", "allowed_callers", "output_schema", "defer_loading")
    grammar = inner.get("format")
    if isinstance(grammar, dict) and "definition" in grammar:
        inner["format"] = {"type": "grammar", "grammar": without(grammar, "type")}
    return inner


class ChatReader(Deltas):
    def _closing(self, response: Json) -> Iterable[Progress]:
        # No chunk says that a call is over: they interleave, so all end together.
        for item in parse_output(response):
            yield Progress("item_done", getattr(item, "call_id", None), getattr(item, "name", None), item=item)


def parse_stream(chunks: Iterable[object], on_event: OnEvent | None = None) -> list[Item]:
    """One completion's chunks as the items that `parse_output` gives. Never a short result."""
    return parse_output(require_whole(ChatReader(on_event).finish(chunks)))
