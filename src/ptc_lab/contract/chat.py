"""The one rule that a Chat Completions request shows by itself."""

from collections.abc import Iterator, Sequence

from ..wire.values import Json
from .request import Violation


def violations(messages: Sequence[Json]) -> Iterator[Violation]:
    waiting: dict[object, None] = {}
    for message in (*messages, {}):
        if message.get("role") == "tool":
            if waiting.pop(message.get("tool_call_id"), "absent"):
                yield Violation("chat-unpaired", f"has a tool message for {message.get('tool_call_id')}, but no call")
            continue
        for call_id in waiting:
            yield Violation("chat-unpaired", f"has no tool message for the call {call_id}")
        waiting = {call.get("id"): None for call in message.get("tool_calls") or ()}
