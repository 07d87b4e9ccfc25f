"""Run the checks of an exercise, and draw their results as a list with ticks."""

from collections.abc import Callable
from typing import NamedTuple

from ...report.markup import Figure, draw
from ..user_errors import describes_timeout

Check = Callable[[], str]
"""Returns what is wrong, or "" if nothing is."""


class CheckResult(NamedTuple):
    """One row of an exercise's checklist."""

    name: str
    passed: bool
    problem: str = ""


def run_checks(checks: dict[str, Check]) -> list[CheckResult]:
    """Run the checks in order. After an endless loop the rest fail unrun, so that the reader waits only once."""
    results = []
    problem = ""
    for name, check in checks.items():
        if not describes_timeout(problem):
            problem = check()
        results.append(CheckResult(name, passed=not problem, problem=problem))
    return results


def draw_checklist(exercise_name: str, results: list[CheckResult]) -> Figure:
    """Draw the checks, with a tick for each that passed. Browsers save the reader's progress under `exercise_name`."""
    return draw("parts.checklist", exercise_name, results)
