"""Prepare arguments that were written in strict mode, so that a pydantic model can validate them.

Strict mode has no optional properties, so the arguments hold null where a value is left out. Those nulls must be
removed, or the defaults would not apply. But a null may be all that tells two members of a union apart:

    class Delete(BaseModel):      # arrives as {"id": "a"}
        id: str

    class Archive(BaseModel):     # arrives as {"id": "a", "folder": null}
        id: str
        folder: str = "old"

Without its null, an Archive would be taken for a Delete. So the union's member is chosen before the nulls are removed.
If pydantic could then mistake it for another member, its instance is built here.
"""

from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import InitErrorDetails, PydanticCustomError

from .json_values import Json
from .schema import from_type, resolve_ref, types_of

_Path = tuple[str | int, ...]
"""The keys and indexes that lead to a value in the arguments."""

_CLASS_KEYWORD = "x-class"
_CONTAINERS = (dict, list)
_SCHEMA_TYPES: dict[type, set[str]] = {
    dict: {"object"},
    list: {"array"},
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    Decimal: {"number"},
    type(None): {"null"},
}
"""For each Python type, the schema types that its values satisfy."""


class _MatchLevel(NamedTuple):
    """How closely a value must match a member of a union."""

    needs_all_keys: bool
    checks_scalars: bool


_MATCH_LEVELS = (
    _MatchLevel(needs_all_keys=True, checks_scalars=True),
    _MatchLevel(needs_all_keys=True, checks_scalars=False),
    _MatchLevel(needs_all_keys=False, checks_scalars=True),
    _MatchLevel(needs_all_keys=False, checks_scalars=False),
)
"""From the closest match to the loosest."""


class _SchemaWithClasses(GenerateJsonSchema):
    """Generates a schema in which each model and dataclass also holds its Python class."""

    def model_schema(self, schema: Any) -> Json:
        return super().model_schema(schema) | {_CLASS_KEYWORD: schema["cls"]}

    def dataclass_schema(self, schema: Any) -> Json:
        return super().dataclass_schema(schema) | {_CLASS_KEYWORD: schema["cls"]}


