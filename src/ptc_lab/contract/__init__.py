"""The contract answers one question: given what the API sent, what is wrong with this request?

The checker explains the answer to the user, and the stand-in reacts to it as the API would. Nothing here does I/O.

A request goes through these steps:

1. `ledger` holds the responses that the API has sent so far.
2. `replay` matches each item of the request with its original in the ledger.
3. `differences` lists the items that are missing, changed or out of order.
4. Each rule in `rules` looks at the replay and its differences, and reports `losses`. A loss is one thing that is
   wrong with the request.
5. `compare` runs the rules, and returns each loss with the rule that it violates.

To add a rule, follow docs/adding-a-rule.md.
"""

from .compare import Violation, decisive_violation, find_violations, follows_from_dropped_program
from .ledger import Ledger, SentResponse
from .replay import Replay
from .rule import GRADES, Grade, Rule
from .rules import RULES, rule_for_error_message

__all__ = [
    "GRADES",
    "RULES",
    "Grade",
    "Ledger",
    "Replay",
    "Rule",
    "SentResponse",
    "Violation",
    "decisive_violation",
    "find_violations",
    "follows_from_dropped_program",
    "rule_for_error_message",
]
