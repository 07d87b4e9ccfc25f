"""The scripted model, which decides what the output of a response is.

It plays two parts of the real API. As the model, it takes the next step of its scenario. As the service around the
model, it runs a program, and resumes it when the client sends tool outputs.
"""

import re
from dataclasses import replace

from ..contract import RULES, Violation
from ..contract.deferred_tools import SEARCH_TOOL_TYPE, TOOL_LOADING_TYPES, client_runs_search, find_search_tool
from ..wire.controls import Controls
from ..wire.json_values import Json, loads
from ..wire.kinds import CALL_OUTPUT_TYPES, CALL_TYPES, calling_program_id, is_final_message, pending_call_id
from ..wire.sdk_objects import without
from ..wire.tools import HOSTED_TOOL_TYPE, allows_caller, name_in_program
from .available_tools import NOT_LISTED, AvailableTools
from .direct_work import BAD_OUTPUT_ERRORS, DirectCall, continue_directly
from .errors import Refusal, log, stand_in_refusal
from .item_factory import ItemFactory
from .mcp_calls import mcp_step_items
from .runtime import AnsweredCall, ProgramReport, ProgramRuntime
from .scenarios import Scenario
from .script_functions import make_answer, make_arguments
from .script_progress import ScriptProgress
from .script_steps import CallStep, McpStep, ProgramStep, SearchStep, SpawnStep, Subagent
from .stamped_ids import frozen_time_of, random_seed_of
from .subagents import Subagents, is_timed_out_wait
from .tool_search import client_search_arguments, names_to_search_for, run_hosted_search


