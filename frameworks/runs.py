"""Run one recipe through the cases of `ptc-lab test`, and summarize the verdicts for results.json.

A run is one combination of three things. The setup says where the repair is, if there is one. The flow says what the
user does, such as deny a call. The mode says whether the responses are streamed.
"""

import re
import tempfile
import threading
from pathlib import Path
from typing import Any

from environments import FinishedProcess, MeasurementError, ScriptRunner, process_error
from offline import EXIT_REMOTE_HOST

import ptc_lab
from ptc_lab.conformance_suite.agents import AgentExit
from ptc_lab.conformance_suite.cases import Case, plan_cases, plan_socket_cases
from ptc_lab.conformance_suite.program import FINISHED, ON_PURPOSE
from ptc_lab.conformance_suite.runner import ConformanceRun
from ptc_lab.conformance_suite.verdict import Verdict
from ptc_lab.recipes import TEST_CALLS, Recipe

Json = dict[str, Any]

FIELDS = {"place_order": "units", "get_stock": "units"}
"""The field that a program reads from each tool's result."""
SETUPS = ("as_is", "repaired", "as_is_proxied")
SOCKET_SETUP = "as_is_websocket"
"""The further setup of a recipe that can use a WebSocket. It has no repair, which works only over HTTP."""
FLOWS = {"task": [], "second turn": ["--again"], "approval": ["--approve"], "denial": ["--deny"]}
"""The options that a recipe takes for each flow."""
MODES = {"plain": [], "streamed": ["--stream"]}
"""The options that a recipe takes for each mode."""
CASES = {"task": [], "second turn": ["several"], "approval": ["batch"], "denial": ["several"]}
"""The cases that each flow runs. An empty list means the usual five, and `reconnect` on a WebSocket."""

EXIT_WAITING_FOR_APPROVAL = 75
EXIT_TIMED_OUT = -14  # killed by the SIGALRM that offline.py sets
MAX_PROCESSES = 6

_RECIPE_MISTAKES = ("no-program", "tool-missing", "bad-call", "no-answer", "no-socket")
"""The outcomes that show a mistake in our recipe, and say nothing about the framework."""
_UNGRADED_OUTCOMES = ("crashed", "disconnected", "repeated", "unparsable", "field-missing")
"""The outcomes that the client causes by itself, however the real API would react."""
_RANDOM_ID = re.compile(r"(?: for)? ?\b(?:call|cm|cmo|fc|msg|resp|rs)_[A-Za-z0-9]{20,}")
"""Ids are removed from messages, or results.json would change with every measurement."""


class RecipeAgent:
    """A recipe with its options, in the form in which `ConformanceRun` runs an agent."""

    def __init__(self, run_script: ScriptRunner, arguments: list[str]) -> None:
        self.run_script = run_script
        self.arguments = arguments
        self.processes: list[FinishedProcess] = []
        """The processes of the latest case."""

    def __call__(self, url: str, _timeout: float, _stop: threading.Event) -> AgentExit:
        """Run the recipe for one case. `run_script` has a time limit of its own."""
        self.processes = run_until_finished(self.run_script, self.arguments, url)
        exit_code = self.processes[-1].returncode
        if exit_code == 0:
            return AgentExit(exit_code=0)
        return AgentExit(crash=f"exited with code {exit_code}", exit_code=exit_code)


def setups_of(recipe: Recipe) -> list[str]:
    """Return the setups that a recipe supports."""
    if recipe.websocket:
        return [*SETUPS, SOCKET_SETUP]
    return list(SETUPS)


def flows_of(recipe: Recipe) -> list[str]:
    """Return the flows that a recipe supports."""
    if recipe.approvals:
        return list(FLOWS)
    return ["task", "second turn"]


def run_until_finished(run_script: ScriptRunner, arguments: list[str], url: str) -> list[FinishedProcess]:
    """Run a recipe, and run it again each time that it exits to wait for an approval.

    The processes share only a folder, as they would if the user's decision arrived much later.
    """
    processes = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for _ in range(MAX_PROCESSES):
            process = run_script(arguments, url, Path(folder))
            processes.append(process)
            if process.returncode != EXIT_WAITING_FOR_APPROVAL:
                break
    return processes


