"""The parser for the Responses API. It loses nothing: `to_input(parse_output(output)) == output`.

Lesson 4 shows this file to its readers, so keep it short.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from .errors import ParseError, describe_validation_error
from .failures import reported_failure
from .items import (
    CustomToolCall,
    CustomToolCallOutput,
    FunctionCall,
    FunctionCallOutput,
    Item,
    Message,
    Program,
    ProgramOutput,
    Reasoning,
)
from .json_values import Json
from .sdk_objects import output_of, summary_of, to_plain

KNOWN_TYPES: dict[str, type[Item]] = {
    "message": Message,
    "reasoning": Reasoning,
    "program": Program,
    "program_output": ProgramOutput,
    "function_call": FunctionCall,
    "function_call_output": FunctionCallOutput,
    "custom_tool_call": CustomToolCall,
    "custom_tool_call_output": CustomToolCallOutput,
}


def parse_output(response: object) -> list[Item]:
    """Return every item of a response, in order, with all of its fields.

    `response` is a response or its `output` list, as dicts or `openai`
    objects. An item of an unknown type becomes a plain `Item`.
    Raises ParseError if the response failed or an item is malformed.
    """
    failure = reported_failure(summary_of(response))
    if failure:
        raise ParseError(f"this is an API error, not a response: {failure}")

    items = []
    for index, raw in enumerate(output_of(response)):
        model = KNOWN_TYPES.get(raw["type"], Item)
        try:
            items.append(model.validated(raw))
        except ValidationError as error:
            path = f"output[{index}] ({raw['type']})"
            raise ParseError(describe_validation_error(error, path)) from None
    return items


def to_input(items: Iterable[Item | Mapping[str, Any]]) -> list[Json]:
    """Return items as dicts, with every field that came and no other."""
    return [to_plain(item) for item in items]
