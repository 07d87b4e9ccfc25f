"""Lesson 7's figure: the cases of `ptc-lab test` and its verdicts, on the reader's function and with no port."""

from collections.abc import Callable
from functools import partial

import httpx2

from ... import standin
from ...conformance_suite.agents import Ending
from ...conformance_suite.cases import Case, plan
from ...conformance_suite.judge import judge
from ...conformance_suite.recording_standin import RecordingStandIn
from ...report.markup import Figure
from ...report.short_ids import abbreviator
from ...standin.runtime import SHARED
from ...user_input.exceptions import REFUSED
from ...user_input.parser_checks import checklist
from ...wire.tools import to_tools
from ..guard import SECONDS, attempt
from .exercise import in_turn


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
