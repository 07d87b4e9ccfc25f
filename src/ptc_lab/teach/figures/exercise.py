"""Lesson 5: the checks of its two exercises.

In the first, the reader fixes `replay(output)` and `answer(call, value)`. In the second, they write a whole agent loop.
"""

import json
from collections.abc import Callable
from functools import partial

import openai

from ...standin import SCENARIOS
from ...wire.json_values import Json
from ...wire.kinds import final_messages, input_items, pending_items, text_of
from ..experiments import fetch_output
from ..guard import attempt
from ..scenario_run import ScenarioRun
from ..watch import watch_loop
from . import parser_checks, parser_samples
from .checklist import Check, CheckResult, run_checks
from .parser_checks import AnswerFunction, ReplayFunction

TIMEOUT_SECONDS = 3.0
"""For a check that sends no request."""
_REQUESTS_PER_ORDER = 3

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


def check_parser(replay: ReplayFunction, answer: AnswerFunction) -> list[CheckResult]:
    """Check each of the reader's two functions alone, and then both together on the stand-in."""
    # The samples are made first, so that the time for that does not count against the reader's code.
    first_response = parser_samples.first_response()
    other_responses = parser_samples.other_responses()
    calls = parser_samples.calls()
    return run_checks(
        {
            "The `program` goes back, in its place": _guarded(parser_checks.check_replay, replay, [first_response]),
            "So do `program_output`, `message` and whatever is invented next": (
                _guarded(parser_checks.check_replay, replay, other_responses)
            ),
            "An output is JSON": _guarded(parser_checks.check_json, answer, calls),
            "An output repeats its call's `caller`, if the call has one": (
                _guarded(parser_checks.check_caller, answer, calls)
            ),
            "On the stand-in, two tasks in a row place one order each": partial(_check_two_orders, replay, answer),
        }
    )


def _guarded(check: Callable[..., str], *arguments: object) -> Check:
    """Return a check that also fails if the reader's code raises an exception, or does not end."""

    def guarded_check() -> str:
        result = attempt(partial(check, *arguments), TIMEOUT_SECONDS)
        return result.problem or result.value or ""

    return guarded_check


def _check_two_orders(replay: ReplayFunction, answer: AnswerFunction) -> str:
    """Run the order task twice in a row on the stand-in, with a loop made of the reader's two functions."""

    def agent(client: openai.OpenAI, question: str, tools: list[Json], functions: Json) -> None:
        history: list[Json] = []
        for _task in range(2):  # Only a second task sends back the items that ended the first.
            history.append({"role": "user", "content": question})
            for _request in range(_REQUESTS_PER_ORDER):
                output = fetch_output(client, {"input": history, "tools": tools, "store": False})
                history += parser_checks.call_replay(replay, output)
                for call in pending_items(output):
                    history.append(parser_checks.call_answer(answer, call, _run_tool(call, functions)))
                if final_messages(output):
                    break
            if not final_messages(output):
                return

    run = watch_loop(lambda: agent)
    problem = _describe_problem(run)
    if not problem and not (run.findings.ok and run.order_count == 2):
        return run.verdict
    return problem


def _run_tool(call: Json, functions: Json) -> object:
    try:
        return functions[call["name"]](**json.loads(call["arguments"]))
    except TypeError as error:  # After a wrong output, the program's next call lacks its arguments.
        return {"error": str(error)}


def check_loop(agent: Callable[..., object]) -> list[CheckResult]:
    """Check the reader's `agent(client, question, tools, functions)`, which must return the final message's text."""
    checks: dict[str, Check] = {
        "One call after another": partial(_check_loop_on, agent, "order"),
        "Six calls in one pause": partial(_check_loop_on, agent, "lowest"),
        "A `message` that comes a response late": partial(_check_loop_on, agent, "late"),
        "Direct calls, with no program": partial(_check_loop_on, agent, "order", programs=False),
        'A tool that raises: send `{"error": "..."}`, and go on': partial(_check_loop_on, agent, "failing"),
    }
    return run_checks(checks)


def _check_loop_on(agent: Callable[..., object], scenario: str, *, programs: bool = True) -> str:
    """Check that the reader's loop takes a scenario to its end, and returns the final message."""
    run = watch_loop(lambda: agent, scenario, programs=programs)
    problem = _describe_problem(run)
    if problem:
        return problem
    if not _keeps_the_question(run, SCENARIOS[scenario].task):
        return "Send the user's question once, at the start of the history, and keep it there."
    if programs and not run.items_of_type("program"):
        return "The model wrote no program. Send the tools as your loop gets them, so that PTC stays on."

    messages = final_messages(run.outputs[-1])
    if not messages:
        return run.verdict
    expected_text = text_of(messages[-1]["content"])
    if run.text != expected_text:
        return f"Your loop reaches the final message, but does not return its text: {expected_text}"
    return ""


def _keeps_the_question(run: ScenarioRun, question: str) -> bool:
    """Tell whether each request that carries its own history holds the question exactly once."""
    for number in range(1, len(run.transcript) + 1):
        request = run.request(number)
        texts = [text_of(item.get("content")) for item in input_items(request.get("input") or [])]
        expected_count = 0 if request.get("previous_response_id") else 1
        if sum(question in text for text in texts) != expected_count:
            return False
    return True


def _describe_problem(run: ScenarioRun) -> str:
    """Return what went wrong in a run, or "". The reader's own exception comes first, as the rest follows from it."""
    return run.code_problem or run.tool_problem or run.describe_traffic_problem(with_fix=True)
