"""Lesson 8: an agent with OpenHands' parser runs through the repair, and each request is shown before and after."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import httpx2
import openai

from ... import standin, today
from ...http.repair import repairing
from ...loop import resume, run
from ...repair.errors import log
from ...report import side_by_side
from ...report.comparison import Comparison, compare_requests
from ...report.markup import Panes
from ...wire.decorator import tool
from ...wire.errors import RestartError
from ...wire.json_values import Json
from ..scenario_run import ScenarioRun
from ..watch import AgentSetup, forwarding_transport, watch_agent

ClientFactory = Callable[[httpx2.BaseTransport], openai.OpenAI]
"""The reader's `connect(transport)`. It returns a client that repairs each request and sends it to the transport."""

_FIRST_REQUEST_SHOWN = 2
"""Request 1 holds only the user's message, so the agent cannot have lost anything yet."""


@dataclass(frozen=True)
class RepairedRun:
    """A run as seen from both sides of the repair."""

    agent_requests: list[Json]
    """The requests as the agent made them."""
    run: ScenarioRun
    """The run as the stand-in saw it, after the repair."""

    @property
    def request_numbers(self) -> range:
        """The requests that the reader can step through. A run with nothing to compare still has one step."""
        last_number = max(self._comparable_request_count, _FIRST_REQUEST_SHOWN)
        return range(_FIRST_REQUEST_SHOWN, last_number + 1)

    def render(self, number: int) -> Panes:
        """Return the panes that compare a request before and after the repair, or else show how the run ended."""
        if number > self._comparable_request_count:
            return {"status": self.run.problem or self.run.verdict, "flow": self.run.diagram(), "requests": ""}

        comparison = self._compare_request(number)
        before, after = comparison.sides
        status = (
            f"As the agent sent it, request {number} {before.headline}. "
            f"After the repair, it {after.headline}. "
            f"The run {self.run.verdict_phrase}."
        )
        return {
            "status": status,
            "flow": side_by_side.diagram(comparison),
            "requests": side_by_side.next_requests(comparison),
        }

    @property
    def _comparable_request_count(self) -> int:
        """How many requests were seen on both sides. None count if the reader's code went wrong."""
        if self.run.problem:
            return 0
        return min(len(self.agent_requests), len(self.run.transcript))

    def _compare_request(self, number: int) -> Comparison:
        sent_items = self.agent_requests[number - 1]["input"]
        received_items = self.run.request(number)["input"]
        earlier_outputs = self.run.outputs[: number - 1]

        # The first item is the user's message. It is shown, but it is not part of the comparison.
        sides = {"The agent sent": sent_items[1:], "The API received": received_items[1:]}
        comparison = compare_requests(earlier_outputs, **sides)
        return replace(comparison, leading_messages=sent_items[:1])


def run_through_repair(connect: ClientFactory) -> RepairedRun:
    """Run the order scenario with OpenHands' parser, on the client that the reader's function makes."""
    agent_requests: list[Json] = []

    def record_request(request: Json) -> Json:
        agent_requests.append(request)
        return request

    def agent(setup: AgentSetup) -> object:
        # The agent knows nothing of PTC, so its tools have no `allowed_callers`.
        tools = setup.warehouse.tools("place_order", "get_stock", callers=None)
        client = connect(forwarding_transport(setup.client))
        return run(
            client, model=standin.MODEL, input=setup.question, tools=tools, parser=today, before_request=record_request
        )

    return RepairedRun(agent_requests, watch_agent(agent))


@cache
def outcome_without_state() -> Literal["finished", "restarted", "refused"]:
    """Return what happens if a call is approved in a new process, and the repair has no `state` to remember it by."""
    warehouse = standin.Warehouse()
    tools = [tool(warehouse.place_order, needs_approval=True), tool(warehouse.get_stock)]
    standin_client = standin.client("order", seed=0)

    def connect_as_new_process() -> openai.OpenAI:
        # Each call of `repairing` starts with an empty memory, as a new process would.
        http_client = repairing(["place_order", "get_stock"], transport=forwarding_transport(standin_client))
        return standin_client.with_options(http_client=http_client)

    paused = run(connect_as_new_process(), model=standin.MODEL, input="Order.", tools=tools, parser=today)
    approvals = {paused.pending[0].call_id: True}

    log.addFilter(_drop_log_record)  # The repair's log would give away the answer to the lesson's prediction.
    try:
        resumed = resume(connect_as_new_process(), paused.state or "", tools=tools, approve=approvals, parser=today)
    except openai.BadRequestError:
        return "refused"
    except RestartError:
        return "restarted"
    finally:
        log.removeFilter(_drop_log_record)

    if resumed.pending:  # The model asks for the same order again.
        return "restarted"
    return "finished"


def _drop_log_record(_record: logging.LogRecord) -> bool:
    return False
