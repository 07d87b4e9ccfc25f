"""Chat Completions for the stand-in: the model's output as a completion, and that as chunks."""

from itertools import zip_longest

from ..wire import chat
from ..wire.json_values import Json
from ..wire.responses import parse_output
from .stream_events import fragments


def completion(response: Json) -> Json:
    (message,) = chat.to_messages(parse_output([item for item in response["output"] if item["type"] != "reasoning"]))
    if sealed := [item["encrypted_content"] for item in response["output"] if item["type"] == "reasoning"]:
        message["reasoning_details"] = [{"type": "reasoning.encrypted", "data": sealed[0]}]
    usage = response["usage"]
    return {
        "id": f"chatcmpl-{response['id'][-29:]}",
        "object": "chat.completion",
        "created": response["created_at"],
        "model": response["model"],
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        ],
        "usage": {
            "prompt_tokens": usage["input_tokens"],
            "completion_tokens": usage["output_tokens"],
            "total_tokens": usage["total_tokens"],
            "prompt_tokens_details": dict(usage["input_tokens_details"]),
            "completion_tokens_details": dict(usage["output_tokens_details"]),
        },
    }


def chunks(whole: Json, request: Json) -> list[Json]:
    """Calls take turns, fragment by fragment, so a client that ignores `index` is found out."""
    (choice,) = whole["choices"]
    message = choice["message"]
    deltas: list[Json] = [{key: value for key, value in message.items() if key != "tool_calls"} | {"content": None}]
    deltas += ({"content": each} for each in (fragments(message["content"]) if message["content"] else ()))
    lanes = [_call_fragments(index, call) for index, call in enumerate(message.get("tool_calls", ()))]
    deltas += ({"tool_calls": [each]} for row in zip_longest(*lanes) for each in row if each)
    head = {**{key: whole[key] for key in ("id", "created", "model")}, "object": "chat.completion.chunk"}
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
    sent = [{**head, "choices": [each]} for each in choices]
    if (request.get("stream_options") or {}).get("include_usage"):
        sent.append({**head, "choices": [], "usage": whole["usage"]})
    return sent


def _call_fragments(index: int, call: Json) -> list[Json]:
    first = {"index": index, **call, "function": {**call["function"], "arguments": ""}}
    return [
        first,
        *({"index": index, "function": {"arguments": each}} for each in fragments(call["function"]["arguments"])),
    ]