class StrictJsonReader:
    """Prepares strict-mode JSON for one pydantic model."""

    def __init__(self, model: type[BaseModel]) -> None:
        self._root_schema = from_type(model, "validation", _SchemaWithClasses)
        self._adapters: dict[type, TypeAdapter[Any]] = {}

    def read(self, arguments: Json) -> Any:
        """Return the arguments without the nulls that mean "left out", and with ambiguous union members built.

        Raises pydantic's ValidationError if such a member has an invalid value.
        """
        return self._read_as(arguments, self._root_schema, (), build=False)

    # In the methods below, `build` is true inside an ambiguous union. Then a dict becomes an instance of its class.

    def _read(self, value: Any, schema: Any, path: _Path, *, build: bool) -> Any:
        """Read a value whose schema may be a union."""
        if not isinstance(value, _CONTAINERS):
            return value
        candidates = self._candidates(value, schema)
        if len(candidates) == 1:
            return self._read_as(value, candidates[0], path, build=build)

        errors = []
        for member in self._closest_members(value, candidates):
            try:
                return self._read_as(value, member, path, build=True)
            except ValidationError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return value  # no member is close, so the model's own validation decides

    def _read_as(self, value: Any, schema: Json, path: _Path, *, build: bool) -> Any:
        """Read a list or a dict whose schema is not a union."""
        if isinstance(value, list):
            elements = []
            for index, element in enumerate(value):
                element_schema = _element_schema(schema, index)
                elements.append(self._read(element, element_schema, (*path, index), build=build))
            return elements

        if build and _CLASS_KEYWORD in schema:
            fields = self._read_fields(value, schema, path, build=False)
            return self._build_instance(schema[_CLASS_KEYWORD], fields, path)
        # A TypedDict has no class to build, so it can be recognized only by the instances in its fields.
        return self._read_fields(value, schema, path, build=build)

    def _read_fields(self, value: Json, schema: Json, path: _Path, *, build: bool) -> Json:
        properties = schema.get("properties", {})
        required = schema.get("required", ())
        fields = {}
        for key, field in value.items():
            if isinstance(field, _CONTAINERS):
                fields[key] = self._read(field, properties.get(key), (*path, key), build=build)
            elif field is not None or key in required:
                fields[key] = field
        return fields

    def _build_instance(self, model_class: type, fields: Json, path: _Path) -> Any:
        if model_class not in self._adapters:
            self._adapters[model_class] = TypeAdapter(model_class)
        try:
            return self._adapters[model_class].validate_python(fields, strict=False)
        except ValidationError as error:
            raise _with_path_prefix(error, path) from None

    def _members(self, schema: Any) -> list[Json]:
        """Return the members of a union, with references followed. Any other schema is its own only member."""
        if not isinstance(schema, dict):
            return []  # the value has a property that its schema does not declare
        if "$ref" in schema:
            return self._members(resolve_ref(schema["$ref"], self._root_schema))
        if "anyOf" not in schema:
            return [schema]
        members = []
        for option in schema["anyOf"]:
            members += self._members(option)
        return members

    def _candidates(self, value: Any, schema: Any) -> list[Json]:
        """Return the members of a union that pydantic could choose for a value."""
        candidates = [member for member in self._members(schema) if _has_type_and_tags(value, member)]
        if len(candidates) <= 1 or not isinstance(value, dict):
            return candidates
        satisfied = [member for member in candidates if _has_required_keys(value, member)]
        if len(satisfied) == 1 and _count_unknown_keys(value, satisfied[0]) == 0:
            return satisfied
        return candidates

    def _closest_members(self, value: Any, candidates: list[Json]) -> list[Json]:
        """Return the candidates that match a value most closely.

        The match need not be exact. The API does not hold a program's arguments to the schema, so they may lack a
        property, have an extra one, or give one the wrong type.
        """
        for level in _MATCH_LEVELS:
            matching = [member for member in candidates if self._matches(value, member, level)]
            if matching:
                return matching
        if not candidates or not isinstance(value, dict):
            return []
        fewest = min(_count_unknown_keys(value, member) for member in candidates)
        return [member for member in candidates if _count_unknown_keys(value, member) == fewest]

    def _matches(self, value: Any, member: Json, level: _MatchLevel) -> bool:
        """Tell whether a value has the form of a member, at every depth."""
        if not isinstance(value, _CONTAINERS):
            return not level.checks_scalars or _is_valid_scalar(value, member)
        if not _has_type_and_tags(value, member):
            return False
        if isinstance(value, dict):
            return self._fields_match(value, member, level)
        for index, element in enumerate(value):
            if not self._matches_any_member(element, _element_schema(member, index), level):
                return False
        return True

    def _fields_match(self, value: Json, member: Json, level: _MatchLevel) -> bool:
        properties = member.get("properties", {})
        required = member.get("required", ())
        if _count_unknown_keys(value, member) > 0:
            return False
        if level.needs_all_keys and len(value) < len(properties):
            return False
        for key, field in value.items():
            is_left_out = field is None and key not in required
            if not is_left_out and not self._matches_any_member(field, properties[key], level):
                return False
        return True

    def _matches_any_member(self, value: Any, schema: Any, level: _MatchLevel) -> bool:
        return any(self._matches(value, member, level) for member in self._members(schema))


def _has_type_and_tags(value: Any, schema: Json) -> bool:
    """Tell whether a value has a schema's type, and contradicts none of its tags.

    A tag is a property with one fixed value, such as `kind: Literal["box"]`.
    """
    value_types = _SCHEMA_TYPES.get(type(value), set())
    if "type" in schema and value_types.isdisjoint(types_of(schema)):
        return False
    if not isinstance(value, dict):
        return True
    for key, property_schema in schema.get("properties", {}).items():
        if "const" in property_schema and value.get(key) not in (None, property_schema["const"]):
            return False
    return True


def _is_valid_scalar(value: Any, schema: Json) -> bool:
    if not _has_type_and_tags(value, schema):
        return False
    if "enum" in schema:
        return value in schema["enum"]
    return "const" not in schema or value == schema["const"]


def _has_required_keys(value: Json, schema: Json) -> bool:
    return all(key in value for key in schema.get("required", ()))


def _count_unknown_keys(value: Json, schema: Json) -> int:
    """Return how many of a dict's keys the schema does not declare."""
    return len(value.keys() - schema.get("properties", ()))


def _element_schema(schema: Json, index: int) -> Any:
    """Return the schema for one element of a list or a tuple."""
    tuple_elements = schema.get("prefixItems", ())
    if index < len(tuple_elements):
        return tuple_elements[index]
    return schema.get("items")


def _with_path_prefix(error: ValidationError, path: _Path) -> ValidationError:
    """Return the same error with locations that start at the top of the arguments."""
    problems = []
    for problem in error.errors():
        problem_type = PydanticCustomError(problem["type"], problem["msg"])
        problems.append(InitErrorDetails(type=problem_type, loc=path + problem["loc"], input=problem["input"]))
    return ValidationError.from_exception_data(error.title, problems)
