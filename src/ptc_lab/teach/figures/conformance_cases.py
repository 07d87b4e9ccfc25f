"""Lesson 7: run the cases of `ptc-lab test` on the reader's function, and show a checklist of the verdicts.

Unlike the command, this calls the stand-in in the same process, so it opens no port.
"""

from collections.abc import Callable
from functools import partial

import httpx2
import openai

from ... import standin
from ...conformance_suite.agents import AgentExit
from ...conformance_suite.cases import Case, plan_cases
from ...conformance_suite.judge import judge_case
from ...conformance_suite.recording_standin import RecordingStandIn
from ...report.markup import Figure
from ...report.short_ids import make_id_shortener
from ...standin.runtime import SHARED_RUNTIME
from ...wire.json_values import Json
from ...wire.tools import to_tools
from ..guard import TIMEOUT_SECONDS, attempt
from ..user_errors import describes_refusal
from .exercise import run_checks
from .parser_checks import CheckFunction, checklist

_CALL = 'get_stock({"sku": "bolt"})'
"""The call that the programs make, written as for `ptc-lab test --call`."""


def check_agent(agent: Callable[..., object]) -> Figure:
    """Run `agent(client, tools)` once for each case, and draw the checklist. Its only tool is `get_stock`."""
    tools = to_tools(standin.Warehouse().tools("get_stock"))
    base_client = standin.client()

    checks: dict[str, CheckFunction] = {}
    for case in plan_cases([_CALL]):
        name = f"`{case.name}`: {case.description}"
        checks[name] = partial(_run_case, agent, case, base_client=base_client, tools=tools)
    return checklist(run_checks(checks))


def _run_case(agent: Callable[..., object], case: Case, *, base_client: openai.OpenAI, tools: list[Json]) -> str:
    """Run the agent on one case. Return why it failed, or "" if it passed."""
    api = RecordingStandIn(case, SHARED_RUNTIME, concurrent=False)
    api.seed = 0
    http_client = httpx2.Client(transport=standin.transport(api))
    client = base_client.with_options(http_client=http_client)

    problem = attempt(partial(agent, client, tools)).problem
    if not problem:
        ending = AgentExit()
    elif describes_refusal(problem):
        ending = AgentExit(crash="raised an error")  # The verdict says why the request was refused.
    else:
        return problem

    verdict = judge_case(case, api, ending, timeout=TIMEOUT_SECONDS)
    if verdict.ok:
        return ""
    message = f"{verdict.outcome}: {verdict.cause}."
    shorten_ids = make_id_shortener(message)
    return shorten_ids(message)
