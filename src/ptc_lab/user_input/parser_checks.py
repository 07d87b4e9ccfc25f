"""The checks of lesson 5's exercise: `replay(output)` and `answer(call, value)`."""

import json
from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

from ..checker import Findings, check
from ..report.markup import Figure, draw
from ..report.short_ids import abbreviator
from ..transcript import Exchange
from ..wire.json_values import Json
from ..wire.kinds import CALLS, final_messages

SECONDS = 3.0
BY_THE_CONTRACT = "In two tasks in a row, the checker finds no loss"
_VALUES: list[Any] = [
    {"sku": "bolt", "ok": True, "note": None},
    {"name": "O'Neil", "rows": [1.5]},
    "Error: no such part",
]

Replay = Callable[[list[Json]], Any]
Answer = Callable[[Json, Json], Any]
Test = Callable[[], str]
"""Returns what is wrong, if anything."""


class Check(NamedTuple):
    name: str
    passed: bool
    why: str = ""


class Samples(NamedTuple):
    """From the stand-in. A page has none, so it is given these as JSON."""

    tools: list[Json]
    outputs: list[list[Json]]
    """Of two tasks in a row."""
    values: dict[str, Json]
    """What the tools returned, by `call_id`."""
    calls: list[Json]
    """Of programs, and direct ones."""


def checklist(checks: list[Check]) -> Figure:
    return draw("parts.checklist", checks)


def tests(replay: Replay, answer: Answer, samples: Samples) -> dict[str, Test]:
    """Those that try each function alone."""
    first, *later = samples.outputs
    future: list[Json] = [first[0] | {"not_invented_yet": 1}, {"type": "not_invented_yet", "id": "new_1"}, *first[1:]]
    calls = samples.calls
    return {
        "The `program` goes back, in its place": lambda: _keeps(replay, first),
        "So do `program_output`, `message` and whatever is invented next": lambda: _keeps(replay, *later, future),
        "An output is JSON": lambda: _answers(answer, calls, _not_json),
        "An output repeats its call's `caller`, if the call has one": lambda: _answers(answer, calls, _not_linked),
    }


def _keeps(replay: Replay, *outputs: list[Json]) -> str:
    for output in outputs:
        back = replay(deepcopy(output))
        if not isinstance(back, list | tuple):
            return f"replay should return a list, not {type(back).__name__}."
        if lost := [item for item in output if item not in back]:
            return f"The {lost[0]['type']} does not go back as it came."
        if list(back) != output:
            return "The items go back in another order, or with others among them."
    return ""


def _answers(answer: Answer, calls: list[Json], wrong: Callable[[Json, Json, Json], str]) -> str:
    for call in calls:
        for value in _VALUES:
            item = answer(given := deepcopy(call), deepcopy(value))
            if given != call:
                return "answer changes the call, which has to go back as it came."
            if why := wrong(call, value, item) if isinstance(item, dict) else "answer should return a dict.":
                return why
    return ""


def _not_json(call: Json, value: Json, item: Json) -> str:
    if (item.get("type"), item.get("call_id")) != ("function_call_output", call["call_id"]):
        return "It needs the type function_call_output, and its call's call_id."
    try:
        return "" if json.loads(item["output"]) == value else "The output is not the tool's value."
    except (KeyError, TypeError, ValueError):
        return f"This is not JSON text: {item.get('output')!r}"


def _not_linked(call: Json, _: Json, item: Json) -> str:
    return "" if item.get("caller") == call.get("caller") else "The output's caller is not its call's."


def two_tasks(
    replay: Replay, answer: Answer, tools: list[Json], ask: Callable[[Json], list[Json]], run: Callable[[Json], Json]
) -> None:
    """A loop made of the two functions. `ask` takes a request and gives its `output`, and `run` takes a call."""
    history: list[Any] = []
    for _ in range(2):  # only a second task sends the first one's ending back
        history.append({"role": "user", "content": "Order 40 bolts."})
        for _ in range(3):
            output = deepcopy(ask({"input": history, "tools": tools, "store": False}))
            calls, ended = [item for item in output if item["type"] in CALLS], final_messages(output)
            history += replay(output)
            history += [answer(call, run(call)) for call in calls]
            if ended:
                break
        else:
            return


def by_the_contract(replay: Replay, answer: Answer, samples: Samples) -> str:
    """With no stand-in to react, the loop gets the recorded responses, and the checker judges its requests."""
    transcript: list[Exchange] = []

    def ask(request: Json) -> list[Json]:
        output = samples.outputs[len(transcript)]
        transcript.append({"request": json.loads(json.dumps(request)), "response": {"output": output}})
        return output

    two_tasks(replay, answer, samples.tools, ask, lambda call: deepcopy(samples.values[call["call_id"]]))
    findings = check(transcript)
    return first_finding(findings) or ("" if findings.ok else findings.summary())


def first_finding(findings: Findings) -> str:
    if not findings:
        return ""
    message = findings[0].message
    return abbreviator(message)(f"{message[0].upper()}{message[1:]}.")
