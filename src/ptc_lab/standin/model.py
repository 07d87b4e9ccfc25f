"""The scripted model, and the service around it that runs its programs. From a conversation to the next output."""

from collections import defaultdict
from typing import Any

from ..contract import RULES, Violation
from ..wire.controls import Controls
from ..wire.kinds import CALLS, OUTPUTS, is_answer, program_of, text_of
from ..wire.tools import HOSTED, allows, flatten, script_name
from ..wire.values import Json, dumps, is_json, loads
from .mint import Mint, Wanted
from .refusals import log, ours
from .runtime import Report, Runtime
from .scenarios import Scenario
from .stamp import seed_of, time_of

_UNEXPECTED = (KeyError, TypeError, ValueError, AttributeError, IndexError)  # what odd tool outputs do to a script


def _callable(tools: list[Json]) -> dict[str, tuple[str | None, Json]]:
    """By the name that a program uses: each tool's namespace and definition."""
    own = ((space, each) for space, each in flatten(tools) if each["type"] in ("function", "custom") and "name" in each)
    return {script_name(space, each): (space, each) for space, each in own}


def resumed(runtime: Runtime, program: Json, tools: list[Json], items: list[Json]) -> Report:
    """Run a program from its start against the outputs in a conversation."""
    outputs = {item.get("call_id"): item.get("output") for item in items if item.get("type") in OUTPUTS}
    calls = (item for item in items if item.get("type") in CALLS and program_of(item) == program["call_id"])
    history = [
        (
            script_name(each.get("namespace"), each),
            each.get("arguments", each.get("input")),
            outputs.get(each["call_id"]),
        )
        for each in calls
    ]
    offered = {
        name: {
            "allowed": allows(each, "programmatic") and not each.get("defer_loading"),
            "custom": each["type"] == "custom",
            "parsed": each.get("output_schema") is not None,
        }
        for name, (_, each) in _callable(tools).items()
    }
    report = runtime.run(program["code"], offered, history, seed_of(program), time_of(program))
    if report.status == "diverged" or (report.status == "completed" and report.answered < len(history)):
        cause = f"Run again on these outputs, the program does not make its call {report.answered + 1} as before."
        report = Report(status="incomplete", result=cause)
    report.answered = len(history)
    return report


