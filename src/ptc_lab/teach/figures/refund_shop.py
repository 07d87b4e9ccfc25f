"""Lesson 9: the shop that the reader's agent works for, and the things that can go wrong there."""

from dataclasses import dataclass, field

from ...loop import Pending
from ...wire.errors import ToolError

CENTS_PER_CLAIM = 4000

RESTART = "The program restarts"
BANK_IS_DOWN = "The bank is down"
TIMEOUT = "The bank pays, then times out"
WRONG_AMOUNT = "The model gets the amount wrong"
SECOND_CLAIM = "The ticket gets a second claim"
MISHAPS = [RESTART, BANK_IS_DOWN, TIMEOUT, WRONG_AMOUNT, SECOND_CLAIM]


@dataclass
class Shop:
    """The world around the agent: one ticket, a bank, and a person who approves refunds."""

    mishap: str
    """One of the `MISHAPS`. Two of them change what the bank does."""
    claim: int = 1
    """The number of the ticket's latest claim. Every claim is for the same amount."""
    payments: list[int] = field(default_factory=list)
    """Each amount that the bank paid, in cents."""
    approval_count: int = 0
    """How many calls the person was asked to approve."""
    _used_keys: set[object] = field(default_factory=set)

    @property
    def cents_owed(self) -> int:
        """The total of the ticket's claims."""
        return self.claim * CENTS_PER_CLAIM

    def ticket(self, id: str) -> dict[str, int]:
        """Return the number and the amount of the ticket's latest claim."""
        return {"claim": self.claim, "cents": CENTS_PER_CLAIM}

    def pay(self, cents: int, key: object = None) -> dict[str, int]:
        """Pay the customer. If the idempotency key was used before, report success without paying again."""
        if self.mishap == BANK_IS_DOWN:
            raise ToolError("the bank is down")
        if not isinstance(cents, int):
            raise ToolError(f"the bank takes a whole number of cents, not {cents!r:.80}")
        if key is not None and key in self._used_keys:
            return {"paid": cents}

        self.payments.append(cents)
        self._used_keys.add(key)
        if self.mishap == TIMEOUT and len(self.payments) == 1:
            raise ToolError("the bank timed out")
        return {"paid": cents}

    def agrees(self, call: Pending) -> bool:
        """Ask the person to approve a call. They check its amount, but cannot see what the bank has already paid."""
        self.approval_count += 1
        arguments = call.parsed_arguments
        return isinstance(arguments, dict) and arguments.get("cents", CENTS_PER_CLAIM) == CENTS_PER_CLAIM
