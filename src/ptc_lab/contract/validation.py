"""The shapes of requests, responses and exchanges, and the functions that check a value against them.

Input is checked once, where it comes in, so that the code after that can trust the types that it reads. The shapes
are lenient: they name only the fields that we read, and most of those may be absent or null. Which fields the API
requires is for the rules to say.
"""

from functools import cache
from typing import Any, Required

from pydantic import FiniteFloat, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from ..wire.errors import describe_validation_error
from ..wire.formats import CHAT, RESPONSES, Format, format_of
from ..wire.json_values import Json

# Responses


class _ToolFields(TypedDict, total=False):
    type: str | None
    name: str | None
    allowed_callers: list[str] | None


class _Tool(_ToolFields, total=False):
    tools: list[_ToolFields] | None  # the members of a namespace


class _Caller(TypedDict, total=False):
    type: str | None
    caller_id: str | None


class _Item(TypedDict, total=False):
    type: str | None
    id: str | None
    call_id: str | None
    name: str | None
    namespace: str | None
    role: str | None
    approval_request_id: str | None
    caller: _Caller | None
    tools: list[_Tool] | None


class _ResponsesRequest(TypedDict, total=False):
    input: str | list[_Item] | None
    tools: list[_Tool] | None
    previous_response_id: str | None


class _ResponsesResponse(TypedDict, total=False):
    id: str | None
    status: str | None
    output: Required[list[_Item]]


# Chat Completions. Its messages and calls are converted to items, so their fields must have an item's types.


class _ChatTool(_ToolFields, total=False):
    function: _Tool | None
    custom: _Tool | None
    tools: list[_Tool] | None


class _ChatCall(_Item, total=False):
    function: _Item | None
    custom: _Item | None
    allowed_callers: list[str] | None


class _ChatMessage(_Item, total=False):
    tool_call_id: str | None
    tool_calls: list[_ChatCall] | None


class _ChatRequest(TypedDict, total=False):
    messages: Required[list[_ChatMessage]]
    tools: list[_ChatTool] | None
    previous_response_id: str | None


class _ChatChoice(TypedDict):
    message: _ChatMessage


class _ChatResponse(TypedDict, total=False):
    id: str | None
    status: str | None
    choices: Required[list[_ChatChoice]]


# Transcripts


class _Exchange(TypedDict, total=False):
    status: int | None
    damage: str | None
    retry_count: int | None
    started_at: FiniteFloat | None
    ended_at: FiniteFloat | None
    withheld_response_id: str | None
    request: dict[Any, Any] | None
    response: dict[Any, Any] | None


class _StreamedItem(TypedDict, total=False):
    id: str | None


class _Event(TypedDict, total=False):
    item: _StreamedItem | None


REQUEST_SHAPES: dict[Format, type] = {RESPONSES: _ResponsesRequest, CHAT: _ChatRequest}
_RESPONSE_SHAPES: dict[Format, type] = {RESPONSES: _ResponsesResponse, CHAT: _ChatResponse}
_CONVERSATION_FIELDS = ("input", "messages", "previous_response_id", "prompt", "conversation", "generate")
"""A request has at least one of these. One with `generate` is a socket's warm-up, which needs no input."""


def request_problem(request: Json) -> str | None:
    """Return what is wrong with the shape of a request in either format, or None."""
    if request.keys().isdisjoint(_CONVERSATION_FIELDS):
        return "the request has no `input` and no `messages`"
    return shape_problem(request, REQUEST_SHAPES[format_of(request)], "request")


def response_problem(response: Json) -> str | None:
    """Return what is wrong with the shape of a response in either format, or None."""
    return shape_problem(response, _RESPONSE_SHAPES[format_of(response)], "response")


def exchange_problem(exchange: object) -> str | None:
    """Return what is wrong with an exchange's own fields, or None. This does not look into its request or response."""
    return shape_problem(exchange, _Exchange, "")


def events_problem(events: object) -> str | None:
    """Return what is wrong with the shape of a stream's events, or None."""
    return shape_problem(events, list[_Event], "events")


def shape_problem(value: object, shape: type, name: str) -> str | None:
    """Return where and why a value does not have a shape, or None if it has. The path starts with `name`."""
    try:
        _adapter(shape).validator.validate_python(value, strict=True)
    except ValidationError as error:
        return describe_validation_error(error, name).lstrip(": ")
    return None


@cache
def _adapter(shape: type) -> TypeAdapter[Any]:
    """Build a shape's validator on first use, which keeps `import ptc_lab` fast."""
    return TypeAdapter(shape)
