"""The Responses format. The law: to_input(parse_output(output)) == output."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from .errors import ParseError, explain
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
from .sdk_objects import output_of, plain, summary_of

KNOWN: dict[str, type[Item]] = {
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
    """One item out for each item in. Raises ParseError if the response failed."""
    if cause := reported_failure(summary_of(response)):
        raise ParseError(f"this is an API error, not a response: {cause}")
    items = []
    for index, raw in enumerate(output_of(response)):
        model = KNOWN.get(raw["type"], Item)
        try:
            items.append(model.validated(raw))
        except ValidationError as error:
            place = f"output[{index}] ({raw['type']})"
            raise ParseError(explain(error, place)) from None
    return items


def to_input(items: Iterable[Item | Mapping[str, Any]]) -> list[Json]:
    """Every field that came, and no other. Your own dicts pass through."""
    return [plain(item) for item in items]
