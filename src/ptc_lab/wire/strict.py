"""Strict mode, in which the API guarantees that the model's arguments match a tool's schema.

Strict mode takes only a subset of JSON Schema. This module finds what the API would refuse in a schema, and adapts a
schema that was derived from a Python type so that it fits the subset.
"""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

from .json_values import Json
from .schema import SchemaNode, has_lookaround, subschemas, types_of, walk

STRING_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
"""The values that a string's `format` may have."""

# These limits are for the whole schema.
MAX_ENUM_VALUES = 1_000
MAX_PROPERTIES = 5_000
MAX_CHARACTERS = 120_000
MAX_DEPTH = 10

# One enum with more values than the first number may have at most this many characters.
LARGE_ENUM_VALUES = 250
MAX_LARGE_ENUM_CHARACTERS = 15_000

_UNSUPPORTED_KEYWORDS = (
    "oneOf", "allOf", "not", "if", "then", "else", "patternProperties", "dependentRequired", "dependentSchemas",
    "prefixItems",
)  # fmt: skip
_KEYWORDS_THAT_GIVE_A_TYPE = frozenset({"type", "anyOf", "$ref", "enum", "const"})
_ANNOTATION_KEYWORDS = (
    "default", "examples", "deprecated", "readOnly", "writeOnly", "contentEncoding", "contentMediaType",
    "contentSchema",
)  # fmt: skip
"""Keywords that only describe a value. A schema allows the same values without them."""


# Finding what the API would refuse


def first_strict_problem(schema: Json, path: str) -> str | None:
    """Return the first reason why strict mode would refuse a tool's parameters, or None if it would take them.

    This does not raise, even if the parameters are not a schema at all.
    """
    try:
        return next(_problems(schema, path), None)
    except ValueError as error:
        return str(error)
    except RecursionError:
        return f"{path}: nested too deeply"


def forbid_extra_keys(schema: Json, path: str) -> Json:
    """Return a copy in which every object has `additionalProperties: false`, as strict mode requires.

    Raises ValueError if strict mode would still refuse the copy.
    """
    schema = deepcopy(schema)
    for node, _ in walk(schema, path):
        if "object" in types_of(node):
            node.setdefault("additionalProperties", False)
            node.setdefault("required", [])
            node.setdefault("properties", {})
    problem = next(_problems(schema, path), None)
    if problem:
        raise ValueError(f"{problem}, or pass strict=False")
    return schema


def _problems(schema: Json, path: str) -> Iterator[str]:
    """Yield each reason to refuse a schema, as "path: cause. Fix". There is no full stop, so a caller can add to it."""
    nodes = list(walk(schema, path))
    if schema.get("type") != "object" or "anyOf" in schema:
        yield f"{path}: strict mode needs one object at the top, never `anyOf`. Put the alternatives in a property"
    for node in nodes:
        yield from _problems_of_node(node.schema, node.path)
    for size in _measure(nodes):
        if size.actual > size.limit:
            yield f"{path}: strict mode allows {size.limit:,} {size.unit}, not {size.actual:,}. Use fewer"


def _problems_of_node(node: Json, path: str) -> Iterator[str]:
    """Yield the problems of one schema, without those of the schemas inside it."""
    types = types_of(node)
    for keyword in _UNSUPPORTED_KEYWORDS:
        if keyword in node:
            yield f"{path}: strict mode has no `{keyword}`. Use `anyOf` or plain objects"
    if _KEYWORDS_THAT_GIVE_A_TYPE.isdisjoint(node):
        yield f"{path}: strict mode needs a `type` here. Add one"
    if "uniqueItems" in node:
        yield f"{path}: strict mode has no `uniqueItems`. Check for duplicates in the tool's code"
    if has_lookaround(node):
        yield f"{path}.pattern: strict mode has no lookahead or lookbehind. Check the pattern in the tool's code"
    if "$ref" in node and len(node) > 1:
        yield f"{path}: strict mode allows nothing beside a `$ref`. Put the `$ref` alone inside an `anyOf`"
    if "array" in types and "items" not in node:
        yield f"{path}: strict mode needs an array's `items`. Add the schema of its elements"
    if "string" in types and _has_unsupported_format(node):
        yield f"{path}.format: strict mode has no format {node['format']!r}. Name the format in the description"
    if _is_enum_too_long(node.get("enum", [])):
        yield (
            f"{path}.enum: strict mode allows {MAX_LARGE_ENUM_CHARACTERS:,} characters in an enum with over "
            f"{LARGE_ENUM_VALUES} values. Use fewer or shorter values"
        )
    if "object" in types:
        yield from _problems_of_object(node, path)


def _problems_of_object(node: Json, path: str) -> Iterator[str]:
    if node.get("additionalProperties") is not False:
        yield (
            f"{path}: strict mode allows no free keys, such as those of a dict. "
            "Name each property and set `additionalProperties` to false"
        )
    required = node.get("required", ())
    for name in node.get("properties", ()):
        if name not in required:
            yield (
                f"{path}.properties.{name}: strict mode has no optional properties. "
                "Add it to `required` and add 'null' to its type"
            )


