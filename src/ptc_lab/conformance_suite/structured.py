"""Make up a final message for a request that asks for structured output."""

import math
import re
from collections.abc import Callable
from typing import Any

from ..wire.json_values import Json, dumps
from ..wire.schema import resolve_ref, types_of
from .schemas import UnusableSchemaError, schema_errors

_MAX_DEPTH = 20
_MAX_STEPS = 10_000
_MAX_LENGTH = 10_000
_FORMATS = {
    "date-time": "2026-01-01T00:00:00Z",
    "date": "2026-01-01",
    "time": "00:00:00Z",
    "duration": "P1D",
    "email": "test@example.com",
    "hostname": "example.com",
    "ipv4": "127.0.0.1",
    "ipv6": "::1",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_CANDIDATES_FOR_PATTERNS = ("test", "a", "A", "1", "A1", "")


class NoAnswerError(Exception):
    """No message that fits the schema could be made. The message says why."""


def structured_answer(request: Json) -> Callable[[str], str] | None:
    """Return a function from a plain final message to one in the request's format, or None if it wants plain text.

    The function raises NoAnswerError if it finds no fitting message.
    """
    match request.get("text"):
        case {"format": {"type": "json_schema", "schema": dict(schema)}}:
            return lambda text: dumps(_example(schema, text))
        case {"format": {"type": "json_schema" | "json_object"}}:
            return lambda text: dumps({"answer": text})
    return None


def _example(schema: Json, text: str) -> Any:
    try:
        value = _Generator(schema, text).value(schema, depth=0)
        errors = schema_errors(value, schema)
    except UnusableSchemaError as error:
        raise NoAnswerError(f"the schema {error}") from None
    except (TypeError, ValueError, AttributeError, LookupError, ArithmeticError):
        raise NoAnswerError("the schema is not a valid JSON Schema") from None
    if errors:
        raise NoAnswerError(f"at {errors[0].json_path}, {errors[0].message}")
    return value


class _Generator:
    """Makes a small value for a schema. The value is a guess, which the caller must validate."""

    def __init__(self, root: Json, text: str) -> None:
        self.root = root
        self.text = text
        self.steps = 0

    def value(self, schema: Json | bool, *, depth: int) -> Any:
        """Return a value for one part of the root schema."""
        self.steps += 1
        if depth > _MAX_DEPTH or self.steps > _MAX_STEPS:
            raise NoAnswerError("the schema is too deep or too large")
        if isinstance(schema, bool):
            return self.text
        if "$ref" in schema:
            return self.value(self._merged(schema, "$ref", [self._target(schema)]), depth=depth + 1)
        if "allOf" in schema:
            return self.value(self._merged(schema, "allOf", schema["allOf"]), depth=depth + 1)
        if "const" in schema:
            return schema["const"]
        if schema.get("enum"):
            return schema["enum"][0]
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                return self._first_option(schema, keyword, depth=depth)
        return self._of_its_type(schema, depth=depth)

    def _target(self, schema: Json) -> Any:
        target = resolve_ref(schema["$ref"], self.root)
        if target is None:
            raise NoAnswerError("the schema has a $ref that points outside it or at nothing")
        return target

    def _merged(self, schema: Json, keyword: str, parts: list[Any]) -> Json:
        """Return the schema with the keyword replaced by the contents of `parts`."""
        merged = dict(schema)
        del merged[keyword]
        for part in parts:
            if isinstance(part, bool):
                continue
            if "$ref" in part and keyword == "allOf":
                part = self._target(part)
            properties = merged.get("properties", {}) | part.get("properties", {})
            required = merged.get("required", []) + part.get("required", [])
            merged |= part
            if properties or required:
                merged |= {"properties": properties, "required": required}
        return merged

    def _first_option(self, schema: Json, keyword: str, *, depth: int) -> Any:
        # Null comes first, because it ends a recursive schema and meets every other constraint.
        options = sorted(schema[keyword], key=lambda option: option != {"type": "null"})
        failure = NoAnswerError(f"the schema has an empty {keyword}")
        for option in options:
            try:
                return self.value(self._merged(schema, keyword, [option]), depth=depth + 1)
            except NoAnswerError as error:
                failure = error
        raise failure

    def _of_its_type(self, schema: Json, *, depth: int) -> Any:
        types = types_of(schema)
        if "null" in types:
            return None
        if "object" in types or "properties" in schema:
            return self._object(schema, depth=depth)
        if "array" in types:
            return self._array(schema, depth=depth)
        if "integer" in types or "number" in types:
            return _number(schema, whole="number" not in types)
        if "boolean" in types:
            return True
        return self._string(schema)

    def _object(self, schema: Json, *, depth: int) -> Json:
        properties = schema.get("properties", {})
        value = {}
        for name in schema.get("required", ()):
            value[name] = self.value(properties.get(name, True), depth=depth + 1)
        return value

    def _array(self, schema: Json, *, depth: int) -> list[Any]:
        values = []
        for item in schema.get("prefixItems", ()):
            values.append(self.value(item, depth=depth + 1))
        while len(values) < schema.get("minItems", 0):
            values.append(self.value(schema.get("items", True), depth=depth + 1))
        return values

    def _string(self, schema: Json) -> str:
        if schema.get("format") in _FORMATS:
            return _FORMATS[schema["format"]]
        shortest = min(schema.get("minLength", 0), _MAX_LENGTH)
        longest = schema.get("maxLength")
        pattern = schema.get("pattern", "")
        for candidate in [self.text, schema.get("default"), *schema.get("examples", ()), *_CANDIDATES_FOR_PATTERNS]:
            if not isinstance(candidate, str):
                continue
            fitted = candidate.ljust(shortest, candidate[-1:] or "a")[:longest]
            try:
                if re.search(pattern, fitted):
                    return fitted
            except re.error:
                break
        raise NoAnswerError(f"no text was found for the pattern {pattern!r}")


def _number(schema: Json, *, whole: bool) -> float:
    """Return 1 if the bounds allow it, and otherwise a number near one of them."""
    low = max(schema.get("minimum", -math.inf), schema.get("exclusiveMinimum", -math.inf))
    high = min(schema.get("maximum", math.inf), schema.get("exclusiveMaximum", math.inf))
    excluded = (schema.get("exclusiveMinimum"), schema.get("exclusiveMaximum"))
    step = schema.get("multipleOf", 1)

    candidates: list[float] = [step]
    if math.isfinite(low):
        lowest = math.ceil(low / step) * step
        candidates += [lowest, lowest + step]
    if math.isfinite(high):
        highest = math.floor(high / step) * step
        candidates += [highest, highest - step]
    if not whole and math.isfinite(low + high):
        candidates.append((low + high) / 2)
    for candidate in candidates:
        if low <= candidate <= high and candidate not in excluded:
            return candidate
    raise NoAnswerError(f"no number was found between {low} and {high}")
