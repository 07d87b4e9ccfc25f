"""A plain `model_dump()` writes null for every field that the API left out. This knows such a dump, and undoes it.

Nulls are removed only from what is known to be a dump. There every null counts as padding, except in data that the
`openai` package does not model and in the fields that the API always sends.
"""

from typing import Any

from .json_values import Json

# A dump has all of these fields of a type, with a null among them. The API leaves them out instead.
_TELLS = {
    "reasoning": {"content", "encrypted_content", "status"},
    "computer_call": {"action", "actions"},
    "web_search_call": {"results"},
    "search": {"queries", "query", "sources"},
    "mcp_call": {"status"},
    "mcp": {"defer_loading"},
    "image_generation_call": {"svg_usage"},
    "configuration_update": {"reasoning", "text", "tools"},
    **{kind: {"async", "caller", "namespace"} for kind in ("function_call", "custom_tool_call")},
    **{kind: {"async", "defer_loading"} for kind in ("function", "custom")},
    **{kind: {"file_id", "video_id"} for kind in ("video_metadata_call", "video_read_call")},
}
_RESPONSE_TELL = {"conversation", "prompt", "prompt_cache_diagnostics"}

# Null is these fields' value, and the API requires most of them back. An object with no type goes by its field's name.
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

# The fields of an item that hold more of the package's models, and the fields inside those that hold anyone's JSON.
_MODELS = {
    *("content", "output", "results", "error", "tools", "action", "actions", "frames", "reasoning", "text"),
    *("pending_safety_checks", "acknowledged_safety_checks"),
}
_DATA = {"parameters", "input_schema", "output_schema", "schema", "annotations", "attributes", "env", "content"}
_ALIASES = {"async_": "async", "schema_": "schema"}


def is_dumped_response(response: Json) -> bool:
    return _shows(response, _RESPONSE_TELL)


def is_dump(item: Json) -> bool:
    """Whether an item holds a null, or a name, that only a dump would."""
    kind = item["type"]
    if "async_" in item:
        return True
    if kind == "function_call" and "async" not in item:  # a batch may hold thousands
        return False
    if "phase" in item:  # a message, or a type that the package does not know and so reads as one
        parts = [part for part in _objects(item.get("content")) if "logprobs" in part]
        padded = any(item["phase"] is None or part["logprobs"] is None for part in parts)
        return padded or _shows(item, {"role"})
    inner = _objects(item.get("tools") or item.get("action"))
    if kind == "mcp_list_tools":
        return _shows(item, {"error"}) and all("annotations" in tool and "description" in tool for tool in inner)
    return _shows(item, _TELLS.get(kind, {"created_by"})) or any(
        is_dump(each) for each in inner if isinstance(each.get("type"), str)
    )


def _shows(fields: Json, tell: set[str]) -> bool:
    return tell <= fields.keys() and any(fields[key] is None for key in tell)


def _objects(value: Any) -> list[Json]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def unpad(item: Json) -> Json:
    return {key: _unpad_model(value, key) if key in _MODELS else value for key, value in _sent(item, "item").items()}


def _unpad_model(value: Any, name: str) -> Any:
    if isinstance(value, list):
        return [_unpad_model(each, name) for each in value]
    if isinstance(value, dict):
        return {key: each if key in _DATA else _unpad_model(each, key) for key, each in _sent(value, name).items()}
    return value


def _sent(fields: Json, name: str) -> Json:
    always = _ALWAYS_SENT.get(str(fields.get("type", name)), ())
    return {_ALIASES.get(key, key): value for key, value in fields.items() if value is not None or key in always}
