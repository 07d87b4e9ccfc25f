"""What `check` returns: a list of findings, with the outcome of the whole transcript."""

from dataclasses import dataclass, field
from typing import Literal

from ..contract import Grade, Rule
from ..contract.rule import REPAIRABLE_RULE_IDS, Severity
from ..transcript import Source
from ..wire.json_values import Json

Outcome = Literal["finished", "restarted", "refused", "broken", "unfinished", "incomplete", "no-program"]
"""How the recorded traffic ended.

- "finished": a program ran, every program finished, and there is no error.
- "restarted", "refused" and "broken": there is an error.
- "unfinished", "incomplete" and "no-program": there is no error, but the traffic does not show that PTC works.
"""

UNGRADED_RULES = frozenset({"request-failed", "response-incomplete", "record-damaged"})
"""The rules that only repeat what the user's own transcript shows, such as an HTTP 500.

A grade says how a claim about the real API is known. These rules make no such claim, so their findings have no grade.
"""

_WHY_NOT_OK: dict[Outcome, str] = {
    "unfinished": "PTC was not tested to the end: the traffic stops before the run has ended.",
    "incomplete": "Not every program finished: one ended incomplete, and no later program completed in its place.",
    "no-program": (
        "PTC was not tested: no program ran. To let the model write one, use the Responses API, add the "
        "`programmatic_tool_calling` tool, and put `programmatic` in a tool's `allowed_callers`. "
        "If no program is meant to run, pass `--no-program`."
    ),
}


@dataclass
class Finding:
    """One problem, reported at the first request that shows it, together with all that followed from it."""

    rule: Rule
    """The rule that the request breaks."""
    severity: Severity
    """An error fails the check, and a warning does not."""
    file: str
    """The file that holds the request. Empty if the exchanges did not come from a file."""
    request: int
    """The number of the request, counted from 1 within its file."""
    position: int
    """The number of the request, counted from 1 over all files."""
    message: str
    """What is wrong, as a sentence."""
    consequences: list[str] = field(default_factory=list)
    """The later problems that have the same cause, each as a sentence."""
    more: int = 0
    """How many further consequences there are. They are counted but not listed."""
    repeated_calls: list[str] = field(default_factory=list)
    """The calls that the model made a second time because it started over."""
    repairs: list[str] = field(default_factory=list)
    """What to change in the client. Together, these steps fix the cause and every consequence."""

    def __post_init__(self) -> None:
        self.add_repairs(self.rule)

    def add_repairs(self, rule: Rule) -> None:
        """Add the steps that fix a rule's mistake to `repairs`, unless they are there already."""
        for step in rule.fixes:
            if step not in self.repairs:
                self.repairs.append(step)

    @property
    def repair(self) -> str:
        """Return all of `repairs` as one text."""
        return " ".join(self.repairs)

    @property
    def grade(self) -> Grade | None:
        """Return how the API's reaction is known, or None if the finding makes no claim about the real API."""
        if self.rule.id in UNGRADED_RULES:
            return None
        return self.rule.grade

    @property
    def is_repairable(self) -> bool:
        """Tell whether this is an error that `repairing()` and `ptc-lab proxy` would undo."""
        return self.severity == "error" and self.rule.id in REPAIRABLE_RULE_IDS

    def to_dict(self) -> Json:
        """Return the finding as `ptc-lab check --json` prints it."""
        return {
            "rule": self.rule.id,
            "severity": self.severity,
            "file": self.file,
            "request": self.request,
            "message": self.message,
            "repair": self.repair,
            "repeated_calls": self.repeated_calls,
            "consequences": self.consequences,
            "more": self.more,
            "reaction": self.rule.reaction,
            "grade": self.grade,
            "lesson": self.rule.lesson,
        }


class Findings(list[Finding]):
    """The result of `check`: the errors and then the warnings, each in the order of their requests.

    To tell whether the check passed, read `ok`. The list is also empty for traffic in which no program ran.
    """

    def __init__(self, requests: int = 0) -> None:
        super().__init__()
        self.requests = requests
        """How many requests were checked."""
        self.outcome: Outcome = "no-program"
        """How the run ended, such as "finished" or "restarted"."""
        self.ok = False
        """Whether the check passed: a program ran, every program finished, and there is no error."""
        self.marks: dict[int, list[str]] = {}
        """For the position of each request that has errors, a short label for each error, such as "lacks caller"."""
        self.restarts: set[int] = set()
        """The positions of the responses in which the model started over."""
        self.fixed_from: Source | None = None
        """Where the last run with a program starts, if it completed and every error is in an earlier run.

        Recording appends to a file. So after a fix, the file holds the broken run and then the good one.
        """

    @property
    def errors(self) -> list[Finding]:
        """Return the findings that are errors."""
        return [finding for finding in self if finding.severity == "error"]

    def summary(self) -> str:
        """Return the outcome in a sentence or two, as the last line of a report."""
        if self.errors:
            return self._totals() + self._note_on_last_run()
        if not self.ok:
            return f"{_WHY_NOT_OK[self.outcome]} {self._totals()}"

        if len(self) == 0:
            summary = f"No problem in {_count(self.requests, 'request')}."
        else:
            summary = self._totals()
        if self.outcome != "finished":
            summary += " No program ran, and none was expected."
        return summary

    def to_dict(self) -> Json:
        """Return the result as `ptc-lab check --json` prints it."""
        return {
            "ok": self.ok,
            "outcome": self.outcome,
            "summary": self.summary(),
            "requests": self.requests,
            "findings": [finding.to_dict() for finding in self],
        }

    def _totals(self) -> str:
        errors = len(self.errors)
        warnings = len(self) - errors
        return f"{_count(errors, 'error')} and {_count(warnings, 'warning')} in {_count(self.requests, 'request')}."

    def _note_on_last_run(self) -> str:
        """Return a sentence to append if the errors are all in earlier runs, and otherwise an empty string."""
        if self.fixed_from is None:
            return ""
        start = f"request {self.fixed_from.number}"
        if self.fixed_from.file:
            start += f" of {self.fixed_from.file}"
        return f" The last run with a program, from {start} on, has no error."


def _count(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 error" or "2 errors"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number} {noun}s"
