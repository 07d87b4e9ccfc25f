"""Tell what an item is: a call, a tool output, part of a program, or a final message.

These functions take items as plain dicts. The loop, the checker, the repair and the stand-in all use them, so that
they agree on what each of these words means.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from .json_values import Json

CALL_TYPES = frozenset(
    {"function_call", "custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call", "computer_call"}
)
"""The types of item that ask the client to run a tool."""
CALL_OUTPUT_TYPES = frozenset(f"{call_type}_output" for call_type in CALL_TYPES)
"""The types of the tool outputs for those calls."""
PROGRAM_ITEM_TYPES = frozenset({"program", "program_output"})
"""The types of the items with which a program starts and ends."""

OUTPUT_TYPE_FOR = {
    **{call_type: f"{call_type}_output" for call_type in CALL_TYPES},
    "mcp_approval_request": "mcp_approval_response",
    "tool_search_call": "tool_search_output",
}
"""For each type of item that can wait for the client, the type of the item that the client must send."""
CLIENT_OUTPUT_TYPES = frozenset(OUTPUT_TYPE_FOR.values())
"""The types of item that answer another item. These are OUTPUTS, an MCP approval and the output of a tool search."""

ROOT_AGENT = "/root"
"""The name of the agent that talks to the user. A subagent has a name such as "/root/research"."""
AGENT_ITEM_TYPES = frozenset({"multi_agent_call", "multi_agent_call_output", "agent_message"})
"""The types of the items with which agents start, await and message each other. The client answers none of them."""


# Calls and their outputs


def pending_call_id(item: Json) -> str | None:
    """Return the id that the client's output for this item must repeat, or None if the item needs no output.

    A tool search that the server runs needs none.
    """
    item_type = item.get("type")
    if item_type not in OUTPUT_TYPE_FOR or item.get("execution") == "server":
        return None
    if item_type == "mcp_approval_request":
        return item.get("id")
    return item.get("call_id")


def answered_call_id(item: Json) -> str | None:
    """Return the id of the call or the approval request that this item answers, or None if it answers nothing."""
    item_type = item.get("type")
    if item_type not in CLIENT_OUTPUT_TYPES or item.get("execution") == "server":
        return None
    call_id: str | None = item.get("call_id")
    if call_id:
        return call_id
    if item_type == "mcp_approval_response":
        return item.get("approval_request_id")
    return item.get("id")  # a local_shell_call_output has the call's id here


def pending_items(items: Sequence[Json]) -> list[Json]:
    """Return the items that wait for the client, because no item in the list answers them.

    A call to the hosted shell is not among them, since its output comes in the same response.
    """
    answered_ids = set(map(answered_call_id, items))
    pending = []
    for item in items:
        call_id = pending_call_id(item)
        if call_id is not None and call_id not in answered_ids:
            pending.append(item)
    return pending


def is_hosted_shell_call(item: Json) -> bool:
    """Tell whether an item is a shell call that runs in the endpoint's container, even if its output has not come."""
    environment = item.get("environment")
    is_hosted = isinstance(environment, dict) and environment.get("type") == "container_reference"
    return is_hosted and item.get("type") == "shell_call"


def format_call(call: Json) -> str:
    """Return a call as a person would write it, such as `get_stock({"sku":"bolt"})`."""
    name = call.get("name") or call.get("type")
    arguments = call.get("arguments", call.get("input", ""))
    return f"{name}({arguments})"


# Programs


def calling_program_id(item: Json) -> str | None:
    """Return the `call_id` of the program that an item's `caller` names, or None if it names no program."""
    caller = item.get("caller")
    if isinstance(caller, dict) and caller.get("type") == "program":
        return caller.get("caller_id")
    return None


def owning_program_id(item: Json) -> str | None:
    """Return the `call_id` of the program that an item is part of, or None if it is part of none.

    The parts of a program are the `program` item, its calls, their outputs, and its `program_output`.
    """
    if item.get("type") in PROGRAM_ITEM_TYPES:
        return item.get("call_id") or ""
    return calling_program_id(item)


def has_program(items: Iterable[Json]) -> bool:
    """Tell whether any of the items is a `program`."""
    return any(item.get("type") == "program" for item in items)


