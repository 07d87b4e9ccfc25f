"""Lesson 1's figures: what crosses each boundary, and what one task costs with direct calls and with a program."""

import math
from collections.abc import Callable, Mapping
from functools import cache

from ... import standin
from ...report.markup import Figure, Panes, draw, note
from ...wire.kinds import CALLS
from ..experiments import Trial, trial
from ..watch import watch

COUNTS = [1, 2, 4, 8, 16, 32]

Race = tuple[Trial, Trial]
"""The same task run twice: with direct calls, and with a program."""


@cache
def race(calls: int, words: int, one_by_one: bool = False) -> Race:
    scenario = standin.lowest(calls, one_by_one=one_by_one)
    return trial(scenario, callers=None, note_words=words, max_turns=calls + 1), trial(scenario, note_words=words)


def _calls_in(run: Trial) -> int:
    return sum(item["type"] in CALLS for output in run.outputs for item in output)


def idea(runs: Race) -> Figure:
    result = next(item["result"] for item in runs[1].outputs[-1] if item["type"] == "program_output")
    return draw("costs.idea", _calls_in(runs[0]), _calls_in(runs[1]), result)


def racing(ask: Callable[..., object]) -> Callable[[int, int, str], Panes]:
    """The panes for each setting, from runs of the reader's `ask(client, question, callers, notes)`."""

    @cache
    def run(calls: int, words: int, one_by_one: bool, caller: str) -> Trial:
        scenario, notes = standin.lowest(calls, one_by_one=one_by_one), standin.warehouse.notes(words)
        return watch(lambda bench: ask(bench.client, bench.question, [caller], notes), scenario)

    def panes(calls: int, words: int, pace: str) -> Panes:
        races, one_by_one = {}, pace == "one by one"
        for count in COUNTS:
            races[count] = run(count, words, one_by_one, "direct"), run(count, words, one_by_one, "programmatic")
            if problem := _unfair(races[count]):
                return {"status": "There is nothing to compare.", "scores": note(problem), "chart": ""}
        direct, program = races[calls]
        winner = "Direct calls win" if direct.tokens <= program.tokens else "The program wins"
        return {
            "status": f"{winner}: about {direct.tokens:,} tokens with direct calls, {program.tokens:,} with a program.",
            "scores": scoreboard(races[calls]),
            "chart": chart(races, calls),
        }

    return panes


def _unfair(runs: Race) -> str | None:
    if problem := runs[0].problem or runs[1].problem:
        return problem
    if (runs[0].findings.outcome, runs[1].findings.outcome) == ("no-program", "finished"):
        return None
    ends = f"The first {runs[0].outcome}, and the second {runs[1].outcome}."
    return f"One run should make direct calls, and the other finish a program. {ends}"


def scoreboard(runs: Race) -> Figure:
    """For each side: the items that the model reads or not, and the three counts."""
    counts = [[each.tokens, each.turns, len(each.transcript)] for each in runs]
    return draw("costs.scoreboard", counts, _calls_in(runs[0]))


def chart(races: Mapping[int, Race], chosen: int) -> Figure:
    """Tokens against calls, both on a log scale, as percentages of the plot."""
    tokens = [each.tokens for runs in races.values() for each in runs]
    low, high = math.log10(min(100, *tokens)), math.log10(max(tokens) * 1.4)

    def height(count: float) -> float:
        return round(100 - 100 * (math.log10(count) - low) / (high - low), 1)

    xs = {calls: round(4 + 92 * math.log(calls) / math.log(max(races)), 1) for calls in races}
    lines = [[(xs[calls], height(runs[side].tokens)) for calls, runs in races.items()] for side in (0, 1)]
    ticks = [step * 10**power for power in range(2, 9) for step in (1, 3) if step * 10**power < 10**high]
    ticks = [tick for tick in ticks if len(ticks) < 6 or str(tick)[0] == "1"]
    wins = [calls for calls, (direct, program) in races.items() if direct.tokens <= program.tokens]
    later = [calls for calls in races if wins and calls > wins[-1]]
    edge = 0 if not wins else (xs[wins[-1]] + xs[later[0]]) / 2 if later else 100
    return draw("costs.chart", xs, lines, {tick: height(tick) for tick in ticks}, round(edge, 1), wins, chosen)
