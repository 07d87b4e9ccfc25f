"""What the test found, as data and as text."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from click import style, unstyle

from ..contract.rule import one_line
from ..repair.enable_ptc import Schemas
from ..report.terminal import entry, finding_lines, printable
from ..wire.json_values import Json, dumps
from .cases import Case, tally
from .tool_results import ToolResult
from .verdict import Outcome, Verdict

HEADING = f"{'Case':<29}{'Requests':>8}  Result"
MAX_RESULTS_SHOWN = 10
_ADVICE: dict[Outcome, str] = {
    "no-connection": "The agent must use the base URL that it is given: a command gets it in OPENAI_BASE_URL. One that "
    "sets its own, in code or from a .env file, has called that one instead.",
    "chat-completions": "Switch the agent to the Responses API. The repair cannot do that for it.",
    "tool-missing": "Name a tool that the agent has. One in a namespace is NAMESPACE__NAME.",
    "bad-call": "Correct the call's arguments. The agent was not given this call.",
    "no-answer": "Give the final message yourself, with --answer TEXT (in Python, answer=).",
    "hung": "If the agent is only slow, raise the timeout. It must do its task and end by itself, so for a server, "
    "test a script that starts it, sends it one task and then exits.",
    "unfinished": "Keep asking until a response has a final message and no call. A response may hold only a "
    "program_output.",
    "repeated": "Run each call once, and replay its output unchanged while the program runs. The repair cannot stop a "
    "tool from running twice.",
}


def notice(cases: Sequence[Case]) -> str:
    """Return the warning that says which tools will run, and how often."""
    lines = ["Testing against the stand-in, which is not OpenAI. Your tools really run, for each user turn at most:"]
    for call, count in tally(cases).items():
        lines.append(f"  {count} × {printable(str(call))}")
    return "\n".join(lines)


def label(case: Case) -> str:
    """Return the start of a row, which can be shown while its case runs."""
    return f"{case.name:<9}{case.about:<20}"


def cells(verdict: Verdict) -> str:
    """Return the rest of a row."""
    if verdict.outcome == "skipped":
        return f"{'':>8}  - skipped"
    requests = f"{verdict.requests:>8}  "
    if verdict.ok:
        return requests + style(f"✓ {verdict.outcome}", "green")
    return requests + style(f"✕ {verdict.outcome}", "red")


@dataclass(repr=False)
class Report:
    """The verdicts of one test. It is true if it is `ok`, and it prints as the command does."""

    plan: Sequence[Case]
    tools: list[str]
    repaired: bool
    cases: list[Verdict] = field(default_factory=list)
    schemas: Schemas = field(default_factory=dict)
    """The schema that the repair gave each tool, or None."""
    schema_files: Mapping[str, str] = field(default_factory=dict)
    used_azure_route: bool = False
    """Whether the agent reached the proxy on one of Azure's paths."""

    @property
    def ok(self) -> bool:
        return len(self.cases) == len(self.plan) and all(verdict.ok for verdict in self.cases)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        lines = [HEADING]
        for case, verdict in zip(self.plan, self.cases, strict=True):
            lines.append(label(case) + cells(verdict))
        lines += ["", self.diagnosis("repair=True")]
        return unstyle("\n".join(lines))

    def __repr__(self) -> str:
        """Include the first cause, for a failed assertion that has no message."""
        for verdict in self.cases:
            if not verdict.ok:
                return printable(f"<Report: {self.summary()} {verdict.name}: {verdict.cause}>")
        return f"<Report: {self.summary()}>"

    def summary(self) -> str:
        passed = sum(verdict.ok for verdict in self.cases)
        noun = "case" if len(self.plan) == 1 else "cases"
        how = " with the repair" if self.repaired else ""
        return f"{passed} of {len(self.plan)} {noun} passed{how}."

    def to_dict(self) -> Json:
        cases = [verdict.to_dict() for verdict in self.cases]
        return {"ok": self.ok, "repair": self.repaired, "summary": self.summary(), "cases": cases}

    def diagnosis(self, switch: str) -> str:
        """Return all that follows the table. `switch` is how this user turns the repair on."""
        lines = self._result_lines() + self._note_lines()
        failures = self._distinct_failures()
        for verdict in failures:
            lines += _failure_lines(verdict)
        if self.repaired and self.ok:
            lines += self._proxy_lines()
        if not self.repaired and any(verdict.repair_may_help for verdict in failures):
            lines.append(entry("One line", one_line(self.tools)))
            lines.append(entry("Try it", f"Run this test again with {switch}, which tests the proxy."))
            lines.append("")
        lines.append(style(self.summary(), bold=True))
        return "\n".join(lines)

    def _result_lines(self) -> list[str]:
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
            lines.append(f"  The tool returned     {printable(result.returned)}")
            if result.received:
                lines.append(f"  The program received  {result.received.type}: {printable(result.received.value)}")
            else:
                lines.append("  The program did not get as far as saying what it received.")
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
            lines += [entry("Note", note), ""]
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

    def _proxy_lines(self) -> list[str]:
        upstream, setting = "https://api.openai.com/v1", "base URL"
        if self.used_azure_route:
            upstream, setting = "https://NAME.openai.azure.com", "Azure endpoint"
        words = ["ptc-lab", "proxy", "--upstream", upstream]
        files_to_save = []
        for name in self.tools:
            schema = self.schemas.get(name)
            if schema is None:
                words += ["--programmatic", name]
                continue
            file = self.schema_files.get(name, f"{name}.json")
            words += ["--programmatic", f"{name}={file}"]
            if name not in self.schema_files:
                files_to_save += [f"First save this schema as {file}:", f"  {printable(dumps(schema))}"]
        return [
            "The agent passed behind the proxy. Start it with your own endpoint as the upstream,",
            f"and give the agent the URL that it prints, as its {setting}:",
            f"  {printable(shlex.join(words))}",  # not wrapped, so that it can be copied
            *files_to_save,
            "",
        ]


def _failure_lines(verdict: Verdict) -> list[str]:
    lines = [style(printable(f"{verdict.name}: {verdict.cause}."), bold=True)]
    if verdict.finding:
        lines.append(entry("Loss", verdict.finding.message))
        lines += finding_lines(verdict.finding)
    if verdict.advice:
        lines.append(entry("Fix", verdict.advice))
    elif verdict.outcome in _ADVICE and not verdict.finding:
        lines.append(entry("Fix", _ADVICE[verdict.outcome]))
    if verdict.stderr and not verdict.finding:
        lines.append("  The end of its error output:")
        for line in verdict.stderr.splitlines():
            lines.append(f"  | {printable(line)}")
    lines.append("")
    return lines
