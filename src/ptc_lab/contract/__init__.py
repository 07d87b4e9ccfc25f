"""What a client owes the API. The stand-in's refusals, the checker's findings and the reference page all read this."""

from .request import Violation, dropped_program, violations
from .rules import GRADES, RULES, Grade, Rule, rule_behind

__all__ = ["GRADES", "RULES", "Grade", "Rule", "Violation", "dropped_program", "rule_behind", "violations"]
