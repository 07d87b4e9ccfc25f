"""A run that waits for tool outputs, and the correct requests that continue it."""

from copy import deepcopy
from dataclasses import dataclass, field

from ..transcript import Exchange
from ..wire.json_values import Json, dumps
from ..wire.kinds import calling_program_id, final_messages, pending_items
from .errors import InconclusiveError
from .setups import PROGRAM, ProbeSetup

SECOND_USER_MESSAGE = {"role": "user", "content": "Thank you. Reply with the word ok, and call nothing."}
_MADE_UP_CHAT_CALL = {
    "id": "call_probe",
    "type": "function",
    "function": {"name": "get_stock", "arguments": '{"sku":"bolt"}'},
}


@dataclass
class PausedRun:
    """A setup after the response to its opening request.

    Each request that it builds is a deep copy, so a probe may edit that without affecting the next probe.
    """

    setup: ProbeSetup
    opening: Exchange
    output: list[Json]
    """The items of the opening response."""
    final_output: list[Json] = field(default_factory=list)
    """The items of the response to the correct continuation, once a control has sent that."""

    def waiting_program(self) -> Json:
        """Return the program item that waits for a tool output. Raise InconclusiveError if there is none."""
        waiting_ids = {calling_program_id(call) for call in pending_items(self.output)}
        waiting_ids.discard(None)  # a direct call has no program
        for item in self.output:
            if item["type"] == "program" and item.get("call_id") in waiting_ids:
                return item
        raise InconclusiveError("the model did not write a program that calls a tool")

    def continuation(self, branch: str = "") -> Json:
        """Return the correct next request. `branch` is the `note` that chooses a branch of `PROGRAM`."""
        request = dict(self.setup.request)
        request.pop("stream", None)
        if self.setup.format.has_items:
            request["input"] = request["input"] + self.output + self._tool_outputs(branch)
        else:
            request["messages"] = request["messages"] + self._chat_messages()
        return deepcopy(request)

    def next_turn(self) -> Json:
        """Return the correct request for a second user turn, after the program has finished."""
        if not final_messages(self.final_output):
            raise InconclusiveError("the response to the correct request had no final message")
        request = self.continuation()
        request["input"] += deepcopy([*self.final_output, SECOND_USER_MESSAGE])
        return request

    def _tool_outputs(self, branch: str) -> list[Json]:
        """Return an output for each call that waits."""
        if branch and not _is_requested_program(self.waiting_program()["code"]):
            raise InconclusiveError("the model wrote a different program from the one that it was asked to run")
        outputs = []
        for call in pending_items(self.output):
            output = {"type": "function_call_output", "call_id": call["call_id"], "output": _stock_result(branch)}
            if "caller" in call:
                output["caller"] = call["caller"]
            outputs.append(output)
        return outputs

    def _chat_messages(self) -> list[Json]:
        """Return the assistant's message on Chat Completions, and a tool message for each of its calls."""
        response = self.opening["response"] or {}
        message = response["choices"][0]["message"]
        # These calls are not signed, so we can make one up if the model made none.
        calls = message.get("tool_calls") or [_MADE_UP_CHAT_CALL]
        messages = [message | {"tool_calls": calls}]
        for call in calls:
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": _stock_result()})
        return messages


def _stock_result(note: str = "") -> str:
    return dumps({"sku": "bolt", "units": 12, "note": note})


def _is_requested_program(code: str) -> bool:
    """Tell whether the model wrote `PROGRAM`. It may have changed the spacing, the quotes or the semicolons."""
    return _normalize_code(code) == _normalize_code(PROGRAM)


def _normalize_code(code: str) -> str:
    without_spaces = "".join(code.split())
    return without_spaces.replace("'", '"').replace(";", "")
