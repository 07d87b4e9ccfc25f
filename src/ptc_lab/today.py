"""OpenHands' parser, which breaks PTC, for comparison with the fixed one. Do not use it in a real agent.

It is our own version of what openhands-sdk 1.58.2 does, bugs included. `run(..., parser=today)` shows the effect.
"""

from collections.abc import Iterable
from typing import Any

from .wire import responses
from .wire.items import Item
from .wire.json_values import Json
from .wire.tools import AnyTool, to_definitions

__all__ = ["parse_output", "to_input", "to_tools"]


def parse_output(response: object) -> list[Item]:
    """Return the last reasoning item, one message with all the text, and the function calls, in that order.

    Every other item is dropped, including a `program`. Each call loses its `caller`.
    """
    reasoning = []
    texts = []
    calls = []
    for raw in _raw_items(response):
        if raw["type"] == "message":
            texts += _texts_of(raw)
        elif raw["type"] == "reasoning":
            reasoning = [_copy_reasoning(raw)]  # the last one wins
        elif raw["type"] == "function_call":
            calls.append(_copy_call(raw))  # no caller
        else:
            continue  # dropped, with no warning
    return responses.parse_output(reasoning + _merge_texts(texts) + calls)


def to_input(items: Iterable[Item]) -> list[Any]:
    """Return items as dicts for the next request. Only four types of item are kept, and none keeps its `caller`."""
    kept = []
    for item in items:
        if item.type in ("reasoning", "message", "function_call", "function_call_output"):
            kept.append(item.model_dump(exclude_unset=True, exclude={"caller"}))
    return kept


def to_tools(tools: Iterable[AnyTool]) -> list[Any]:
    """Return the function tools for a request, without `allowed_callers`, `output_schema` or the hosted tool."""
    functions = []
    for definition in to_definitions(tools):
        if definition.get("type") == "function":
            fields = {key: definition.get(key) for key in ("type", "name", "description", "parameters")}
            functions.append({**fields, "strict": False})
    return functions


def _raw_items(response: object) -> list[Json]:
    """Return a response's items as dicts. The fixed parser reads them first, so bad input gets its clear errors."""
    return responses.to_input(responses.parse_output(response))


def _texts_of(message: Json) -> list[str]:
    if not isinstance(message["content"], list):
        return []
    texts = []
    for part in message["content"]:
        if part.get("type") == "output_text" and part.get("text"):
            texts.append(str(part["text"]))
    return texts


def _merge_texts(texts: list[str]) -> list[Json]:
    """Return one message that holds all the texts, or no message if they are blank."""
    text = "\n".join(texts).strip()
    if not text:
        return []
    return [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]


def _copy_reasoning(raw: Json) -> Json:
    reasoning = {"type": "reasoning", "id": raw.get("id"), "summary": raw.get("summary") or []}
    for key in ("content", "encrypted_content", "status"):
        if raw.get(key):
            reasoning[key] = raw[key]
    return reasoning


def _copy_call(raw: Json) -> Json:
    return {
        "type": raw["type"],
        "call_id": raw["call_id"],
        "name": raw["name"],
        "arguments": raw["arguments"],
        "id": raw.get("id") or f"fc_{raw['call_id']}",
    }
