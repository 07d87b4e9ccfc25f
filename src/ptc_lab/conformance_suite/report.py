"""The report of a test: a table with a row for each case, the tool results, and how to fix each failure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from click import style, unstyle

from ..repair.enable_ptc import Schemas
from ..report.terminal import advice_lines, finding_lines, labelled_text, printable
from ..report.wording import repair_advice
from ..wire.json_values import Json
from . import advice
from .cases import Case, count_calls
from .proxy_command import proxy_instructions
from .tool_results import ToolResult
from .verdict import Verdict

_CASE_WIDTH = 29
TABLE_HEADING = f"{'Case':<{_CASE_WIDTH}}{'Requests':>8}  Result"
MAX_RESULTS_SHOWN = 10


def introduction(cases: Sequence[Case], socket_cases: Sequence[Case] = ()) -> str:
    """Return the text that says what the test does, which tools will run, and how often."""
    lines = [
        "Running your agent once for each case below. It talks to the stand-in, a local",
        "imitation of OpenAI's API, whose model writes a program that calls your tools.",
        "Your tools really run. For each user turn, the cases make at most these calls:",
        *_call_count_lines(cases),
    ]
    if socket_cases:
        lines.append("If your agent uses a WebSocket, one more case adds these:")
        lines += _call_count_lines(socket_cases)
    return "\n".join(lines)


def _call_count_lines(cases: Sequence[Case]) -> list[str]:
    return [f"  {count} × {printable(str(call))}" for call, count in count_calls(cases).items()]


def row_start(case: Case) -> str:
    """Return the start of a row, which can be shown while its case runs."""
    return f"{case.name:<9} {case.description}".ljust(_CASE_WIDTH)


def row_end(verdict: Verdict) -> str:
    """Return the rest of a row."""
    if verdict.outcome == "skipped":
        return f"{'':>8}  - skipped"
    requests = f"{verdict.requests:>8}  "
    if verdict.ok:
        return requests + style(f"✓ {verdict.outcome}", "green")
    return requests + style(f"✕ {verdict.outcome}", "red")


@dataclass(repr=False)
class Report:
    """The verdicts of one test. `bool(report)` is `report.ok`, and `str(report)` is what `ptc-lab test` prints."""

    plan: Sequence[Case]
    """The cases to run. `cases` has the verdict of each one that has run."""
    tools: list[str]
    """The names of the tools that the cases call."""
    repaired: bool
    cases: list[Verdict] = field(default_factory=list)
    schemas: Schemas = field(default_factory=dict)
    """The schema that the repair gave each tool, or None."""
    schema_files: Mapping[str, str] = field(default_factory=dict)
    used_azure_route: bool = False
    """Whether the agent reached the proxy on one of Azure's paths."""
    used_socket: bool = False
    """Whether the agent sent a request on a WebSocket, which the repair cannot carry."""

    @property
    def ok(self) -> bool:
        """Whether every case has run and passed."""
        return len(self.cases) == len(self.plan) and all(verdict.ok for verdict in self.cases)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        lines = [TABLE_HEADING]
        for case, verdict in zip(self.plan, self.cases, strict=True):
            lines.append(row_start(case) + row_end(verdict))
        lines += ["", self.diagnosis("repair=True")]
        return unstyle("\n".join(lines))

    def __repr__(self) -> str:
        """Include the first cause, for a failed assertion that has no message."""
        for verdict in self.cases:
            if not verdict.ok:
                return printable(f"<Report: {self.summary()} {verdict.name}: {verdict.cause}>")
        return f"<Report: {self.summary()}>"

    def summary(self) -> str:
        """Return a sentence that says how many cases passed."""
        passed = sum(verdict.ok for verdict in self.cases)
        noun = "case" if len(self.plan) == 1 else "cases"
        how = " with the repair" if self.repaired else ""
        return f"{passed} of {len(self.plan)} {noun} passed{how}."

    def to_dict(self) -> Json:
        """Return what `ptc-lab test --json` prints."""
        cases = [verdict.to_dict() for verdict in self.cases]
        return {"ok": self.ok, "repair": self.repaired, "summary": self.summary(), "cases": cases}

    def diagnosis(self, repair_option: str) -> str:
        """Return all that follows the table. `repair_option` is how this user turns the repair on."""
        lines = self._result_lines() + self._note_lines()
        failures = self._distinct_failures()
        for verdict in failures:
            lines += _failure_lines(verdict)
        if self.repaired and self.ok:
            lines += self._proxy_lines()
        if not self.repaired and any(verdict.repair_may_help for verdict in failures):
            lines += self._repair_offer_lines(repair_option)
        lines.append(style(self.summary(), bold=True))
        return "\n".join(lines)

    def _result_lines(self) -> list[str]:
        """Return what the agent sent for each call, and what the program received. Unparsable results come first."""
        results: dict[tuple[str, str], ToolResult] = {}
        for verdict in self.cases:
            for result in verdict.results:
                key = (result.call, result.returned)
                known = results.get(key)
                if known is None or known.received is None or result.is_unparsable:
                    results[key] = result
        distinct = sorted(results.values(), key=lambda result: not result.is_unparsable)
        lines = []
        for result in distinct[:MAX_RESULTS_SHOWN]:
            lines.append(printable(result.call))
            lines.append(f"  The agent sent        {printable(result.returned)}")
            if result.received:
                lines.append(f"  The program received  {result.received.type}: {printable(result.received.value)}")
            else:
                lines.append("  The program did not finish, so it could not report what it received.")
        if len(distinct) > MAX_RESULTS_SHOWN:
            lines.append(f"... and {len(distinct) - MAX_RESULTS_SHOWN} more results")
        if lines:
            lines.append("")
        return lines

    def _note_lines(self) -> list[str]:
        notes: list[str] = []
        for verdict in self.cases:
            notes += verdict.notes
        lines = []
        for note in dict.fromkeys(notes):
            lines += [labelled_text("Note", note), ""]
        return lines

    def _distinct_failures(self) -> list[Verdict]:
        """Return the first case for each kind of failure."""
        firsts: dict[object, Verdict] = {}
        for verdict in self.cases:
            if verdict.ok or verdict.outcome == "skipped":
                continue
            kind = verdict.finding.rule if verdict.finding else verdict.outcome
            firsts.setdefault((kind, verdict.advice), verdict)
        return list(firsts.values())

    def _repair_offer_lines(self, repair_option: str) -> list[str]:
        if self.used_socket:
            return [labelled_text("Note", advice.INSTEAD_OF_REPAIR), ""]
        return [
            "The repair may fix this with no change to your agent's loop. It sits between",
            "the agent and the API, turns PTC on, and puts back what the agent drops.",
            labelled_text("Try it", f"Run this test again with {repair_option}."),
            *advice_lines(repair_advice(self.tools)),
            "",
        ]

    def _proxy_lines(self) -> list[str]:
        suggested_schemas: dict[str, Json] = {}
        for verdict in self.cases:
            suggested_schemas |= verdict.suggested_schemas
        return proxy_instructions(
            tested_schemas=self.schemas,
            suggested_schemas=suggested_schemas,
            schema_files=self.schema_files,
            azure=self.used_azure_route,
        )


def _failure_lines(verdict: Verdict) -> list[str]:
    """Return the cause of one failure, and how to fix it."""
    lines = [style(printable(f"Case '{verdict.name}' failed: {verdict.cause}."), bold=True)]
    if verdict.finding:
        lines.append(labelled_text("Problem", verdict.finding.message))
        lines += finding_lines(verdict.finding)
    if verdict.advice:
        lines.append(labelled_text("Fix", verdict.advice))
    elif verdict.outcome in advice.BY_OUTCOME and not verdict.finding:
        lines.append(labelled_text("Fix", advice.BY_OUTCOME[verdict.outcome]))
    if verdict.stderr and not verdict.finding:
        lines.append("  The end of the agent's error output:")
        for line in verdict.stderr.splitlines():
            lines.append(f"  | {printable(line)}")
    lines.append("")
    return lines
