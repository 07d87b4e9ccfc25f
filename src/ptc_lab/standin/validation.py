"""The shape of a request, checked once at the door so that the code behind it can trust what it reads."""

from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic_core import from_json
from typing_extensions import TypedDict

from ..wire.errors import explain
from ..wire.formats import CHAT
from ..wire.json_values import Json
from .errors import ours

_strict = with_config(ConfigDict(strict=True))


@_strict
class _Caller(TypedDict):
    type: Literal["direct", "program"]
    caller_id: NotRequired[str | None]


@_strict
class _Listed(TypedDict, total=False):
    """A tool inside an item. An MCP server's have no `type`."""

    type: str
    name: str
    allowed_callers: list[str] | None
    tools: list["_Listed"]


@_strict
class _Item(TypedDict, total=False):
    """Only types are checked here. The contract knows which fields are required, and the API's wording."""

    type: str | None
    id: str | None
    call_id: str | None
    caller: _Caller | None
    name: str | None
    namespace: str | None
    role: str | None
    approval_request_id: str | None
    tools: list[_Listed] | None
    arguments: Any
    code: str | None
    fingerprint: str | None
    result: Any


@_strict
class _Tool(TypedDict, total=False):
    type: Required[str]
    name: str
    allowed_callers: Annotated[list[Literal["direct", "programmatic"]], Field(min_length=1)] | None
    output_schema: Json | None
    defer_loading: bool | None
    server_label: str
    tools: list["_Tool"]


@_strict
class _Common(TypedDict, total=False):
    model: Required[str]
    stream: bool | None
    store: bool | None
    tool_choice: str | Json | None
    parallel_tool_calls: bool | None


@_strict
class _Responses(_Common, total=False):
    input: str | list[_Item]
    tools: list[_Tool] | None
    instructions: str | None
    previous_response_id: str | None
    include: list[str] | None


@_strict
class _Function(TypedDict):
    name: str
    arguments: NotRequired[str]


@_strict
class _Nested(TypedDict):
    type: Literal["function"]
    function: _Function


@_strict
class _ChatCall(_Nested):
    id: str


@_strict
class _ChatMessage(TypedDict, total=False):
    role: Required[str]
    content: str | list[Json] | None
    tool_calls: list[_ChatCall] | None
    tool_call_id: str
    type: str
    id: str | None


@_strict
class _Chat(_Common, total=False):
    messages: Required[Annotated[list[_ChatMessage], Field(min_length=1)]]
    tools: list[_Nested] | None
    stream_options: Json | None


_RESPONSES, _CHAT = TypeAdapter(_Responses), TypeAdapter(_Chat)
_TYPES: dict[str, dict[str, type | tuple[type, ...]]] = {
    "function_call": {"arguments": str},
    "custom_tool_call": {"input": str},
    "function_call_output": {"output": (str, list)},
    "custom_tool_call_output": {"output": (str, list)},
    "message": {"content": (str, list)},
}


def _read(body: bytes, shape: TypeAdapter[Any]) -> Json:
    try:
        request: Json = from_json(body, allow_inf_nan=False)
        shape.validate_python(request)
    except ValidationError as error:
        raise ours(explain(error, "request")) from None
    except ValueError as error:
        raise ours(f"the body is not JSON of at most 200 levels: {error}") from None
    return request


def read_responses(body: bytes) -> Json:
    request = _read(body, _RESPONSES)
    if "messages" in request:
        raise ours("`messages` belongs to /v1/chat/completions; here the conversation is `input`", param="messages")
    if not request.get("input") and not request.get("previous_response_id"):
        raise ours("the request needs an `input`", param="input")
    for name in ("conversation", "background"):
        if request.get(name):
            raise ours(f"`{name}` is not imitated", param=name)
    for index, item in enumerate(request["input"] if isinstance(request.get("input"), list) else ()):
        for name, shape in _TYPES.get(item.get("type") or "message", {}).items():
            if item.get(name) is not None and not isinstance(item[name], shape):
                raise ours(f"input[{index}].{name} has the wrong type", param=f"input[{index}].{name}")
    return request


def read_chat(body: bytes) -> Json:
    request = _read(body, _CHAT)
    if any("allowed_callers" in each for each in CHAT.tools(request)):
        raise ours("Chat Completions has no allowed_callers; use /v1/responses for PTC", param="tools")
    return request
