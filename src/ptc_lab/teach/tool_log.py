"""Compare the tools that the reader's loop ran with the calls that it got and the outputs that it sent.

The checker cannot do this, because it sees only the traffic. An invented output breaks none of the API's rules.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel

from ..report.markup import shorten
from ..wire.json_values import Json, dumps, is_json, same_json
from ..wire.kinds import format_call, input_items, text_of
from .scenario_run import ScenarioRun
from .user_errors import SEND_THE_ERROR

_MAX_OUTPUT_LENGTH = 120


@dataclass
class _ToolRun:
    name: str
    arguments: Json
    result: str = ""
    """What the tool returned, as JSON text."""
    error_type: str = ""
    """The name of the exception that the tool raised, if it did."""

    def is_for(self, call: Json) -> bool:
        return bool(self.name == call["name"] and self.arguments == json.loads(call["arguments"]))


class ToolLog:
    """Notes each time that the reader's loop runs a tool."""

    def __init__(self) -> None:
        self._tool_runs: list[_ToolRun] = []

    def wrap(self, method: Callable[..., BaseModel]) -> Callable[..., Json]:
        """Return a function that runs one of the warehouse's tools, notes that, and returns the result as a dict."""

        def function(**arguments: object) -> Json:
            tool_run = _ToolRun(method.__name__, arguments)
            self._tool_runs.append(tool_run)
            try:
                result = method(**arguments).model_dump()
            except Exception as error:
                tool_run.error_type = type(error).__name__
                raise
            tool_run.result = dumps(result)
            return result

        # Python's message for wrong arguments names the function.
        function.__name__ = function.__qualname__ = method.__name__
        function.__module__ = "warehouse"
        return function

    def first_mistake(self, run: ScenarioRun) -> str | None:
        """Return the first way in which the loop did not run each call once and send its result, if there is one."""
        unmatched_runs = list(self._tool_runs)
        runs_by_call_id = {call["call_id"]: _take_run_for(call, unmatched_runs) for call in run.calls}
        outputs = _outputs_by_call_id(run)
        for call in run.calls:
            # To try a tool again after an error is no mistake.
            if any(tool_run.is_for(call) and not tool_run.error_type for tool_run in unmatched_runs):
                return f"Your loop ran {format_call(call)} more than once for one call."
            call_id = call["call_id"]
            if call_id in outputs:
                mistake = _check_output(call, outputs[call_id], runs_by_call_id[call_id])
                if mistake:
                    return mistake
        return None


def _outputs_by_call_id(run: ScenarioRun) -> dict[str, str]:
    """Return the text that the loop first sent for each call."""
    outputs: dict[str, str] = {}
    for number in range(1, len(run.transcript) + 1):
        for item in input_items(run.request(number).get("input") or []):
            if item.get("type") == "function_call_output" and item.get("output") is not None:
                outputs.setdefault(item.get("call_id"), text_of(item["output"]))
    return outputs


def _take_run_for(call: Json, tool_runs: list[_ToolRun]) -> _ToolRun | None:
    """Remove the first run that fits a call from the list, and return it."""
    for index, tool_run in enumerate(tool_runs):
        if tool_run.is_for(call):
            return tool_runs.pop(index)
    return None


def _check_output(call: Json, output: str, tool_run: _ToolRun | None) -> str | None:
    sent = shorten(output, _MAX_OUTPUT_LENGTH)
    if tool_run is None:
        # The output may hold an exception of the reader's own, which their loop took for the tool's.
        return f"Your loop did not run {format_call(call)}, but sent this output for it: {sent}"
    if tool_run.error_type:
        if _is_error_object(output):
            return None
        return f"{format_call(call)} raised {tool_run.error_type}. {SEND_THE_ERROR} Your loop sent: {sent}"
    # The API refuses an output that is not JSON, so the checker explains that one.
    if is_json(output) and not same_json(output, tool_run.result):
        return f"{format_call(call)} returned {tool_run.result}, but your loop sent: {sent}"
    return None


def _is_error_object(output: str) -> bool:
    if not is_json(output):
        return False
    value = json.loads(output)
    return isinstance(value, dict) and bool(value.get("error"))
