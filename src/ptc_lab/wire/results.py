"""Turn the value that a tool returned into the `output` field of a tool output."""

from contextlib import suppress
from enum import Enum
from typing import Any, Protocol

from pydantic import TypeAdapter

from .json_values import Json, dumps, escape_surrogates, is_json
from .schema import from_type, subschemas

_CONTENT_FIELDS = {
    "input_text": ("text",),
    "input_image": ("image_url", "file_id"),
    "input_file": ("file_id", "file_data", "file_url"),
}
"""For each type of content part, the fields of which it must have at least one."""


class _NeverMatches(Enum):
    """A type that no result has. Adding it to another type makes a union that takes the same values."""

    UNUSED = 0


class ResultType:
    """The Python type of a tool's results. It gives the `output_schema`, and writes values so that they match it."""

    def __init__(self, annotation: Any) -> None:
        self.schema = from_type(annotation, "serialization")
        self._validator = TypeAdapter(annotation).validator
        # Pydantic refuses a value of another shape only inside a union. Elsewhere it silently drops unknown fields.
        self._serializer = TypeAdapter(annotation | _NeverMatches).serializer
        self._describes_values = _describes_values(self.schema)

    def serialize(self, value: object) -> object:
        """Return a value in the form that the schema describes.

        A value of another type is converted if possible, such as a dict with a model's fields. If that is not
        possible, as for `{"error": ...}`, it is returned unchanged.
        """
        if not self._describes_values:
            return value  # pydantic would write a Decimal as a string, though the schema does not ask for that

        # A type's own serializers and validators may raise anything for a value that they do not expect.
        with suppress(Exception):
            serialized = self._to_json_value(value)
            # A custom serializer, such as `str`, may take a dict that was never meant for it.
            is_mangled_dict = isinstance(value, dict) and not isinstance(serialized, dict)
            if not is_mangled_dict:
                return serialized
        with suppress(Exception):
            converted = self._validator.validate_python(value, strict=False, extra="forbid", by_name=True)
            return self._to_json_value(converted)
        return value

    def _to_json_value(self, value: object) -> object:
        return self._serializer.to_python(value, mode="json", by_alias=True, warnings="error")


def _describes_values(schema: Json) -> bool:
    """Tell whether a schema says more than that the result is some dict or some list."""
    for node in subschemas(schema):
        if "properties" in node or node.get("type") in ("string", "number", "integer", "boolean"):
            return True
    return False


class HasOutputSchema(Protocol):
    """What `Call.result` needs to know about a tool. Every `FunctionTool` and `CustomTool` fits."""

    @property
    def output_schema(self) -> Json | None:
        """The JSON Schema of the tool's results, if it has one."""

    @property
    def result_type(self) -> ResultType | None:
        """The Python type from which that schema was derived, if any."""


def encode_result(value: object, tool: HasOutputSchema | None) -> str | list[Json]:
    """Return a tool's result as text, or as a list of content parts. With an `output_schema`, the text is JSON."""
    if tool is not None and tool.output_schema is not None:
        return _encode_with_schema(value, tool.output_schema, tool.result_type)
    if isinstance(value, str):
        return escape_surrogates(value)
    if isinstance(value, list) and value and all(map(_is_content_part, value)):
        return [_encode_content_part(part) for part in value]
    return dumps(value)


def _encode_with_schema(value: object, schema: Json, result_type: ResultType | None) -> str:
    if isinstance(value, str) and _is_already_json(value, schema):
        return escape_surrogates(value)  # the tool called json.dumps itself, so the text must not be quoted again
    if result_type is not None:
        value = result_type.serialize(value)
    return dumps(value)


def _is_already_json(text: str, schema: Json) -> bool:
    """Tell whether a text is the JSON for an object or an array, and the schema asks for that same type."""
    if schema.get("type") == "object":
        opening_bracket = "{"
    elif schema.get("type") == "array":
        opening_bracket = "["
    else:
        return False
    return text.lstrip().startswith(opening_bracket) and is_json(text)


def _is_content_part(value: object) -> bool:
    """Tell whether a value is a text, image or file part. A row of data that merely has a `type` is not."""
    if not isinstance(value, dict):
        return False
    content_fields = _CONTENT_FIELDS.get(str(value.get("type")), ())
    return any(isinstance(value.get(field), str) for field in content_fields)


def _encode_content_part(part: Json) -> Json:
    encoded = dict(part)
    for key, value in part.items():
        if isinstance(value, str):
            encoded[key] = escape_surrogates(value)
    return encoded
