"""Given what the API sent, what is wrong with this request? The checker tells; the stand-in reacts."""

from .compare import Violation, compare, deciding, follows_from
from .ledger import Ledger, Turn
from .replay import Replay
from .rule import GRADES, Grade, Rule
from .rules import RULES, rule_behind

__all__ = [
    "GRADES", "RULES", "Grade", "Ledger", "Replay", "Rule", "Turn", "Violation", "compare", "deciding", "follows_from",
    "rule_behind",
]  # fmt: skip
