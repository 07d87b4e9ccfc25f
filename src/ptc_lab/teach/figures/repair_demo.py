"""The lesson on the repair: today's loop behind the reader's client, and each request before and after."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import httpx2
import openai

from ... import standin, today
from ...http.repair import repairing
from ...loop import resume, run
from ...repair.errors import log
from ...report import side_by_side
from ...report.comparison import compare_requests
from ...report.markup import Panes
from ...wire.decorator import tool
from ...wire.errors import RestartError
from ...wire.json_values import Json
from ..experiments import Trial
from ..watch import Bench, leading_to, watch

Connect = Callable[[httpx2.BaseTransport], openai.OpenAI]


@dataclass(frozen=True)
class Mending:
    sent: list[Json]
    """The requests as the agent made them."""
    run: Trial
    """What the stand-in saw."""

    @property
    def numbers(self) -> range:
        """The requests that follow a response."""
        both = min(len(self.sent), len(self.run.transcript))
        return range(2, 3 if self.run.problem else max(both, 2) + 1)

    def panes(self, number: int) -> Panes:
        run = self.run
        if run.problem or number > min(len(self.sent), len(run.transcript)):
            return {"status": run.problem or run.verdict, "flow": run.diagram(), "requests": ""}
        before, after = (each["input"] for each in (self.sent[number - 1], run.transcript[number - 1]["request"] or {}))
        sides = {"The agent sent": before[1:], "The API received": after[1:]}
        comparison = replace(compare_requests(run.outputs[: number - 1], **sides), before=before[:1])
        old, new = comparison.sides
        status = f"As sent, request {number} {old.headline}. Mended, it {new.headline}. The run {run.verdict[3:]}"
        return {
            "status": status,
            "flow": side_by_side.diagram(comparison),
            "requests": side_by_side.next_requests(comparison),
        }


def mended(connect: Connect) -> Mending:
    sent: list[Json] = []

    def agent(bench: Bench) -> object:
        tools = bench.warehouse.tools("place_order", "get_stock", callers=None)
        client = connect(leading_to(bench.client))
        options: Json = {"parser": today, "before_request": lambda request: sent.append(request) or request}  # type: ignore[func-returns-value]
        return run(client, model=standin.MODEL, input=bench.question, tools=tools, **options)

    return Mending(sent, watch(agent))


@cache
def forgetting() -> str:
    """What becomes of an approval that arrives in a new process, if the repair has no state."""
    shelf, inner = standin.Warehouse(), standin.client("order", seed=0)
    tools = [tool(shelf.place_order, needs_approval=True), tool(shelf.get_stock)]

    def process() -> openai.OpenAI:
        return inner.with_options(http_client=repairing([each.name for each in tools], transport=leading_to(inner)))

    paused = run(process(), model=standin.MODEL, input="Order.", tools=tools, parser=today)
    log.addFilter(silence := lambda _: False)  # the refusal is the lesson's to tell
    try:
        approve = {paused.pending[0].call_id: True}
        again = resume(process(), paused.state or "", tools=tools, approve=approve, parser=today)
    except openai.BadRequestError:
        return "refused"
    except RestartError:
        return "restarted"
    finally:
        log.removeFilter(silence)
    return "restarted" if again.pending else "finished"
