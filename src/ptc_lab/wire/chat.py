"""Use the same items and tools with the Chat Completions API.

That API has messages instead of items, and it has no Programmatic Tool Calling. Converting a program, or a tool that
only programs may call, raises an error instead of dropping it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic import ValidationError

from .chat_stream import ChunkReader
from .errors import ParseError, describe_validation_error
from .failures import reported_failure, require_complete
from .items import Call, CallOutput, CustomToolCall, FunctionCall, Item, Message
from .json_values import Json
from .kinds import PROGRAM_ITEM_TYPES
from .sdk_objects import to_plain, without
from .stream import OnEvent, Progress
from .tools import HOSTED_TOOL_TYPE, SEARCH_TOOL_TYPE, AnyTool, allows_caller, checked_definitions

__all__ = ["parse_output", "parse_stream", "to_messages", "to_tools"]

_NO_PTC = "Chat Completions has no Programmatic Tool Calling. Use the Responses API"
_PADDED_FIELDS = ("annotations", "audio", "function_call", "tool_calls")
"""The fields of a message that the API may leave out, and that a plain `model_dump()` then writes as null."""


class ChatMessage(Message):
    """A message that came from Chat Completions. It goes back with all of its fields, such as `reasoning_details`."""


class _ChatCallType(NamedTuple):
    """How one type of call is written in each format."""

    model: type[Call]
    item_type: str
    chat_type: str
    """The `type` of the Chat call. It is also the key under which that call nests its name and its payload."""
    payload_field: str


_FUNCTION_CALL = _ChatCallType(
    model=FunctionCall, item_type="function_call", chat_type="function", payload_field="arguments"
)
_CUSTOM_CALL = _ChatCallType(
    model=CustomToolCall, item_type="custom_tool_call", chat_type="custom", payload_field="input"
)


# From a completion to items


def parse_output(response: object) -> list[Item]:
    """Return a completion as items: one `Message`, followed by an item for each of its calls.

    `response` is a completion or its message, as a dict or an `openai` object. Only the first choice is read. Raises
    ParseError if the completion failed or is malformed.
    """
    body = to_plain(response)
    failure = reported_failure(body)
    if failure:
        raise ParseError(f"this is an API error, not a completion: {failure}")

    message = _without_sdk_fields(_message_of(body))
    calls = []
    if message.get("tool_calls"):  # a null or an empty list stays in the message, to go back as it came
        calls = message.pop("tool_calls")
    if not isinstance(calls, list):
        raise ParseError("message.tool_calls: expected a list")

    items = [_validate(ChatMessage, {"content": None, **message, "type": "message"}, "message")]
    for index, call in enumerate(calls):
        items.append(_parse_call(call, f"message.tool_calls[{index}]"))
    return items


def parse_stream(chunks: Iterable[object], on_event: OnEvent | None = None) -> list[Item]:
    """Read the chunks of one streamed completion, and return the same items as `chat.parse_output` would.

    `on_event` is called with a `Progress` for each step. Raises StreamError if the stream failed or was cut off, so
    you never get part of a completion.
    """
    completion = ChatReader(on_event).finish(chunks)
    return parse_output(require_complete(completion))


class ChatReader(ChunkReader):
    """Reads the chunks of a completion, and reports its items as done when the stream ends.

    It cannot report them earlier. The chunks of several calls may alternate, and no chunk says that a call is whole.
    """

    def _final_progress(self, response: Json) -> Iterable[Progress]:
        for item in parse_output(response):
            call_id = getattr(item, "call_id", None)
            name = getattr(item, "name", None)
            yield Progress("item_done", call_id=call_id, name=name, item=item)


def _message_of(body: Any) -> Json:
    match body:
        case {"choices": [{"message": dict(message)}, *_]}:
            return message
        case {"role": "assistant"}:
            return dict(body)
    raise ParseError("this is not a completion: expected an object with `choices[0].message`, or that message")


def _without_sdk_fields(message: Json) -> Json:
    """Return a copy of a message without what the `openai` package added to it."""
    fields = without(message, "parsed")
    is_dump = "refusal" in fields and all(key in fields for key in _PADDED_FIELDS)
    if is_dump:
        for key in _PADDED_FIELDS:
            if fields[key] is None:
                del fields[key]
    return fields


def _parse_call(call: Any, path: str) -> Item:
    match call:
        case {"id": str(), "function": dict(nested)}:
            call_type = _FUNCTION_CALL
        case {"id": str(), "custom": dict(nested)}:
            call_type = _CUSTOM_CALL
        case _:
            raise ParseError(f"{path}: a call needs an `id` and a `function`")

    fields: Json = {"type": call_type.item_type, "call_id": call["id"]}
    for key in ("name", call_type.payload_field):
        if key in nested:
            fields[key] = nested[key]

    # A provider may add fields, such as a signature. They are kept under `chat`, so that they can go back.
    extra_fields = without(call, "id", "type", call_type.chat_type)
    extra_nested = without(nested, "name", call_type.payload_field, "parsed_arguments")
    if extra_fields or extra_nested:
        fields["chat"] = {**extra_fields, call_type.chat_type: extra_nested}
    return _validate(call_type.model, fields, path)


def _validate(model: type[Item], fields: Json, path: str) -> Item:
    try:
        return model.validated(fields)
    except ValidationError as error:
        raise ParseError(describe_validation_error(error, path)) from None


# From items to messages


def to_messages(items: Iterable[Item]) -> list[Any]:
    """Return items as the `messages` of a Chat Completions request.

    Calls go into the assistant message before them. Their tool outputs follow that message, in the order of the calls.
    Raises ParseError for what Chat Completions cannot hold, such as a program, a reasoning item or an image result.
    """
    groups = [_MessageGroup(None)]
    group_of_call: dict[str, _MessageGroup] = {}
    for index, item in enumerate(items):
        if _is_part_of_program(item):
            raise ParseError(f"items[{index}] ({item.type}): {_NO_PTC}")
        if isinstance(item, Message):
            groups.append(_MessageGroup(_to_chat_message(item)))
        elif isinstance(item, Call):
            if not groups[-1].can_take_call():
                groups.append(_MessageGroup({"role": "assistant", "content": None}))
            groups[-1].add_call(item)
            group_of_call[item.call_id] = groups[-1]
        elif isinstance(item, CallOutput):
            group = group_of_call.get(item.call_id, groups[-1])
            group.add_output(item, index)
        else:
            raise ParseError(f"items[{index}] ({item.type}): Chat Completions has no place for this type of item")

    messages: list[Json] = []
    for group in groups:
        messages += group.messages()
    return messages


class _ToolMessage(NamedTuple):
    """A tool output as a Chat message, with the number by which it is sorted."""

    order: int
    message: Json


class _MessageGroup:
    """One message, with the tool messages that follow it.

    The first group has no message. It holds any tool outputs with which the items start.
    """

    def __init__(self, message: Json | None) -> None:
        self._message = message or {}
        self._call_indexes: dict[str, int] = {}
        self._tool_messages: list[_ToolMessage] = []

    def can_take_call(self) -> bool:
        """Tell whether a new call belongs to this message. After a tool output, it belongs to a new response."""
        return self._message.get("role") == "assistant" and not self._tool_messages

    def add_call(self, call: Call) -> None:
        """Add a call to the message's `tool_calls`."""
        calls = self._message.get("tool_calls") or []
        self._call_indexes[call.call_id] = len(calls)
        calls.append(_to_chat_call(call))
        self._message["tool_calls"] = calls

    def add_output(self, output: CallOutput, item_index: int) -> None:
        """Add a tool output. If its call is not in this message, its index among the items gives its order."""
        content = _to_tool_content(output.output, item_index)
        message = {"role": "tool", "tool_call_id": output.call_id, "content": content}
        order = self._call_indexes.get(output.call_id, item_index)
        self._tool_messages.append(_ToolMessage(order, message))

    def messages(self) -> list[Json]:
        """Return the message, and then its tool messages in the order of the calls."""
        messages = []
        if self._message:
            messages.append(self._message)
        for tool_message in sorted(self._tool_messages, key=lambda entry: entry.order):
            messages.append(tool_message.message)
        return messages


