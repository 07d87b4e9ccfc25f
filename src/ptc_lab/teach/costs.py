"""Lesson 1's figures: what the same task costs with direct calls and with a program."""

import math
from collections.abc import Mapping
from functools import cache

from .. import standin
from ..report.markup import Figure, draw
from .experiments import Trial, trial

Race = tuple[Trial, Trial]


@cache
def race(calls: int, words: int, one_by_one: bool = False) -> Race:
    """The same task run twice: with direct calls, and with a program."""
    scenario = standin.lowest(calls, one_by_one=one_by_one)
    return trial(scenario, callers=None, note_words=words, max_turns=calls + 1), trial(scenario, note_words=words)


def scoreboard(runs: Race) -> Figure:
    """For each side: the items that the model reads or not, and the three counts."""
    counts = [[each.tokens, each.turns, len(each.transcript)] for each in runs]
    calls = sum(item["type"] == "function_call" for output in runs[0].outputs for item in output)
    return draw("costs.scoreboard", counts, calls)


def chart(races: Mapping[int, Race], chosen: int) -> Figure:
    """Tokens against calls, both on a log scale, as percentages of the plot."""
    tokens = [each.tokens for runs in races.values() for each in runs]
    low, high = math.log10(100), math.log10(max(tokens) * 1.4)

    def height(count: float) -> float:
        return round(100 - 100 * (math.log10(count) - low) / (high - low), 1)

    xs = {calls: round(4 + 92 * math.log(calls) / math.log(max(races)), 1) for calls in races}
    lines = [[(xs[calls], height(runs[side].tokens)) for calls, runs in races.items()] for side in (0, 1)]
    ticks = [step * 10**power for power in range(2, 7) for step in (1, 3) if step * 10**power < 10**high]
    ticks = [tick for tick in ticks if len(ticks) < 6 or str(tick)[0] == "1"]
    wins = [calls for calls, (direct, program) in races.items() if direct.tokens < program.tokens]
    later = [calls for calls in races if wins and calls > wins[-1]]
    edge = 0 if not wins else (xs[wins[-1]] + xs[later[0]]) / 2 if later else 100
    return draw("costs.chart", xs, lines, {tick: height(tick) for tick in ticks}, round(edge, 1), wins, chosen)
