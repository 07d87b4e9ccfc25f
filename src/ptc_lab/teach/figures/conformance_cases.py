"""Lesson 7: run the cases of `ptc-lab test` on the reader's function, and show a checklist of the verdicts.

Unlike the command, this calls the stand-in in the same process, so it opens no port.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

from ... import standin
from ...conformance_suite.agents import AgentExit
from ...conformance_suite.cases import Case, plan_cases
from ...conformance_suite.judge import judge_case
from ...conformance_suite.recording_standin import RecordingStandIn
from ...conformance_suite.verdict import Verdict
from ...report.markup import Figure
from ...standin.runtime import SHARED_RUNTIME
from ...wire.json_values import Json
from ...wire.tools import to_tools
from ..guard import TIMEOUT_SECONDS, attempt
from ..scenario_run import describe_finding, without_ids
from ..user_errors import describes_refusal, require_plain_function
from ..watch import connect
from .checklist import Check, draw_checklist, run_checks

_CALL = 'get_stock({"sku": "bolt"})'
"""The call that the programs make, written as for `ptc-lab test --call`."""


def check_agent(agent: Callable[..., object]) -> Figure:
    """Run `agent(client, tools)` once for each case, and draw the checklist. Its only tool is `get_stock`."""
    tools = to_tools(standin.Warehouse().tools("get_stock"))
    checks: dict[str, Check] = {}
    for case in plan_cases([_CALL]):
        name = f"`{case.name}`: {case.description}"
        checks[name] = partial(_run_case, agent, case, tools)
    return draw_checklist("five-cases", run_checks(checks))


def _run_case(agent: Callable[..., object], case: Case, tools: list[Json]) -> str:
    """Run the agent on one case. Return why it failed, or "" if it passed."""
    api = RecordingStandIn(case, SHARED_RUNTIME, concurrent=False)
    api.seed = 0
    client = connect(api)

    def run_agent() -> None:
        require_plain_function(agent(client, deepcopy(tools)))  # The reader's code may change the tools.

    problem = attempt(run_agent).problem
    if not problem:
        ending = AgentExit()
    elif describes_refusal(problem):
        ending = AgentExit(crash="raised an error")
    else:
        return problem

    verdict = judge_case(case, api, ending, timeout=TIMEOUT_SECONDS)
    if verdict.ok:
        return ""
    return _describe_failure(verdict, refusal=problem)


def _describe_failure(verdict: Verdict, refusal: str | None) -> str:
    """Return the outcome of a case that failed, and its first cause."""
    finding = verdict.finding
    if finding and finding.rule.id != "request-failed":
        return f"{verdict.outcome}: {describe_finding(finding, with_fix=True)}"
    # The verdict knows only that the request was refused. The exception says why.
    if refusal and verdict.outcome in ("refused", "crashed"):
        return f"refused: {refusal}"
    return without_ids(f"{verdict.outcome}: {verdict.cause}.")
