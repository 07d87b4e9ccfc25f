"""Run the table of rules on one request."""

from collections.abc import Sequence
from typing import NamedTuple

from .differences import differences
from .losses import Loss, Missing
from .replay import Replay
from .rule import Rule, Severity
from .rules import RULES


class Violation(NamedTuple):
    rule: Rule
    loss: Loss

    def severity(self, *, accepted: bool) -> Severity:
        """A rule that only predicts a refusal is no error where the endpoint accepted the request."""
        breaks_ptc = self.rule.binding and self.loss.program is not None
        if accepted and self.rule.effect == "refusal" and not breaks_ptc:
            return "warning"
        return self.rule.severity


def compare(replay: Replay) -> list[Violation]:
    """Every loss in a request, each under the first rule that names it, in the order of the rules."""
    found, different = {}, differences(replay)
    for rule in RULES.values():
        if rule.detect and replay.format in rule.formats:
            for loss in rule.detect(replay, different):
                place = id(loss.item) if isinstance(loss, Missing) else loss.at
                if (key := (type(loss), place, loss.field)) not in found:
                    found[key] = Violation(rule, loss)
    return list(found.values())


def follows_from(violation: Violation, dropped: set[str | None]) -> bool:
    """Whether a breach of the contract is part of losing one of these programs."""
    return violation.rule.binding and violation.loss.program in dropped


def deciding(violations: Sequence[Violation]) -> Violation | None:
    """The violation that the API reacts to. Once it has lost a program, it does not mind the rest of that program."""
    dropped: set[str | None] = set()
    for each in violations:
        if each.rule.effect == "restart":
            dropped.add(each.loss.program)
        elif each.rule.effect == "refusal" and not follows_from(each, dropped):
            return each
    return next((each for each in violations if each.rule.effect != "none" and each.rule.effect != "refusal"), None)
