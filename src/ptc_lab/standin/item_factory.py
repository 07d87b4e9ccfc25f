"""Makes the items of a response, with their ids and fingerprints.

The ids and fingerprints hold all that the stand-in needs to resume a program. See `stamped_ids.py`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..wire.json_values import Json
from ..wire.kinds import text_of
from .stamped_ids import (
    HAS_NAMESPACE,
    HAS_PROGRAM,
    HAS_REASONING,
    IS_LAST_CALL,
    SUBAGENT_MARK,
    Stamp,
    call_checksum,
    digest,
    fingerprint,
    new_group_stamp,
    program_output_checksum,
    read_stamp,
)


class PlannedCall(NamedTuple):
    """A call that the model or a program is about to make. It has no ids yet."""

    tool: Json
    """The tool's definition."""
    namespace: str | None
    arguments: str
    """JSON text for a function, or any text for a custom tool."""


class ItemFactory:
    """Makes the items of one response.

    Each new id comes from `salt` and a counter. The same salt therefore gives the same ids, as long as they are made
    in the same order. `now` is the response's Unix time, and `history` is the conversation before the response.
    """

    def __init__(self, *, salt: str, now: int, history: list[Json]) -> None:
        self.now = now
        self._salt = salt
        self._history = history
        self._id_count = 0
        self._group_count = 0
        self._group_mark = ""

    @contextmanager
    def for_subagent(self) -> Iterator[None]:
        """Stamp the programs and calls that are made in a `with` block as a subagent's."""
        self._group_mark = SUBAGENT_MARK
        try:
            yield
        finally:
            self._group_mark = ""

    def new_id(self, prefix: str, length: int = 50) -> str:
        """Return a new id without a stamp: the prefix, an underscore and `length` hex digits."""
        return f"{prefix}_{self._next_digits(length)}"

    def program(self, code: str, *, with_reasoning: bool) -> list[Json]:
        """Return a list that ends with a `program` item. With reasoning, a `reasoning` item comes first."""
        flags = HAS_PROGRAM
        if with_reasoning:
            flags |= HAS_REASONING
        group = self._start_group(flags)

        program = {"id": group.item_id("cm"), "type": "program", "call_id": group.call_id, "code": code}
        program["fingerprint"] = fingerprint(program, self.now)
        if with_reasoning:
            return [self._reasoning(group.item_id("rs")), program]
        return [program]

    def program_calls(self, calls: list[PlannedCall], program_id: str, earlier_calls: int) -> list[Json]:
        """Return the call items at which a program pauses. `earlier_calls` is how many it made before these.

        A program from another server has no stamp, so its calls get none either.
        """
        group = read_stamp(program_id)
        return self._calls(calls, group=group, program_id=program_id, earlier_calls=earlier_calls)

    def program_output(self, program_id: str, *, status: str, result: str, call_count: int) -> Json:
        """Return the item that ends a program, after it has made `call_count` calls."""
        fields = {"type": "program_output", "status": status, "call_id": program_id, "result": result}
        group = read_stamp(program_id)
        if group is None:
            return {"id": self.new_id("cmo"), **fields}
        stamp = group._replace(number=call_count + 1, checksum=program_output_checksum(fields))
        return {"id": stamp.item_id("cmo"), **fields}

    def direct_calls(self, calls: list[PlannedCall]) -> list[Json]:
        """Return a `reasoning` item, and then the calls that the model makes without a program."""
        group = self._start_group(HAS_REASONING)
        reasoning = self._reasoning(group.item_id("rs"))
        return [reasoning, *self._calls(calls, group=group, program_id=None, earlier_calls=0)]

    def hosted_search(self, names: list[str], found_tools: list[Json]) -> list[Json]:
        """Return the call and the output of a tool search that the server runs."""
        fields = {"status": "completed", "call_id": None, "execution": "server"}
        return [
            {"id": self.new_id("tsc"), "type": "tool_search_call", "arguments": {"paths": names}, **fields},
            {"id": self.new_id("tso"), "type": "tool_search_output", **fields, "tools": found_tools},
        ]

    def client_search(self, arguments: Json) -> Json:
        """Return a call that asks the client to run a tool search."""
        fields = {"status": "completed", "call_id": self.new_id("call", 24), "execution": "client"}
        return {"id": self.new_id("tsc"), "type": "tool_search_call", "arguments": arguments, **fields}

    def mcp_list_tools(self, server_label: str, tool_names: list[str]) -> Json:
        """Return the item that lists the tools of an MCP server."""
        tools = [{"name": name, "description": "", "input_schema": {"type": "object"}} for name in tool_names]
        return {"id": self.new_id("mcpl"), "type": "mcp_list_tools", "server_label": server_label, "tools": tools}

    def mcp_approval_request(self, call_fields: Json) -> list[Json]:
        """Return a `reasoning` item, and then the item that asks the client to approve an MCP call."""
        return [self.reasoning(), {"id": self.new_id("mcpr"), "type": "mcp_approval_request", **call_fields}]

    def mcp_call(self, call_fields: Json, output: str, approval_request_id: str | None) -> Json:
        """Return a finished MCP call. `call_fields` are its `arguments`, `name` and `server_label`."""
        return {
            "id": self.new_id("mcp"),
            "type": "mcp_call",
            "status": "completed",
            "approval_request_id": approval_request_id,
            "error": None,
            "output": output,
            **call_fields,
        }

    def final_message(self, text: str, label: str = "[scripted] ") -> Json:
        """Return the assistant's final message. The label reminds the reader that no real model wrote it."""
        return {
            "id": self.new_id("msg"),
            "type": "message",
            "status": "completed",
            "content": [_output_text(label + text)],
            "phase": "final_answer",
            "role": "assistant",
        }

    def reasoning(self) -> Json:
        """Return a `reasoning` item that belongs to no program and to no batch of calls."""
        return self._reasoning(self.new_id("rs"))

    def encrypted_text(self) -> str:
        """Return a text that stands for one that only the real API could read."""
        return self.new_id("standin", 32)

    def multi_agent_call(self, action: str, arguments: str, result: str) -> list[Json]:
        """Return a `multi_agent_call`, and the output that the server adds to it."""
        fields = {"action": action, "call_id": self.new_id("call", 24)}
        return [
            {"id": self.new_id("mac"), "type": "multi_agent_call", **fields, "arguments": arguments},
            {"id": self.new_id("maco"), "type": "multi_agent_call_output", **fields, "output": [_output_text(result)]},
        ]

    def agent_message(self, *, author: str, recipient: str) -> Json:
        """Return a message from one agent to another. The client cannot read it."""
        return {
            "id": self.new_id("amsg"),
            "type": "agent_message",
            "author": author,
            "recipient": recipient,
            "content": [{"type": "encrypted_content", "encrypted_content": self.encrypted_text()}],
        }

    def user_message(self, content: object) -> Json:
        """Return the copy of a user message's text that a new subagent gets."""
        part = {"type": "input_text", "text": text_of(content)}
        return {"id": self.new_id("msg"), "type": "message", "status": "completed", "content": [part], "role": "user"}

    def _next_digits(self, length: int) -> str:
        self._id_count += 1
        return digest(self._salt, self._id_count)[:length]

    def _start_group(self, flags: int) -> Stamp:
        """Return the stamp of a new group, whose number is higher than that of any group before it."""
        highest_in_history = 0
        for item in self._history:
            stamp = read_stamp(item.get("call_id")) or read_stamp(item.get("id"))  # only its reasoning may be left
            if stamp is not None:
                highest_in_history = max(highest_in_history, stamp.group_number)
        self._group_count += 1
        digits = self._group_mark + self._next_digits(11 - len(self._group_mark))
        return new_group_stamp(highest_in_history + self._group_count, digits, flags)

    def _reasoning(self, item_id: str) -> Json:
        return {
            "id": item_id,
            "type": "reasoning",
            "content": [],
            "encrypted_content": self.encrypted_text(),
            "summary": [],
        }

    def _calls(
        self, calls: list[PlannedCall], *, group: Stamp | None, program_id: str | None, earlier_calls: int
    ) -> list[Json]:
        """Return an item for each call. They are direct calls if `program_id` is None."""
        items = []
        last_number = earlier_calls + len(calls)
        for number, call in enumerate(calls, start=earlier_calls + 1):
            item = _call_without_ids(call, program_id)
            prefix = "ctc" if item["type"] == "custom_tool_call" else "fc"
            if group is None:
                item["id"] = self.new_id(prefix)
                item["call_id"] = self.new_id("call", 24)
            else:
                stamp = _call_stamp(item, group, number=number, is_last=number == last_number)
                item["id"] = stamp.item_id(prefix)
                item["call_id"] = stamp.call_id
            items.append(item)
        return items


def _output_text(text: str) -> Json:
    return {"type": "output_text", "annotations": [], "logprobs": [], "text": text}


def _call_without_ids(call: PlannedCall, program_id: str | None) -> Json:
    """Return a call item whose `id` and `call_id` are still empty. They are there to set the order of the keys."""
    status = "completed" if program_id is None else "in_progress"
    item: Json
    if call.tool["type"] == "custom":
        item = {"id": "", "type": "custom_tool_call", "status": status, "input": call.arguments, "call_id": ""}
    else:
        item = {"id": "", "type": "function_call", "status": status, "arguments": call.arguments, "call_id": ""}
    if program_id is not None:
        item["caller"] = {"type": "program", "caller_id": program_id}
    item["name"] = call.tool["name"]
    if call.namespace:
        item["namespace"] = call.namespace
    return item


def _call_stamp(call: Json, group: Stamp, *, number: int, is_last: bool) -> Stamp:
    flags = group.flags
    if is_last:
        flags |= IS_LAST_CALL
    if "namespace" in call:
        flags |= HAS_NAMESPACE
    return Stamp(group_id=group.group_id, number=number, flags=flags, checksum=call_checksum(group.group_id, call))
