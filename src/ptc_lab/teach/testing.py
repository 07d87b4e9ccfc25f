"""Lesson 7's figure: the cases of `ptc-lab test` and its verdicts, on the reader's function and with no port."""

from collections.abc import Callable

import httpx2

from .. import standin
from ..own.faults import REFUSED
from ..own.parser import Check, checklist
from ..report.ids import abbreviator
from ..report.markup import Figure
from ..standin.runtime import SHARED
from ..trials.agents import Ending
from ..trials.cases import plan
from ..trials.examiner import Examiner
from ..trials.verdict import judge
from ..wire.tools import to_tools
from .guard import SECONDS, attempt


def cases(agent: Callable[..., object]) -> Figure:
    """`agent(client, tools)` has the one tool get_stock."""
    tools, client, checks = to_tools(standin.Warehouse().tools("get_stock")), standin.client(), []
    stuck = ""
    for case in plan(['get_stock({"sku": "bolt"})']):
        api = Examiner(case.scenario, SHARED)
        api.seed = 0
        own = client.with_options(http_client=httpx2.Client(transport=standin.transport(api)))
        problem = stuck or attempt(lambda: agent(own, tools)).problem or ""  # noqa: B023
        stuck = problem if "endless loop" in problem else ""
        if not problem or problem.startswith(REFUSED):
            verdict = judge(case, api, Ending(crash="raised an error" if problem else None), SECONDS)
            problem = "" if verdict.ok else f"{verdict.outcome}: {verdict.cause}."
            problem = abbreviator(problem)(problem)
        checks.append(Check(f"`{case.name}`: {case.about}", not problem, problem))
    return checklist(checks)
