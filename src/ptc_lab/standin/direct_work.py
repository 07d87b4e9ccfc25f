"""Does the task of a built-in scenario with direct calls, for a request that does not let the model write a program.

`Scenario.direct` is a generator, and cannot be kept between requests. So each request starts it again, and gives it the
outputs that are already in the conversation, until it asks for a new call or returns.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from ..wire.json_values import Json, dumps, is_json, loads
from ..wire.kinds import CALL_OUTPUT_TYPES, text_of
from .scenarios import Scenario
from .script_progress import ScriptProgress, parse_result

BAD_OUTPUT_ERRORS = (KeyError, TypeError, ValueError, AttributeError, IndexError)
"""What a scenario's Python code raises when a tool output does not have the shape that it expects."""


class DirectCall(NamedTuple):
    """A call that the model makes without a program."""

    name: str
    arguments: str


def continue_directly(scenario: Scenario, progress: ScriptProgress) -> list[DirectCall] | str:
    """Return the calls that the scenario needs next. If it needs none, return the text of the final message."""
    assert scenario.direct and scenario.answer
    unused_outputs = _outputs_by_call(progress)
    work = scenario.direct()
    outputs: list[Any] = []
    try:
        calls = next(work)
        while True:
            new_calls = _calls_without_output(calls, unused_outputs)
            if new_calls:
                return new_calls
            outputs = [unused_outputs[_call_key(name, arguments)].pop(0) for name, arguments in calls]
            calls = work.send(outputs)
    except StopIteration as finished:
        return scenario.answer(finished.value)
    except BAD_OUTPUT_ERRORS:
        return f"I could not use the tool outputs: {dumps(outputs)[:1000]}"


def _outputs_by_call(progress: ScriptProgress) -> dict[str, list[Any]]:
    """Return the parsed outputs of the turn's calls, by `_call_key`. The same call may have been made several times."""
    outputs_by_call_id = {}
    for item in progress.items_of_type(*CALL_OUTPUT_TYPES):
        outputs_by_call_id[item.get("call_id")] = item.get("output")

    outputs_by_call = defaultdict(list)
    for call in progress.items_of_type("function_call"):
        if not is_json(call.get("arguments") or ""):
            continue
        output_text = text_of(outputs_by_call_id.get(call["call_id"]))
        key = _call_key(call["name"], loads(call["arguments"]))
        outputs_by_call[key].append(parse_result(output_text))
    return outputs_by_call


def _calls_without_output(calls: list[tuple[str, Json]], outputs_by_call: dict[str, list[Any]]) -> list[DirectCall]:
    new_calls = []
    for name, arguments in calls:
        if not outputs_by_call.get(_call_key(name, arguments)):
            new_calls.append(DirectCall(name, dumps(arguments)))
    return new_calls


def _call_key(name: str, arguments: Any) -> str:
    """Return a text that is equal for calls with the same name and arguments, in whatever order their keys are."""
    if isinstance(arguments, dict):
        arguments = sorted(arguments.items())
    return name + dumps(arguments)
