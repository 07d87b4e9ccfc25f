"""Lesson 10: run the estimate on the published workloads, and show where it disagrees with what was measured."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ...report.markup import Figure, draw
from . import published_runs as published
from .published_runs import Measurement
from .workload_estimate import Workload, add_up, direct_requests, program_requests
from .workload_figure import find_winner, format_dollars, format_seconds

_LARGEST_RATIO = 2.5
"""The ratio at the right end of a scale. Its inverse is at the left end."""


class Amounts(NamedTuple):
    """How much of one thing, such as dollars, each way takes."""

    direct: float
    program: float

    @property
    def ratio(self) -> float:
        """What a program takes, as a multiple of what direct calls take."""
        return self.program / self.direct

    @property
    def position(self) -> float:
        """Where the ratio lies on a log scale that has 1 in its middle, as a percentage from the left."""
        return round(50 + 50 * math.log(self.ratio, _LARGEST_RATIO), 1)


class Check(NamedTuple):
    """A measurement of one thing, and the estimate of it."""

    measured: Amounts
    estimated: Amounts

    @property
    def disagrees(self) -> bool:
        """Whether the two name different winners, or only one of them names a winner."""
        return find_winner(*self.measured) != find_winner(*self.estimated)


@dataclass(frozen=True)
class CheckedWorkload:
    """A published workload, with the estimate beside each of its measurements."""

    measurement: Measurement
    input_tokens: Check
    output_tokens: Check
    money: Check
    time: Check


def check_workloads() -> list[CheckedWorkload]:
    """Run the estimate on each published workload, at the source's prices."""
    return [_check_workload(measurement) for measurement in published.MEASUREMENTS]


def _check_workload(measurement: Measurement) -> CheckedWorkload:
    workload = Workload(measurement.calls, measurement.rounds, measurement.result_tokens)
    direct = add_up(direct_requests(workload), published.PRICES)
    program = add_up(program_requests(workload), published.PRICES)

    def check(field: str) -> Check:
        measured = Amounts(getattr(measurement.direct, field), getattr(measurement.program, field))
        estimated = Amounts(getattr(direct, field), getattr(program, field))
        return Check(measured, estimated)

    return CheckedWorkload(
        measurement,
        input_tokens=check("input_tokens"),
        output_tokens=check("output_tokens"),
        money=check("dollars"),
        time=check("seconds"),
    )


def draw_chart(workloads: list[CheckedWorkload]) -> Figure:
    """Draw the measured and the estimated ratio of each workload, for money and for time."""
    return draw("worth.ratios", workloads, source=published.SOURCE, grade=published.GRADE)


def draw_numbers(workloads: list[CheckedWorkload]) -> Figure:
    """Draw a table of all the measured and estimated numbers."""
    return draw("worth.numbers", workloads, format_dollars=format_dollars, format_seconds=format_seconds)


def describe_money(workloads: list[CheckedWorkload]) -> str:
    """Say how well the estimate compares the cost of the two ways."""
    return _describe([workload.money for workload in workloads], better="cheaper", worse="more expensive")


def describe_time(workloads: list[CheckedWorkload]) -> str:
    """Say how well the estimate compares the speed of the two ways."""
    return _describe([workload.time for workload in workloads], better="faster", worse="slower")


def _describe(checks: list[Check], better: str, worse: str) -> str:
    disagreements = [check for check in checks if check.disagrees]
    summary = f"It disagrees for {len(disagreements)} of the {len(checks)} workloads"
    is_too_hopeful = {check.estimated.ratio < check.measured.ratio for check in disagreements}
    if is_too_hopeful == {True}:
        return f"{summary}, where it makes a program look {better} than it was."
    if is_too_hopeful == {False}:
        return f"{summary}, where it makes a program look {worse} than it was."
    return f"{summary}."
