"""What the test found, as data and as text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from click import style, unstyle

from ..contract.rule import one_line
from ..report.terminal import entry, finding_lines, printable
from ..wire.values import Json
from .cases import Case, tally
from .verdict import Outcome, Verdict

HEADING = f"{'Case':<29}{'Requests':>8}  Result"
_ADVICE: dict[Outcome, str] = {
    "no-connection": "The agent must use the base URL that it is given: a command gets it in OPENAI_BASE_URL. One that "
    "sets its own, in code or from a .env file, has called that one instead.",
    "chat-completions": "Switch the agent to the Responses API. The repair cannot do that for it.",
    "tool-missing": "Name a tool that the agent has. One in a namespace is NAMESPACE__NAME.",
    "hung": "If the agent is only slow, raise the timeout. It must do its task and end by itself.",
    "unfinished": "Keep asking until a response has a final message and no call. A response may hold only a "
    "program_output.",
}


def notice(cases: Sequence[Case]) -> str:
    counts = (f"  {count} × {printable(str(call))}" for call, count in tally(cases).items())
    lead = "Testing against the stand-in, which is not OpenAI. Your tools really run, for each user turn at most:"
    return "\n".join([lead, *counts])


def label(case: Case) -> str:
    """The start of a row, which can be shown while its case runs."""
    return f"{case.name:<9}{case.about:<20}"


def cells(verdict: Verdict) -> str:
    if verdict.outcome == "skipped":
        return f"{'':>8}  - skipped"
    mark, colour = ("✓", "green") if verdict.ok else ("✕", "red")
    return f"{verdict.requests:>8}  {style(f'{mark} {verdict.outcome}', colour)}"


@dataclass(repr=False)
class Report:
    """True if it is `ok`. It prints as the command does."""

    plan: Sequence[Case]
    tools: list[str]
    repaired: bool
    cases: list[Verdict] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return len(self.cases) == len(self.plan) and all(each.ok for each in self.cases)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        rows = (label(case) + cells(verdict) for case, verdict in zip(self.plan, self.cases, strict=True))
        return unstyle("\n".join([HEADING, *rows, "", self.diagnosis("repair=True")]))

    def __repr__(self) -> str:
        """With the first cause, for a failed assertion that has no message."""
        first = next((f" {each.name}: {each.cause}" for each in self.cases if not each.ok), "")
        return printable(f"<Report: {self.summary()}{first}>")

    def summary(self) -> str:
        passed, how = sum(each.ok for each in self.cases), " with the repair" if self.repaired else ""
        return f"{passed} of {len(self.plan)} {'case' if len(self.plan) == 1 else 'cases'} passed{how}."

    def to_dict(self) -> Json:
        cases = [each.to_dict() for each in self.cases]
        return {"ok": self.ok, "repair": self.repaired, "summary": self.summary(), "cases": cases}

    def diagnosis(self, switch: str) -> str:
        """`switch` is how this user turns the repair on."""
        lines = list(self._failures(switch))
        if self.ok and self.repaired:
            lines += [entry("One line", one_line(self.tools)), ""]
        return "\n".join([*lines, style(self.summary(), bold=True)])

    def _failures(self, switch: str) -> Iterator[str]:
        firsts: dict[object, Verdict] = {}
        for each in self.cases:
            if not each.ok and each.outcome != "skipped":
                firsts.setdefault(each.finding.rule if each.finding else each.outcome, each)
        for each in firsts.values():
            yield style(printable(f"{each.name}: {each.cause}."), bold=True)
            if each.finding:
                yield entry("Loss", each.finding.message)
                yield from finding_lines(each.finding)
            elif each.outcome in _ADVICE:
                yield entry("Repair", _ADVICE[each.outcome])
            if each.stderr and not each.finding:
                yield "  The end of its error output:"
                yield from (f"  | {printable(line)}" for line in each.stderr.splitlines())
            yield ""
        if not self.repaired and any(map(_is_mendable, firsts.values())):
            yield entry("One line", one_line(self.tools))
            yield entry("Try it", f"Run this test again with {switch}.")
            yield ""


def _is_mendable(verdict: Verdict) -> bool:
    if verdict.finding:
        return verdict.finding.mendable
    return verdict.outcome == "no-program" or verdict.stranded
