"""Makes items. What a resume needs to know travels in their ids and fingerprints, so the server keeps nothing."""

from typing import NamedTuple

from ..wire.json_values import Json
from .stamped_ids import (
    LAST,
    PROGRAM,
    REASONED,
    SPACED,
    Stamp,
    check_of_call,
    check_of_result,
    digest,
    fingerprint,
    read_stamp,
)


class Wanted(NamedTuple):
    tool: Json
    namespace: str | None
    arguments: str


class Mint:
    """The items of one response. The same salt gives the same ids."""

    def __init__(self, salt: str, now: int, history: list[Json]) -> None:
        self.salt, self.now, self._history, self._count = salt, now, history, 0
        self._runs = 0

    def id(self, prefix: str, length: int = 50) -> str:
        self._count += 1
        return f"{prefix}_{digest(self.salt, self._count)[:length]}"

    def _head(self, flags: int) -> Stamp:
        stamps = (read_stamp(item.get("call_id")) for item in self._history)
        self._runs += 1
        place = max((int(each.run[:3], 16) for each in stamps if each), default=0) + self._runs
        return Stamp(f"{min(place, 0xFFF):03x}{self.id('', 11)[1:]}", 0, flags, "").head()

    def _reasoning(self, item_id: str) -> Json:
        sealed = self.id("standin", 32)
        return {"id": item_id, "type": "reasoning", "content": [], "encrypted_content": sealed, "summary": []}

    def program(self, code: str, *, reasoned: bool) -> list[Json]:
        head = self._head(PROGRAM | REASONED if reasoned else PROGRAM)
        item = {"id": head.id("cm"), "type": "program", "call_id": head.call_id, "code": code}
        item["fingerprint"] = fingerprint(item, self.now)
        return [self._reasoning(head.id("rs")), item] if reasoned else [item]

    def direct_calls(self, wanted: list[Wanted]) -> list[Json]:
        head = self._head(REASONED)
        return [self._reasoning(head.id("rs")), *self._calls(wanted, head, 0, None)]

    def program_calls(self, wanted: list[Wanted], program: str, answered: int) -> list[Json]:
        """A program that we did not write has no stamp, and its calls get none."""
        return self._calls(wanted, read_stamp(program), answered, {"type": "program", "caller_id": program})

    def _calls(self, wanted: list[Wanted], head: Stamp | None, answered: int, caller: Json | None) -> list[Json]:
        calls = []
        for number, (tool, namespace, arguments) in enumerate(wanted, answered + 1):
            custom = tool["type"] == "custom"
            prefix, kind, payload = (
                ("ctc", "custom_tool_call", "input") if custom else ("fc", "function_call", "arguments")
            )
            call: Json = {"type": kind, "status": "in_progress" if caller else "completed", payload: arguments}
            link: Json = {"caller": dict(caller)} if caller else {}
            named = {"name": tool["name"]} | ({"namespace": namespace} if namespace else {})
            if head:
                flags = head.flags | (LAST if number == answered + len(wanted) else 0) | (SPACED if namespace else 0)
                stamp = Stamp(head.run, number, flags, check_of_call(head.run, call | named))
                item_id, call_id = stamp.id(prefix), stamp.call_id
            else:
                item_id, call_id = self.id(prefix), self.id("call", 24)
            calls.append({"id": item_id, **call, "call_id": call_id, **link, **named})
        return calls

    def program_output(self, program: str, status: str, result: str, answered: int) -> Json:
        item = {"type": "program_output", "status": status, "call_id": program, "result": result}
        head = read_stamp(program)
        stamp = head and Stamp(head.run, answered + 1, head.flags, check_of_result(item))
        return {"id": stamp.id("cmo") if stamp else self.id("cmo"), **item}

    def hosted_search(self, names: list[str], found: list[Json]) -> list[Json]:
        fields = {"status": "completed", "call_id": None, "execution": "server"}
        return [
            {"id": self.id("tsc"), "type": "tool_search_call", "arguments": {"paths": names}, **fields},
            {"id": self.id("tso"), "type": "tool_search_output", **fields, "tools": found},
        ]

    def client_search(self, arguments: Json) -> Json:
        fields = {"status": "completed", "call_id": self.id("call", 24), "execution": "client"}
        return {"id": self.id("tsc"), "type": "tool_search_call", "arguments": arguments, **fields}

    def mcp_list(self, server: str, names: list[str]) -> Json:
        tools = [{"name": name, "description": "", "input_schema": {"type": "object"}} for name in names]
        return {"id": self.id("mcpl"), "type": "mcp_list_tools", "server_label": server, "tools": tools}

    def mcp_request(self, call: Json) -> list[Json]:
        return [self._reasoning(self.id("rs")), {"id": self.id("mcpr"), "type": "mcp_approval_request", **call}]

    def mcp_call(self, call: Json, output: str, request: str | None) -> Json:
        fields = {"status": "completed", "approval_request_id": request, "error": None, "output": output}
        return {"id": self.id("mcp"), "type": "mcp_call", **fields, **call}

    def message(self, text: str, label: str = "[scripted] ") -> Json:
        part = {"type": "output_text", "annotations": [], "logprobs": [], "text": label + text}
        fields = {"status": "completed", "content": [part], "phase": "final_answer", "role": "assistant"}
        return {"id": self.id("msg"), "type": "message", **fields}
