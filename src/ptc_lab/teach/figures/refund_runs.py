"""Lesson 9: run the reader's refund agent while something goes wrong, and judge how it ends."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from ... import standin
from ...standin.script_progress import parse_result
from ...wire.decorator import tool
from ...wire.json_values import Json
from ...wire.kinds import text_of
from ..experiments import RequestEdit, drop_program, trial
from ..scenario_run import ScenarioRun
from ..watch import AgentSetup, watch_agent
from .refund_shop import BANK_IS_DOWN, RESTART, SECOND_CLAIM, TIMEOUT, WRONG_AMOUNT, Shop

Agent = Callable[..., object]
"""The reader's `agent(client, question, shop, design)`."""

REFUNDING_PROGRAM = """\
const ticket = await tools.get_ticket({id: "T1"});
try {
  await tools.refund({ticket: "T1", cents: ticket.cents});
  text("refunded");
} catch (error) {
  text("refund failed");
}"""
"""A program with a bug: it expects a failed refund to throw, and never looks at the result."""

_READ_ONLY_PROGRAM = """\
const ticket = await tools.get_ticket({id: "T1"});
text(ticket);"""

_TASK = "Refund ticket T1."
_CENTS_PER_DOLLAR = 100
"""When the model gets the amount wrong, it takes the cents for dollars, and so multiplies them by this."""


@dataclass(frozen=True)
class RefundDesign:
    """How the agent defines its `refund` tool."""

    writer: Literal["programmatic", "direct"]
    """Who may call the tool."""
    approval: bool
    """Whether a person must approve each call."""
    key: bool
    """Whether the tool gives the bank an idempotency key."""

    @property
    def refunds_in_program(self) -> bool:
        """Whether the program calls `refund`. If not, it only reads the ticket, and the model calls `refund`."""
        return self.writer == "programmatic"


@dataclass(frozen=True)
class RefundResult:
    """A run of the agent, and the shop as that run left it."""

    run: ScenarioRun
    shop: Shop

    @property
    def final_message(self) -> str:
        """What the agent tells the user, or "" if it did not get that far."""
        return self.run.text.removeprefix("[scripted] ")

    @property
    def cents_paid(self) -> int:
        """How much the bank paid in all."""
        return sum(self.shop.payments)

    @property
    def amount_is_wrong(self) -> bool:
        """Whether the customer got more or less than they are owed. A refund that has to fail may pay nothing."""
        if self.cents_paid == 0 and self.shop.mishap in (BANK_IS_DOWN, WRONG_AMOUNT):
            return False
        return self.cents_paid != self.shop.cents_owed

    @property
    def message_is_false(self) -> bool:
        """Whether the final message reports a refund that was not paid, or hides one that was."""
        if not self.final_message:
            return False
        reports_refund = "refunded" in self.final_message.lower()
        return reports_refund != (self.cents_paid >= self.shop.cents_owed)

    @property
    def summary(self) -> str:
        """What was paid and what the agent said, as one sentence."""
        paid = dollars(self.cents_paid) if self.cents_paid else "nothing"
        said = f"“{self.final_message}”" if self.final_message else "nothing"
        return f"The customer is owed {dollars(self.shop.cents_owed)} and is paid {paid}. The agent says {said}."

    @property
    def problem(self) -> str:
        """Why this run is not safe, or "" if it is."""
        if self.run.problem:
            return self.run.problem
        if self.amount_is_wrong or self.message_is_false or not self.final_message:
            return self.summary
        return ""


def dollars(cents: int) -> str:
    """Return an amount such as "$4,000" or "$0.40"."""
    return f"${cents / _CENTS_PER_DOLLAR:,.2f}".removesuffix(".00")


