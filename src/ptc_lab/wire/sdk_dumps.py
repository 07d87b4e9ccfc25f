"""Recognize a dict that came from `model_dump()` on an `openai` object, and remove the nulls that the dump added.

A plain `model_dump()` writes null for every field that the API left out. We call those nulls padding. They must not go
back to the API, but a null that the API really sent must. So nulls are removed only from a dict that is known to be a
dump. Even there, two kinds stay: those in the fields that the API always sends, and those in free-form data.
"""

from typing import Any

from .json_values import Json

# The API leaves out these fields when they have no value. So a dict that has all of them, one being null, is a dump.
_DUMP_SIGNS_BY_TYPE = {
    "reasoning": {"content", "encrypted_content", "status"},
    "computer_call": {"action", "actions"},
    "web_search_call": {"results"},
    "search": {"queries", "query", "sources"},
    "mcp_call": {"status"},
    "mcp": {"defer_loading"},
    "image_generation_call": {"svg_usage"},
    "configuration_update": {"reasoning", "text", "tools"},
    "function_call": {"async", "caller", "namespace"},
    "custom_tool_call": {"async", "caller", "namespace"},
    "function": {"async", "defer_loading"},
    "custom": {"async", "defer_loading"},
    "video_metadata_call": {"file_id", "video_id"},
    "video_read_call": {"file_id", "video_id"},
}
_DUMP_SIGNS_OF_OTHER_TYPES = {"created_by"}
_DUMP_SIGNS_OF_RESPONSE = {"conversation", "prompt", "prompt_cache_diagnostics"}

# The API sends these fields even when they are null, and requires most of them back. The key is the object's `type`.
# For an object that has no type, it is the name of the field that holds the object.
_ALWAYS_SENT = {
    "tool_search_call": {"call_id", "arguments"},
    "mcp_tool_execution_error": {"content"},
    "tool_search_output": {"call_id"},
    "code_interpreter_call": {"code", "outputs"},
    "image_generation_call": {"result"},
    "mcp_call": {"error"},
    "function": {"parameters", "strict"},
    "double_click": {"keys"},
    "image_result": {"caption", "thumbnail_url"},
    "error": {"code", "param"},
}

_FIELDS_WITH_MODELS = {
    "content", "output", "results", "error", "tools", "action", "actions", "frames", "reasoning", "text",
    "pending_safety_checks", "acknowledged_safety_checks",
}  # fmt: skip
"""The fields of an item that hold more `openai` objects, which have padding of their own."""
_FIELDS_WITH_FREE_DATA = {
    "parameters", "input_schema", "output_schema", "schema", "annotations", "attributes", "env", "content",
}  # fmt: skip
"""The fields of those inner objects that may hold any JSON. Nothing in them is padding."""
_API_NAMES = {"async_": "async", "schema_": "schema"}
"""The fields that have another name in Python. A dump uses that name unless it was made with `by_alias=True`."""


def is_dumped_response(response: Json) -> bool:
    """Tell whether a response has nulls, outside its items, that only a dump would have."""
    return _has_dump_signs(response, _DUMP_SIGNS_OF_RESPONSE)


def is_dumped_item(item: Json) -> bool:
    """Tell whether an item has a null or a field name that only a dump would have."""
    item_type = item["type"]
    if "async_" in item:
        return True
    if item_type == "function_call" and "async" not in item:
        return False  # decided early, since a response may hold thousands of calls
    if "phase" in item:  # a message, or an unknown type, which the `openai` package reads as a message
        return _is_dumped_message(item)

    inner_objects = _objects_in(item.get("tools") or item.get("action"))
    if item_type == "mcp_list_tools":
        has_all_tool_fields = all("annotations" in tool and "description" in tool for tool in inner_objects)
        return has_all_tool_fields and _has_dump_signs(item, {"error"})
    if _has_dump_signs(item, _DUMP_SIGNS_BY_TYPE.get(item_type, _DUMP_SIGNS_OF_OTHER_TYPES)):
        return True
    return any(isinstance(inner.get("type"), str) and is_dumped_item(inner) for inner in inner_objects)


def _is_dumped_message(message: Json) -> bool:
    for part in _objects_in(message.get("content")):
        if "logprobs" in part and (message["phase"] is None or part["logprobs"] is None):
            return True
    return _has_dump_signs(message, {"role"})


def _has_dump_signs(fields: Json, signs: set[str]) -> bool:
    """Tell whether a dict has all of the keys in `signs`, and at least one of them is null."""
    return signs <= fields.keys() and any(fields[key] is None for key in signs)


def _objects_in(value: Any) -> list[Json]:
    """Return the dicts in a field that holds either one value or a list."""
    if isinstance(value, dict):
        return [value]
    if isinstance(value, list):
        return [element for element in value if isinstance(element, dict)]
    return []


def without_padding(item: Json) -> Json:
    """Return a dumped item as the API sent it."""
    fields = _without_own_padding(item, "item")
    for key in fields.keys() & _FIELDS_WITH_MODELS:
        fields[key] = _without_nested_padding(fields[key], key)
    return fields


def _without_nested_padding(value: Any, field_name: str) -> Any:
    """Return the value of a field without padding at any depth."""
    if isinstance(value, list):
        return [_without_nested_padding(element, field_name) for element in value]
    if not isinstance(value, dict):
        return value
    fields = _without_own_padding(value, field_name)
    for key in fields.keys() - _FIELDS_WITH_FREE_DATA:
        fields[key] = _without_nested_padding(fields[key], key)
    return fields


def _without_own_padding(dumped: Json, field_name: str) -> Json:
    """Return a copy of one object without its padding, and with the API's names. Objects inside it stay as they are."""
    object_type = str(dumped.get("type", field_name))
    always_sent = _ALWAYS_SENT.get(object_type, ())
    fields = {}
    for key, value in dumped.items():
        if value is not None or key in always_sent:
            fields[_API_NAMES.get(key, key)] = value
    return fields
