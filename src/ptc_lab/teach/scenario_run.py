"""The result of running a scenario on the stand-in: what was sent, how the run ended, and a diagram of it."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property

from ..checker import Finding, Findings, Outcome, check
from ..contract import Grade
from ..report import markup
from ..report.markup import Figure, note, pair
from ..report.sequence_diagram import diagram, finding_cards, split_history
from ..transcript import Exchange
from ..wire.json_values import Json
from ..wire.kinds import (
    CALL_TYPES,
    final_messages,
    format_call,
    input_items,
    is_multi_agent,
    only_resumes_program,
    pending_items,
)
from .user_errors import describes_refusal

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
_ITEM_ID = r"[a-z]+_[0-9a-z]{20,}"


@dataclass(frozen=True)
class ScenarioRun:
    """One run of an agent on the stand-in, as `trial` and `watch_loop` return it."""

    transcript: Sequence[Exchange]
    order_count: int
    """How many times the warehouse's `place_order` tool ran."""
    text: str = ""
    """The final message, or "" if the run did not get that far."""
    problem: str | None = None
    """Why the reader's code did not end normally: an exception, a refused request, or a limit."""
    was_stopped: bool = False
    """Whether `problem` only says that the run reached its limit of requests or programs."""
    tool_problem: str | None = None
    """How the reader's loop failed to run each call once and send its result, if it did."""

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
    def tool_error(self) -> str | None:
        """The first tool output that reports an error, if the agent sent one."""
        for number in range(1, len(self.transcript) + 1):
            for item in input_items(self.request(number).get("input") or []):
                output = item.get("output")
                if isinstance(output, str) and output.startswith('{"error"'):
                    return output
        return None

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
    def code_problem(self) -> str | None:
        """The `problem`, if it arose in the reader's own code. A refusal or a limit has its cause in the traffic."""
        if self.problem is None or self.was_stopped or describes_refusal(self.problem):
            return None
        return self.problem

    @cached_property
    def ignored_final_response(self) -> int | None:
        """The number of the first response that ended the turn, but was followed by a request with no new question."""
        for number, output in enumerate(self.outputs[:-1], start=1):
            next_request = self.request(number + 1)
            if final_messages(output) and next_request:
                added_items = split_history(next_request).added
                if not any(item.get("role") == "user" for item in added_items):
                    return number
        return None

    @property
    def relevant_findings(self) -> list[Finding]:
        """The findings, without those that would send the reader the wrong way."""
        hidden_rules = set()
        if self.problem or self.ignored_final_response:
            hidden_rules.add("stopped-early")  # The traffic ends early, but the loop did not choose to stop there.
        if self.problem and describes_refusal(self.problem):
            hidden_rules.add("request-failed")  # Its advice is about gateways, and the refusal says more.
        return [finding for finding in self.findings if finding.rule.id not in hidden_rules]

    def describe_traffic_problem(self, *, with_fix: bool) -> str:
        """Return the first thing that is wrong with the requests, or "". `with_fix` adds the checker's advice."""
        findings = self.relevant_findings
        if findings and findings[0].severity == "error":
            return describe_finding(findings[0], with_fix=with_fix)
        if self.ignored_final_response:
            return self._describe_late_stop(self.ignored_final_response)
        if self.problem and not self.code_problem:
            return self.problem
        if any(finding.rule.id == "stopped-early" for finding in findings):
            return self._describe_early_stop()
        if findings:
            return describe_finding(findings[0], with_fix=with_fix)
        return ""

    def _describe_late_stop(self, number: int) -> str:
        advice = "Stop at a response that has a message and no call."
        if is_multi_agent(self.request(number) or {}):
            advice = "Stop at the final message of the root agent, whose name is /root."
        return f"Response {number} has the final message, but your loop sent another request. {advice}"

    def _describe_early_stop(self) -> str:
        ending = f"Your loop ended after response {len(self.transcript)}"
        calls = pending_items(self.outputs[-1])
        if calls:
            return f"{ending}, and sent no output for its call {format_call(calls[0])}."
        return f"{ending}, before the final message. If a response has no call and no message, send another request."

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
        if self._only_fails_to_stop:
            return "assumed"
        finding = self.deciding_finding
        if finding is None:
            return "documented"
        if finding.rule.id in _STAND_IN_ONLY_RULES:
            return "assumed"
        return finding.rule.grade

    @property
    def outcome_phrase(self) -> str:
        """The checker's outcome as the words that follow "The run", such as "starts over"."""
        if self._only_fails_to_stop:
            return "goes on after the final message"
        return _OUTCOME_PHRASES[self.findings.outcome]

    @property
    def _only_fails_to_stop(self) -> bool:
        """Whether the loop went on after the final message. That breaks no rule, so the checker has no word for it."""
        return self.ignored_final_response is not None and not self.findings.errors

    @property
    def verdict_phrase(self) -> str:
        """The verdict as the words that follow "The run", such as "starts over, with 2 orders placed"."""
        phrase = self.outcome_phrase
        if self.findings.outcome == "no-program" and not self._only_fails_to_stop:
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

        If the reader's code went wrong, notes above the diagram say how. If it sent no request, they stand alone.
        """
        notes = []
        if self.problem and not (self.transcript and describes_refusal(self.problem)):  # An arrow shows a refusal.
            notes.append(note(self.problem).html)
        if self.tool_problem:
            notes.append(note(self.tool_problem).html)
        if not notes:
            return self._sequence_diagram(title)
        return Figure(f"<div>{''.join(notes)}{self._sequence_diagram(title).html}</div>")

    def report(self) -> Figure:
        """Draw the diagram, with the checker's findings beside it if there are any."""
        if self.transcript and self.relevant_findings:
            return pair(self.diagram(), finding_cards(self.relevant_findings))
        return self.diagram()

    def _sequence_diagram(self, title: str) -> Figure:
        if not self.transcript:
            return Figure("")
        finding = self.deciding_finding
        evidence = finding.rule.source if finding else ""
        badge = markup.grade_badge(self.grade, evidence)
        return diagram(self.transcript, title, ending=self.verdict, grade_badge=badge, findings=self._marked_findings())

    def _marked_findings(self) -> Findings:
        """Return the findings for the diagram, which must not show a tick for a mistake that the checker cannot see."""
        findings = copy(self.findings)
        if self.ignored_final_response:
            findings.marks = {self.ignored_final_response + 1: ["sent after the final message"]} | findings.marks
        if self.ignored_final_response or self.tool_problem or self.problem:
            findings.ok = False
        return findings


def describe_finding(finding: Finding, *, with_fix: bool) -> str:
    """Return a finding as a sentence. `with_fix` adds the first step that fixes it."""
    message = without_ids(finding.message).rstrip(".")
    sentence = f"{message[0].upper()}{message[1:]}."
    if with_fix:
        return f"{sentence} {finding.repairs[0]}"
    return sentence


def without_ids(message: str) -> str:
    """Return a message of the checker's without the ids of items, which mean nothing away from the transcript."""
    message = re.sub(f" for {_ITEM_ID}", " for a call", message)
    return re.sub(f" {_ITEM_ID}", "", message)
