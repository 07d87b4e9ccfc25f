"""Lesson 9: a checklist that tries one design of the refund against every mishap, and a drawing of one run."""

from collections.abc import Callable
from functools import cache

from ...report.markup import Figure, Panes, code, draw, note, pair
from ...report.sequence_diagram import diagram
from ..user_errors import describes_timeout
from .checklist import CheckResult, draw_checklist
from .refund_runs import Agent, RefundDesign, RefundResult, dollars, program_for, run_refund
from .refund_shop import MISHAPS, SECOND_CLAIM

IN_THE_PROGRAM = "In the program"
DIRECT = "Direct"
REFUND_CALLERS = [IN_THE_PROGRAM, DIRECT]


def renderer(agent: Agent) -> Callable[..., Panes]:
    """Return the `render` function of the figure for this agent. It runs each design only once."""

    @cache
    def results_for(design: RefundDesign) -> dict[str, RefundResult]:
        return run_every_mishap(agent, design)

    def render(*, write: str, approval: bool, key: bool, mishap: str) -> Panes:
        design = RefundDesign("programmatic" if write == IN_THE_PROGRAM else "direct", approval=approval, key=key)
        results = results_for(design)
        checks = []
        for name, result in results.items():
            checks.append(CheckResult(name, passed=not result.problem, problem=result.problem))
        return {
            "status": _describe_checks(checks),
            "checks": draw_checklist("safe-refund", checks),
            "run": _draw_run(results[mishap], design),
        }

    return render


def run_every_mishap(agent: Agent, design: RefundDesign) -> dict[str, RefundResult]:
    """Return the result for each mishap. After an endless loop the rest share its result, so the reader waits once."""
    results = {}
    result = None
    for mishap in MISHAPS:
        if result is None or not describes_timeout(result.problem):
            result = run_refund(agent, design, mishap)
        results[mishap] = result
    return results


def _describe_checks(checks: list[CheckResult]) -> str:
    passed_count = sum(check.passed for check in checks)
    if passed_count == len(checks):
        return f"You found a safe design: it passes all {len(checks)} checks."
    return f"This design is not safe yet: it passes {passed_count} of {len(checks)} checks."


def _draw_run(result: RefundResult, design: RefundDesign) -> Figure:
    """Draw what was paid and said, and the model's program, beside the diagram of the run."""
    run, shop = result.run, result.shop
    said = result.final_message or "nothing"
    if result.message_is_false:
        said += ", which is false"
    rows = [
        ("Owed", dollars(shop.cents_owed), False),
        ("Paid", dollars(result.cents_paid), result.amount_is_wrong),
        ("The agent says", said, result.message_is_false),
        ("Approvals asked for", str(shop.approval_count), False),
    ]
    problem_note = note(run.problem) if run.problem else Figure("")
    listing = code(program_for(design, shop.mishap), "js", title="The scripted model's program")
    facts = draw("parts.facts", rows, problem_note, listing)
    if not run.transcript:
        return facts

    title = shop.mishap
    if shop.mishap == SECOND_CLAIM:
        title += f": the run for claim {shop.claim}"
    return pair(facts, diagram(run.transcript, title))
