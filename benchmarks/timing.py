"""How the benchmarks take a time, and the rows in which they report it."""

import gc
import json
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """One ratio. Both numbers are seconds, unless the label names another unit."""

    label: str
    """What was measured, then a slash, then what it is compared with."""
    measured: float
    reference: float
    target: float | None = None
    """The largest ratio allowed. A row without a target is only reported."""

    @property
    def ratio(self) -> float:
        return self.measured / self.reference

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio > self.target


def race(*work: Callable[[], object], rounds: int = 7, clock: Callable[[], float] = time.perf_counter) -> list[float]:
    """Call each function `rounds` times, and return the shortest time of each, in seconds.

    The functions alternate, so that a busy moment on the machine slows them all alike.
    """
    best = [float("inf")] * len(work)
    for _ in range(rounds):
        for index, function in enumerate(work):
            gc.collect()
            start = clock()
            function()
            best[index] = min(best[index], clock() - start)
    return best


def tenfold_growth(work: Callable[..., object], *, large: object, small: object, rounds: int) -> tuple[float, float]:
    """Return the seconds that `work` takes on a large input, and on one a tenth of its size.

    The small input's time is the mean of ten calls whose results are all kept, so that both sides fill as much memory.
    A single small result would reuse warm memory, which makes even `json.loads` look worse than linear.
    """

    def large_once() -> object:
        return work(large)

    def small_ten_times() -> object:
        return [work(small) for _ in range(10)]

    large_seconds, ten_small_seconds = race(large_once, small_ten_times, rounds=rounds)
    return large_seconds, ten_small_seconds / 10


def load_each_line(data: bytes) -> None:
    """Parse JSON Lines and keep nothing. No reader of a transcript can do less."""
    for line in data.splitlines():
        json.loads(line)
