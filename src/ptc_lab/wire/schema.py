"""Work with the JSON Schemas of tools: derive one from a Python type, check a handwritten one, and walk through one.

A schema holds other schemas, for example one for each property. Here each of them is called a node.
"""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from .json_values import Json

_JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_TYPE_FOR_KEYWORD = {"items": "array", "properties": "object", "required": "object", "additionalProperties": "object"}
"""The keywords that make sense for only one type of value."""

_KEYWORDS_WITH_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_KEYWORDS_WITH_LISTED_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
_KEYWORDS_WITH_ONE_SCHEMA = ("items", "additionalProperties")
_KEYWORDS_WITH_LISTS = ("required", "enum", *_KEYWORDS_WITH_LISTED_SCHEMAS)

_LOOKAROUND = re.compile(r"\(\?<?[=!]")
_ESCAPE_OR_CHARACTER_CLASS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]")


class SchemaNode(NamedTuple):
    """A schema inside a larger one, with a path for error messages, such as `input_schema.properties.sku`."""

    schema: Json
    path: str


def walk(schema: Any, path: str) -> Iterator[SchemaNode]:
    """Yield a schema and every schema inside it, parents first. Raise ValueError at anything that is not a schema.

    A node's children are looked up after the node is yielded, so the caller may change it.
    """
    if isinstance(schema, bool):
        return  # true and false are schemas too, with nothing inside
    _check_shape(schema, path)
    yield SchemaNode(schema, path)

    for keyword in _KEYWORDS_WITH_NAMED_SCHEMAS:
        for name, child in schema.get(keyword, {}).items():
            yield from walk(child, f"{path}.{keyword}.{name}")
    for keyword in _KEYWORDS_WITH_LISTED_SCHEMAS:
        for index, child in enumerate(schema.get(keyword, ())):
            yield from walk(child, f"{path}.{keyword}[{index}]")
    for keyword in _KEYWORDS_WITH_ONE_SCHEMA:
        if keyword in schema:
            yield from walk(schema[keyword], f"{path}.{keyword}")


def subschemas(schema: Json) -> Iterator[Json]:
    """Yield what `walk` does, without the paths."""
    for node in walk(schema, ""):
        yield node.schema


def _check_shape(node: object, path: str) -> None:
    if not isinstance(node, dict):
        raise ValueError(f"{path}: a schema is an object, such as {{'type': 'string'}}")
    for keyword in _KEYWORDS_WITH_NAMED_SCHEMAS:
        if keyword in node and not isinstance(node[keyword], dict):
            raise ValueError(f"{path}.{keyword}: expected a dict")
    for keyword in _KEYWORDS_WITH_LISTS:
        if keyword in node and not isinstance(node[keyword], list):
            raise ValueError(f"{path}.{keyword}: expected a list")


def types_of(node: Json) -> list[str]:
    """Return a schema's `type` as a list, which is empty if it has no `type`."""
    declared = node.get("type", [])
    if isinstance(declared, list):
        return declared
    return [declared]


def has_lookaround(node: Json) -> bool:
    """Tell whether a schema's `pattern` looks ahead or behind, which the API's regex engine cannot do."""
    pattern = str(node.get("pattern", ""))
    # In `\(?=` and `[(?!]`, the same characters are only text to match.
    without_literals = _ESCAPE_OR_CHARACTER_CLASS.sub("x", pattern)
    return _LOOKAROUND.search(without_literals) is not None


def resolve_ref(reference: object, root: Json) -> Any:
    """Return what a `$ref` such as "#/$defs/Box" points at, or None if it points at nothing inside `root`."""
    pointer = str(reference)
    if not pointer.startswith("#"):
        return None
    node: Any = root
    for step in pointer.split("/")[1:]:
        if not isinstance(node, dict):
            return None
        key = step.replace("~1", "/").replace("~0", "~")  # the two escapes of JSON Pointer (RFC 6901)
        node = node.get(key)
    return node


def checked_copy(schema: Json, path: str) -> Json:
    """Return a copy of a handwritten schema. Raise ValueError for the first mistake in it, such as an unknown type."""
    for node, node_path in walk(schema, path):
        _check_types(node, node_path)
        _check_required(node, node_path)
        if "$ref" in node and resolve_ref(node["$ref"], schema) is None:
            raise ValueError(f"{node_path}.$ref: {node['$ref']!r} points at nothing in this schema")
    return deepcopy(schema)


def _check_types(node: Json, path: str) -> None:
    types = types_of(node)
    for type_name in types:
        if type_name not in _JSON_TYPES:
            raise ValueError(f"{path}.type: {type_name!r} is not one of {', '.join(_JSON_TYPES)}")
    for keyword, needed_type in _TYPE_FOR_KEYWORD.items():
        if keyword in node and types and needed_type not in types:
            raise ValueError(
                f"{path}.{keyword}: only an {needed_type} has `{keyword}`, and this is of type {node['type']!r}"
            )


def _check_required(node: Json, path: str) -> None:
    property_names = list(node.get("properties", ()))  # a list, since a wrong entry of `required` may not be hashable
    for name in node.get("required", ()):
        if name not in property_names:
            raise ValueError(f"{path}.required: {name!r} is not one of the properties")


def from_type(
    annotation: Any,
    mode: Literal["validation", "serialization"],
    generator: type[GenerateJsonSchema] = GenerateJsonSchema,
) -> Json:
    """Return the schema of a Python type, without the keywords that the API refuses or the model does not need.

    The mode is "validation" for a tool's arguments, and "serialization" for its result.
    """
    schema = TypeAdapter(annotation).json_schema(mode=mode, schema_generator=generator)
    if "$ref" in schema:
        # Pydantic writes a recursive model as a reference, but the API needs the object itself at the top.
        model_schema = resolve_ref(schema.pop("$ref"), schema)
        schema |= deepcopy(model_schema)

    for node in subschemas(schema):
        for keyword in ("title", "discriminator", "uniqueItems"):
            node.pop(keyword, None)
        if has_lookaround(node):
            del node["pattern"]
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        if "properties" in node:
            node.setdefault("additionalProperties", False)
    return schema
