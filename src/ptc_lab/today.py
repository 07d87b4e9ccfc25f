"""Today's parser: our own rendering of what openhands-sdk 1.58.2 does, faults included. Do not take this one home."""

from collections.abc import Iterable
from typing import Any

from .wire import responses
from .wire.items import Item
from .wire.json_values import Json
from .wire.tools import AnyTool, definitions


def parse_output(response: object) -> list[Item]:
    """Three types in, everything else ignored."""
    reasoning, texts, calls = [], [], []
    for raw in _checked(response):
        if raw["type"] == "message":
            texts += _texts(raw)
        elif raw["type"] == "reasoning":
            reasoning = [_reasoning(raw)]  # the last one wins
        elif raw["type"] == "function_call":
            calls.append(_call(raw))  # no caller
        else:
            continue  # dropped, without a word
    return responses.parse_output(reasoning + _message(texts) + calls)


def to_input(items: Iterable[Item]) -> list[Any]:
    """Only what `parse_output` kept can go back, and an output never has a `caller`."""
    known = ("reasoning", "message", "function_call", "function_call_output")
    return [item.model_dump(exclude_unset=True, exclude={"caller"}) for item in items if item.type in known]


def to_tools(tools: Iterable[AnyTool]) -> list[Any]:
    """Five keys for each function. No `allowed_callers`, no `output_schema`, no hosted tool."""
    return [
        {key: each.get(key) for key in ("type", "name", "description", "parameters")} | {"strict": False}
        for each in definitions(tools)
        if each.get("type") == "function"
    ]


def _checked(response: object) -> list[Json]:
    """The raw items, with the same clear errors for broken input as the fixed parser gives."""
    return responses.to_input(responses.parse_output(response))


def _texts(message: Json) -> list[str]:
    parts = message["content"] if isinstance(message["content"], list) else []
    return [str(part["text"]) for part in parts if part.get("type") == "output_text" and part.get("text")]


def _message(texts: list[str]) -> list[Json]:
    text = "\n".join(texts).strip()
    return (
        [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}] if text else []
    )


def _reasoning(raw: Json) -> Json:
    filled = {key: raw[key] for key in ("content", "encrypted_content", "status") if raw.get(key)}
    return {"type": "reasoning", "id": raw.get("id"), "summary": raw.get("summary") or [], **filled}


def _call(raw: Json) -> Json:
    kept = {key: raw[key] for key in ("type", "call_id", "name", "arguments")}
    return {**kept, "id": raw.get("id") or f"fc_{raw['call_id']}"}
