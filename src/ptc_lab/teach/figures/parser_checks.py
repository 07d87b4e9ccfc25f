"""The checks of lesson 5's exercise, in which the reader fixes two functions.

`replay(output)` returns the items of a response that go into the next request. `answer(call, value)` returns the tool
output for a call.
"""

import json
from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

from ...checker import Findings, check
from ...report.markup import Figure, draw
from ...report.short_ids import make_id_shortener
from ...transcript import Exchange
from ...wire.json_values import Json
from ...wire.kinds import CALL_TYPES, final_messages

TIMEOUT_SECONDS = 3.0
RECORDED_LOOP_CHECK = "In two tasks in a row, the checker finds no loss"
"""The name under which a page shows `check_recorded_loop`."""

_TOOL_RESULTS: list[Any] = [
    {"sku": "bolt", "ok": True, "note": None},
    {"name": "O'Neil", "rows": [1.5]},
    "Error: no such part",
]

ReplayFunction = Callable[[list[Json]], Any]
AnswerFunction = Callable[[Json, Json], Any]
CheckFunction = Callable[[], str]
"""Returns what is wrong, or "" if nothing is."""


class CheckResult(NamedTuple):
    """One row of an exercise's checklist."""

    name: str
    passed: bool
    problem: str = ""


class ParserSamples(NamedTuple):
    """Data recorded on the stand-in. A page cannot run the stand-in, so it is given this as JSON."""

    tools: list[Json]
    outputs: list[list[Json]]
    """The `output` of each response, in two tasks in a row."""
    tool_results: dict[str, Json]
    """What the tools returned, by `call_id`."""
    calls: list[Json]
    """Calls made by programs, and direct calls."""


def checklist(results: list[CheckResult]) -> Figure:
    """Draw a list of checks, with a tick for each that passed."""
    return draw("parts.checklist", results)


def function_checks(replay: ReplayFunction, answer: AnswerFunction, samples: ParserSamples) -> dict[str, CheckFunction]:
    """Return the checks that try each function alone, by name."""
    first, *later = samples.outputs
    with_unknown_parts: list[Json] = [
        first[0] | {"not_invented_yet": 1},
        {"type": "not_invented_yet", "id": "new_1"},
        *first[1:],
    ]
    return {
        "The `program` goes back, in its place": lambda: _check_replay(replay, [first]),
        "So do `program_output`, `message` and whatever is invented next": (
            lambda: _check_replay(replay, [*later, with_unknown_parts])
        ),
        "An output is JSON": lambda: _check_answer(answer, samples.calls, _check_json),
        "An output repeats its call's `caller`, if the call has one": (
            lambda: _check_answer(answer, samples.calls, _check_caller)
        ),
    }


def _check_replay(replay: ReplayFunction, outputs: list[list[Json]]) -> str:
    """Check that `replay` returns the items of each response unchanged and in order."""
    for output in outputs:
        replayed = replay(deepcopy(output))
        if not isinstance(replayed, list | tuple):
            return f"replay should return a list, not {type(replayed).__name__}."
        for item in output:
            if item not in replayed:
                return f"The {item['type']} does not go back as it came."
        if list(replayed) != output:
            return "The items go back in another order, or with others among them."
    return ""


def _check_answer(answer: AnswerFunction, calls: list[Json], check_output: Callable[[Json, Json, Json], str]) -> str:
    """Have `answer` make a tool output for every call and sample result, and pass each to `check_output`."""
    for call in calls:
        for result in _TOOL_RESULTS:
            call_copy = deepcopy(call)
            tool_output = answer(call_copy, deepcopy(result))
            if call_copy != call:
                return "answer changes the call, which has to go back as it came."
            if not isinstance(tool_output, dict):
                return "answer should return a dict."
            problem = check_output(call, result, tool_output)
            if problem:
                return problem
    return ""


def _check_json(call: Json, result: Json, tool_output: Json) -> str:
    if tool_output.get("type") != "function_call_output" or tool_output.get("call_id") != call["call_id"]:
        return "It needs the type function_call_output, and its call's call_id."
    try:
        parsed = json.loads(tool_output["output"])
    except (KeyError, TypeError, ValueError):
        return f"This is not JSON text: {tool_output.get('output')!r}"
    if parsed != result:
        return "The output is not the tool's value."
    return ""


def _check_caller(call: Json, _result: Json, tool_output: Json) -> str:
    if tool_output.get("caller") != call.get("caller"):
        return "The output's caller is not its call's."
    return ""


def run_two_tasks(
    replay: ReplayFunction,
    answer: AnswerFunction,
    *,
    tools: list[Json],
    send: Callable[[Json], list[Json]],
    run_tool: Callable[[Json], Json],
) -> None:
    """Run an agent loop made of the reader's two functions.

    `send` takes a request and returns the response's `output`. `run_tool` takes a call and returns its result.
    """
    history: list[Any] = []
    for _task in range(2):  # Only a second task sends back the items that ended the first.
        history.append({"role": "user", "content": "Order 40 bolts."})
        for _request in range(3):
            output = deepcopy(send({"input": history, "tools": tools, "store": False}))
            # Read the output first, because `replay` may change it.
            calls = [item for item in output if item["type"] in CALL_TYPES]
            has_ended = bool(final_messages(output))
            history += replay(output)
            history += [answer(call, run_tool(call)) for call in calls]
            if has_ended:
                break
        else:
            return


def check_recorded_loop(replay: ReplayFunction, answer: AnswerFunction, samples: ParserSamples) -> str:
    """Give the loop recorded responses, and have the checker judge its requests. This needs no stand-in."""
    transcript: list[Exchange] = []

    def send(request: Json) -> list[Json]:
        output = samples.outputs[len(transcript)]
        transcript.append({"request": json.loads(json.dumps(request)), "response": {"output": output}})
        return output

    def run_tool(call: Json) -> Json:
        return deepcopy(samples.tool_results[call["call_id"]])

    run_two_tasks(replay, answer, tools=samples.tools, send=send, run_tool=run_tool)
    findings = check(transcript)
    if findings:
        return describe_first_finding(findings)
    if not findings.ok:
        return findings.summary()
    return ""


def describe_first_finding(findings: Findings) -> str:
    """Return the first finding as a sentence, with its ids shortened. There must be at least one."""
    message = findings[0].message
    shorten_ids = make_id_shortener(message)
    return shorten_ids(f"{message[0].upper()}{message[1:]}.")
