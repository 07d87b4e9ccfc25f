"""Lesson 1: a line chart of the tokens that the model reads, against the number of tool calls.

Both axes have a log scale. Every position is a percentage of the plot's width or height, measured from its top left
corner as in SVG, so that the chart fits any screen.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...report.markup import Figure, draw

_SIDE_MARGIN_PERCENT = 4
_HEADROOM_FACTOR = 1.4
"""The top of the plot is this many times the highest count."""
_MAX_TICKS = 5
"""If there would be more ticks than this, only the powers of ten are kept."""


@dataclass(frozen=True)
class TokenCounts:
    """How many tokens the model read for one task, with direct calls and with a program."""

    direct: int
    program: int

    @property
    def direct_wins(self) -> bool:
        """Whether direct calls cost no more than a program."""
        return self.direct <= self.program


class ChartPoint(NamedTuple):
    """A point on one of the two lines."""

    x: float
    y: float


class AxisTick(NamedTuple):
    """A label on an axis, and its position along that axis."""

    label: str
    position: float


@dataclass(frozen=True)
class _TokenAxis:
    """The vertical axis. Its two ends are given as base-10 logarithms."""

    log_bottom: float
    log_top: float

    def position(self, tokens: int) -> float:
        """Return how far below the top of the plot a number of tokens lies."""
        percent_from_bottom = 100 * (math.log10(tokens) - self.log_bottom) / (self.log_top - self.log_bottom)
        return round(100 - percent_from_bottom, 1)

    def ticks(self) -> list[AxisTick]:
        """Return the ticks at 100, 300, 1k, 3k and so on, up to the top of the plot."""
        values = []
        for exponent in range(2, 9):
            for value in (10**exponent, 3 * 10**exponent):
                if value < 10**self.log_top:
                    values.append(value)
        if len(values) > _MAX_TICKS:
            values = values[::2]
        return [AxisTick(_format_tokens(value), self.position(value)) for value in values]


def draw_chart(tokens_by_call_count: Mapping[int, TokenCounts], selected_call_count: int) -> Figure:
    """Draw a line for direct calls and one for a program, and shade the range in which direct calls win.

    The keys of the mapping must be in ascending order.
    """
    token_axis = _fit_token_axis(tokens_by_call_count)
    x_positions = _place_call_counts(list(tokens_by_call_count))

    call_ticks = []
    direct_points = []
    program_points = []
    last_direct_win = None
    for call_count, tokens in tokens_by_call_count.items():
        x = x_positions[call_count]
        call_ticks.append(AxisTick(str(call_count), x))
        direct_points.append(ChartPoint(x, token_axis.position(tokens.direct)))
        program_points.append(ChartPoint(x, token_axis.position(tokens.program)))
        if tokens.direct_wins:
            last_direct_win = call_count

    return draw(
        "costs.chart",
        call_ticks=call_ticks,
        token_ticks=token_axis.ticks(),
        direct_points=direct_points,
        program_points=program_points,
        selected_x=x_positions[selected_call_count],
        last_direct_win=last_direct_win,
        shaded_width=_shaded_width(x_positions, last_direct_win),
    )


def _fit_token_axis(tokens_by_call_count: Mapping[int, TokenCounts]) -> _TokenAxis:
    """Return an axis that holds every count, and that reaches down to the first tick at 100."""
    counts = []
    for tokens in tokens_by_call_count.values():
        counts += [tokens.direct, tokens.program]
    bottom = min(100, *counts)
    top = max(counts) * _HEADROOM_FACTOR
    return _TokenAxis(log_bottom=math.log10(bottom), log_top=math.log10(top))


def _place_call_counts(call_counts: list[int]) -> dict[int, float]:
    """Return the horizontal position of each number of calls."""
    usable_width = 100 - 2 * _SIDE_MARGIN_PERCENT
    log_largest = math.log(max(call_counts))
    positions = {}
    for call_count in call_counts:
        offset = usable_width * math.log(call_count) / log_largest
        positions[call_count] = round(_SIDE_MARGIN_PERCENT + offset, 1)
    return positions


def _shaded_width(x_positions: dict[int, float], last_direct_win: int | None) -> float:
    """Return where the shading ends: halfway between the last point at which direct calls win and the next point."""
    if last_direct_win is None:
        return 0
    for call_count, x in x_positions.items():
        if call_count > last_direct_win:
            halfway = (x_positions[last_direct_win] + x) / 2
            return round(halfway, 1)
    return 100


def _format_tokens(tokens: int) -> str:
    if tokens >= 1000:
        return f"{tokens // 1000}k"
    return str(tokens)
