"""Makes items. What a resume needs to know travels in their ids and fingerprints, so the server keeps nothing."""

import hashlib
import json
from dataclasses import dataclass

from ..wire.values import Json

_REAL = "gAAAAA"  # how the real API's fingerprints start


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Seal:
    """What a fingerprint vouches for. It catches accidents; with no secret in it, it is no signature."""

    reasoning: str
    now: int

    def fingerprint(self, program: Json, stage: str = "completed") -> str:
        check = digest(program["id"], program["call_id"], program["code"], self.reasoning, self.now, stage)
        return f"standin.{check[:24]}.{self.now}.{self.reasoning}"


def unseal(program: Json) -> Seal | None:
    """None if the program was changed. One from the real API cannot be verified, and is taken on trust."""
    if program["fingerprint"].startswith(_REAL):
        return Seal("", 0)
    parts = program["fingerprint"].split(".")
    if len(parts) != 4 or not (parts[2].isdecimal() and len(parts[2]) < 16):
        return None
    seal = Seal(parts[3], int(parts[2]))
    return seal if program["fingerprint"] in (seal.fingerprint(program), seal.fingerprint(program, "done")) else None


def mark(program_call_id: str) -> str:
    """How the call_id of each of a program's calls ends, which betrays a call that has lost its `caller`."""
    return digest(program_call_id)[:12]


class Mint:
    """The items of one response. The same salt gives the same ids."""

    def __init__(self, salt: str, now: int) -> None:
        self.salt, self.now, self._count = salt, now, 0

    def id(self, prefix: str, length: int = 50) -> str:
        self._count += 1
        return f"{prefix}_{hashlib.sha256(f'{self.salt}{self._count}'.encode()).hexdigest()[:length]}"

    def reasoning(self) -> Json:
        sealed = self.id("standin", 32)
        return {"id": self.id("rs"), "type": "reasoning", "content": [], "encrypted_content": sealed, "summary": []}

    def program(self, code: str, reasoning: str) -> Json:
        item = {"id": self.id("cm"), "type": "program", "call_id": self.id("call", 24), "code": code}
        return item | {"fingerprint": Seal(reasoning, self.now).fingerprint(item)}

    def call(self, tool: Json, namespace: str | None, arguments: str, program: str | None = None) -> Json:
        custom = tool["type"] == "custom"
        item: Json = {
            "id": self.id("ctc" if custom else "fc"),
            "type": "custom_tool_call" if custom else "function_call",
            "status": "in_progress" if program else "completed",
            "input" if custom else "arguments": arguments,
            "call_id": self.id("call", 12) + mark(program) if program else self.id("call", 24),
        }
        if program:
            item["caller"] = {"type": "program", "caller_id": program}
        return item | {"name": tool["name"]} | ({"namespace": namespace} if namespace else {})

    def program_output(self, program: str, status: str, result: str) -> Json:
        return {"id": self.id("cmo"), "type": "program_output", "status": status, "call_id": program, "result": result}

    def message(self, text: str, label: str = "[scripted] ") -> Json:
        part = {"type": "output_text", "annotations": [], "logprobs": [], "text": label + text}
        fields = {"status": "completed", "content": [part], "phase": "final_answer", "role": "assistant"}
        return {"id": self.id("msg"), "type": "message", **fields}
