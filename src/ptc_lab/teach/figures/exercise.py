"""Lesson 5: the checks of its two exercises.

In the first, the reader fixes `replay(output)` and `answer(call, value)`. In the second, they write a whole agent loop.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from ...report.markup import Figure, draw
from ...wire.json_values import Json
from ...wire.kinds import CALL_TYPES
from ..experiments import fetch_output, trial
from ..guard import attempt
from ..scenario_run import ScenarioRun
from ..user_errors import describe_timeout
from ..watch import AgentSetup, watch_agent, watch_loop
from . import parser_checks
from .parser_checks import (
    TIMEOUT_SECONDS,
    AnswerFunction,
    CheckFunction,
    CheckResult,
    ParserSamples,
    ReplayFunction,
    checklist,
)

SOLUTION = """\
import json


def replay(output):
    return list(output)


def answer(call, value):
    item = {
        "type": "function_call_output",
        "call_id": call["call_id"],
        "output": json.dumps(value),
    }
    if call.get("caller"):
        item["caller"] = call["caller"]
    return item
"""


def _run_two_orders(replay: ReplayFunction, answer: AnswerFunction) -> ScenarioRun:
    """Run the order task twice in a row on the stand-in, with a loop made of the two functions."""

    def agent(setup: AgentSetup) -> None:
        def run_tool(call: Json) -> Json:
            function = setup.functions[call["name"]]
            return function(**json.loads(call["arguments"]))

        send = partial(fetch_output, setup.client)
        parser_checks.run_two_tasks(replay, answer, tools=setup.tools, send=send, run_tool=run_tool)

    return watch_agent(agent)


@cache
def record_samples() -> ParserSamples:
    """Run a correct parser on the stand-in, and return the data that the checks give to the reader's parser."""
    tool_results: dict[str, Json] = {}

    def answer(call: Json, value: Json) -> Json:
        tool_results[call["call_id"]] = value
        return {
            "type": "function_call_output",
            "output": json.dumps(value),
            "call_id": call["call_id"],
            "caller": call["caller"],
        }

    run = _run_two_orders(replay=list, answer=answer)
    direct_run = trial("order", callers=None)
    items = [*run.outputs[0], *run.outputs[1], *direct_run.outputs[0]]
    calls = [item for item in items if item["type"] in CALL_TYPES]
    return ParserSamples(tools=run.request(1)["tools"], outputs=run.outputs, tool_results=tool_results, calls=calls)


def _describe_problem(run: ScenarioRun) -> str:
    """Return what went wrong in a run, or "" if its programs finished and the checker found nothing."""
    if run.transcript and run.findings:
        return parser_checks.describe_first_finding(run.findings)
    if run.problem:
        return run.problem
    if not run.findings.ok:
        return run.verdict
    return ""


def run_checks(checks: dict[str, CheckFunction]) -> list[CheckResult]:
    """Run the checks in order. After an endless loop the rest fail unrun, so that the reader waits only once."""
    results = []
    problem = ""
    for name, check in checks.items():
        if "endless loop" not in problem:
            problem = check()
        results.append(CheckResult(name, passed=not problem, problem=problem))
    return results


def check_parser(replay: ReplayFunction, answer: AnswerFunction) -> list[CheckResult]:
    """Check each of the reader's two functions alone, and then both together on the stand-in."""

    def run_with_timeout(check: CheckFunction) -> str:
        result = attempt(check, TIMEOUT_SECONDS)
        return result.problem or result.value or ""

    def check_two_orders() -> str:
        run = _run_two_orders(replay, answer)
        problem = _describe_problem(run)
        if not problem and run.order_count != 2:
            return f"The two tasks place {run.order_count} in all."
        return problem

    checks: dict[str, CheckFunction] = {}
    for name, check in parser_checks.function_checks(replay, answer, record_samples()).items():
        checks[name] = partial(run_with_timeout, check)
    checks["On the stand-in, two tasks in a row place one order each"] = check_two_orders
    return run_checks(checks)


def check_loop(agent: Callable[..., object]) -> list[CheckResult]:
    """Check the reader's `agent(client, question, tools, functions)`, which must return the final message's text."""
    checks: dict[str, CheckFunction] = {
        "One call after another": partial(_check_loop_on, agent, "order"),
        "Six calls in one pause": partial(_check_loop_on, agent, "lowest"),
        "A `message` that comes a response late": partial(_check_loop_on, agent, "late"),
        "Direct calls, with no program": partial(_check_loop_on, agent, "order", programs=False),
    }
    return run_checks(checks)


def _check_loop_on(agent: Callable[..., object], scenario: str, *, programs: bool = True) -> str:
    """Check that the reader's loop does the same on a scenario as the library's loop does."""
    run = watch_loop(lambda: agent, scenario, programs=programs)
    if run.problem or run.findings or (programs and not run.findings.ok):
        return _describe_problem(run)

    expected = trial(scenario, callers=["programmatic"] if programs else None)
    if run.order_count != expected.order_count:
        return f"It places {run.order_count} orders, not {expected.order_count}."
    if run.text != expected.text:
        return f"It should return the final message's text: {expected.text}"
    return ""


@dataclass(frozen=True)
class EditableChecklist(Figure):
    """The checklist of the parser exercise. On the site, the cell above it becomes an editor."""

    results: list[CheckResult]

    def with_source(self, source: str) -> Figure:
        """Draw the site's version: an editor that holds `source`, above the checklist."""
        # A page has no stand-in, so its last check uses recorded responses and has another name.
        last_result = self.results[-1]._replace(name=parser_checks.RECORDED_LOOP_CHECK)
        return draw(
            "user_input.exercise",
            source=source,
            checklist=checklist([*self.results[:-1], last_result]),
            samples_json=json.dumps(record_samples()),
            timeout_seconds=TIMEOUT_SECONDS,
            timeout_message=describe_timeout(TIMEOUT_SECONDS),
        )


def editable(results: list[CheckResult]) -> EditableChecklist:
    """Draw the results of `check_parser` as a checklist that has an editor on the site."""
    return EditableChecklist(checklist(results).html, results)
