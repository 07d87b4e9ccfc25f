"""A scene after its opening response, and the correct requests that go on from there."""

from copy import deepcopy
from dataclasses import dataclass, field

from ..transcript import Exchange
from ..wire.json_values import Json, dumps
from ..wire.kinds import awaiting, calling_program, final_messages
from .scenarios import PROGRAM, Scene

THANKS = {"role": "user", "content": "Thank you. Reply with the word ok, and call nothing."}
_MADE_UP_CALL = {
    "id": "call_probe",
    "type": "function",
    "function": {"name": "get_stock", "arguments": '{"sku":"bolt"}'},
}


class UnclearError(Exception):
    """What happened says nothing about the assumption."""


class InapplicableError(Exception):
    """This endpoint never sent the thing that the mistake would lose."""


def _result(note: str = "") -> str:
    return dumps({"sku": "bolt", "units": 12, "note": note})


def _bare(code: str) -> str:
    return "".join(code.split()).replace("'", '"').replace(";", "")


@dataclass
class Pause:
    scene: Scene
    opening: Exchange
    output: list[Json]
    ending: list[Json] = field(default_factory=list)
    """What the correct continuation brought."""

    @property
    def program(self) -> Json:
        """The one that waits."""
        waiting = {calling_program(call) for call in awaiting(self.output)} - {None}
        for item in self.output:
            if item["type"] == "program" and item.get("call_id") in waiting:
                return item
        raise UnclearError("the model wrote no program that calls a tool")

    def continuation(self, note: str = "") -> Json:
        """A new copy of the correct next request. A `note` picks a branch of our program."""
        request = {key: value for key, value in self.scene.request.items() if key != "stream"}
        if not self.scene.wire.has_items:
            return deepcopy(request | {"messages": request["messages"] + self._chat_turn()})
        if note and _bare(self.program["code"]) != _bare(PROGRAM):
            raise UnclearError("the model wrote another program than the one asked for")
        outputs = [
            {"type": "function_call_output", "call_id": call["call_id"], "output": _result(note)}
            | {key: call[key] for key in ("caller",) if key in call}
            for call in awaiting(self.output)
        ]
        return deepcopy(request | {"input": request["input"] + self.output + outputs})

    def _chat_turn(self) -> list[Json]:
        """Chat's calls are not signed, so one is made up if the model made none."""
        message = (self.opening["response"] or {})["choices"][0]["message"]
        calls = message.get("tool_calls") or [_MADE_UP_CALL]
        results = [{"role": "tool", "tool_call_id": call["id"], "content": _result()} for call in calls]
        return [message | {"tool_calls": calls}, *results]

    def next_turn(self) -> Json:
        """The correct request for a second user turn."""
        if not final_messages(self.ending):
            raise UnclearError("the correct continuation brought no final message")
        request = self.continuation()
        request["input"] += deepcopy([*self.ending, THANKS])
        return request
