import gc
import time
from collections.abc import Callable

Row = tuple[str, float, float, float | None]
"""What is compared, ours, the peer's, and the largest ratio allowed, if there is one."""


def race(*work: Callable[[], object], rounds: int = 7, clock: Callable[[], float] = time.perf_counter) -> list[float]:
    """The best seconds of each. They take turns, so that a noisy moment hits all."""
    best = [float("inf")] * len(work)
    for _ in range(rounds):
        for place, each in enumerate(work):
            gc.collect()
            start = clock()
            each()
            best[place] = min(best[place], clock() - start)
    return best
