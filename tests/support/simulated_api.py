"""A small endpoint for the repair's property tests, which can give out ids as untidy gateways do.

Everything that a client writes carries a tag such as <c1>. Everything that this model writes carries the tags that it
has read, so a request shows whose text it holds.
"""

import json
import random
import re

import httpx2

from .bodies import sse

PAUSES = (["a"], ["b", "c"], ["a"])
"""The arguments of the program's calls, pause by pause. Two are the same, as when a program polls."""


def tags_in(value):
    return set(re.findall(r"<[\w.]+>", json.dumps(value)))


def current_turn(items):
    answers = [index for index, item in enumerate(items) if item.get("role") == "assistant"]
    return items[answers[-1] + 1 :] if answers else items


class Refusal(Exception):
    pass


class SimulatedApi:
    """`ids` is "unique", "numbered", or "changing": unique, but different in a stream's last event."""

    def __init__(self, ids, *, late=False, terse=False):
        self.ids, self.late, self.terse = ids, late, terse
        self.requests = []
        self.random = random.Random(0)

    def __call__(self, request):
        body = json.loads(request.content)
        self.requests.append(body)
        self.counter = 0
        try:
            output = self.respond(body["input"])
        except Refusal as refusal:
            return httpx2.Response(400, json={"error": {"message": str(refusal), "code": "endpoint"}})
        response = {"id": f"resp_{self.random.getrandbits(128):x}", "status": "completed", "output": output}
        if not body["stream"]:
            return httpx2.Response(200, json=response)

        events = [{"type": "response.created", "response": response | {"output": []}}]
        for index, item in enumerate(output):
            if self.ids == "changing":
                item = item | {"id": self.new_id("done")}
            events.append({"type": "response.output_item.done", "output_index": index, "item": item})
        events.append({"type": "response.completed", "response": response})
        return httpx2.Response(200, text=sse(events), headers={"content-type": "text/event-stream"})

    def new_id(self, prefix):
        self.counter += 1
        if self.ids == "numbered":
            return f"{prefix}_{self.counter}"
        return f"{prefix}_{self.random.getrandbits(192):048x}"

    def respond(self, items):
        turn, read = current_turn(items), " ".join(sorted(tags_in(items)))
        programs = [index for index, item in enumerate(turn) if item.get("type") == "program"]
        if not programs:
            wants_direct_call = any("Look first." in str(item.get("content")) for item in turn)
            has_called = any(item.get("type") == "function_call" for item in turn)
            if wants_direct_call and not has_called:
                return [self.reasoning(read), self.call("a")]
            program = {"type": "program", "id": self.new_id("cm"), "call_id": self.new_id("call"), "code": read}
            return [self.reasoning(read), program | {"fingerprint": "print"}, *self.calls(PAUSES[0], program)]

        program, rest = turn[programs[-1]], turn[programs[-1] :]
        results = self.results(program, rest)
        if rest[-1].get("type") == "program_output":
            return [self.reasoning(read), self.message(results)]
        answered = 0
        for pause in PAUSES:
            if len(results) == answered:
                return self.calls(pause, program)
            answered += len(pause)
        ending = {"type": "program_output", "id": self.new_id("cmo"), "call_id": program["call_id"], "result": read}
        return [ending] if self.late else [ending, self.reasoning(read), self.message(results)]

    def results(self, program, items):
        """Return the outputs of a program's calls, once it is clear that all of the program came back."""
        calls = [item for item in items if item.get("type") == "function_call"]
        outputs = [item for item in items if item.get("type") == "function_call_output"]
        due = [json.dumps({"what": what}) for pause in PAUSES for what in pause]
        if not program.get("fingerprint") or [call["arguments"] for call in calls] != due[: len(outputs)]:
            raise Refusal("the program or its calls changed")
        if any(item.get("caller", {}).get("caller_id") != program["call_id"] for item in calls + outputs):
            raise Refusal("a caller is missing")
        return [item["output"] for item in outputs]

    def reasoning(self, read):
        return {"type": "reasoning", "id": self.new_id("rs"), "encrypted_content": f"{read} {self.random.random()}"}

    def message(self, results):
        content = [{"type": "output_text", "text": "Done." if self.terse else " ".join(results)}]
        return {"type": "message", "id": self.new_id("msg"), "role": "assistant", "content": content}

    def call(self, what):
        ids = {"id": self.new_id("fc"), "call_id": self.new_id("call")}
        return {"type": "function_call", **ids, "name": "pay", "arguments": json.dumps({"what": what})}

    def calls(self, pause, program):
        return [self.call(what) | {"caller": {"type": "program", "caller_id": program["call_id"]}} for what in pause]