class ScriptedModel:
    """Makes the output of one response. Each request gets a new ScriptedModel.

    `violation` is the client's mistake that the API accepts without an error, such as a dropped program, if there is
    one. It is used to explain a restart. `multi_agent` is the request's field of that name.
    """

    def __init__(
        self,
        *,
        scenario: Scenario,
        runtime: ProgramRuntime,
        factory: ItemFactory,
        declared_tools: list[Json],
        history: list[Json],
        controls: Controls,
        violation: Violation | None,
        multi_agent: Json | None = None,
    ) -> None:
        self._scenario = scenario
        self._runtime = runtime
        self._factory = factory
        self._declared_tools = declared_tools
        self._controls = controls
        self._violation = violation
        self._subagents: Subagents | None = None
        if multi_agent and multi_agent["enabled"]:
            self._subagents = Subagents(multi_agent, factory, self._run_subagent)
        # A scenario that is not a script counts as a script with one step, which is its program.
        self._is_script = bool(scenario.steps)
        self._steps = scenario.steps if self._is_script else (ProgramStep(scenario.program),)
        self._set_history(history)

    def generate_output(self) -> list[Json]:
        """Take steps until the client is needed or the turn ends, and return their items. May raise a Refusal."""
        output: list[Json] = []
        while True:
            items = self._next_items()
            output += items
            if self._ends_response(items[-1]):
                break
            self._set_history(self._history + items)
        if self._subagents is None:
            return output
        return self._subagents.finish_output(output)

    def _set_history(self, history: list[Json]) -> None:
        """Set the conversation so far, and work out from it which tools are loaded and which steps are finished."""
        self._history = history
        self._tools = AvailableTools(self._declared_tools, history, self._controls)
        self._progress = ScriptProgress(self._steps, history)

    def _ends_response(self, item: Json) -> bool:
        if pending_call_id(item) or is_final_message(item) or is_timed_out_wait(item):
            return True
        return self._scenario.late and item["type"] == "program_output"

    def _next_items(self) -> list[Json]:
        """Do the one thing that comes next, and return its items. There is always at least one."""
        paused_program = self._progress.paused_program()
        if paused_program is not None:
            return self._run_program(paused_program, self._history)

        failed_output = self._progress.failed_program_output()
        if failed_output is not None:
            return self._end_turn(f"The run ended early. {failed_output['result']}")

        step = self._progress.next_step()
        if step is None:
            return [self._final_answer()]
        if self._controls.tool_choice == "none" and self._progress.approved_mcp_request is None:
            return self._end_turn("tool_choice is none, so I called nothing.")

        match step:
            case SearchStep():
                return self._take_search_step(step)
            case CallStep():
                return self._take_call_step(step)
            case McpStep():
                return self._take_mcp_step(step)
            case ProgramStep():
                return self._take_program_step(step)
            case SpawnStep():
                return self._take_spawn_step(step)

    def _take_spawn_step(self, step: SpawnStep) -> list[Json]:
        if self._subagents is None:
            raise stand_in_refusal(
                "the script spawns subagents next, but the request lacks multi_agent={'enabled': true}",
                param="multi_agent",
            )
        return self._subagents.take_step(step, self._progress.turn_of_all_agents)

    def _run_subagent(self, subagent: Subagent, earlier_items: list[Json]) -> list[Json]:
        """Return a subagent's next items. A model of its own makes them, as if it were the only agent."""
        history = [item for item in self._history if item.get("type") in TOOL_LOADING_TYPES]
        history += [without(item, "agent") for item in earlier_items]
        model = ScriptedModel(
            scenario=replace(self._scenario, steps=subagent.steps, answer=subagent.answer, late=False),
            runtime=self._runtime,
            factory=self._factory,
            declared_tools=self._declared_tools,
            history=history,
            controls=self._controls,
            violation=self._violation,
        )
        try:
            return model.generate_output()
        except Refusal as refusal:
            refusal.add_context(f"in the subagent {subagent.name}")
            raise

    def _take_search_step(self, step: SearchStep) -> list[Json]:
        search_definition = find_search_tool(self._declared_tools)
        if search_definition is None:
            raise stand_in_refusal(
                f"the script searches next, but `tools` lacks {{'type': '{SEARCH_TOOL_TYPE}'}}", param="tools"
            )
        if not self._controls.permits(SEARCH_TOOL_TYPE):
            return self._end_turn_as_not_listed(SEARCH_TOOL_TYPE)

        names = list(step.names)
        if not client_runs_search(self._declared_tools):
            found_tools = run_hosted_search(names, self._declared_tools)
            return self._factory.hosted_search(names, found_tools)
        if step.arguments is None:
            arguments = client_search_arguments(names, search_definition)
        else:
            arguments = loads(make_arguments(step.arguments, self._progress.results))
        return [self._factory.client_search(arguments)]

    def _take_call_step(self, step: CallStep) -> list[Json]:
        self._tools.check_direct_call(step.name)
        is_custom = self._tools.is_custom(step.name)
        arguments = make_arguments(step.arguments, self._progress.results, is_custom=is_custom)
        return self._call_directly([DirectCall(step.name, arguments)])

    def _take_mcp_step(self, step: McpStep) -> list[Json]:
        server = self._tools.mcp_server(step.server_label)
        is_permitted = self._controls.permits("mcp") or self._controls.permits("mcp", step.name)
        if not is_permitted and self._progress.approved_mcp_request is None:
            return self._end_turn_as_not_listed(f"The MCP server {step.server_label}")
        return mcp_step_items(
            step, server=server, progress=self._progress, history=self._history, factory=self._factory
        )

    def _take_program_step(self, step: ProgramStep) -> list[Json]:
        """Write the step's program if the request allows one. Otherwise make direct calls, or end the turn."""
        # A `tool_choice` that names a tool forces a direct call, so there is no search and no program.
        if self._controls.forced_tool_name is None:
            deferred_names = self._tools_to_load_first()
            if deferred_names:
                return self._take_search_step(SearchStep(deferred_names))
            self._check_scenario_tools()
            if self._should_write_program():
                return self._write_program(step.code)

        log.info(
            "no program: the model writes one only if `tools` has the hosted tool, the other tools have "
            "'programmatic' in allowed_callers, and tool_choice permits it"
        )
        if self._scenario.direct:
            return self._work_without_program()
        if not self._controls.permits(HOSTED_TOOL_TYPE):
            return self._end_turn_as_not_listed(HOSTED_TOOL_TYPE)
        if self._tools.has_hosted_tool:
            return self._end_turn('A tool\'s allowed_callers lacks "programmatic", so I wrote no program.')
        return self._end_turn("The request does not enable PTC, so I neither ran the program nor made a call.")

    def _tools_to_load_first(self) -> tuple[str, ...]:
        """Return the names to search for before the program.

        A script searches only where it has a search step. Any other scenario searches by itself, once in a turn.
        """
        if self._is_script or find_search_tool(self._declared_tools) is None:
            return ()
        if self._progress.items_of_type("tool_search_output"):
            return ()
        return names_to_search_for(self._scenario, self._declared_tools, self._tools)

    def _check_scenario_tools(self) -> None:
        """Raise a Refusal if the request lacks a tool that a built-in scenario needs."""
        missing_names = [name for name in self._scenario.tools if name not in self._tools.known]
        if missing_names:
            raise stand_in_refusal(
                f"the scenario {self._scenario.name!r} needs the tools {', '.join(missing_names)}, which the request "
                "lacks. To use your own tools, give it a program",
                param="tools",
            )

    def _should_write_program(self) -> bool:
        """Tell whether the request enables PTC for the tools that the scenario uses."""
        is_forced = self._controls.tool_choice == {"type": HOSTED_TOOL_TYPE}
        if is_forced and not self._tools.has_hosted_tool:
            raise stand_in_refusal(
                "tool_choice forces a program, but the hosted tool is not in `tools`", param="tool_choice"
            )
        if not self._tools.has_hosted_tool or not self._controls.permits(HOSTED_TOOL_TYPE):
            return False

        # A script or a bare program does not say which tools it uses, so all tools count.
        names = self._scenario.tools or self._tools.known
        definitions = [self._tools.known[name].definition for name in names]
        allows_programs = [allows_caller(definition, "programmatic") for definition in definitions]
        if is_forced or all(allows_programs):
            return True

        # Programs may call only some of the tools, or none. The model prefers direct calls if they can do the task.
        all_allow_direct_calls = all(allows_caller(definition, "direct") for definition in definitions)
        if self._scenario.tools and all_allow_direct_calls:
            return False
        return any(allows_programs)

    def _write_program(self, code: str) -> list[Json]:
        """Return a new program, followed by its first calls or by its `program_output`."""
        was_interrupted = self._violation is not None and self._violation.rule.id == "message-inserted"
        is_restart = self._progress.would_repeat_calls() or was_interrupted
        if is_restart:
            _log_restart(self._violation)

        for name, (_, definition) in self._tools.known.items():
            if name in code and definition["type"] == "function" and definition.get("output_schema") is None:
                log.info("%a has no output_schema, so the program gets its result as a string (assumed)", name)
                # A real model would know to parse that string. Only built-in code is changed, never the user's.
                if self._scenario.direct:
                    code = _add_json_parse(code, name)

        # As recorded, a restart has no reasoning item.
        items = self._factory.program(code, with_reasoning=not is_restart)
        program = items[-1]
        return items + self._run_program(program, self._history + items)

    def _run_program(self, program: Json, history: list[Json]) -> list[Json]:
        """Run or resume a program. Return the calls at which it pauses, or else its `program_output`."""
        report = replay_program(
            self._runtime, program, tools=self._declared_tools, items=history, controls=self._controls
        )
        program_id = program["call_id"]

        # A program can tamper with the harness, so its report is checked before it becomes items.
        calls_are_known = all(call.name in self._tools.known for call in report.calls)
        if report.status == "paused" and report.calls and calls_are_known:
            calls = [self._tools.plan_call(call.name, call.arguments) for call in report.calls]
            return self._factory.program_calls(calls, program_id, earlier_calls=report.answered_count)

        status = "completed"
        if report.status != "completed":
            status = "incomplete"
            log.warning("the program ended incomplete: %a", report.result)
        program_output = self._factory.program_output(
            program_id, status=status, result=report.result, call_count=report.answered_count
        )
        return [program_output]

    def _work_without_program(self) -> list[Json]:
        calls_or_answer = continue_directly(self._scenario, self._progress)
        if isinstance(calls_or_answer, str):
            return self._end_turn(calls_or_answer)
        for call in calls_or_answer:
            self._tools.check_direct_call(call.name)
        return self._call_directly(calls_or_answer)

    def _call_directly(self, calls: list[DirectCall]) -> list[Json]:
        for call in calls:
            if not self._tools.permits(call.name):
                return self._end_turn_as_not_listed(call.name)
        if self._controls.parallel_tool_calls is False:
            calls = calls[:1]
        planned_calls = [self._tools.plan_call(call.name, call.arguments) for call in calls]
        return self._factory.direct_calls(planned_calls)

    def _final_answer(self) -> Json:
        """Return the final message after the last step. Text that comes from the user gets no "[scripted]" label."""
        answer = self._scenario.answer
        results = self._progress.results
        if answer is None:
            return self._factory.final_message(results[-1], label="")
        if self._is_script:
            return self._factory.final_message(make_answer(answer, results), label="")
        try:
            return self._factory.final_message(answer(loads(results[-1])))
        except BAD_OUTPUT_ERRORS:
            return self._factory.final_message(f"The program's result is not what I expected: {results[-1]}")

    def _end_turn(self, text: str) -> list[Json]:
        return [self._factory.final_message(text)]

    def _end_turn_as_not_listed(self, name: str) -> list[Json]:
        return self._end_turn(f"{name} {NOT_LISTED}, so I stopped.")


