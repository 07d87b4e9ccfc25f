"""Makes tool results usable by programs, without changing what they mean. This module enforces rule 4."""

from collections import Counter

from ..wire.json_values import Json, dumps, is_json
from ..wire.kinds import CALL_OUTPUT_TYPES, answered_call_id, calling_program_id
from ..wire.schema import resolve_ref, types_of
from .enable_ptc import RequestTools
from .errors import log, schema_for_image_result
from .history import History, is_from_agent, pair_outputs_with_calls
from .python_repr import repr_to_json
from .runs import Matches

_APPARENT_TYPES = {
    "{": {"object"},
    "[": {"array"},
    '"': {"string"},
    "t": {"boolean"},
    "f": {"boolean"},
    "n": {"null"},
}
"""The JSON Schema types that a JSON text can have, by its first character. Any other can only start a number."""


def convert_results(
    items: list[Json], *, history: History, tools: RequestTools, matches: Matches, changes: Counter[str]
) -> list[Json]:
    """Return a history in which each result that a program or a schema needs as JSON is JSON."""
    resolved = [history.resolve(item) for item in items]
    call_of_output = pair_outputs_with_calls(resolved)
    first_new_index = _start_of_new_items(items)
    history_has_program = bool(matches.runs)
    converted = list(items)
    for index, item in enumerate(items):
        if item.get("type") not in CALL_OUTPUT_TYPES:
            continue
        if index in call_of_output:
            call = resolved[call_of_output[index]]
        else:
            call = matches.calls.get(answered_call_id(item), {})
        output_schema = (tools.definition_for(call) or {}).get("output_schema")
        is_added_schema = tools.has_added_schema(call)
        is_for_a_program = calling_program_id(item) is not None

        text = _text_of_result(item.get("output"))
        if text is None:
            if is_added_schema and isinstance(item.get("output"), list):
                raise schema_for_image_result(call.get("name"))
            continue

        if not isinstance(output_schema, dict):
            result = _printed_data_to_json(text) if is_for_a_program else None
        elif is_for_a_program or is_added_schema or history_has_program:
            # This includes a finished program that is not restored, whose results the endpoint once got as JSON.
            result = to_json_text(text, output_schema, is_added_schema=is_added_schema)
            if index >= first_new_index:
                _warn_if_quoted(call, text, result=result, output_schema=output_schema)
        else:
            result = None  # by rule 1, a direct call under the agent's own schema is not ours to change

        if result is not None and result != item["output"]:
            converted[index] = item | {"output": result}
            changes["JSON"] += 1
    return converted


def _warn_if_quoted(call: Json, text: str, *, result: str, output_schema: Json) -> None:
    """Log that a tool returned text where its schema promises something else. The text itself may be private."""
    was_quoted = result != text and result.startswith('"')
    if was_quoted and "string" not in _top_types(output_schema):
        log.warning("the result of %a is not JSON, so it goes on as a JSON string with no fields", call.get("name"))


def to_json_text(text: str, output_schema: Json, *, is_added_schema: bool = False) -> str:
    """Return a result as JSON text, which the endpoint demands of a tool with an `output_schema`."""
    if output_schema.get("type") == "object" and is_json(text):
        return text  # the usual case

    types = _top_types(output_schema)
    if "string" in types and _needs_quotes(text, types, is_added_schema=is_added_schema):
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


def _needs_quotes(text: str, types: set[str], *, is_added_schema: bool) -> bool:
    """Tell whether to quote a result as a JSON string. The postcode 12345, for example, must not become a number.

    `types` holds the types that the schema allows, and "string" is among them.
    """
    if is_added_schema:
        # The agent knows of no schema, so even {"a": 1} is a string, unless objects are allowed. A text in quotes is
        # JSON already: many agents send json.dumps(result) for every tool.
        types_sent_as_json = types
    else:
        # The agent may obey its own schema. It then quotes its strings, and sends an error as {"error": ...}.
        types_sent_as_json = types | {"object", "array", "null"}
    apparent_types = _APPARENT_TYPES.get(text.lstrip()[:1], {"number", "integer"})
    return apparent_types.isdisjoint(types_sent_as_json)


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
            choice = resolve_ref(choice["$ref"], output_schema)
        if isinstance(choice, dict):
            types.update(map(str, types_of(choice)))
            values = choice["enum"] if isinstance(choice.get("enum"), list) else [choice.get("const")]
            if any(isinstance(value, str) for value in values):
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
    """Return the index of the first item that the agent added after the last response."""
    start = len(items)
    while start > 0 and is_from_agent(items[start - 1]):
        start -= 1
    return start
