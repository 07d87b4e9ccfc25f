"""What the checker returns."""

from dataclasses import dataclass, field

from ..contract import RULES, Rule
from ..wire.values import Json

MAX_CONSEQUENCES = 6


@dataclass
class Finding:
    """One cause, at the first request that shows it, with what followed from it."""

    rule: Rule
    request: int
    """Counted from 1."""
    message: str
    consequences: list[str] = field(default_factory=list)
    more: int = 0
    """Further consequences of the same kinds, counted but not listed."""
    repeated_calls: list[str] = field(default_factory=list)
    """The calls that a restart asked for a second time."""

    @property
    def severity(self) -> str:
        return self.rule.severity

    def to_dict(self) -> Json:
        rule = {key: getattr(self.rule, key) for key in ("severity", "reaction", "grade", "repair", "lesson")}
        return {**vars(self), "rule": self.rule.id, **rule}


class Findings(list[Finding]):
    """Errors first, each group in the order of the conversation. Empty when all is well."""

    def __init__(self) -> None:
        super().__init__()
        self.requests = 0
        self.last_with_program = 0
        """The first request of the latest conversation to continue a program. With none, PTC was not tested."""
        self.lost: dict[int, list[str]] = {}
        """For each request, the item types and fields that it lacks."""
        self.restarts: set[int] = set()
        """The responses in which the model started over."""
        self._causes: dict[tuple[int, str], Finding] = {}

    @property
    def errors(self) -> list[Finding]:
        return [each for each in self if each.severity == "error"]

    def note(self, conversation: int, rule: str, request: int, message: str, *, always: bool = False) -> Finding:
        """Open a finding, or fold the message under the one that this conversation has for the rule."""
        finding = self._causes.get((conversation, rule))
        if finding is None:
            finding = self._causes[conversation, rule] = Finding(RULES[rule], request, message)
            self.append(finding)
        elif always or len(finding.consequences) < MAX_CONSEQUENCES:
            finding.consequences.append(message)
        else:
            finding.more += 1
        return finding

    def summary(self) -> str:
        errors = len(self.errors)
        counts = f"{_count(errors, 'error')} and {_count(len(self) - errors, 'warning')}"
        text = f"{counts if self else 'No problem'} in {_count(self.requests, 'request')}."
        if not errors and not self.last_with_program:
            return (
                f"PTC was not tested: no request continues a program. {text} For a program, a Responses request needs "
                "the hosted tool, and programmatic in a tool's allowed_callers."
            )
        # Recording appends, so after a repair the faulty run is still in the file.
        faulty = [conversation for (conversation, _), each in self._causes.items() if each.severity == "error"]
        if faulty and max(faulty) < self.last_with_program:
            text += f" The last run with a program, from request {self.last_with_program} on, has no error."
        return text

    def to_dict(self) -> Json:
        return {
            "ok": not self.errors,
            "summary": self.summary(),
            "requests": self.requests,
            "findings": [each.to_dict() for each in self],
        }


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