def measure_run(run_script: ScriptRunner, recipe: Recipe, *, setup: str, flow: str, mode: str) -> Json:
    """Test a recipe in one setup, flow and mode, and return that run's entry in results.json.

    Raise MeasurementError if the recipe did not do what its options ask. That is our mistake, and not the framework's.
    """
    arguments = FLOWS[flow] + MODES[mode]
    if setup == "repaired":
        use_proxy = recipe.uses_proxy
    else:
        arguments = ["--as-is", *arguments]
        use_proxy = setup == "as_is_proxied"
    if setup == SOCKET_SETUP:
        arguments.append("--websocket")
    agent = RecipeAgent(run_script, arguments)
    fields = _fields_to_read(flow)

    with tempfile.TemporaryDirectory() as folder:
        transcript_path = Path(folder, "transcript.jsonl")
        run = ConformanceRun(
            agent,
            plan_cases(TEST_CALLS, CASES[flow], fields=fields),
            socket_cases=plan_socket_cases(TEST_CALLS, CASES[flow], fields=fields),
            repair=use_proxy,
            repair_state=Path(folder, "proxy.db"),  # the command that we recommend has --state
            timeout=60,
            record=transcript_path,
        )
        for case in run.cases():
            verdict = run.run_case(case)
            problem = _find_recipe_problem(case=case, verdict=verdict, processes=agent.processes, flow=flow)
            if problem:
                raise process_error(agent.processes[-1], f"in the case {case.name}, {problem}")

        if run.report.used_socket != (setup == SOCKET_SETUP):
            raise process_error(agent.processes[-1], f"it used the wrong transport for the setup {setup}")
        for exchange in ptc_lab.read(transcript_path):
            if exchange["request"].get("type") == "response.create":
                continue  # a socket streams in both modes
            is_streamed = bool(exchange["request"].get("stream"))
            if is_streamed != (mode == "streamed"):
                raise process_error(agent.processes[-1], f"not every request was {mode}")
    return _summarize(run.report.cases)


def record_sample(run_script: ScriptRunner) -> Json:
    """Return what a framework, without the repair, sends back of the first response in the scenario `order`.

    `output` holds the items of that response, and `input` those of the next request, without the prompt.
    """
    with tempfile.TemporaryDirectory() as folder:
        transcript_path = Path(folder, "transcript.jsonl")
        with ptc_lab.standin.serve("order", record=transcript_path, seed=0) as url:
            run_until_finished(run_script, ["--as-is"], url)
        exchanges = ptc_lab.read(transcript_path)
    if len(exchanges) < 2:
        raise MeasurementError("The recipe sent no second request in the scenario `order`.")

    next_input = exchanges[1]["request"]["input"]
    replayed = [item for item in next_input if item.get("role") not in ("system", "developer", "user")]
    return {"output": exchanges[0]["response"]["output"], "input": replayed}


def _fields_to_read(flow: str) -> dict[str, str]:
    """Return the fields that the programs of a flow read. An order that was denied has no result to read."""
    fields = dict(FIELDS)
    if flow == "denial":
        del fields["place_order"]
    return fields


def _find_recipe_problem(*, case: Case, verdict: Verdict, processes: list[FinishedProcess], flow: str) -> str | None:
    """Return why a verdict cannot be trusted as a result for the framework, or None if it can."""
    was_killed = processes[-1].returncode in (EXIT_REMOTE_HOST, EXIT_TIMED_OUT)
    if was_killed or not verdict.requests or verdict.outcome in _RECIPE_MISTAKES:
        return verdict.cause
    if not verdict.ok:
        return None

    # The test sees only traffic. What the recipe printed shows whether it really did the work.
    printed = "".join(process.stdout for process in processes)
    orders = printed.count("place_order ran")
    expected_orders = _expected_orders(case, flow)
    if orders != expected_orders:
        return f"place_order ran {orders} times, not {expected_orders}"
    if flow in ("approval", "denial") and len(processes) == 1:
        return "it never stopped to wait for an approval"
    if FINISHED not in printed and ON_PURPOSE not in printed:
        return "it did not print the model's final message"
    return None


def _expected_orders(case: Case, flow: str) -> int:
    """Return how often `place_order` should run in a case."""
    if flow == "denial":
        return 0
    orders_per_turn = sum(call.name == "place_order" for call in case.calls)
    if flow == "second turn":
        return 2 * orders_per_turn
    return orders_per_turn


def _summarize(verdicts: list[Verdict]) -> Json:
    """Return a run's entry in results.json. The first case that failed gives its outcome, rule and grade."""
    failures = [verdict for verdict in verdicts if not verdict.ok]
    deciding = failures[0] if failures else verdicts[0]
    entry = {
        "outcome": deciding.outcome,
        "failed": [verdict.name for verdict in failures],
        "grade": None,
        "rule": None,
        "first_loss": None,
    }
    if deciding.finding:
        entry["grade"] = deciding.finding.rule.grade
        entry["rule"] = deciding.finding.rule.id
        entry["first_loss"] = _RANDOM_ID.sub("", deciding.finding.message)
    elif deciding.outcome not in _UNGRADED_OUTCOMES:
        entry["grade"] = "documented"
    return entry
