"""Works out how far the model has got in its script.

The model remembers nothing between requests, so this is read from the conversation each time. If the client drops
the items of a step, the step looks unfinished and the model takes it again, as a real model would.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from ..wire.json_values import Json, dumps, loads
from ..wire.kinds import CALL_OUTPUT_TYPES, CALL_TYPES, ROOT_AGENT, agent_names, calling_program_id, ends_turn, text_of
from ..wire.tools import flatten_namespaces, name_in_program
from .script_steps import CallStep, McpStep, ProgramStep, ScriptStep, SearchStep, SpawnStep
from .stamped_ids import HAS_PROGRAM, read_stamp
from .subagent_progress import subagent_answer

_DENIED_RESULT = dumps({"error": "The call was not approved."})
_MODEL_ACTIONS = CALL_TYPES | {"program", "tool_search_call", "mcp_approval_request", "mcp_call"}
"""The types of item that show that the model took a step."""


class ScriptProgress:
    """Which steps are finished in the current turn. That turn is all items after the last final message."""

    def __init__(self, steps: Sequence[ScriptStep], history: list[Json]) -> None:
        self.steps = steps
        self.turn_of_all_agents = _current_turn(history)
        self._turn = _without_subagents(self.turn_of_all_agents)
        self._programs = {item["call_id"]: item for item in self.items_of_type("program")}
        self._program_outputs = self._match_program_outputs()
        """The `program_output` of each program step that has one, by the step's index."""

        self.approved_mcp_request: Json | None = None
        """The `mcp_approval_request` of the next step, if the client has approved it and the call is still to come."""
        self.results: list[str] = []
        """The result of each step, up to the first step that is not finished."""
        self._read_results()

    def items_of_type(self, *types: str) -> list[Json]:
        """Return the items of the current turn that have one of these types."""
        return [item for item in self._turn if item.get("type") in types]

    def next_step(self) -> ScriptStep | None:
        """Return the first step that is not finished, or None if all are."""
        if len(self.results) == len(self.steps):
            return None
        return self.steps[len(self.results)]

    def failed_program_output(self) -> Json | None:
        """Return the `program_output` of the first program step that did not complete, if there is one."""
        for program_output in self._program_outputs.values():
            if program_output["status"] != "completed":
                return program_output
        return None

    def paused_program(self) -> Json | None:
        """Return the program to resume, if there is one.

        That is the last program of the turn, unless it has ended, or the client has dropped a later one.
        """
        latest_caller = None
        for item in reversed(self._turn):
            if item.get("type") == "program":
                later_program_was_dropped = latest_caller is not None and latest_caller not in self._programs
                if later_program_was_dropped or self._has_ended(item):
                    return None
                return item
            if latest_caller is None and item.get("type") in CALL_TYPES:
                latest_caller = calling_program_id(item)
        return None

    def would_repeat_calls(self) -> bool:
        """Tell whether a program that is written now is a restart, which repeats calls that were already made."""
        calls = self.items_of_type(*CALL_TYPES)
        if len(self.steps) == 1:
            return bool(calls)

        # With several steps, calls may belong to finished ones. It is a restart if the last program never finished.
        for call in reversed(calls):
            program_id = _original_caller(call)
            if program_id:
                finished_ids = [output["call_id"] for output in self._program_outputs.values()]
                return program_id not in finished_ids
        return False

    def _has_ended(self, program: Json) -> bool:
        return any(output["call_id"] == program["call_id"] for output in self.items_of_type("program_output"))

    def _match_program_outputs(self) -> dict[int, Json]:
        """Decide which program step each `program_output` of the turn belongs to."""
        code_by_step = {}
        for step_index, step in enumerate(self.steps):
            if isinstance(step, ProgramStep):
                code_by_step[step_index] = step.code
        if not code_by_step:
            return {}

        outputs_by_step: dict[int, Json] = {}
        for item_index, item in enumerate(self._turn):
            if item.get("type") != "program_output":
                continue
            code = self._programs.get(item["call_id"], {}).get("code")
            if code is None and not self._took_a_step_after(item_index):
                # The client dropped the program before the model used its result, so the step is not finished.
                continue
            step_index = _find_program_step(code, code_by_step, outputs_by_step)
            outputs_by_step[step_index] = item
        return outputs_by_step

    def _took_a_step_after(self, item_index: int) -> bool:
        """Tell whether the model went on to another step after this item of the turn."""
        if len(self.steps) == 1:
            return False
        return any(item.get("type") in _MODEL_ACTIONS for item in self._turn[item_index:])

    def _read_results(self) -> None:
        """Fill `results`. Each step takes the next item of its kind, so no item finishes two steps."""
        search_outputs = iter(self.items_of_type("tool_search_output"))
        direct_calls = self._direct_calls()
        mcp_attempts = self._mcp_attempts()
        for step_index, step in enumerate(self.steps):
            match step:
                case ProgramStep():
                    result = self._program_result(step_index)
                case SearchStep():
                    result = _search_result(next(search_outputs, None))
                case CallStep():
                    result = self._call_result(step, direct_calls)
                case McpStep():
                    result = self._mcp_result(next(mcp_attempts, None))
                case SpawnStep():
                    result = self._spawn_result(step)
            if result is None:
                return
            self.results.append(result)

    def _spawn_result(self, step: SpawnStep) -> str | None:
        """Return the subagents' final messages by name, as JSON. Return None unless all of them have finished."""
        answers = {}
        for subagent in step.subagents:
            answer = subagent_answer(subagent.name, self.turn_of_all_agents)
            if answer is None:
                return None
            answers[subagent.name] = parse_result(answer)
        return dumps(answers)

    def _direct_calls(self) -> Iterator[Json]:
        for item in self._turn:
            if item.get("type") in CALL_TYPES and not _original_caller(item):
                yield item

    def _mcp_attempts(self) -> Iterator[Json]:
        """Yield the first item of each MCP step: a request for approval, or a call that needed no approval."""
        for item in self.items_of_type("mcp_approval_request", "mcp_call"):
            if not item.get("approval_request_id"):
                yield item

    def _program_result(self, step_index: int) -> str | None:
        if step_index not in self._program_outputs:
            return None
        return str(self._program_outputs[step_index]["result"])

    def _call_result(self, step: CallStep, direct_calls: Iterator[Json]) -> str | None:
        """Return the output of the next direct call to the step's tool, or None if there is no such call."""
        for call in direct_calls:
            if name_in_program(call.get("namespace"), call) == step.name:
                return self._output_text(call)
        return None

    def _output_text(self, call: Json) -> str:
        for output in self.items_of_type(*CALL_OUTPUT_TYPES):
            if output.get("call_id") == call["call_id"]:
                return text_of(output.get("output"))
        return ""

    def _mcp_result(self, attempt: Json | None) -> str | None:
        """Return the result of an MCP step, or None if its call is still to come. Note a request that was approved."""
        if attempt is None:
            return None
        if attempt["type"] == "mcp_call":
            return text_of(attempt.get("output"))

        call = self._last_item_about(attempt, "mcp_call")
        if call is not None:
            return text_of(call.get("output"))
        approval = self._last_item_about(attempt, "mcp_approval_response")
        if approval is None or approval.get("approve") is not True:
            return _DENIED_RESULT
        self.approved_mcp_request = attempt
        return None

    def _last_item_about(self, approval_request: Json, item_type: str) -> Json | None:
        for item in reversed(self.items_of_type(item_type)):
            if item.get("approval_request_id") == approval_request.get("id"):
                return item
        return None


