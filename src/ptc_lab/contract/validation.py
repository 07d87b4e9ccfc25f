"""The types that the contract relies on, checked once at the door. Any error behind it is ours, and not the file's."""

from pydantic_core import SchemaValidator, ValidationError
from pydantic_core import core_schema as core

from ..wire.errors import explain
from ..wire.formats import CHAT, RESPONSES, format_of
from ..wire.json_values import Json


def _object(*required: str, **fields: core.CoreSchema) -> core.CoreSchema:
    """A field that is not required may be absent or null. Other fields pass unseen."""
    typed = {
        name: core.typed_dict_field(each if name in required else core.nullable_schema(each), required=name in required)
        for name, each in fields.items()
    }
    return core.typed_dict_schema(typed, strict=True)


def _list(each: core.CoreSchema) -> core.CoreSchema:
    return core.list_schema(each, strict=True)


_TEXT = core.str_schema(strict=True)
_TOOL_FIELDS = {"type": _TEXT, "name": _TEXT, "allowed_callers": _list(_TEXT)}
_TOOL = _object(**_TOOL_FIELDS, tools=_list(_object(**_TOOL_FIELDS)))
_FIELDS: dict[str, core.CoreSchema] = dict.fromkeys(
    ("type", "id", "call_id", "name", "namespace", "role", "approval_request_id"), _TEXT
)
_FIELDS |= {"caller": _object(type=_TEXT, caller_id=_TEXT), "tools": _list(_TOOL)}
_ITEM = _object(**_FIELDS)
_NESTED = _object(**_FIELDS, function=_ITEM, custom=_ITEM, allowed_callers=_list(_TEXT))
_MESSAGE = _object(**_FIELDS, tool_call_id=_TEXT, tool_calls=_list(_NESTED))

_EXCHANGE = _object(status=core.int_schema(strict=True), damage=_TEXT, request=_object(), response=_object())
_REQUESTS = {
    RESPONSES: _object(
        input=core.union_schema([_TEXT, _list(_ITEM)], mode="left_to_right"),
        tools=_list(_TOOL),
        previous_response_id=_TEXT,
    ),
    CHAT: _object(
        "messages",
        messages=_list(_MESSAGE),
        tools=_list(_object(**_TOOL_FIELDS, function=_TOOL, custom=_TOOL, tools=_list(_TOOL))),
        previous_response_id=_TEXT,
    ),
}
_RESPONSES = {
    RESPONSES: _object("output", id=_TEXT, status=_TEXT, output=_list(_ITEM)),
    CHAT: _object("choices", id=_TEXT, status=_TEXT, choices=_list(_object("message", message=_MESSAGE))),
}


class _Shape:
    def __init__(self, place: str, schema: core.CoreSchema) -> None:
        self._place, self._validator = place, SchemaValidator(schema)

    def fault(self, value: object) -> str | None:
        """The place and the cause, if the value is not of this shape."""
        try:
            self._validator.validate_python(value)
        except ValidationError as error:
            return explain(error, self._place).lstrip(": ")
        return None


exchange_fault = _Shape("", _EXCHANGE).fault
events_fault = _Shape("events", _list(_object(item=_object(id=_TEXT)))).fault
_REQUEST = {wire: _Shape("request", each) for wire, each in _REQUESTS.items()}
_RESPONSE = {wire: _Shape("response", each) for wire, each in _RESPONSES.items()}


def request_fault(request: Json) -> str | None:
    if request.keys().isdisjoint(("input", "messages", "previous_response_id", "prompt", "conversation")):
        return "the request has no `input` and no `messages`"
    return _REQUEST[format_of(request)].fault(request)


def response_fault(response: Json) -> str | None:
    return _RESPONSE[format_of(response)].fault(response)
