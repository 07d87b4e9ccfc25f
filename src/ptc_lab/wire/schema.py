"""JSON Schemas for tools: find mistakes early, and meet strict mode."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Literal

from pydantic import TypeAdapter

from .values import Json

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_BELONGS_TO = {"items": "array", "properties": "object", "required": "object", "additionalProperties": "object"}
_NOT_STRICT = ("oneOf", "allOf", "not", "if", "patternProperties", "dependentRequired", "prefixItems")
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


def _types(node: Json) -> list[str]:
    kind = node.get("type", [])
    return kind if isinstance(kind, list) else [kind]


def _resolve(reference: object, root: Json) -> Any:
    node: Any = root if str(reference).startswith("#") else None
    for step in str(reference).split("/")[1:]:
        node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
    return node


def checked(schema: Json, path: str) -> Json:
    """A copy of the schema, or a ValueError for the first thing in it that cannot be meant."""
    for node, at in walk(schema, path):
        types = _types(node)
        if unknown := [kind for kind in types if kind not in _TYPES]:
            raise ValueError(f"{at}.type: {unknown[0]!r} is not one of {', '.join(_TYPES)}")
        for key, kind in _BELONGS_TO.items():
            if key in node and types and kind not in types:
                raise ValueError(f"{at}.{key}: only an {kind} has `{key}`, and this is of type {node['type']!r}")
        if strays := [name for name in node.get("required", ()) if name not in list(node.get("properties", ()))]:
            raise ValueError(f"{at}.required: {strays[0]!r} is not one of the properties")
        if "$ref" in node and _resolve(node["$ref"], schema) is None:
            raise ValueError(f"{at}.$ref: {node['$ref']!r} points at nothing in this schema")
    return deepcopy(schema)


def derive(annotation: Any, mode: Literal["validation", "serialization"]) -> Json:
    """The schema of a Python type, without the titles that pydantic makes up."""
    schema = TypeAdapter(annotation).json_schema(mode=mode)
    if "$ref" in schema:  # a recursive model; the top level has to be the object itself
        schema |= deepcopy(_resolve(schema.pop("$ref"), schema))
    for node, _ in walk(schema, ""):
        for key in ("title", "discriminator", "uniqueItems"):
            node.pop(key, None)
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        if "properties" in node:
            node.setdefault("additionalProperties", False)
    return schema


def require_all(schema: Json) -> Json:
    """Turn each optional property into strict mode's form of one: required, and nullable."""
    schema = deepcopy(schema)
    for node, _ in walk(schema, ""):
        node.pop("default", None)
        if "$ref" in node and len(node) > 1:  # strict mode allows nothing beside a $ref
            node["anyOf"] = [{"$ref": node.pop("$ref")}]
        for name, child in node.get("properties", {}).items():
            if name not in node.get("required", ()):
                note = {"description": child.pop("description")} if "description" in child else {}
                options = child.get("anyOf", [child])
                null = [] if {"type": "null"} in options else [{"type": "null"}]
                node["properties"][name] = {"anyOf": [*options, *null], **note}
        if "properties" in node:
            node["required"] = list(node["properties"])
    return schema


def drop_nulls(value: Any, node: Any, root: Json) -> Any:
    """Undo `require_all` in a value: leave out a null that stands for an optional property, so its default applies."""
    if not isinstance(node, dict):
        return value
    if "$ref" in node:
        return drop_nulls(value, _resolve(node["$ref"], root), root)
    for option in node.get("anyOf", ()):
        branch = _resolve(option["$ref"], root) if "$ref" in option else option
        if _fits(value, branch):
            return drop_nulls(value, branch, root)
    if isinstance(value, list):
        return [drop_nulls(each, node.get("items"), root) for each in value]
    if isinstance(value, dict) and "properties" in node:
        return {
            key: drop_nulls(each, node["properties"].get(key), root)
            for key, each in value.items()
            if each is not None or key in node.get("required", ())
        }
    return value


def _fits(value: Any, branch: Json) -> bool:
    if isinstance(value, dict) and "properties" in branch:
        fields = branch["properties"]
        return all(key in fields and fields[key].get("const", each) == each for key, each in value.items())
    return "anyOf" in branch or (isinstance(value, list) and "items" in branch)


def close(schema: Json, path: str) -> None:
    """Fill in `additionalProperties: false` at every depth. Refuse what strict mode would, saying how to mend it."""
    for node, at in walk(schema, path):
        if keys := [key for key in _NOT_STRICT if key in node]:
            raise ValueError(f"{at}: strict mode has no `{keys[0]}`. Use anyOf or plain objects, or pass strict=False")
        if not node.keys() & {"type", "anyOf", "$ref", "enum", "const"}:
            raise ValueError(f"{at}: strict mode needs a `type` here. Give it one, or pass strict=False")
        if "array" in _types(node) and "items" not in node:
            raise ValueError(f"{at}: strict mode needs an array's `items`. Add them, or pass strict=False")
        if "object" in _types(node):
            if node.setdefault("additionalProperties", False) is not False:
                raise ValueError(f"{at}: strict mode allows no free keys. Name each property, or pass strict=False")
            required = node.setdefault("required", [])
            if optional := [name for name in node.setdefault("properties", {}) if name not in required]:
                raise ValueError(
                    f"{at}.properties.{optional[0]}: strict mode has no optional properties. "
                    "Add it to `required` and 'null' to its type, or pass strict=False"
                )
