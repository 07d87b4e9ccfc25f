"""Lesson 1: what the same task costs with direct calls and with a program."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from ... import standin
from ...report.markup import Figure, Panes, draw, note
from ..experiments import trial
from ..scenario_run import ScenarioRun
from ..watch import AgentSetup, watch_agent
from .cost_chart import TokenCounts, draw_chart

CALL_COUNTS = [1, 2, 4, 8, 16, 32]
ALL_AT_ONCE = "all at once"
ONE_BY_ONE = "one by one"


@dataclass(frozen=True)
class CostComparison:
    """Two runs of the same task: one with direct calls, and one with a program."""

    direct: ScenarioRun
    program: ScenarioRun

    @property
    def tokens(self) -> TokenCounts:
        """How many tokens the model read in each run."""
        return TokenCounts(direct=self.direct.input_tokens, program=self.program.input_tokens)

    @property
    def problem(self) -> str | None:
        """Why the two runs cannot be compared, or None if they can."""
        for run in (self.direct, self.program):
            if run.problem:
                return run.problem
            if run.tool_error:
                return f"Your tool failed, so the runs cannot be compared: {run.tool_error}"
        if self.direct.findings.outcome == "no-program" and self.program.findings.outcome == "finished":
            return None
        return (
            "One run should make direct calls, and the other finish a program. "
            f"The first {self.direct.outcome_phrase}, and the second {self.program.outcome_phrase}."
        )


@dataclass(frozen=True)
class CostBar:
    """One bar of the scoreboard."""

    label: str
    value: int
    percent: int
    """Its length. The larger of the two runs' values is 100."""


@cache
def compare_costs(call_count: int, note_words: int, one_by_one: bool = False) -> CostComparison:
    """Look up the stock of `call_count` parts both ways, with the library's own loop.

    `note_words` sets the size of each result. With `one_by_one`, each call waits for the one before it.

    The tool is defined as in the lesson's editable cell. So the numbers are those that the lesson's figure shows before
    an edit, and an edit does not change them.
    """
    scenario = standin.lowest(call_count, one_by_one=one_by_one)
    return CostComparison(
        direct=trial(scenario, callers=["direct"], note_words=note_words, max_turns=call_count + 1),
        program=trial(scenario, callers=["programmatic"], note_words=note_words),
    )


def draw_overview(comparison: CostComparison) -> Figure:
    """Draw what passes between the model, the program and the tools in each of the two runs."""
    program_output = comparison.program.items_of_type("program_output")[-1]
    return draw(
        "costs.overview",
        direct_call_count=len(comparison.direct.calls),
        program_call_count=len(comparison.program.calls),
        program_result=program_output["result"],
    )


def create_renderer(agent: Callable[..., object]) -> Callable[[int, int, str], Panes]:
    """Return the `render` function of the figure that measures the reader's `agent(client, question, callers, notes)`.

    The function caches its runs, because the chart needs a pair of them for every number of calls.
    """

    @cache
    def measure(call_count: int, note_words: int, one_by_one: bool) -> CostComparison:
        scenario = standin.lowest(call_count, one_by_one=one_by_one)
        notes = standin.warehouse.filler_text(note_words)
        return CostComparison(
            direct=_run_agent(agent, scenario, caller="direct", notes=notes),
            program=_run_agent(agent, scenario, caller="programmatic", notes=notes),
        )

    def render(calls: int, words: int, pace: str) -> Panes:
        one_by_one = pace == ONE_BY_ONE
        tokens_by_call_count = {}
        for call_count in CALL_COUNTS:
            comparison = measure(call_count, words, one_by_one)
            if comparison.problem:
                return {"status": "There is nothing to compare.", "scores": note(comparison.problem), "chart": ""}
            tokens_by_call_count[call_count] = comparison.tokens

        selected = measure(calls, words, one_by_one)
        return {
            "status": _describe_winner(selected.tokens),
            "scores": _draw_scoreboard(selected),
            "chart": draw_chart(tokens_by_call_count, selected_call_count=calls),
        }

    return render


def _run_agent(agent: Callable[..., object], scenario: standin.Scenario, *, caller: str, notes: str) -> ScenarioRun:
    def call_agent(setup: AgentSetup) -> object:
        return agent(setup.client, setup.question, [caller], notes)

    return watch_agent(call_agent, scenario)


def _describe_winner(tokens: TokenCounts) -> str:
    winner = "Direct calls win" if tokens.direct_wins else "The program wins"
    return f"{winner}: about {tokens.direct:,} tokens with direct calls, {tokens.program:,} with a program."


def _draw_scoreboard(comparison: CostComparison) -> Figure:
    """Draw, for each run, who reads the tool results and what the run costs."""
    return draw(
        "costs.scoreboard",
        direct_bars=_create_bars(comparison.direct, other_run=comparison.program),
        program_bars=_create_bars(comparison.program, other_run=comparison.direct),
        call_count=len(comparison.direct.calls),
    )


def _create_bars(run: ScenarioRun, other_run: ScenarioRun) -> list[CostBar]:
    return [
        _create_bar("tokens read (estimate)", run.input_tokens, other_run.input_tokens),
        _create_bar("model turns", run.model_call_count, other_run.model_call_count),
        _create_bar("HTTP requests", len(run.transcript), len(other_run.transcript)),
    ]


def _create_bar(label: str, value: int, other_value: int) -> CostBar:
    percent = round(100 * value / max(value, other_value))
    return CostBar(label, value, percent)
