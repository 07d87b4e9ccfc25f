"""Run all the rules on one request, and pick the violation that the API would react to."""

from collections.abc import Sequence
from typing import NamedTuple

from .differences import find_differences
from .losses import Loss, MissingItem
from .replay import Replay
from .rule import Rule, Severity
from .rules import RULES


class Violation(NamedTuple):
    """One thing that is wrong with a request, and the rule that it breaks."""

    rule: Rule
    loss: Loss

    def severity(self, *, accepted: bool) -> Severity:
        """Return whether this is an error or a warning. `accepted` says whether the endpoint accepted the request.

        If the rule predicts a refusal and none came, this is only a warning. Damage to a program stays an error,
        because PTC requires an intact program even where an endpoint does not check for it.
        """
        damages_program = self.rule.required_by_ptc and self.loss.program_id is not None
        if accepted and self.rule.effect == "refusal" and not damages_program:
            return "warning"
        return self.rule.severity


def find_violations(replay: Replay) -> list[Violation]:
    """Return all that is wrong with a request, in the order of the rules.

    If several rules report the same loss, only the first one counts.
    """
    differences = find_differences(replay)
    violations: dict[object, Violation] = {}
    for rule in RULES.values():
        if rule.detect is None or replay.format not in rule.formats:
            continue
        for loss in rule.detect(replay, differences):
            key = _identity(loss)
            if key not in violations:
                violations[key] = Violation(rule, loss)
    return list(violations.values())


def _identity(loss: Loss) -> object:
    """Return a key that is equal for two reports of the same loss."""
    if isinstance(loss, MissingItem):
        # Several missing items can belong at one index, so the index does not tell them apart.
        return type(loss), id(loss.item), loss.field
    return type(loss), loss.index, loss.field


def follows_from_dropped_program(violation: Violation, dropped_programs: set[str | None]) -> bool:
    """Tell whether a violation is only a consequence of dropping a program. `dropped` holds such programs' call ids."""
    return violation.rule.required_by_ptc and violation.loss.program_id in dropped_programs


def decisive_violation(violations: Sequence[Violation]) -> Violation | None:
    """Return the violation that the API reacts to, or None if it reacts to none.

    A refusal wins over a restart or a failed program. The exception is a refusal about a program that an earlier
    violation has dropped: the API does not know that program, so it does not check the program's other items.
    """
    dropped_programs: set[str | None] = set()
    for violation in violations:
        if violation.rule.effect == "restart":
            dropped_programs.add(violation.loss.program_id)
        elif violation.rule.effect == "refusal" and not follows_from_dropped_program(violation, dropped_programs):
            return violation

    for violation in violations:
        if violation.rule.effect in ("restart", "failure"):
            return violation
    return None
