"""From arguments in strict form to what a model validates.

Strict mode sends null for a property that is left out. Those nulls must go, so that defaults apply, but they may be
all that tells two members of a union apart. So the member is chosen first, and built here if pydantic could mistake it.
"""

from decimal import Decimal
from itertools import product
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import InitErrorDetails, PydanticCustomError

from .json_values import Json
from .schema import derive, resolve, types_of

_Path = tuple[str | int, ...]
_CLASS = "x-class"
_NESTED = (dict, list)
_TYPES: dict[type, set[str]] = {
    dict: {"object"},
    list: {"array"},
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    Decimal: {"number"},
    type(None): {"null"},
}


class _WithClasses(GenerateJsonSchema):
    def model_schema(self, schema: Any) -> Json:
        return super().model_schema(schema) | {_CLASS: schema["cls"]}

    def dataclass_schema(self, schema: Any) -> Json:
        return super().dataclass_schema(schema) | {_CLASS: schema["cls"]}


class StrictReader:
    def __init__(self, model: type[BaseModel]) -> None:
        self._root = derive(model, "validation", _WithClasses)
        self._adapters: dict[type, TypeAdapter[Any]] = {}

    def read(self, arguments: Json) -> Any:
        return self._read_as(arguments, self._root, (), build=False)

    def _read(self, value: Any, node: Any, path: _Path, *, build: bool) -> Any:
        if not isinstance(value, _NESTED):
            return value
        rivals = [each for each in self._members(node) if _could_be(value, each)]
        able = [each for each in rivals if all(key in value for key in each.get("required", ()))]
        if len(rivals) > 1 and len(able) == 1 and not _strays(value, able[0]):
            rivals = able
        if len(rivals) == 1:
            return self._read_as(value, rivals[0], path, build=build)
        errors = []
        for member in self._closest(value, rivals):
            try:
                return self._read_as(value, member, path, build=True)
            except ValidationError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return value

    def _read_as(self, value: Any, node: Json, path: _Path, *, build: bool) -> Any:
        if isinstance(value, list):
            return [self._read(each, _item(node, n), (*path, n), build=build) for n, each in enumerate(value)]
        fields, required = node.get("properties", {}), node.get("required", ())
        deeper = build and _CLASS not in node
        kept = {}
        for key, each in value.items():
            if isinstance(each, _NESTED):
                kept[key] = self._read(each, fields.get(key), (*path, key), build=deeper)
            elif each is not None or key in required:
                kept[key] = each
        return self._build(node[_CLASS], kept, path) if build and not deeper else kept

    def _build(self, kind: type, fields: Json, path: _Path) -> Any:
        if kind not in self._adapters:
            self._adapters[kind] = TypeAdapter(kind)
        try:
            return self._adapters[kind].validate_python(fields, strict=False)
        except ValidationError as error:
            placed = [
                InitErrorDetails(
                    type=PydanticCustomError(each["type"], each["msg"]), loc=path + each["loc"], input=each["input"]
                )
                for each in error.errors()
            ]
            raise ValidationError.from_exception_data(error.title, placed) from None

    def _members(self, node: Any) -> list[Json]:
        """The alternatives that a schema stands for, with references followed."""
        if not isinstance(node, dict):  # a property that the schema does not have
            return []
        if "$ref" in node:
            return self._members(resolve(node["$ref"], self._root))
        return [each for option in node["anyOf"] for each in self._members(option)] if "anyOf" in node else [node]

    def _closest(self, value: Any, rivals: list[Json]) -> list[Json]:
        """A program's arguments are not generated under the schema: they may lack, add or mistype a property."""
        for whole, typed in product((True, False), repeat=2):
            if found := [each for each in rivals if self._fits(value, each, whole, typed)]:
                return found
        fewest = min((_strays(value, each) for each in rivals), default=0)
        return [each for each in rivals if isinstance(value, dict) and _strays(value, each) == fewest]

    def _fits(self, value: Any, node: Json, whole: bool, typed: bool) -> bool:
        """Whether a value has a member's form at every depth: all of its keys if `whole`, its types if `typed`."""
        if not isinstance(value, _NESTED):
            return not typed or (_could_be(value, node) and value in node.get("enum", [node.get("const", value)]))
        if not _could_be(value, node):
            return False
        if isinstance(value, list):
            parts = [(each, _item(node, n)) for n, each in enumerate(value)]
        else:
            fields, required = node.get("properties", {}), node.get("required", ())
            if not (value.keys() == fields.keys() if whole else value.keys() <= fields.keys()):
                return False
            parts = [(each, fields[key]) for key, each in value.items() if each is not None or key in required]
        return all(any(self._fits(part, each, whole, typed) for each in self._members(kind)) for part, kind in parts)


def _could_be(value: Any, node: Json) -> bool:
    """A first look: the right type, and for an object its tags."""
    if "type" in node and _TYPES.get(type(value), set()).isdisjoint(types_of(node)):
        return False
    if not isinstance(value, dict):
        return True
    tags = ((value.get(key), field) for key, field in node.get("properties", {}).items() if "const" in field)
    return all(sent in (None, field["const"]) for sent, field in tags)


def _strays(value: Any, node: Json) -> int:
    """How many of an object's keys the schema does not have."""
    return len(value.keys() - node.get("properties", ())) if isinstance(value, dict) else 0


def _item(node: Json, index: int) -> Any:
    places = node.get("prefixItems", ())
    return places[index] if index < len(places) else node.get("items")
