import gc
import time
from collections.abc import Callable

Row = tuple[str, float, float, float | None]
"""What is compared, ours, the peer's, and the largest ratio allowed, if there is one."""


def race(
    ours: Callable[[], object],
    peer: Callable[[], object],
    rounds: int = 7,
    clock: Callable[[], float] = time.perf_counter,
) -> tuple[float, float]:
    """The best seconds of each. They take turns, so that a noisy moment hits both."""
    times: tuple[list[float], list[float]] = [], []
    for _ in range(rounds):
        for work, spent in zip((ours, peer), times, strict=True):
            gc.collect()
            start = clock()
            work()
            spent.append(clock() - start)
    return min(times[0]), min(times[1])
