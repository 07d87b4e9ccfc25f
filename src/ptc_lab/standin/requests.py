"""The shape of a request, checked once at the door so that the code behind it can trust what it reads."""

from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic_core import from_json
from typing_extensions import TypedDict

from ..wire.errors import explain
from ..wire.values import Json
from .refusals import ours

_strict = with_config(ConfigDict(strict=True))
CallId = Annotated[str, Field(min_length=1, max_length=64)]
Text = Annotated[str, Field(max_length=10_485_760)]


@_strict
class _Caller(TypedDict):
    type: Literal["direct", "program"]
    caller_id: NotRequired[CallId | None]


@_strict
class _Item(TypedDict, total=False):
    type: str | None
    id: str | None
    call_id: CallId | None
    caller: _Caller | None
    name: str | None
    namespace: str | None
    role: str
    arguments: Any
    code: Text | None
    fingerprint: Text | None
    result: Any


@_strict
class _Tool(TypedDict, total=False):
    type: Required[str]
    name: str
    allowed_callers: Annotated[list[Literal["direct", "programmatic"]], Field(min_length=1)] | None
    output_schema: Json | None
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


@_strict
class _Chat(_Common, total=False):
    messages: Required[Annotated[list[_ChatMessage], Field(min_length=1)]]
    tools: list[_Nested] | None
    stream_options: Json | None


_SHAPES: dict[bool, TypeAdapter[Any]] = {False: TypeAdapter(_Responses), True: TypeAdapter(_Chat)}

# A program's own fields are left to `contract`, which knows the real wording.
_NEEDS: dict[str | None, dict[str, type | tuple[type, ...]]] = {
    "function_call": {"call_id": str, "name": str, "arguments": str},
    "custom_tool_call": {"call_id": str, "name": str, "input": str},
    "function_call_output": {"call_id": str, "output": (str, list)},
    "custom_tool_call_output": {"call_id": str, "output": (str, list)},
    "message": {"role": str, "content": (str, list)},
    "item_reference": {"id": str},
}


def read_request(body: bytes, *, chat: bool) -> Json:
    try:
        request: Json = from_json(body, allow_inf_nan=False)
        _SHAPES[chat].validate_python(request)
    except ValidationError as error:
        raise ours(explain(error, "request")) from None
    except ValueError as error:
        raise ours(f"the body is not JSON of at most 200 levels: {error}") from None
    if not chat:
        _check_items(request)
    return request


def _check_items(request: Json) -> None:
    if not request.get("input") and not request.get("previous_response_id"):
        raise ours("the request needs an `input`", param="input")
    for name in ("conversation", "background"):
        if request.get(name):
            raise ours(f"`{name}` is not imitated", param=name)
    for index, item in enumerate(request["input"] if isinstance(request.get("input"), list) else ()):
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        for name, shape in _NEEDS.get(kind, {}).items():
            if not isinstance(item.get(name), shape):
                raise ours(f"input[{index}].{name} is missing or has the wrong type", param=f"input[{index}].{name}")
