"""A tool's return value as the `output` of an output item."""

from contextlib import suppress
from enum import Enum
from typing import Any, Protocol

from pydantic import TypeAdapter

from .json_values import Json, dumps, is_json, sendable
from .schema import derive, walk

# Each kind of content part, and the fields of which it needs one.
_PARTS = {
    "input_text": ("text",),
    "input_image": ("image_url", "file_id"),
    "input_file": ("file_id", "file_data", "file_url"),
}


class _Never(Enum):
    NEVER = 0


class ResultType:
    """A Python type that describes a tool's results. Its schema and its values come from one serializer."""

    def __init__(self, annotation: Any) -> None:
        self.schema = derive(annotation, "serialization")
        self._validator = TypeAdapter(annotation).validator
        # Only inside a union does pydantic refuse a value of another shape. Elsewhere it drops the unknown fields.
        self._serializer = TypeAdapter(annotation | _Never).serializer
        # A bare dict or list promises nothing of its contents, so a Decimal in one stays a number.
        self._bare = not any(
            "properties" in node or node.get("type") in ("string", "number", "integer", "boolean")
            for node, _ in walk(self.schema, "")
        )

    def shaped(self, value: object) -> object:
        """The value as the schema describes it. One that is not of the type, and cannot be made so, stays as it is."""
        if self._bare:
            return value
        with suppress(Exception):  # a type's own serializers and validators may raise anything at a foreign value
            written = self._write(value)
            if isinstance(written, dict) or not isinstance(value, dict):
                return written
        with suppress(Exception):
            return self._write(self._validator.validate_python(value, strict=False, extra="forbid", by_name=True))
        return value

    def _write(self, value: object) -> object:
        return self._serializer.to_python(value, mode="json", by_alias=True, warnings="error")


class Declared(Protocol):
    @property
    def output_schema(self) -> Json | None: ...
    @property
    def result_type(self) -> ResultType | None: ...


def encode_result(value: object, tool: Declared | None) -> str | list[Json]:
    if tool is not None and (schema := tool.output_schema) is not None:
        if isinstance(value, str) and _is_serialized(value, schema):
            return sendable(value)
        return dumps(tool.result_type.shaped(value) if tool.result_type else value)
    if isinstance(value, str):
        return sendable(value)
    if isinstance(value, list) and value and all(map(_is_part, value)):
        return [{key: sendable(each) if isinstance(each, str) else each for key, each in row.items()} for row in value]
    return dumps(value)


def _is_serialized(text: str, schema: Json) -> bool:
    """A tool that already serialized the object that its schema promises must not be quoted a second time."""
    return text.lstrip()[:1] == {"object": "{", "array": "["}.get(str(schema.get("type"))) and is_json(text)


def _is_part(row: object) -> bool:
    return isinstance(row, dict) and any(isinstance(row.get(key), str) for key in _PARTS.get(str(row.get("type")), ()))
