"""Lesson 7's figure: the cases of `ptc-lab test` and its verdicts, on the reader's function and with no port."""

from collections.abc import Callable
from functools import partial

import httpx2

from .. import standin
from ..own.faults import REFUSED
from ..own.parser import checklist
from ..report.ids import abbreviator
from ..report.markup import Figure
from ..standin.runtime import SHARED
from ..trials.agents import Ending
from ..trials.cases import Case, plan
from ..trials.judge import judge
from ..trials.recording_standin import RecordingStandIn
from ..wire.tools import to_tools
from .exercise import in_turn
from .guard import SECONDS, attempt


def cases(agent: Callable[..., object]) -> Figure:
    """`agent(client, tools)` has the one tool get_stock."""
    tools, client = to_tools(standin.Warehouse().tools("get_stock")), standin.client()

    def fault(case: Case) -> str:
        api = RecordingStandIn(case, SHARED, concurrent=False)
        api.seed = 0
        own = client.with_options(http_client=httpx2.Client(transport=standin.transport(api)))
        problem = attempt(lambda: agent(own, tools)).problem
        if problem and not problem.startswith(REFUSED):
            return problem
        verdict = judge(case, api, Ending(crash="raised an error" if problem else None), timeout=SECONDS)
        why = "" if verdict.ok else f"{verdict.outcome}: {verdict.cause}."
        return abbreviator(why)(why)

    planned = plan(['get_stock({"sku": "bolt"})'])
    return checklist(in_turn({f"`{case.name}`: {case.about}": partial(fault, case) for case in planned}))