def run_refund(agent: Agent, design: RefundDesign, mishap: str) -> RefundResult:
    """Run the agent while one of the `MISHAPS` happens. For a second claim it runs twice, and the last run is kept."""
    if mishap == TIMEOUT and not design.refunds_in_program:
        result = _run_once(agent, design, Shop(mishap), retries=True)
        # A script cannot branch. If the reader's tool dealt with the timeout, the model has no reason to retry.
        if not _first_refund_succeeded(result.run):
            return result

    shop = Shop(mishap)
    result = _run_once(agent, design, shop)
    if mishap == SECOND_CLAIM and not result.run.problem:
        shop.claim += 1
        result = _run_once(agent, design, shop)
    return result


def program_for(design: RefundDesign, mishap: str) -> str:
    """Return the program that the scripted model writes."""
    if not design.refunds_in_program:
        return _READ_ONLY_PROGRAM
    if mishap == WRONG_AMOUNT:
        return REFUNDING_PROGRAM.replace("ticket.cents", f"ticket.cents * {_CENTS_PER_DOLLAR}")
    return REFUNDING_PROGRAM


@cache
def output_when_refund_fails() -> str:
    """Return what `REFUNDING_PROGRAM` prints when the bank is down."""
    shop = Shop(BANK_IS_DOWN)

    def refund(ticket: str, cents: int) -> dict[str, int]:
        return shop.pay(cents)

    tools = [
        tool(shop.ticket, name="get_ticket", allowed_callers=["programmatic"]),
        tool(refund, allowed_callers=["programmatic"]),
    ]
    scenario = standin.script({"program": REFUNDING_PROGRAM})
    return trial(scenario, tools=tools).text


def _run_once(agent: Agent, design: RefundDesign, shop: Shop, *, retries: bool = False) -> RefundResult:
    edit_request = None
    if shop.mishap == RESTART:
        program_call_count = 2 if design.refunds_in_program else 1
        edit_request = _drop_program_once(program_call_count)

    def call_agent(setup: AgentSetup) -> object:
        return agent(setup.client, setup.question, shop, design)

    scenario = _create_scenario(design, shop.mishap, retries=retries)
    return RefundResult(watch_agent(call_agent, scenario, edit_request=edit_request), shop)


def _create_scenario(design: RefundDesign, mishap: str, *, retries: bool) -> standin.Scenario:
    """Script what the model does. With `retries`, it makes its direct call to `refund` a second time."""
    program_step = {"program": program_for(design, mishap)}
    if design.refunds_in_program:
        return standin.script(program_step, task=_TASK, answer=_repeat_program_result)

    def refund_arguments(step_results: list[Any]) -> Json:
        ticket = step_results[0]
        cents = ticket.get("cents")
        if mishap == WRONG_AMOUNT and cents is not None:
            cents *= _CENTS_PER_DOLLAR
        return {"ticket": "T1", "cents": cents}

    refund_step = {"call": "refund", "arguments": refund_arguments}
    steps: list[Json] = [program_step, refund_step]
    if retries:
        steps.append(refund_step)
    return standin.script(*steps, task=_TASK, answer=_report_refund_result)


def _repeat_program_result(step_results: list[Any]) -> str:
    return str(step_results[-1])


def _report_refund_result(step_results: list[Any]) -> str:
    """Write the final message after a direct call. The model reads the result itself, so it notices an error."""
    refund_result = step_results[-1]
    if _is_error(refund_result):
        return f"refund failed: {refund_result['error']}"
    return "refunded"


def _is_error(result: object) -> bool:
    return isinstance(result, dict) and "error" in result


def _first_refund_succeeded(run: ScenarioRun) -> bool:
    """Tell whether the first direct call got an output that is not an error."""
    if not run.transcript:
        return False
    last_request = run.request(len(run.transcript))
    for item in last_request.get("input", ()):
        if isinstance(item, dict) and item.get("type") == "function_call_output" and not item.get("caller"):
            return not _is_error(parse_result(text_of(item.get("output"))))
    return False


def _drop_program_once(program_call_count: int) -> RequestEdit:
    """Return an edit that causes one restart: it drops the program from the request that answers its last call."""

    def edit(request: Json) -> Json:
        output_count = sum(item.get("type") == "function_call_output" for item in request["input"])
        if output_count == program_call_count:
            return drop_program(request)
        return request

    return edit