def parse_result(text: str) -> Any:
    """Return the value in a result that is JSON. Return any other result as it is."""
    try:
        return loads(text)
    except ValueError:
        return text


def _current_turn(history: list[Json]) -> list[Json]:
    start = len(history)
    while start > 0 and not ends_turn(history[start - 1]):
        start -= 1
    return history[start:]


def _without_subagents(items: list[Json]) -> list[Json]:
    return [item for item, agent in zip(items, agent_names(items), strict=True) if agent == ROOT_AGENT]


def _original_caller(call: Json) -> str | None:
    """Return the `call_id` of the program that made a call. If the client dropped `caller`, the stamp still tells."""
    program_id = calling_program_id(call)
    if program_id:
        return program_id
    stamp = read_stamp(call.get("call_id"))
    if stamp is not None and stamp.flags & HAS_PROGRAM:
        return stamp.group_stamp().call_id
    return None


def _find_program_step(code: str | None, code_by_step: dict[int, str], outputs_by_step: dict[int, Json]) -> int:
    """Return the index of the step that a program came from: the first with its code that has no output yet.

    If no step has this code, as when the client dropped the program, it may be from any program step.
    """
    candidates = [index for index, step_code in code_by_step.items() if step_code == code]
    if not candidates:
        candidates = list(code_by_step)
    for index in candidates:
        if index not in outputs_by_step:
            return index
    return candidates[-1]


def _search_result(search_output: Json | None) -> str | None:
    """Return the names that a tool search loaded, as a JSON list. Return None if there was no search."""
    if search_output is None:
        return None
    names = []
    for namespace, tool in flatten_namespaces(search_output.get("tools") or ()):
        names.append(tool.get("server_label") or name_in_program(namespace, tool))
    return dumps(names)