def _log_restart(violation: Violation | None) -> None:
    if violation is not None and violation.rule.effect == "restart":
        rule = violation.rule
    else:
        # If the client replaced the ids of the calls too, no stamp is left, and the contract finds no violation.
        rule = RULES["program-and-caller-dropped"]
    log.warning(
        "restart: rule %s: the request has a tool output, but no program to resume. The model writes a new program, "
        "so the calls are made again. The reaction is %s. %s",
        rule.id,
        rule.grade,
        rule.fix,
    )


def _add_json_parse(code: str, tool_name: str) -> str:
    """Return the code with `.then(JSON.parse)` after each call to this tool."""
    call_pattern = rf"tools\.{re.escape(tool_name)}\(\{{.*?\}}\)"
    return re.sub(call_pattern, r"\g<0>.then(JSON.parse)", code)


def replay_program(
    runtime: ProgramRuntime, program: Json, tools: list[Json], items: list[Json], controls: Controls | None = None
) -> ProgramReport:
    """Run a program from its start, give its calls the outputs in `items`, and return how far it gets.

    `tools` are the tools that the request declares. A deferred one counts only if it was loaded before the program.
    """
    program_id = program["call_id"]
    answered_calls = _answered_calls(program_id, items)
    available = AvailableTools(tools, _items_before(program_id, items), controls or Controls())
    report = runtime.run(
        program["code"],
        available.for_harness(),
        answered_calls,
        seed=random_seed_of(program),
        now=frozen_time_of(program),
    )

    # Either can happen if the client changed an earlier output, so that the program now takes another path.
    ended_too_early = report.status == "completed" and report.answered_count < len(answered_calls)
    if report.status == "diverged" or ended_too_early:
        call_number = report.answered_count + 1
        cause = f"Run again on these outputs, the program does not make its call {call_number} as before."
        report = ProgramReport(status="incomplete", result=cause)
    # The next item is numbered after all calls in the conversation, even if this run did not reach them.
    report.answered_count = len(answered_calls)
    return report


def _answered_calls(program_id: str, items: list[Json]) -> list[AnsweredCall]:
    """Return the calls that a program has made so far, each with its output."""
    outputs_by_call_id = {}
    for item in items:
        if item.get("type") in CALL_OUTPUT_TYPES:
            outputs_by_call_id[item.get("call_id")] = item.get("output")

    calls = []
    for item in items:
        if item.get("type") in CALL_TYPES and calling_program_id(item) == program_id:
            name = name_in_program(item.get("namespace"), item)
            arguments = item.get("arguments", item.get("input"))
            calls.append(AnsweredCall(name, arguments, outputs_by_call_id.get(item["call_id"])))
    return calls


def _items_before(program_id: str, items: list[Json]) -> list[Json]:
    for index, item in enumerate(items):
        if item.get("call_id") == program_id:
            return items[:index]
    return items
