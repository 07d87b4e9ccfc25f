"""Check a call that the user named against the tool that the agent declares."""

import json

from jsonschema.exceptions import best_match

from ..wire.json_values import Json
from ..wire.schema import resolve_ref
from .cases import NamedCall
from .schemas import schema_errors

_MAY_ALLOW_MORE = ("patternProperties", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "if", "dependentSchemas")


def argument_problem(call: NamedCall, tool: Json) -> str | None:
    """Return why the call does not fit the tool, or None if it fits. May raise UnusableSchemaError."""
    arguments = json.loads(call.arguments)
    if tool["type"] == "custom":
        if isinstance(arguments, str):
            return None
        return f"{call.name} is a custom tool, so its argument must be a JSON string"
    if isinstance(arguments, str):
        return f"{call.name} is a function, and takes a JSON object"

    schema = tool.get("parameters")
    if not isinstance(schema, dict):
        return None
    names = _parameter_names(schema)
    for name in arguments:
        if names and name not in names:
            return f"{call.name} has no parameter {name!r}; it has: {', '.join(names)}"

    error = best_match(schema_errors(arguments, schema))
    if error is None:
        return None
    if not error.absolute_path:
        return str(error.message)
    parameter = ".".join(str(step) for step in error.absolute_path)
    return f"in the parameter {parameter!r}, {error.message}"


def _parameter_names(schema: Json) -> list[str]:
    """Return the only names that a tool takes, or an empty list if its schema leaves room for others.

    JSON Schema allows any name unless it is told otherwise. But a function that lists its parameters seldom takes
    another, so only a schema that says so counts as open.
    """
    if "$ref" in schema:
        target = resolve_ref(schema["$ref"], schema)
        if not isinstance(target, dict) or "properties" in schema or "$ref" in target:
            return []
        schema = target
    if schema.get("additionalProperties", False) is not False:
        return []
    if any(keyword in schema for keyword in _MAY_ALLOW_MORE):
        return []
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        return []
    return list(properties)
