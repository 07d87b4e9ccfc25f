"""What the checker returns."""

from dataclasses import dataclass, field
from typing import Literal

from ..contract import Rule
from ..contract.rule import MENDED, Severity
from ..transcript import Source
from ..wire.json_values import Json

Outcome = Literal["finished", "restarted", "refused", "broken", "unfinished", "incomplete", "no-program"]
"""How a run ended. The three after the first have errors; the last three have none, but leave PTC untested."""

_UNTESTED: dict[Outcome, str] = {
    "unfinished": "PTC was not tested to the end: the traffic stops before the run has ended.",
    "incomplete": "Not every program finished: one ended incomplete, and none made up for it.",
    "no-program": "PTC was not tested: no program ran. For one, a Responses request needs the hosted tool, and "
    "programmatic in a tool's allowed_callers. If none is meant to run, pass --no-program.",
}


@dataclass
class Finding:
    """One cause, at the first request that shows it, with what followed from it."""

    rule: Rule
    severity: Severity
    file: str
    """Empty if the exchanges came from no file."""
    request: int
    """Counted from 1 within the file."""
    position: int
    """Counted from 1 over all that was checked."""
    message: str
    consequences: list[str] = field(default_factory=list)
    more: int = 0
    """Further consequences of the same kinds, counted but not listed."""
    repeated_calls: list[str] = field(default_factory=list)
    """The calls that a restart asked for a second time."""
    repairs: list[str] = field(default_factory=list)
    """Together they mend the cause and every consequence."""

    def __post_init__(self) -> None:
        self.add_repairs(self.rule)

    def add_repairs(self, rule: Rule) -> None:
        self.repairs += [each for each in rule.repairs if each not in self.repairs]

    @property
    def repair(self) -> str:
        return " ".join(self.repairs)

    @property
    def mendable(self) -> bool:
        """Whether it is an error that the one-line repair undoes."""
        return self.severity == "error" and self.rule.id in MENDED

    def to_dict(self) -> Json:
        own = ("severity", "file", "request", "message", "repair", "repeated_calls", "consequences", "more")
        rule = {key: getattr(self.rule, key) for key in ("reaction", "grade", "lesson")}
        return {"rule": self.rule.id, **{key: getattr(self, key) for key in own}, **rule}


class Findings(list[Finding]):
    """Errors first, each group in the order of the conversation. To be empty is not yet to be `ok`."""

    def __init__(self, requests: int = 0) -> None:
        super().__init__()
        self.requests = requests
        self.outcome: Outcome = "no-program"
        self.ok = False
        """A program ran, every program finished, and there is no error."""
        self.marks: dict[int, list[str]] = {}
        """By position: a request's errors, in a few words each."""
        self.restarts: set[int] = set()
        """The positions of the responses in which the model started over."""
        self.mended_from: Source | None = None
        """Recording appends, so a faulty run may be followed by a good one. This is where that starts."""

    @property
    def errors(self) -> list[Finding]:
        return [each for each in self if each.severity == "error"]

    def summary(self) -> str:
        errors, requests = len(self.errors), _count(self.requests, "request")
        text = f"{_count(errors, 'error')} and {_count(len(self) - errors, 'warning')} in {requests}."
        if self.ok:
            text = text if self else f"No problem in {requests}."
            return text if self.outcome == "finished" else f"{text} No program ran, and none was expected."
        if not errors:
            return f"{_UNTESTED[self.outcome]} {text}"
        if start := self.mended_from:
            place = f"request {start.number}" + (f" of {start.file}" if start.file else "")
            text += f" The last run with a program, from {place} on, has no error."
        return text

    def to_dict(self) -> Json:
        return {
            "ok": self.ok,
            "outcome": self.outcome,
            "summary": self.summary(),
            "requests": self.requests,
            "findings": [each.to_dict() for each in self],
        }


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
