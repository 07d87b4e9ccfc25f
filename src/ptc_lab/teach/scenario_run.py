"""The result of running a scenario on the stand-in: what was sent, how the run ended, and a diagram of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..checker import Finding, Findings, Outcome, check
from ..contract import Grade
from ..report import markup
from ..report.markup import Figure, note, pair
from ..report.sequence_diagram import diagram, finding_cards
from ..transcript import Exchange
from ..wire.json_values import Json
from ..wire.kinds import CALL_TYPES, only_resumes_program

_OUTCOME_PHRASES: dict[Outcome, str] = {
    "finished": "finishes",
    "restarted": "starts over",
    "refused": "is refused",
    "broken": "breaks the contract",
    "unfinished": "stops midway",
    "incomplete": "ends incomplete",
    "no-program": "falls back to direct calls",
}
_EFFECT_BEHIND_OUTCOME = {"restarted": "restart", "refused": "refusal"}
"""For an outcome, the `effect` of the rules that can cause it."""
_STAND_IN_ONLY_RULES = ("request-failed", "program-incomplete")
"""With these, the stand-in alone decided to refuse the request or to fail the program. The real API may differ."""


@dataclass(frozen=True)
class ScenarioRun:
    """One run of an agent on the stand-in, as `trial` and `watch_loop` return it."""

    transcript: Sequence[Exchange]
    order_count: int
    """How many times the warehouse's `place_order` tool ran."""
    text: str = ""
    """The final message, or "" if the run did not get that far."""
    problem: str | None = None
    """What went wrong in the reader's code, if anything did."""

    @cached_property
    def findings(self) -> Findings:
        """What the checker finds in the transcript."""
        return check(self.transcript)

    @property
    def responses(self) -> list[Json]:
        """The body of each response. It is empty for a request that got none."""
        return [exchange["response"] or {} for exchange in self.transcript]

    @property
    def outputs(self) -> list[list[Json]]:
        """The `output` list of each response."""
        return [response.get("output", []) for response in self.responses]

    def request(self, number: int) -> Json:
        """Return the body of a request. The first has the number 1."""
        return self.transcript[number - 1]["request"] or {}

    def items_of_type(self, *item_types: str) -> list[Json]:
        """Return the items of these types from all the responses, in order."""
        items = []
        for output in self.outputs:
            for item in output:
                if item["type"] in item_types:
                    items.append(item)
        return items

    @property
    def calls(self) -> list[Json]:
        """Every tool call in the run, whether the model or a program made it."""
        return self.items_of_type(*CALL_TYPES)

    @property
    def input_tokens(self) -> int:
        """The stand-in's estimate of how many tokens the model read in the whole run."""
        total = 0
        for response in self.responses:
            usage = response.get("usage", {})
            total += usage.get("input_tokens", 0)
        return total

    @property
    def model_call_count(self) -> int:
        """How many times the model was called. A request that only resumes a program does not count."""
        return sum(not only_resumes_program(output) for output in self.outputs)

    @property
    def deciding_finding(self) -> Finding | None:
        """The finding that explains how the run ended, or None if there are no findings."""
        if not self.findings:
            return None
        effect = _EFFECT_BEHIND_OUTCOME.get(self.findings.outcome)
        for finding in self.findings:
            if finding.rule.effect == effect:
                return finding
        return self.findings[0]

    @property
    def grade(self) -> Grade:
        """How good the evidence is that the real API would end this run as the stand-in did."""
        finding = self.deciding_finding
        if finding is None:
            return "documented"
        if finding.rule.id in _STAND_IN_ONLY_RULES:
            return "assumed"
        return finding.rule.grade

    @property
    def outcome_phrase(self) -> str:
        """The checker's outcome as the words that follow "The run", such as "starts over"."""
        return _OUTCOME_PHRASES[self.findings.outcome]

    @property
    def verdict_phrase(self) -> str:
        """The verdict as the words that follow "The run", such as "starts over, with 2 orders placed"."""
        phrase = self.outcome_phrase
        if self.findings.outcome == "no-program":
            if not self.calls:
                return "makes no call at all"
            if self.findings and self.findings[-1].rule.id == "stopped-early":
                phrase = "makes a direct call, and stops midway"

        if self.order_count == 0:
            return phrase
        if self.order_count == 1:
            return f"{phrase}, with 1 order placed"
        return f"{phrase}, with {self.order_count} orders placed"

    @property
    def verdict(self) -> str:
        """How the run ended, as a sentence such as `It finishes, with 1 order placed.`"""
        return f"It {self.verdict_phrase}."

    def diagram(self, title: str = "") -> Figure:
        """Draw the run as a sequence diagram that ends with the verdict and its grade.

        If the reader's code went wrong, a note above the diagram says how. If that code sent no request, the note
        stands alone.
        """
        if not self.problem:
            return self._sequence_diagram(title)
        problem_note = note(self.problem)
        if not self.transcript:
            return problem_note
        return Figure(f"<div>{problem_note.html}{self._sequence_diagram(title).html}</div>")

    def report(self) -> Figure:
        """Draw the diagram, with the checker's findings beside it if there are any."""
        if self.transcript and self.findings:
            return pair(self.diagram(), finding_cards(self.findings))
        return self.diagram()

    def _sequence_diagram(self, title: str) -> Figure:
        if not self.transcript:
            return Figure("")
        finding = self.deciding_finding
        evidence = finding.rule.source if finding else ""
        badge = markup.grade_badge(self.grade, evidence)
        return diagram(self.transcript, title, ending=self.verdict, grade_badge=badge, findings=self.findings)
