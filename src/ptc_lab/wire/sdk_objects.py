"""The boundary: from whatever the caller holds, dicts or `openai` objects, back to what the API sent."""

from typing import Any

from pydantic import BaseModel

from .errors import ParseError
from .json_values import Json
from .sdk_dumps import is_dump, is_dumped_response, unpad


def fields_of(model: BaseModel) -> Json:
    """A deep copy of the fields that arrived. Calls come in thousands, and hold only text and a caller."""
    if model.__pydantic_extra__:
        return _dump(model)
    held, sent = model.__dict__, model.__pydantic_fields_set__
    fields = held.copy()
    for key, value in held.items():
        if key not in sent:
            del fields[key]
        elif type(value) is not str:
            if key != "caller" or not isinstance(value, BaseModel):
                return _dump(model)
            fields[key] = fields_of(value)
    return fields


def _dump(model: BaseModel) -> Json:
    return model.model_dump(by_alias=True, exclude_unset=True, warnings=False)


def plain(value: object) -> Any:
    """An `openai` object as a dict of only the fields that arrived. Anything else stays as it is."""
    return fields_of(value) if isinstance(value, BaseModel) else value


def without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def error_message(body: object) -> str | None:
    """The message of an API error body, or of a response that failed."""
    error = body.get("error") if isinstance(body, dict) else None
    if not error:
        return None
    return str(error.get("message") or error.get("code") or "no message") if isinstance(error, dict) else str(error)


def summary_of(response: object) -> object:
    """Return an `openai` response as a dict of its output, status and error, without the cost of a whole dump."""
    if not isinstance(response, BaseModel):
        return response
    return {
        "output": getattr(response, "output", None),
        "status": getattr(response, "status", None),
        "error": plain(getattr(response, "error", None)),
    }


def output_of(response: object) -> list[Json]:
    """The items of a response, or of its `output` list, less what the `openai` package added."""
    output: Any = summary_of(response)
    dumped = False
    if isinstance(output, dict):
        dumped, output = is_dumped_response(output), output.get("output")
    if not isinstance(output, list | tuple):
        raise ParseError("this is not a response: expected an object with an `output` list, or that list")
    items = []
    for index, held in enumerate(output):
        item = held if isinstance(held, dict) else plain(held)
        if not isinstance(item, dict) or not isinstance(item.get("type"), str):
            raise ParseError(f"output[{index}]: an item is an object with a `type`")
        # An object knows which of its nulls arrived. A dump does not, and one dumped item gives the others away.
        dumped = dumped or (item is held and is_dump(item))
        items.append(_unparse(item) if "parsed_arguments" in item or "content" in item else item)
    if dumped:
        return [unpad(item) if isinstance(held, dict) else item for item, held in zip(items, output, strict=True)]
    return items


def _unparse(item: Json) -> Json:
    """Remove what `responses.stream()` and `responses.parse()` worked out for themselves."""
    if "parsed_arguments" in item and item["type"] == "function_call":
        return without(item, "parsed_arguments")
    if item["type"] == "message" and isinstance(item.get("content"), list):
        parts = [without(part, "parsed") if isinstance(part, dict) else part for part in item["content"]]
        return {**item, "content": parts}
    return item
