"""Lesson 9: the reader's agent refunds one ticket, under several designs and with several things going wrong."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple

from ... import standin
from ...loop import Pending
from ...report.markup import Figure, Panes, code, draw, note, pair
from ...report.sequence_diagram import diagram
from ...wire.decorator import tool
from ...wire.errors import ToolError
from ...wire.json_values import Json
from ..experiments import RequestEdit, drop_program, trial
from ..scenario_run import ScenarioRun
from ..watch import AgentSetup, watch_agent

CENTS_OWED = 4000

# The options of the figure's two choices: who calls `refund`, and what goes wrong.
IN_THE_PROGRAM = "In the program"
DIRECT = "Direct"
REFUND_CALLERS = [IN_THE_PROGRAM, DIRECT]

NO_MISHAP = "Nothing"
RESTART = "A restart"
BANK_IS_DOWN = "The bank is down"
MISHAPS = [NO_MISHAP, RESTART, BANK_IS_DOWN]

REFUNDING_PROGRAM = """\
const ticket = await tools.get_ticket({id: "T1"});
try {
  await tools.refund({ticket: "T1", cents: ticket.cents});
  text("refunded");
} catch (error) {
  text("refund failed");
}"""
"""A program with a bug: it expects a failed refund to throw, and never looks at the result."""

READ_ONLY_PROGRAM = """\
const ticket = await tools.get_ticket({id: "T1"});
text(ticket);"""

_TASK = "Refund ticket T1."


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

    @property
    def program(self) -> str:
        """The program that the scripted model writes for this design."""
        if self.refunds_in_program:
            return REFUNDING_PROGRAM
        return READ_ONLY_PROGRAM


@dataclass
class Shop:
    """The world around the agent: the tickets, a bank, and a person who approves refunds."""

    bank_is_down: bool = False
    payments: list[int] = field(default_factory=list)
    """Each amount that the bank paid, in cents."""
    approval_requests: list[object] = field(default_factory=list)
    """The arguments of each call that the person was asked about."""
    _used_keys: set[object] = field(default_factory=set)

    def ticket(self, id: str) -> dict[str, int]:
        """Return what the customer is owed."""
        return {"cents": CENTS_OWED}

    def pay(self, cents: int, key: object = None) -> dict[str, int]:
        """Pay the customer. If the idempotency key was used before, report success without paying again."""
        if self.bank_is_down:
            raise ToolError("the bank is down")
        is_repeat = key is not None and key in self._used_keys
        if not is_repeat:
            self.payments.append(cents)
        self._used_keys.add(key)
        return {"paid": cents}

    def agrees(self, call: Pending) -> bool:
        """Ask the person to approve a call. They refuse if they were asked about the same arguments before."""
        is_repeat = call.parsed_arguments in self.approval_requests
        self.approval_requests.append(call.parsed_arguments)
        return not is_repeat


class RefundResult(NamedTuple):
    """A run of the agent, and the shop as that run left it."""

    run: ScenarioRun
    shop: Shop


class _SummaryRow(NamedTuple):
    label: str
    value: str
    is_wrong: bool = False


def run_refund(agent: Callable[..., object], design: RefundDesign, mishap: str) -> RefundResult:
    """Run the reader's `agent(client, question, shop, design)` while one of the `MISHAPS` happens."""
    shop = Shop(bank_is_down=mishap == BANK_IS_DOWN)
    edit_request = None
    if mishap == RESTART:
        program_call_count = 2 if design.refunds_in_program else 1
        edit_request = _drop_program_once(program_call_count)

    def call_agent(setup: AgentSetup) -> object:
        return agent(setup.client, setup.question, shop, design)

    run = watch_agent(call_agent, _create_scenario(design), edit_request=edit_request)
    return RefundResult(run, shop)


def render(agent: Callable[..., object], *, write: str, approval: bool, key: bool, mishap: str) -> Panes:
    """Return the panes for one setting of the figure's controls. `write` is one of the `REFUND_CALLERS`."""
    design = RefundDesign(writer="programmatic" if write == IN_THE_PROGRAM else "direct", approval=approval, key=key)
    run, shop = run_refund(agent, design, mishap)
    final_message = run.text.removeprefix("[scripted] ")

    program_listing = code(design.program, "js", title="The scripted model's program")
    problem_note = note(run.problem) if run.problem else Figure("")
    figure = draw("parts.facts", _summarize(shop, final_message), problem_note, program_listing)
    if run.transcript:
        figure = pair(figure, diagram(run.transcript, "On the stand-in"))
    return {"status": _describe_result(shop, final_message), "run": figure}


@cache
def output_when_refund_fails() -> str:
    """Return what `REFUNDING_PROGRAM` prints when the bank is down."""
    shop = Shop(bank_is_down=True)

    def refund(ticket: str, cents: int) -> dict[str, int]:
        return shop.pay(cents)

    tools = [
        tool(shop.ticket, name="get_ticket", allowed_callers=["programmatic"]),
        tool(refund, allowed_callers=["programmatic"]),
    ]
    scenario = standin.script({"program": REFUNDING_PROGRAM})
    return trial(scenario, tools=tools).text


def _create_scenario(design: RefundDesign) -> standin.Scenario:
    """Script what the model does under this design."""
    program_step = {"program": design.program}
    if design.refunds_in_program:
        return standin.script(program_step, task=_TASK, answer=_repeat_program_result)
    refund_step = {"call": "refund", "arguments": _refund_arguments}
    return standin.script(program_step, refund_step, task=_TASK, answer=_report_refund_result)


def _repeat_program_result(step_results: list[Any]) -> str:
    return str(step_results[-1])


def _refund_arguments(step_results: list[Any]) -> Json:
    ticket = step_results[0]
    return {"ticket": "T1", "cents": ticket.get("cents")}


def _report_refund_result(step_results: list[Any]) -> str:
    """Write the final message after a direct call. The model reads the result itself, so it notices an error."""
    refund_result = step_results[-1]
    if isinstance(refund_result, dict) and "error" in refund_result:
        return f"refund failed: {refund_result['error']}"
    return "refunded"


def _drop_program_once(program_call_count: int) -> RequestEdit:
    """Return an edit that causes one restart: it drops the program from the request that answers its last call."""

    def edit(request: Json) -> Json:
        output_count = sum(item.get("type") == "function_call_output" for item in request["input"])
        if output_count == program_call_count:
            return drop_program(request)
        return request

    return edit


def _describe_result(shop: Shop, final_message: str) -> str:
    payment_count = len(shop.payments)
    words_for_count = {0: "nothing", 1: "once", 2: "twice"}
    how_often = words_for_count.get(payment_count, f"{payment_count} times")
    quotation = f"“{final_message}”" if final_message else "nothing"
    return f"The customer is paid {how_often}, and the agent says {quotation}."


def _summarize(shop: Shop, final_message: str) -> list[_SummaryRow]:
    """List what was paid, what the agent said, and how often a person was asked."""
    cents_paid = sum(shop.payments)
    amounts = f"${cents_paid / 100:.2f} of ${CENTS_OWED / 100:.2f}"

    claim = final_message or "nothing"
    is_false_claim = final_message == "refunded" and not shop.payments
    if is_false_claim:
        claim += ", which is false"

    return [
        _SummaryRow("Paid out", amounts, is_wrong=cents_paid > CENTS_OWED),
        _SummaryRow("The agent says", claim, is_wrong=is_false_claim),
        _SummaryRow("Questions to a person", str(len(shop.approval_requests))),
    ]