class _SchemaSize(NamedTuple):
    """One measure of a whole schema's size, with its limit."""

    actual: int
    limit: int
    unit: str


def _measure(nodes: list[SchemaNode]) -> list[_SchemaSize]:
    enum_values = 0
    properties = 0
    depth = 0
    names_and_values: list[object] = []
    for node, path in nodes:
        enum_values += len(node.get("enum", ()))
        properties += len(node.get("properties", ()))
        depth = max(depth, path.count(".properties."))
        for keyword in ("enum", "properties", "$defs"):
            names_and_values.extend(node.get(keyword, ()))
        names_and_values.append(node.get("const"))
    return [
        _SchemaSize(enum_values, MAX_ENUM_VALUES, "enum values"),
        _SchemaSize(properties, MAX_PROPERTIES, "properties"),
        _SchemaSize(_count_characters(names_and_values), MAX_CHARACTERS, "characters in names and values"),
        _SchemaSize(depth, MAX_DEPTH, "levels of objects"),
    ]


def _count_characters(values: list[object]) -> int:
    return sum(len(value) for value in values if isinstance(value, str))


def _is_enum_too_long(values: list[object]) -> bool:
    return len(values) > LARGE_ENUM_VALUES and _count_characters(values) > MAX_LARGE_ENUM_CHARACTERS


def _has_unsupported_format(node: Json) -> bool:
    return "format" in node and node["format"] not in STRING_FORMATS


# Adapting a derived schema


def adapt_to_strict_mode(schema: Json) -> Json:
    """Return a copy of a pydantic model's schema in the form that strict mode takes.

    What strict mode cannot express is moved to a description, or left out. That is safe because the pydantic model
    still validates the arguments.
    """
    schema = deepcopy(schema)
    for node in list(subschemas(schema)):
        for keyword in _ANNOTATION_KEYWORDS:
            node.pop(keyword, None)
        if _has_unsupported_format(node):
            _add_to_description(node, f"Format: {node.pop('format')}.")
        _turn_tuple_into_array(node)
    for node in subschemas(schema):
        if "$ref" in node and len(node) > 1:  # strict mode allows nothing beside a $ref
            node["anyOf"] = [{"$ref": node.pop("$ref")}]
        _require_all_properties(node)
    _drop_largest_enums(schema)
    return schema


def _turn_tuple_into_array(node: Json) -> None:
    """Let each element of a tuple have any of the tuple's types, and give their order in the description."""
    elements = node.pop("prefixItems", None)
    if not elements:
        return
    distinct_elements = []
    type_names = []
    for element in elements:
        if element not in distinct_elements:
            distinct_elements.append(element)
        type_names.append(_type_name(element))

    if len(distinct_elements) == 1:
        node["items"] = distinct_elements[0]
    else:
        node["items"] = {"anyOf": distinct_elements}
    _add_to_description(node, f"In order: {', '.join(type_names)}.")


def _type_name(node: Json) -> str:
    """Return a word for a schema's type, such as "integer", or "Box" for a reference to that model."""
    if node.get("type"):
        return str(node["type"])
    reference: str = node.get("$ref", "value")
    return reference.rpartition("/")[2]


def _require_all_properties(node: Json) -> None:
    """Make each optional property required and nullable, which is how strict mode writes an optional one."""
    if "properties" not in node:
        return
    properties = node["properties"]
    required = node.get("required", ())
    for name, property_schema in properties.items():
        if name not in required:
            properties[name] = _make_nullable(property_schema)
    node["required"] = list(properties)


def _make_nullable(node: Json) -> Json:
    """Return a schema that also allows null. The description moves to it from `node`."""
    options = list(node.get("anyOf", [node]))
    nullable: Json = {"anyOf": options}
    if "description" in node:
        nullable["description"] = node.pop("description")
    if {"type": "null"} not in options:
        options.append({"type": "null"})
    return nullable


def _drop_largest_enums(schema: Json) -> None:
    """Keep as many enums as the limits allow, smallest first. Each of the others gets examples in its description."""
    enum_nodes = [node for node in subschemas(schema) if "enum" in node]
    enum_nodes.sort(key=lambda node: len(node["enum"]))
    total_values = 0
    for node in enum_nodes:
        values = node["enum"]
        total_values += len(values)
        if total_values > MAX_ENUM_VALUES or _is_enum_too_long(values):
            del node["enum"]
            node.setdefault("type", ["string", "number", "boolean", "null"])
            examples = ", ".join(map(str, values[:3]))
            _add_to_description(node, f"One of {len(values):,} fixed values, such as {examples}.")


def _add_to_description(node: Json, sentence: str) -> None:
    description = node.get("description", "")
    node["description"] = f"{description} {sentence}".lstrip()
