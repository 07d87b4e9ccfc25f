"""What an item is, asked of plain dicts. Each notion is defined here once, for every layer above."""

from collections.abc import Iterable, Sequence
from typing import Any

from .json_values import Json

CALLS = frozenset(
    {"function_call", "custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call", "computer_call"}
)
"""Requests to run a tool that the client owns."""
OUTPUTS = frozenset(f"{kind}_output" for kind in CALLS)
PROGRAM_ITEMS = frozenset({"program", "program_output"})

ANSWERED_BY = {kind: f"{kind}_output" for kind in CALLS} | {
    "mcp_approval_request": "mcp_approval_response",
    "tool_search_call": "tool_search_output",
}
"""The types that may await the client, and the type of each one's answer."""
ANSWERS = frozenset(ANSWERED_BY.values())


def pending_call_id(item: Json) -> str | None:
    """The id that the client's answer must quote, if the item awaits one. A hosted search has none."""
    kind = item.get("type")
    if kind not in ANSWERED_BY or item.get("execution") == "server":
        return None
    return item.get("id" if kind == "mcp_approval_request" else "call_id")


def answered_call_id(item: Json) -> str | None:
    """The id of the item that this one answers."""
    kind = item.get("type")
    if kind not in ANSWERS or item.get("execution") == "server":
        return None
    return item.get("call_id") or item.get("approval_request_id" if kind == "mcp_approval_response" else "id")


def awaiting(items: Sequence[Json]) -> list[Json]:
    """The items that still await the client. A hosted shell's call comes with its output, and does not."""
    answered = {None, *map(answered_call_id, items)}
    return [item for item in items if pending_call_id(item) not in answered]


def calling_program(item: Json) -> str | None:
    """The call_id of the program that an item's `caller` names."""
    caller = item.get("caller")
    return caller.get("caller_id") if isinstance(caller, dict) and caller.get("type") == "program" else None


def owning_program(item: Json) -> str | None:
    """The call_id of the program that an item is part of: the program itself, its calls, their outputs, its result."""
    return (item.get("call_id") or "") if item.get("type") in PROGRAM_ITEMS else calling_program(item)


def has_program(items: Iterable[Json]) -> bool:
    return any(item.get("type") == "program" for item in items)


def is_resume(output: Sequence[Json]) -> bool:
    """Whether a response only moves a program on."""
    return bool(output) and all(item.get("type") == "program_output" or calling_program(item) for item in output)


def is_assistant_message(item: Json) -> bool:
    return item.get("role") == "assistant"


def is_final(item: Json) -> bool:
    """Whether an item is the assistant's answer to the user: not commentary, and not a subagent's."""
    if not is_assistant_message(item) or item.get("phase") == "commentary":
        return False
    agent = item.get("agent")
    return not isinstance(agent, dict) or agent.get("agent_name") in (None, "/root")


def ends_turn(item: Json) -> bool:
    """Whether an item of a history closes a task. Some clients put in an empty message, which does not."""
    return is_final(item) and bool(item.get("phase") or text_of(item.get("content")))


def may_end_turn(item: Json) -> bool:
    """Whether an item closes a task, or refers to a stored message that may. Only the id's prefix tells the latter."""
    return ends_turn(item) or (is_reference(item) and str(item.get("id")).startswith("msg_"))


def final_messages(output: Sequence[Json]) -> list[Json]:
    """The messages with which a response ends the run. None do if an item awaits the client, or a program goes on."""
    final: list[Json] = []
    for item in output:
        if item.get("type") in PROGRAM_ITEMS:
            final = []
        elif is_final(item):
            final.append(item)
    return [] if final and awaiting(output) else final


def is_reference(item: Json) -> bool:
    """Whether an input item only names a stored one. Its `type` may be left out."""
    return item.get("type") == "item_reference" or (item.get("type") is None and "role" not in item)


def text_of(content: object) -> str:
    """What a message's `content` says, a refusal included."""
    if isinstance(content, list):
        return "".join(str(part.get("text") or part.get("refusal") or "") for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def spelled(call: Json) -> str:
    """A call as a person would write it."""
    return f"{call.get('name') or call.get('type')}({call.get('arguments', call.get('input', ''))})"


def input_items(given: str | Iterable[Any]) -> list[Any]:
    """A request's `input` as a new list. A bare string is one user message."""
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)
