"""The result of one case."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..checker import Finding
from ..wire.json_values import Json
from .tool_results import ToolResult

CaseOutcome = Literal[
    "finished", "restarted", "repeated", "refused", "broken", "unfinished", "incomplete", "unparsable", "field-missing",
    "crashed", "hung", "no-connection", "chat-completions", "no-program", "tool-missing", "bad-call", "no-answer",
    "disconnected", "no-socket", "unclear", "skipped",
]  # fmt: skip


class CaseFailure(NamedTuple):
    """Why a case did not pass."""

    outcome: CaseOutcome
    cause: str
    advice: str = ""
    """What to do, where the usual advice for the outcome does not fit."""


@dataclass(frozen=True)
class Verdict:
    """The result of one case, with all that the report says about it."""

    name: str
    outcome: CaseOutcome
    cause: str | None = None
    advice: str = ""
    finding: Finding | None = None
    """The checker's first error."""
    requests: int = 0
    tasks: int = 0
    """How many of the agent's turns got a program."""
    repeated_calls: list[str] = field(default_factory=list)
    """The calls for which the agent sent two outputs, or that a restart asked for again."""
    results: list[ToolResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What could not be checked."""
    exit_code: int | None = None
    stderr: str = ""
    repair_may_help: bool = False
    suggested_schemas: dict[str, Json] = field(default_factory=dict)
    """A schema for each tool whose result was a JSON object or array, but reached the program as a string."""

    @property
    def ok(self) -> bool:
        """Whether the case passed."""
        return self.outcome == "finished"

    def to_dict(self) -> Json:
        """Return this case's entry in the output of `--json`."""
        finding = self.finding
        return {
            "name": self.name,
            "ok": self.ok,
            "outcome": self.outcome,
            "cause": self.cause,
            "first_loss": finding and finding.message,
            "rule": finding and finding.rule.id,
            "grade": finding and finding.grade,
            "requests": self.requests,
            "repeated_calls": self.repeated_calls,
            "results": [result.to_dict() for result in self.results],
            "notes": self.notes,
            "exit_code": self.exit_code,
            "stderr": self.stderr,
        }
