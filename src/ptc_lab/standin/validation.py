"""Parses a request's body, and refuses a request that is malformed or that the stand-in does not imitate.

A request must have the shape that `contract.validation` describes. The strict shapes here add what the stand-in needs
beyond that: fields that must be present or must not be null, fixed sets of values, and fields that only it reads.
"""

from typing import Annotated, Literal, NotRequired, Required

from pydantic import Field
from pydantic_core import from_json
from typing_extensions import TypedDict

from ..contract.validation import REQUEST_SHAPES, shape_problem
from ..wire.formats import CHAT, RESPONSES, Format
from ..wire.json_values import Json
from .errors import stand_in_refusal


class _CommonRequestFields(TypedDict, total=False):
    """The fields that both formats have."""

    model: Required[str]
    stream: bool | None
    store: bool | None
    tool_choice: str | Json | None
    parallel_tool_calls: bool | None


class _StrictCaller(TypedDict):
    type: Literal["direct", "program"]


class _StrictToolInItem(TypedDict, total=False):
    """A tool that an item lists, at any depth. Those of an MCP server have no `type`."""

    type: str
    name: str
    allowed_callers: list[str] | None
    tools: list["_StrictToolInItem"]


class _StrictItem(TypedDict, total=False):
    """No field is required here. The contract's rules know which ones are, and how the API words its error."""

    caller: _StrictCaller | None
    tools: list[_StrictToolInItem] | None
    code: str | None
    fingerprint: str | None


class _StrictTool(TypedDict, total=False):
    type: Required[str]
    name: str
    allowed_callers: Annotated[list[Literal["direct", "programmatic"]], Field(min_length=1)] | None
    output_schema: Json | None
    defer_loading: bool | None
    server_label: str
    tools: list["_StrictTool"]


class _StrictResponsesRequest(_CommonRequestFields, total=False):
    input: str | list[_StrictItem]
    tools: list[_StrictTool] | None
    instructions: str | None
    include: list[str] | None


class _StrictChatFunction(TypedDict):
    name: str
    arguments: NotRequired[str]


class _StrictChatTool(TypedDict):
    type: Literal["function"]
    function: _StrictChatFunction


class _StrictChatCall(_StrictChatTool):
    id: str


class _StrictChatMessage(TypedDict, total=False):
    role: Required[str]
    content: str | list[Json] | None
    tool_calls: list[_StrictChatCall] | None
    tool_call_id: str
    type: str


class _StrictChatRequest(_CommonRequestFields, total=False):
    messages: Required[Annotated[list[_StrictChatMessage], Field(min_length=1)]]
    tools: list[_StrictChatTool] | None
    stream_options: Json | None


_FIELD_TYPES_BY_ITEM_TYPE: dict[str, dict[str, type | tuple[type, ...]]] = {
    "function_call": {"arguments": str},
    "custom_tool_call": {"input": str},
    "function_call_output": {"output": (str, list)},
    "custom_tool_call_output": {"output": (str, list)},
    "message": {"content": (str, list)},
}
"""For each type of item, the Python types that its main field may have. The shapes above cannot express this."""


def parse_responses_request(body: bytes, *, needs_input: bool = True) -> Json:
    """Return the Responses request in a body, or raise a Refusal."""
    request = _parse_body(body, RESPONSES, _StrictResponsesRequest)
    if CHAT.history_key in request:
        raise stand_in_refusal(
            "`messages` belongs to /v1/chat/completions; here the conversation is `input`", param="messages"
        )
    if needs_input and not request.get("input") and not request.get("previous_response_id"):
        raise stand_in_refusal("the request needs an `input`", param="input")
    for name in ("conversation", "background"):
        if request.get(name):
            raise stand_in_refusal(f"`{name}` is not imitated", param=name)
    if isinstance(request.get("input"), list):
        _check_field_types(request["input"])
    return request


def parse_chat_request(body: bytes) -> Json:
    """Return the Chat Completions request in a body, or raise a Refusal."""
    request = _parse_body(body, CHAT, _StrictChatRequest)
    if any("allowed_callers" in tool for tool in CHAT.tools(request)):
        raise stand_in_refusal("Chat Completions has no allowed_callers; use /v1/responses for PTC", param="tools")
    return request


def _parse_body(body: bytes, request_format: Format, strict_shape: type) -> Json:
    """Parse a body as JSON, and check that it has both the strict shape and the format's own shape."""
    try:
        request: Json = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise stand_in_refusal(f"the body is not JSON of at most 200 levels: {error}") from None
    # The strict shape goes first because its errors say more, such as which values a field can have.
    for shape in (strict_shape, REQUEST_SHAPES[request_format]):
        problem = shape_problem(request, shape, "request")
        if problem:
            raise stand_in_refusal(problem)
    return request


def _check_field_types(items: list[Json]) -> None:
    for index, item in enumerate(items):
        item_type = item.get("type") or "message"
        field_types = _FIELD_TYPES_BY_ITEM_TYPE.get(item_type, {})
        for name, expected_type in field_types.items():
            value = item.get(name)
            if value is not None and not isinstance(value, expected_type):
                param = f"input[{index}].{name}"
                raise stand_in_refusal(f"{param} has the wrong type", param=param)
