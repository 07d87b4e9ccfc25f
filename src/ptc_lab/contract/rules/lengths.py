"""The rule about ids, names and texts that are longer than the API allows."""

from collections.abc import Iterator

from ...wire.formats import CHAT, RESPONSES
from ..differences import Differences
from ..losses import InvalidValue, Loss
from ..replay import Replay
from ..rule import Rule
from .common import REJECTED

_MAX_CALL_ID_LENGTH = 64
_MAX_NAMESPACED_NAME_LENGTH = 128
_MAX_TEXT_LENGTH = 10_485_760
_TEXT_FIELDS = {
    "program": ("code", "fingerprint"),
    "program_output": ("result",),
    "function_call_output": ("output",),
}


@Rule(
    id="too-long",
    mistake="A value is longer than its documented limit",
    reaction=f"{REJECTED} A call id can have {_MAX_CALL_ID_LENGTH} characters. A tool output, and a program's code, "
    f"fingerprint and result, can each have {_MAX_TEXT_LENGTH:,}. A tool's name can have {CHAT.max_tool_name_length} "
    f"in Chat Completions, and {_MAX_NAMESPACED_NAME_LENGTH} in a namespace.",
    grade="reported",
    source="OpenAI's OpenAPI file; NousResearch/hermes-agent PR 72006",
    fixes=("Send back the call ids that the API gave. Shorten a long tool output or tool name before you send it.",),
    lesson_section="one-exchange#mistakes-in-a-history",
    api_message="Invalid '{param}': string too long. Expected a string with maximum length {limit}, "
    "but got a string with "
    "length {length} instead.",
    code="string_above_max_length",
    formats=(RESPONSES, CHAT),
)
def too_long(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each tool name, call id and text that is over its limit."""
    yield from _long_tool_names(replay)
    if replay.format.has_items:
        yield from _long_item_fields(replay)


def _long_tool_names(replay: Replay) -> Iterator[Loss]:
    limit = replay.format.max_tool_name_length
    for index, tool in enumerate(replay.tools):
        name = tool.get("name") or ""
        if limit is not None and len(name) > limit:
            yield _over_limit(name, limit, subject="tool", index=index, path=f"tools[{index}].function.name")

        if tool.get("type") != "namespace":
            continue
        for member_index, member in enumerate(tool.get("tools") or ()):
            name = member.get("name") or ""
            if len(name) > _MAX_NAMESPACED_NAME_LENGTH:
                path = f"tools[{index}].tools[{member_index}].name"
                yield _over_limit(name, _MAX_NAMESPACED_NAME_LENGTH, subject="tool", index=index, path=path)


def _long_item_fields(replay: Replay) -> Iterator[Loss]:
    request_items = replay.items[replay.stored_count :]
    for index, item in enumerate(request_items):
        item_type = item.get("type")
        call_id = item.get("call_id")
        if call_id and len(call_id) > _MAX_CALL_ID_LENGTH:
            path = f"input[{index}].call_id"
            yield _over_limit(call_id, _MAX_CALL_ID_LENGTH, subject=item_type, index=index, path=path)

        for field in _TEXT_FIELDS.get(item_type or "", ()):
            text = item.get(field)
            if isinstance(text, str) and len(text) > _MAX_TEXT_LENGTH:
                path = f"input[{index}].{field}"
                yield _over_limit(text, _MAX_TEXT_LENGTH, subject=item_type, index=index, path=path)


def _over_limit(value: str, limit: int, *, subject: str | None, index: int, path: str) -> Loss:
    """Return the loss for the value at `path`. It names the item by its position, as the id may be the long value."""
    position = path.partition(".")[0]
    field = path.rpartition(".")[2]
    return InvalidValue(
        item={"type": f"{subject} at {position}"},
        index=index,
        field=field,
        problem=f"has {len(value):,} characters, but the limit is {limit:,}",
        message_values={"param": path, "limit": limit, "length": len(value)},
    )
