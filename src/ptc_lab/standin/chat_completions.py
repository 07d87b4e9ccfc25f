"""Converts the stand-in's responses to the Chat Completions format, both plain and streamed."""

from itertools import zip_longest

from ..wire import chat
from ..wire.json_values import Json
from ..wire.responses import parse_output
from .stream_events import split_into_deltas


def to_completion(response: Json) -> Json:
    """Convert a response in the Responses format to a chat completion."""
    message = _to_message(response["output"])
    finish_reason = "tool_calls" if "tool_calls" in message else "stop"
    usage = response["usage"]
    return {
        "id": f"chatcmpl-{response['id'][-29:]}",
        "object": "chat.completion",
        "created": response["created_at"],
        "model": response["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": usage["input_tokens"],
            "completion_tokens": usage["output_tokens"],
            "total_tokens": usage["total_tokens"],
            "prompt_tokens_details": dict(usage["input_tokens_details"]),
            "completion_tokens_details": dict(usage["output_tokens_details"]),
        },
    }


def to_chunks(completion: Json, request: Json) -> list[Json]:
    """Return the chunks that stream a completion. The request says whether a last chunk gives the usage."""
    (choice,) = completion["choices"]
    chunks = []
    for delta in _message_deltas(choice["message"]):
        chunks.append(_chunk(completion, [{"index": 0, "delta": delta, "finish_reason": None}]))
    chunks.append(_chunk(completion, [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]))

    stream_options = request.get("stream_options") or {}
    if stream_options.get("include_usage"):
        usage_chunk = _chunk(completion, choices=[])
        usage_chunk["usage"] = completion["usage"]
        chunks.append(usage_chunk)
    return chunks


def _to_message(output: list[Json]) -> Json:
    """Return the one assistant message that holds a response's output."""
    reasoning_items = []
    other_items = []
    for item in output:
        if item["type"] == "reasoning":
            reasoning_items.append(item)
        else:
            other_items.append(item)

    messages: list[Json] = chat.to_messages(parse_output(other_items))
    (message,) = messages
    if reasoning_items:
        encrypted_content = reasoning_items[0]["encrypted_content"]
        message["reasoning_details"] = [{"type": "reasoning.encrypted", "data": encrypted_content}]
    return message


def _chunk(completion: Json, choices: list[Json]) -> Json:
    return {
        "id": completion["id"],
        "created": completion["created"],
        "model": completion["model"],
        "object": "chat.completion.chunk",
        "choices": choices,
    }


def _message_deltas(message: Json) -> list[Json]:
    """Split a message into deltas: first its other fields, then its text, and then its calls."""
    first_delta: Json = {**message, "content": None}
    calls = first_delta.pop("tool_calls", [])
    deltas = [first_delta]
    if message["content"]:
        for text in split_into_deltas(message["content"]):
            deltas.append({"content": text})

    # The deltas of different calls alternate. A client that ignores `index` then mixes them up, and its bug shows.
    deltas_by_call = [_call_deltas(call, index) for index, call in enumerate(calls)]
    for one_delta_per_call in zip_longest(*deltas_by_call):
        for call_delta in one_delta_per_call:
            if call_delta is not None:
                deltas.append({"tool_calls": [call_delta]})
    return deltas


def _call_deltas(call: Json, index: int) -> list[Json]:
    """Split a call into deltas: first its id and name, and then its arguments."""
    function = call["function"]
    deltas = [{"index": index, **call, "function": {**function, "arguments": ""}}]
    for text in split_into_deltas(function["arguments"]):
        deltas.append({"index": index, "function": {"arguments": text}})
    return deltas
