"""Strict mode: what the API refuses in a tool's parameters, and how a derived schema avoids it."""

from collections.abc import Iterator
from copy import deepcopy

from .json_values import Json
from .schema import has_lookaround, types_of, walk

FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
MAX_ENUM_VALUES, MAX_PROPERTIES, MAX_CHARACTERS, MAX_DEPTH = 1_000, 5_000, 120_000, 10
LARGE_ENUM, MAX_ENUM_CHARACTERS = 250, 15_000
_REFUSED = (
    *("oneOf", "allOf", "not", "if", "then", "else", "patternProperties", "dependentRequired", "dependentSchemas"),
    "prefixItems",
)
_REMARKS = (
    *("default", "examples", "deprecated", "readOnly", "writeOnly"),
    *("contentEncoding", "contentMediaType", "contentSchema"),
)


def faults(schema: Json, path: str) -> Iterator[str]:
    """Each reason to refuse a tool's parameters, as "place: cause. Repair"."""
    nodes = list(walk(schema, path))
    if schema.get("type") != "object" or "anyOf" in schema:
        yield f"{path}: strict mode needs one object at the top, never `anyOf`. Put the choice in a property"
    for node, at in nodes:
        yield from _faults_of(node, at)
    enums = [value for node, _ in nodes for value in node.get("enum", ())]
    properties = [name for node, _ in nodes for name in node.get("properties", ())]
    others = [each for node, _ in nodes for each in (node.get("const"), *node.get("$defs", ()))]
    for count, limit, what in (
        (len(enums), MAX_ENUM_VALUES, "enum values"),
        (len(properties), MAX_PROPERTIES, "properties"),
        (_characters([*enums, *properties, *others]), MAX_CHARACTERS, "characters in names and values"),
        (max((at.count(".properties.") for _, at in nodes), default=0), MAX_DEPTH, "levels of objects"),
    ):
        if count > limit:
            yield f"{path}: strict mode allows {limit:,} {what}, not {count:,}. Use fewer"


def first_fault(schema: Json, path: str) -> str | None:
    """Return the first reason to refuse a tool's parameters, even if they are no schema at all."""
    try:
        return next(faults(schema, path), None)
    except ValueError as error:
        return str(error)
    except RecursionError:
        return f"{path}: nested too deeply"


def _faults_of(node: Json, at: str) -> Iterator[str]:
    types = types_of(node)
    for key in _REFUSED:
        if key in node:
            yield f"{at}: strict mode has no `{key}`. Use anyOf or plain objects"
    if not node.keys() & {"type", "anyOf", "$ref", "enum", "const"}:
        yield f"{at}: strict mode needs a `type` here. Give it one"
    if "uniqueItems" in node:
        yield f"{at}: strict mode has no `uniqueItems`. Check that in the tool"
    if has_lookaround(node):
        yield f"{at}.pattern: strict mode has no lookahead or lookbehind. Check that in the tool"
    if "$ref" in node and len(node) > 1:
        yield f"{at}: strict mode allows nothing beside a `$ref`. Put the `$ref` alone inside an `anyOf`"
    if "array" in types and "items" not in node:
        yield f"{at}: strict mode needs an array's `items`. Add them"
    if "string" in types and "format" in node and node["format"] not in FORMATS:
        yield f"{at}.format: strict mode has no format {node['format']!r}. Say it in the description"
    if _is_wordy(node.get("enum", [])):
        yield f"{at}.enum: strict mode allows {MAX_ENUM_CHARACTERS:,} characters in so large an enum. Use fewer"
    if "object" in types:
        if node.get("additionalProperties") is not False:
            yield f"{at}: strict mode allows no free keys. Name each property and set `additionalProperties` to false"
        for name in node.get("properties", ()):
            if name not in node.get("required", ()):
                repair = "Add it to `required` and 'null' to its type"
                yield f"{at}.properties.{name}: strict mode has no optional properties. {repair}"


def _characters(values: list[object]) -> int:
    return sum(len(each) for each in values if isinstance(each, str))


def _is_wordy(enum: list[object]) -> bool:
    return len(enum) > LARGE_ENUM and _characters(enum) > MAX_ENUM_CHARACTERS


def closed(schema: Json, path: str) -> Json:
    """A copy with `additionalProperties: false` at every depth, or a ValueError for what the API would refuse."""
    schema = deepcopy(schema)
    for node, _ in walk(schema, path):
        if "object" in types_of(node):
            node.setdefault("additionalProperties", False)
            node.setdefault("required", [])
            node.setdefault("properties", {})
    if fault := next(faults(schema, path), None):
        raise ValueError(f"{fault}, or pass strict=False")
    return schema


def adapted(schema: Json) -> Json:
    """A model's schema in strict form. The model still enforces whatever has to be left out."""
    schema = deepcopy(schema)
    for node, _ in list(walk(schema, "")):
        _loosen(node)
    for node, _ in walk(schema, ""):
        _require_all(node)
    enums = sorted((node for node, _ in walk(schema, "") if "enum" in node), key=lambda node: len(node["enum"]))
    total = 0
    for node in enums:
        total += len(node["enum"])
        if total > MAX_ENUM_VALUES or _is_wordy(node["enum"]):
            values = node.pop("enum")
            node.setdefault("type", ["string", "number", "boolean", "null"])
            _remark(node, f"One of {len(values):,} fixed values, such as {', '.join(map(str, values[:3]))}.")
    return schema


def _loosen(node: Json) -> None:
    for key in _REMARKS:
        node.pop(key, None)
    if node.get("format", FORMATS[0]) not in FORMATS:
        _remark(node, f"Format: {node.pop('format')}.")
    if places := node.pop("prefixItems", None):  # a tuple
        kinds = [each for index, each in enumerate(places) if each not in places[:index]]
        node["items"] = {"anyOf": kinds} if len(kinds) > 1 else kinds[0]
        names = (each.get("type") or each.get("$ref", "value").rpartition("/")[2] for each in places)
        _remark(node, f"In order: {', '.join(map(str, names))}.")


def _remark(node: Json, text: str) -> None:
    node["description"] = f"{node.get('description', '')} {text}".lstrip()


def _require_all(node: Json) -> None:
    """Turn each optional property into strict mode's form of one: required, and nullable."""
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
