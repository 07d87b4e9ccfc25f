"""The scripted model, and the service around it that runs its programs. From a conversation to the next output."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ..contract import RULES, Violation
from ..contract.deferred_tools import SEARCH, client_searches, search_tool
from ..wire.controls import Controls
from ..wire.json_values import Json, dumps, is_json, loads
from ..wire.kinds import CALLS, OUTPUTS, calling_program, is_final, pending_call_id, text_of
from ..wire.tools import HOSTED, allows, script_name
from .available_tools import NOT_LISTED, Toolbox, needs_approval, query
from .errors import log, ours
from .item_factory import Mint
from .runtime import Report, Runtime
from .scenarios import Scenario
from .script_position import Progress
from .script_steps import Arguments, Call, McpCall, Program, Search, encoded
from .stamped_ids import seed_of, time_of

_UNEXPECTED = (KeyError, TypeError, ValueError, AttributeError, IndexError)  # what odd tool outputs do to a script


def resumed(
    runtime: Runtime, program: Json, tools: list[Json], items: list[Json], controls: Controls | None = None
) -> Report:
    """Run a program from its start against the outputs in a conversation, with the tools loaded before it."""
    outputs = {item.get("call_id"): item.get("output") for item in items if item.get("type") in OUTPUTS}
    calls = (item for item in items if item.get("type") in CALLS and calling_program(item) == program["call_id"])
    history = [
        (
            script_name(each.get("namespace"), each),
            each.get("arguments", each.get("input")),
            outputs.get(each["call_id"]),
        )
        for each in calls
    ]
    start = next((at for at, item in enumerate(items) if item.get("call_id") == program["call_id"]), len(items))
    offered = Toolbox(tools, items[:start], controls or Controls()).for_programs()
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
        self.declared: list[Json] = request.get("tools") or []
        self._see(history)

    def _see(self, history: list[Json]) -> None:
        self.history = history
        self.tools = Toolbox(self.declared, history, self.controls)
        self.progress = Progress(self.scenario.steps or [Program(self.scenario.program)], history)

    def respond(self, decisive: Violation | None = None) -> list[Json]:
        """Go on until the client is needed. `decisive` is the mistake that the API let pass, if there is one."""
        output: list[Json] = []
        while True:
            move = self._move(decisive)
            output += move
            last = move[-1]
            if pending_call_id(last) or is_final(last) or (self.scenario.late and last["type"] == "program_output"):
                return output
            self._see(self.history + move)

    def _move(self, decisive: Violation | None) -> list[Json]:
        progress = self.progress
        if program := progress.waiting():
            return self._advance(program, self.history)
        if failed := [each for each in progress.endings.values() if each["status"] != "completed"]:
            return [self.mint.message(f"The run ended early. {failed[0]['result']}")]
        if len(progress.results) == len(progress.steps):
            return [self._conclude()]
        if self.controls.tool_choice == "none" and not progress.approved:
            return [self.mint.message("tool_choice is none, so I called nothing.")]
        match step := progress.steps[len(progress.results)]:
            case Search():
                return self._search(step)
            case Call():
                self.tools.require_direct(step.name)
                custom = self.tools.known[step.name][1]["type"] == "custom"
                return self._call([(step.name, self._arguments(step.arguments, custom=custom))])
            case McpCall():
                return self._call_mcp(step)
            case Program():
                return self._begin(step.code, decisive)

    def _begin(self, code: str, decisive: Violation | None) -> list[Json]:
        named = self.controls.named
        if not named and not self.scenario.steps and (names := self._to_search_for(code)):
            return self._search(Search(names))
        if not named and (missing := [name for name in self.scenario.tools if name not in self.tools.known]):
            needs = f"the scenario {self.scenario.name!r} needs the tools {', '.join(missing)}"
            raise ours(f"{needs}, which the request lacks. To use your own tools, give it a program", param="tools")
        if not named and self._may_program():
            return self._write_program(code, decisive)
        log.info("no program: that takes the hosted tool, and programmatic in the tools' allowed_callers")
        if self.scenario.direct:
            return self._do_without_a_program()
        if not self.controls.permits(HOSTED):
            return self._unlisted(HOSTED)
        return [self.mint.message("The request does not enable PTC, so I neither ran the program nor made a call.")]

    def _unlisted(self, name: str) -> list[Json]:
        return [self.mint.message(f"{name} {NOT_LISTED}, so I stopped.")]

    def _to_search_for(self, code: str) -> tuple[str, ...]:
        """The tools that a scenario needs and a search could load. It searches once in a task."""
        if not search_tool(self.declared) or self.progress.each("tool_search_output"):
            return ()
        names = list(self.scenario.tools)
        if not names:
            words = set(re.findall(r"[\w$-]+", code)) | set(re.findall(r"[\w$]+", code))
            names = [name for name in self.tools.known if name in words] + re.findall(r"\btools\.([\w$]+)", code)
        findable = (name for name in names if name in self.tools.known or client_searches(self.declared))
        return tuple(dict.fromkeys(name for name in findable if name not in self.tools.loaded))

    def _search(self, step: Search) -> list[Json]:
        tool, names = search_tool(self.declared), list(step.names)
        if tool is None:
            raise ours(f"the script searches next, but `tools` lacks {{'type': '{SEARCH}'}}", param="tools")
        if not self.controls.permits(SEARCH):
            return self._unlisted(SEARCH)
        if not client_searches(self.declared):
            return self.mint.hosted_search(names, self.tools.search(names))
        arguments = query(tool, names) if step.arguments is None else loads(self._arguments(step.arguments))
        return [self.mint.client_search(arguments)]

    def _may_program(self) -> bool:
        forced = self.controls.tool_choice == {"type": HOSTED}
        if forced and not self.tools.hosted:
            raise ours("tool_choice forces a program, but the hosted tool is not in `tools`", param="tool_choice")
        wanted = [self.tools.known[name][1] for name in self.scenario.tools or self.tools.known]
        opted_in = [allows(each, "programmatic") for each in wanted]
        only_way = not all(allows(each, "direct") for each in wanted) or not self.scenario.tools
        enabled = self.tools.hosted and self.controls.permits(HOSTED)
        return enabled and (forced or all(opted_in) or (any(opted_in) and only_way))

    def _write_program(self, code: str, decisive: Violation | None) -> list[Json]:
        interrupted = decisive is not None and decisive.rule.id == "message-inserted"
        again = self.progress.starts_over() or interrupted
        if again:
            # Calls under ids of the client's own bear no stamp, so the contract cannot know whose they were.
            lost = decisive and decisive.rule.effect == "restart"
            rule = decisive.rule if decisive and lost else RULES["program-and-caller-dropped"]
            log.warning(
                "restart: rule %s: the request answers a call but has no program to resume, so the model writes a new "
                "one and the calls repeat. The reaction is %s. %s", rule.id, rule.grade, rule.repair
            )  # fmt: skip
        for name, (_, each) in self.tools.known.items():
            if name in code and each["type"] == "function" and each.get("output_schema") is None:
                log.info("%a has no output_schema, so the program gets its result as a string (assumed)", name)
                if self.scenario.direct:  # the code is our own, and a model would know to parse
                    code = re.sub(rf"tools\.{re.escape(name)}\(\{{.*?\}}\)", r"\g<0>.then(JSON.parse)", code)
        opening = self.mint.program(code, reasoned=not again)  # the recorded restart has no reasoning
        return [*opening, *self._advance(opening[-1], self.history + opening)]

    def _advance(self, program: Json, history: list[Json]) -> list[Json]:
        report, owner = resumed(self.runtime, program, self.declared, history, self.controls), program["call_id"]
        if report.status == "paused" and report.calls and all(call.name in self.tools.known for call in report.calls):
            wanted = [self.tools.wanted(call.name, call.arguments) for call in report.calls]
            return self.mint.program_calls(wanted, owner, report.answered)
        if report.status != "completed":
            log.warning("the program ended incomplete: %a", report.result)
        status = "completed" if report.status == "completed" else "incomplete"
        return [self.mint.program_output(owner, status, report.result, report.answered)]

    def _call(self, calls: list[tuple[str, str]]) -> list[Json]:
        if unlisted := [name for name, _ in calls if not self.tools.permits(name)]:
            return self._unlisted(unlisted[0])
        calls = calls[:1] if self.controls.parallel_tool_calls is False else calls
        return self.mint.direct_calls([self.tools.wanted(*call) for call in calls])

    def _call_mcp(self, step: McpCall) -> list[Json]:
        server, approved = self.tools.server(step.server), self.progress.approved
        if not approved and not self.controls.permits("mcp") and not self.controls.permits("mcp", step.name):
            return self._unlisted(f"The MCP server {step.server}")
        output = []
        if not any(
            item.get("type") == "mcp_list_tools" and item.get("server_label") == step.server for item in self.history
        ):
            names = (
                each.name for each in self.progress.steps if isinstance(each, McpCall) and each.server == step.server
            )
            output.append(self.mint.mcp_list(step.server, list(dict.fromkeys(names))))
        arguments = str(approved.get("arguments")) if approved else self._arguments(step.arguments)
        call = {"arguments": arguments, "name": step.name, "server_label": step.server}
        if not approved and needs_approval(server, step.name):
            return output + self.mint.mcp_request(call)
        return [*output, self.mint.mcp_call(call, step.output, approved.get("id") if approved else None)]

    def _arguments(self, given: Arguments, *, custom: bool = False) -> str:
        place = f"steps[{len(self.progress.results)}].arguments"
        return self._from_results(
            place, lambda results: encoded(given(results) if callable(given) else given, custom=custom)
        )

    def _from_results(self, place: str, make: Callable[[list[Any]], str]) -> str:
        """Run the user's own code. Its failure is the script's fault, so it is a 400 that no client retries."""
        try:
            return make([_parsed(each) for each in self.progress.results])
        except Exception as error:
            cause = f"{type(error).__name__}: {error}. The results so far: {dumps(self.progress.results)[:500]}"
            raise ours(f"the script's {place} failed with {cause}") from None

    def _conclude(self) -> Json:
        text, answer = self.progress.results[-1], self.scenario.answer
        if answer is None:
            return self.mint.message(text, label="")
        if self.scenario.steps:
            return self.mint.message(self._from_results("answer", lambda results: str(answer(results))), label="")
        try:
            return self.mint.message(answer(loads(text)))
        except _UNEXPECTED:
            return self.mint.message(f"The program's result is not what I expected: {text}")

    def _do_without_a_program(self) -> list[Json]:
        assert self.scenario.direct and self.scenario.answer
        known: dict[str, list[Any]] = defaultdict(list)
        answers = {item.get("call_id"): item.get("output") for item in self.progress.each(*OUTPUTS)}
        for item in self.progress.each("function_call"):
            if is_json(item.get("arguments") or ""):
                output = _parsed(text_of(answers.get(item["call_id"])))
                known[_signature(item["name"], loads(item["arguments"]))].append(output)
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
            self.tools.require_direct(name)
        return self._call([(name, dumps(arguments)) for name, arguments in wanted])


def _parsed(text: str) -> Any:
    return loads(text) if is_json(text) else text


def _signature(name: str, arguments: Any) -> str:
    return name + dumps(sorted(arguments.items()) if isinstance(arguments, dict) else arguments)
