"""JSON Schemas for tools: derive them from types, and find mistakes early."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Literal

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from .json_values import Json

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_BELONGS_TO = {"items": "array", "properties": "object", "required": "object", "additionalProperties": "object"}
_LOOKAROUND = re.compile(r"\(\?<?[=!]")
_LITERALS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]")  # an escaped character, or a class of characters
_SHAPES = {"properties": dict, "$defs": dict, "definitions": dict, "required": list, "enum": list}
_SHAPES |= dict.fromkeys(("anyOf", "oneOf", "allOf", "prefixItems"), list)


def walk(node: Any, path: str) -> Iterator[tuple[Json, str]]:
    """Every schema in a schema, parents first, each with its path."""
    if isinstance(node, bool):
        return
    if not isinstance(node, dict):
        raise ValueError(f"{path}: a schema is an object, such as {{'type': 'string'}}")
    for key, shape in _SHAPES.items():
        if not isinstance(node.get(key, shape()), shape):
            raise ValueError(f"{path}.{key}: expected a {shape.__name__}")
    yield node, path
    for key in ("properties", "$defs", "definitions"):
        for name, child in node.get(key, {}).items():
            yield from walk(child, f"{path}.{key}.{name}")
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for index, child in enumerate(node.get(key, ())):
            yield from walk(child, f"{path}.{key}[{index}]")
    for key in ("items", "additionalProperties"):
        if key in node:
            yield from walk(node[key], f"{path}.{key}")


def types_of(node: Json) -> list[str]:
    kind = node.get("type", [])
    return kind if isinstance(kind, list) else [kind]


def has_lookaround(node: Json) -> bool:
    """Return whether a schema's `pattern` looks ahead or behind, which the API's regex engine cannot do."""
    syntax = _LITERALS.sub("x", str(node.get("pattern", "")))
    return _LOOKAROUND.search(syntax) is not None


def resolve(reference: object, root: Json) -> Any:
    node: Any = root if str(reference).startswith("#") else None
    for step in str(reference).split("/")[1:]:
        node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
    return node


def checked(schema: Json, path: str) -> Json:
    """A copy of the schema, or a ValueError for the first thing in it that cannot be meant."""
    for node, at in walk(schema, path):
        types = types_of(node)
        if unknown := [kind for kind in types if kind not in _TYPES]:
            raise ValueError(f"{at}.type: {unknown[0]!r} is not one of {', '.join(_TYPES)}")
        for key, kind in _BELONGS_TO.items():
            if key in node and types and kind not in types:
                raise ValueError(f"{at}.{key}: only an {kind} has `{key}`, and this is of type {node['type']!r}")
        if strays := [name for name in node.get("required", ()) if name not in list(node.get("properties", ()))]:
            raise ValueError(f"{at}.required: {strays[0]!r} is not one of the properties")
        if "$ref" in node and resolve(node["$ref"], schema) is None:
            raise ValueError(f"{at}.$ref: {node['$ref']!r} points at nothing in this schema")
    return deepcopy(schema)


def derive(
    annotation: Any,
    mode: Literal["validation", "serialization"],
    generator: type[GenerateJsonSchema] = GenerateJsonSchema,
) -> Json:
    """The schema of a Python type, without the titles that pydantic makes up."""
    schema = TypeAdapter(annotation).json_schema(mode=mode, schema_generator=generator)
    if "$ref" in schema:  # a recursive model; the top level has to be the object itself
        schema |= deepcopy(resolve(schema.pop("$ref"), schema))
    for node, _ in walk(schema, ""):
        for key in ("title", "discriminator", "uniqueItems"):
            node.pop(key, None)
        if has_lookaround(node):
            del node["pattern"]
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        if "properties" in node:
            node.setdefault("additionalProperties", False)
    return schema