class Model:
    """Lives for one request."""

    def __init__(
        self, scenario: Scenario, runtime: Runtime, mint: Mint, request: Json, history: list[Json], controls: Controls
    ) -> None:
        self.scenario, self.runtime, self.mint, self.controls = scenario, runtime, mint, controls
        self.declared = request.get("tools") or []
        self.hosted = any(each["type"] == HOSTED for each in self.declared)
        self.tools = _callable(self.declared)
        start = len(history)
        while start and not is_answer(history[start - 1]):
            start -= 1
        self.turn = history[start:]

    def respond(self, decisive: Violation | None = None) -> list[Json]:
        """`decisive` is the mistake that the API let pass, if there is one."""
        program = next((item for item in reversed(self.turn) if item.get("type") == "program"), None)
        if program and not self._lost_a_later_program(program):
            ended = [item for item in self.turn if item.get("type") == "program_output"]
            result = next((item for item in ended if item["call_id"] == program["call_id"]), None)
            return [self._conclude(result)] if result else self._advance(program)
        if self.controls.tool_choice == "none":
            return [self.mint.message("tool_choice is none, so I called nothing.")]
        named = self.controls.named
        if not named and (missing := [name for name in self.scenario.tools if name not in self.tools]):
            needs = f"the scenario {self.scenario.name!r} needs the tools {', '.join(missing)}"
            raise ours(f"{needs}, which the request lacks. To use your own tools, give it a program", param="tools")
        if not named and self._may_program():
            return self._write_program(decisive)
        log.info("no program: that takes the hosted tool, and programmatic in the tools' allowed_callers")
        if self.scenario.direct is None:
            return [self.mint.message("The request does not enable PTC, so I neither ran the program nor made a call.")]
        return self._call_directly()

    def _lost_a_later_program(self, program: Json) -> bool:
        owners = (program_of(item) for item in reversed(self.turn) if item.get("type") in CALLS)
        last = next(filter(None, owners), program["call_id"])
        return not any(item.get("type") == "program" and item["call_id"] == last for item in self.turn)

    def _may_program(self) -> bool:
        forced = self.controls.tool_choice == {"type": HOSTED}
        if forced and not self.hosted:
            raise ours("tool_choice forces a program, but the hosted tool is not in `tools`", param="tool_choice")
        wanted = [self.tools[name][1] for name in self.scenario.tools or self.tools]
        opted_in = [allows(each, "programmatic") for each in wanted]
        only_way = not all(allows(each, "direct") for each in wanted) or not self.scenario.tools
        return self.hosted and (forced or all(opted_in) or (any(opted_in) and only_way))

    def _write_program(self, decisive: Violation | None) -> list[Json]:
        calls = [item for item in self.turn if item.get("type") in CALLS]
        if calls:
            # Calls under ids of the client's own bear no stamp, so the contract cannot know whose they were.
            lost = decisive and decisive.rule.effect == "restart"
            rule = decisive.rule if decisive and lost else RULES["program-and-caller-dropped"]
            log.warning(
                "restart: rule %s: the request answers a call but has no program to resume, so the model writes a new "
                "one and the calls repeat. The reaction is %s. %s", rule.id, rule.grade, rule.repair
            )  # fmt: skip
        for name, (_, each) in self.tools.items():
            if name in self.scenario.program and each["type"] == "function" and each.get("output_schema") is None:
                log.info("%a has no output_schema, so the program gets its result as a string (assumed)", name)
        opening = self.mint.program(self.scenario.program, reasoned=not calls)  # the recorded restart has no reasoning
        return [*opening, *self._advance(opening[-1])]

    def _advance(self, program: Json) -> list[Json]:
        report, owner = resumed(self.runtime, program, self.declared, self.turn), program["call_id"]
        if report.status == "paused" and report.calls and all(call.name in self.tools for call in report.calls):
            wanted = [self._wanted(call.name, call.arguments) for call in report.calls]
            return self.mint.program_calls(wanted, owner, report.answered)
        if report.status != "completed":
            log.warning("the program ended incomplete: %a", report.result)
        status = "completed" if report.status == "completed" else "incomplete"
        result = self.mint.program_output(owner, status, report.result, report.answered)
        return [result] if self.scenario.late else [result, self._conclude(result)]

    def _wanted(self, name: str, arguments: str) -> Wanted:
        space, tool = self.tools[name]
        return Wanted(tool, space, arguments)

    def _conclude(self, result: Json) -> Json:
        text = str(result["result"])
        if result["status"] != "completed":
            return self.mint.message(f"The run ended early. {text}")
        if self.scenario.answer is None:
            return self.mint.message(text, label="")
        try:
            return self.mint.message(self.scenario.answer(loads(text)))
        except _UNEXPECTED:
            return self.mint.message(f"The program's result is not what I expected: {text}")

    def _call_directly(self) -> list[Json]:
        assert self.scenario.direct and self.scenario.answer
        known: dict[str, list[Any]] = defaultdict(list)
        answers = {item.get("call_id"): item.get("output") for item in self.turn if item.get("type") in OUTPUTS}
        for item in self.turn:
            if item.get("type") == "function_call" and is_json(item.get("arguments") or ""):
                output = text_of(answers.get(item["call_id"]))
                known[_signature(item["name"], loads(item["arguments"]))].append(
                    loads(output) if is_json(output) else output
                )
        steps, outputs = self.scenario.direct(), []
        try:
            batch = next(steps)
            while not (wanted := [call for call in batch if not known[_signature(*call)]]):
                outputs = [known[_signature(*call)].pop(0) for call in batch]
                batch = steps.send(outputs)
        except StopIteration as stop:
            return [self.mint.message(self.scenario.answer(stop.value))]
        except _UNEXPECTED:
            return [self.mint.message(f"I could not use the tool outputs: {dumps(outputs)[:1000]}")]
        for name, _ in wanted:
            if self.controls.named not in (None, name) or name not in self.tools:
                raise ours(f"the script calls {name} next, which tool_choice or `tools` rules out", param="tool_choice")
            if not allows(self.tools[name][1], "direct"):
                raise ours(f"{name} is for programs only, and the request does not enable PTC", param="tools")
        wanted = wanted[:1] if self.controls.parallel_tool_calls is False else wanted
        return self.mint.direct_calls([self._wanted(name, dumps(arguments)) for name, arguments in wanted])


def _signature(name: str, arguments: Any) -> str:
    return name + dumps(sorted(arguments.items()) if isinstance(arguments, dict) else arguments)
