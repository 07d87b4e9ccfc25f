"""Makes tool results usable by programs, without changing what they mean. This is where rule 4 is kept."""

from collections import Counter
from collections.abc import Mapping

from ..wire.kinds import OUTPUTS, answered_call_id, calling_program
from ..wire.schema import resolve, types_of
from ..wire.values import Json, dumps, is_json
from .enable_ptc import RequestTools
from .errors import log
from .history import is_from_client, pair_outputs_with_calls
from .python_repr import repr_to_json

_APPARENT_TYPES = {
    "{": {"object"},
    "[": {"array"},
    '"': {"string"},
    "t": {"boolean"},
    "f": {"boolean"},
    "n": {"null"},
}
"""The JSON Schema types that a JSON text can have, by its first character. Any other text is a number."""


def convert_results(
    items: list[Json], *, tools: RequestTools, remembered_calls: Mapping[str, Json], changes: Counter[str]
) -> list[Json]:
    """Return a history in which each result that a program or a schema needs as JSON is JSON.

    `remembered_calls` holds the calls of the programs in this history by id, for outputs whose call is not in `items`.
    """
    call_of_output = pair_outputs_with_calls(items)
    first_new_index = _start_of_new_items(items)
    converted = list(items)
    for index, item in enumerate(items):
        if item.get("type") not in OUTPUTS or (text := _text_of_result(item.get("output"))) is None:
            continue
        if index in call_of_output:
            call = items[call_of_output[index]]
        else:
            call = remembered_calls.get(answered_call_id(item) or "", {})
        output_schema = (tools.definition_for(call) or {}).get("output_schema")
        is_added_schema = tools.has_added_schema(call)

        if not isinstance(output_schema, dict):
            result = _printed_data_to_json(text) if calling_program(item) else None
        elif calling_program(item) or is_added_schema or remembered_calls:
            result = to_json_text(text, output_schema, is_added_schema=is_added_schema)
        else:
            result = None  # rule 1: this history has no program, and the schema is the client's own affair

        if result is not None and result != item["output"]:
            converted[index] = item | {"output": result}
            changes["JSON"] += 1
            if index >= first_new_index and result == dumps(text) and "string" not in _top_types(output_schema or {}):
                log.warning("the result of %a is not JSON, so it goes on as a JSON string", call.get("name"))
    return converted


def to_json_text(text: str, output_schema: Json, *, is_added_schema: bool = False) -> str:
    """Return a result as JSON text, which the endpoint demands of a tool with an `output_schema`."""
    types = _top_types(output_schema)
    if "string" in types and _is_the_string_itself(text, types, is_added_schema=is_added_schema):
        return dumps(text)
    if is_json(text):
        return text

    allows_data = not types.isdisjoint({"object", "array"})
    if types and "string" not in types:
        # The schema says that the result is not text, so "True" or "id=1 sku='a'" can only be a printed value.
        converted = repr_to_json(text, objects=allows_data)
    elif allows_data or not types:
        converted = _printed_data_to_json(text)
    else:
        converted = None
    return dumps(text) if converted is None else converted


def _is_the_string_itself(text: str, types: set[str], *, is_added_schema: bool) -> bool:
    """Tell whether a result is a string that only looks like some other JSON, as the postcode 12345 does.

    The schema allows a string. `types` holds all the types that it allows.
    """
    apparent_types = _APPARENT_TYPES.get(text.lstrip()[:1], {"number", "integer"})
    if is_added_schema:
        # The client knows of no schema, so it sends a string as it is, without quotes.
        return apparent_types.isdisjoint(types - {"string"})
    # The client may have obeyed its own schema, and then quotes its strings and reports an error as an object.
    return apparent_types.isdisjoint(types | {"object", "array", "null"})


def _printed_data_to_json(text: str) -> str | None:
    """Convert a printed dict or list. With no schema to go by, any other text may well be meant as text."""
    if not text.lstrip().startswith(("{", "[")) or is_json(text):
        return None
    return repr_to_json(text)


def _top_types(output_schema: Json) -> set[str]:
    """Return the types that a schema allows for the whole result. The set is empty if the schema names none."""
    types: set[str] = set()
    choices = output_schema.get("anyOf") or output_schema.get("oneOf")
    for choice in choices if isinstance(choices, list) else [output_schema]:
        if isinstance(choice, dict) and "$ref" in choice:
            choice = resolve(choice["$ref"], output_schema)
        if isinstance(choice, dict):
            types.update(map(str, types_of(choice)))
            if any(isinstance(value, str) for value in choice.get("enum", [choice.get("const")])):
                types.add("string")
    return types


def _text_of_result(output: object) -> str | None:
    """Return a result's text, or None if it is more than text, as an image is."""
    if isinstance(output, str):
        return output
    if not isinstance(output, list):
        return None
    texts = []
    for part in output:
        if not isinstance(part, dict) or not isinstance(part.get("text"), str):
            return None
        texts.append(part["text"])
    return "\n".join(texts)


def _start_of_new_items(items: list[Json]) -> int:
    """Return the index of the first item that the client added after the last response."""
    start = len(items)
    while start > 0 and is_from_client(items[start - 1]):
        start -= 1
    return start
