"""The boundary: from whatever the caller holds, dicts or `openai` objects, back to what the API sent."""

from typing import Any

from pydantic import BaseModel

from .errors import ParseError
from .values import Json

# Optional fields that a plain `model_dump()` writes as null when the API left them out.
_PADDING = {
    *("id", "status", "async", "namespace", "caller", "created_by", "content", "encrypted_content", "phase"),
    *("logprobs", "allowed_callers", "output_schema", "defer_loading", "description", "format", "results"),
    *("queries", "query", "sources", "actions", "approval_request_id"),
}
_DUMPED_MESSAGE = ["id", "content", "role", "status", "type", "phase"]


def plain(value: object) -> Any:
    """An `openai` object as a dict of only the fields that arrived. Anything else stays as it is."""
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, exclude_unset=True, warnings=False)
    return value


def without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def error_message(body: object) -> str | None:
    """The message of an API error body, or of a response that failed."""
    error = body.get("error") if isinstance(body, dict) else None
    if not error:
        return None
    return str(error.get("message") or error.get("code") or "no message") if isinstance(error, dict) else str(error)


def output_of(response: object) -> list[Json]:
    """The items of a response, or of its `output` list, less what the `openai` package added."""
    output: Any = response
    if isinstance(response, BaseModel):
        output = {"output": getattr(response, "output", None), "error": plain(getattr(response, "error", None))}
    if message := error_message(output):
        raise ParseError(f"this is an API error, not a response: {message}")
    if isinstance(output, dict):
        output = output.get("output")
    if not isinstance(output, list | tuple):
        raise ParseError("this is not a response: expected an object with an `output` list, or that list")
    items = [each if isinstance(each, dict) else plain(each) for each in output]
    for index, item in enumerate(items):
        if not isinstance(item, dict) or not isinstance(item.get("type"), str):
            raise ParseError(f"output[{index}]: an item is an object with a `type`")
    # An object knows which of its nulls arrived. A dump does not, so it has to be recognized.
    if any(_is_dump(each) for each in output if isinstance(each, dict)):
        items = [_unpad(item) for item in items]
    return [_unparse(item) for item in items]


def _is_dump(item: Json) -> bool:
    if item["type"] == "message":
        return list(item)[:6] == _DUMPED_MESSAGE and item["phase"] is None
    if item["type"] == "reasoning":
        return item.get("status", "") is None
    return "async_" in item or item.get("async", "") is None or item.get("created_by", "") is None


def _unpad(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpad(each) for each in value]
    if not isinstance(value, dict):
        return value
    renamed = {"async" if key == "async_" else key: each for key, each in value.items()}
    return {
        key: _unpad(each) if key in ("content", "tools", "action") else each
        for key, each in renamed.items()
        if each is not None or key not in _PADDING
    }


def _unparse(item: Json) -> Json:
    """Remove what `responses.stream()` and `responses.parse()` worked out for themselves."""
    if "parsed_arguments" in item and item["type"] == "function_call":
        return without(item, "parsed_arguments")
    if item["type"] == "message" and isinstance(item.get("content"), list):
        parts = [without(part, "parsed") if isinstance(part, dict) else part for part in item["content"]]
        return {**item, "content": parts}
    return item