def _is_part_of_program(item: Item) -> bool:
    caller = getattr(item, "caller", None)
    return item.type in PROGRAM_ITEM_TYPES or bool(getattr(caller, "caller_id", None))


def _to_chat_message(message: Message) -> Json:
    if isinstance(message, ChatMessage):
        return without(message.model_dump(exclude_unset=True), "type")
    return {"role": message.role, "content": message.text}


def _to_chat_call(call: Call) -> Json:
    call_type = _FUNCTION_CALL if isinstance(call, FunctionCall) else _CUSTOM_CALL
    fields = call.model_dump(exclude_unset=True)
    extra_fields = fields.get("chat", {})
    extra_nested = extra_fields.get(call_type.chat_type, {})
    nested = {"name": call.name, call_type.payload_field: fields[call_type.payload_field], **extra_nested}
    return {"id": call.call_id, "type": call_type.chat_type, **extra_fields, call_type.chat_type: nested}


def _to_tool_content(output: str | list[Json], item_index: int) -> str | list[Json]:
    if isinstance(output, str):
        return output
    if any(part.get("type") != "input_text" for part in output):
        raise ParseError(f"items[{item_index}]: a Chat Completions tool message holds text only, not images or files")
    return [{"type": "text", "text": part["text"]} for part in output]


# Tools


def to_tools(tools: Iterable[AnyTool]) -> list[Any]:
    """Return the `tools` for a Chat Completions request.

    That API has no `allowed_callers`, `output_schema` or tool search, so those are left out, and a deferred tool is
    sent like any other. Raises ValueError for a namespace, and for a tool that only programs may call.
    """
    chat_tools = []
    for definition in checked_definitions(tools):
        tool_type = definition.get("type")
        if tool_type == "namespace":
            name = definition.get("name")
            raise ValueError(f"tools: Chat Completions has no namespaces, such as {name!r}. Use the Responses API")
        if tool_type == HOSTED_TOOL_TYPE or not allows_caller(definition, "direct"):
            raise ValueError(f"tools: {definition.get('name', HOSTED_TOOL_TYPE)} is for programs only, and {_NO_PTC}")

        is_hosted_search = tool_type == SEARCH_TOOL_TYPE and definition.get("execution") != "client"
        if tool_type in ("function", "custom") and "name" in definition:
            chat_tools.append(_to_chat_definition(definition))
        elif not is_hosted_search:
            chat_tools.append(definition)  # it is in Chat's form already, or of a type that we do not know
    return chat_tools


def _to_chat_definition(definition: Json) -> Json:
    """Return a Responses definition in Chat's form, which nests the fields under the tool's type."""
    nested = without(definition, "type", "allowed_callers", "output_schema", "defer_loading")
    text_format = nested.get("format")
    if isinstance(text_format, dict) and "definition" in text_format:
        nested["format"] = {"type": "grammar", "grammar": without(text_format, "type")}
    tool_type = definition["type"]
    return {"type": tool_type, tool_type: nested}
