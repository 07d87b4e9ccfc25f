"""Tools with side effects, for the tests that a call runs at most once. A child process imports them too."""

from ptc_lab import current_call, tool

REFUND_THEN_MAIL = "text(await tools.refund({cents: 5}) + await tools.mail({}))"
"""A program that calls each of the desk's tools once."""


class Desk:
    """Two tools that note each time they run: `refund`, which needs approval, and `mail`."""

    def __init__(self):
        self.ran = []
        """For each run of a tool, the cents of the refund, or "mail" and its recipient."""
        self.ids = []
        """The call id of each refund."""
        self.during_refund = lambda: None
        """A test replaces this, to make something happen while a refund runs."""
        callers = ["direct", "programmatic"]
        self.tools = [
            tool(self.refund, needs_approval=True, allowed_callers=callers),
            tool(self.mail, allowed_callers=callers),
        ]

    def refund(self, cents: int) -> str:
        self.ran.append(cents)
        self.ids.append(current_call().call_id)
        self.during_refund()
        return f"refund {len(self.ran)};"

    def mail(self, to: str = "") -> str:
        self.ran.append(f"mail{to}")
        return f"mail {len(self.ran)};"