def only_resumes_program(output: Sequence[Json]) -> bool:
    """Tell whether a response holds only a running program's calls or result, so that the model had no part in it."""
    if not output:
        return False
    return all(item.get("type") == "program_output" or calling_program_id(item) for item in output)


# Agents


def is_multi_agent(request: Json) -> bool:
    """Tell whether a request allows the model to start subagents."""
    settings = request.get("multi_agent")
    return isinstance(settings, dict) and settings.get("enabled") is True


def agent_name(item: Json) -> str:
    """Return the name in an item's `agent` field. An item without one belongs to the root agent."""
    agent = item.get("agent")
    if isinstance(agent, dict) and agent.get("agent_name"):
        return str(agent["agent_name"])
    return ROOT_AGENT


def is_from_subagent(item: Json) -> bool:
    """Tell whether an item's `agent` field names a subagent."""
    return agent_name(item) != ROOT_AGENT


def agent_names(items: Sequence[Json]) -> list[str]:
    """Return the name of each item's agent. A tool output needs no `agent` field: it belongs to its call's agent."""
    if not any("agent" in item for item in items):
        return [ROOT_AGENT] * len(items)

    names = []
    agent_by_call_id: dict[str | None, str] = {}
    for item in items:
        name = agent_by_call_id.get(answered_call_id(item)) or agent_name(item)
        names.append(name)
        call_id = pending_call_id(item)
        if call_id:
            agent_by_call_id[call_id] = name
    return names


# Messages


def is_assistant_message(item: Json) -> bool:
    """Tell whether an item is a message from the assistant. A message in a request may have no `type`."""
    return item.get("role") == "assistant"


def is_final_message(item: Json) -> bool:
    """Tell whether an item is a final message: from the assistant, not commentary, and not from a subagent."""
    return _is_final_for_its_agent(item) and not is_from_subagent(item)


def _is_final_for_its_agent(item: Json) -> bool:
    return is_assistant_message(item) and item.get("phase") != "commentary"


def ends_turn(item: Json) -> bool:
    """Tell whether an item of a history ends the user's turn. A subagent's message does not."""
    return ends_agents_turn(item) and not is_from_subagent(item)


def ends_agents_turn(item: Json) -> bool:
    """Tell whether an item ends the work of its own agent. Some clients insert an empty message, which does not."""
    if not _is_final_for_its_agent(item):
        return False
    return bool(item.get("phase") or text_of(item.get("content")))


def may_end_turn(item: Json) -> bool:
    """Tell whether an item ends a turn, or is a reference to a stored message, which might.

    A reference holds only an id, so the id's prefix is the only sign that it refers to a message.
    """
    if ends_turn(item):
        return True
    return is_item_reference(item) and str(item.get("id")).startswith("msg_")


def final_messages(output: Sequence[Json]) -> list[Json]:
    """Return the messages with which a response ends the turn.

    A message that is followed by a program of the root agent, or by its result, does not count. No message counts
    while an item of the response waits for the client.
    """
    messages: list[Json] = []
    for item in output:
        if item.get("type") in PROGRAM_ITEM_TYPES and not is_from_subagent(item):
            messages = []
        elif is_final_message(item):
            messages.append(item)
    if messages and pending_items(output):
        return []
    return messages


def standing_answer(items: Sequence[Json]) -> Json | None:
    """Return the root agent's last final message, unless the root has since been instructed or has done more work."""
    for item in reversed(items):
        if is_from_subagent(item):
            continue
        if is_final_message(item):
            return item
        is_instruction = item.get("role") in ("user", "developer", "system")
        if is_instruction or item.get("type") == "program" or pending_call_id(item):
            return None
    return None


def text_of(content: object) -> str:
    """Return the text of a message's `content`, including a refusal."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return ""
    texts = []
    for part in content:
        if isinstance(part, dict):
            text = part.get("text") or part.get("refusal") or ""
            texts.append(str(text))
    return "".join(texts)


# A request's input


def is_item_reference(item: Json) -> bool:
    """Tell whether an input item only refers to an item that the server has stored. Its `type` is optional."""
    item_type = item.get("type")
    if item_type is None:
        return "role" not in item
    return bool(item_type == "item_reference")


def input_items(request_input: str | Iterable[Any]) -> list[Any]:
    """Return a request's `input` as a new list. A string becomes one user message."""
    if isinstance(request_input, str):
        return [{"role": "user", "content": request_input}]
    return list(request_input)
