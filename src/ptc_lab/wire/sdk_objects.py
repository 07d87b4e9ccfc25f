"""Get back to the JSON that the API sent, from whatever the caller has: dicts, `openai` objects or our own items.

The `openai` package adds fields of its own, such as `parsed_arguments`. They must not go back to the API.
"""

from typing import Any

from pydantic import BaseModel

from .errors import ParseError
from .json_values import Json
from .sdk_dumps import is_dumped_item, is_dumped_response, without_padding

_CONTENT_FIELDS = ("output", "response", "output_index", "choices", "message", "delta")
"""A response, an event, a chunk and a choice each have one of these."""


def to_plain(value: object) -> Any:
    """Return an item or an `openai` object as a dict of the fields that were sent. Return anything else unchanged."""
    if isinstance(value, BaseModel):
        return _sent_fields(value)
    return value


def _sent_fields(model: BaseModel) -> Json:
    """Return a deep copy of the fields that were sent.

    A response may hold thousands of calls, so there is a fast path for a model that holds only strings and a caller.
    """
    if model.__pydantic_extra__:
        return _dump_sent_fields(model)
    all_fields = model.__dict__
    sent_names = model.__pydantic_fields_set__
    fields = all_fields.copy()
    for name, value in all_fields.items():
        if name not in sent_names:
            del fields[name]
        elif type(value) is str:
            continue
        elif name == "caller" and isinstance(value, BaseModel):
            fields[name] = _sent_fields(value)
        else:
            return _dump_sent_fields(model)
    return fields


def _dump_sent_fields(model: BaseModel) -> Json:
    return model.model_dump(by_alias=True, exclude_unset=True, warnings=False)


def without(fields: Json, *keys: str) -> Json:
    """Return a shallow copy of a dict without some of its keys."""
    return {key: value for key, value in fields.items() if key not in keys}


def error_message(body: object) -> str | None:
    """Return the message in the `error` field of an API error or a failed response, or None if there is no error."""
    if not isinstance(body, dict):
        return None
    error = body.get("error")
    if not error:
        return None
    if isinstance(error, dict):
        if not any(error.values()) and any(name in body for name in _CONTENT_FIELDS):
            return None  # a gateway has written out an empty error beside a sound reply
        return str(error.get("message") or error.get("code") or "no message")
    return str(error)


def summary_of(response: object) -> object:
    """Return an `openai` response as a dict of only its output, status and error. Return anything else unchanged.

    This is much faster than dumping the whole response.
    """
    if not isinstance(response, BaseModel):
        return response
    return {
        "output": getattr(response, "output", None),
        "status": getattr(response, "status", None),
        "error": to_plain(getattr(response, "error", None)),
    }


def output_of(response: object) -> list[Json]:
    """Return the items of a response, or of its `output` list, as the dicts that the API sent."""
    output: Any = summary_of(response)
    is_dump = False
    if isinstance(output, dict):
        is_dump = is_dumped_response(output)
        output = output.get("output")
    if not isinstance(output, list | tuple):
        raise ParseError("this is not a response: expected an object with an `output` list, or that list")

    items = []
    for index, entry in enumerate(output):
        came_as_dict = isinstance(entry, dict)
        item = entry if came_as_dict else to_plain(entry)
        if not isinstance(item, dict) or not isinstance(item.get("type"), str):
            raise ParseError(f"output[{index}]: an item is an object with a `type`, and this is not one")
        # Not every dumped item can be recognized. If one is, the other dicts count as dumps too.
        if came_as_dict and not is_dump:
            is_dump = is_dumped_item(item)
        if "parsed_arguments" in item or "content" in item:
            item = _without_parsed_fields(item)
        items.append(item)

    if is_dump:
        for index, entry in enumerate(output):
            if isinstance(entry, dict):  # an object knows which of its nulls were sent, so it has no padding
                items[index] = without_padding(items[index])
    return items


def _without_parsed_fields(item: Json) -> Json:
    """Return an item without the fields that `responses.stream()` and `responses.parse()` add to it."""
    if item["type"] == "function_call" and "parsed_arguments" in item:
        return without(item, "parsed_arguments")
    if item["type"] != "message" or not isinstance(item.get("content"), list):
        return item
    parts = []
    for part in item["content"]:
        if isinstance(part, dict):
            part = without(part, "parsed")
        parts.append(part)
    return {**item, "content": parts}
