"""Lesson 10: read the three dicts in which the reader describes a workload. Each problem raises ValueError."""

from typing import Any, NamedTuple

from .published_runs import Prices
from .workload_estimate import Workload


class _Range(NamedTuple):
    lowest: int
    highest: int
    whole: bool = False


_COUNT = _Range(1, 100_000, whole=True)
_SIZE = _Range(0, 100_000_000)
_PRICE = _Range(0, 1_000_000)


def read_workload(workload: object, tokens: object) -> Workload:
    """Return the workload that the reader's `WORKLOAD` and `TOKENS` describe."""
    shape = _read_numbers("WORKLOAD", workload, {"calls": _COUNT, "rounds": _COUNT, "result_tokens": _SIZE})
    sizes = _read_numbers("TOKENS", tokens, {"prompt": _SIZE, "program_output": _SIZE})
    calls = int(shape["calls"])
    rounds = int(shape["rounds"])
    if rounds > calls:
        raise ValueError(f'Each round needs a call, so WORKLOAD["rounds"] can be at most {calls:,}, not {rounds:,}.')
    return Workload(
        calls=calls,
        rounds=rounds,
        result_tokens=round(shape["result_tokens"]),
        prompt_tokens=round(sizes["prompt"]),
        program_output_tokens=round(sizes["program_output"]),
    )


def read_prices(prices: object) -> Prices:
    """Return the prices in the reader's `PRICES`."""
    ranges = dict.fromkeys(["input", "cache_write", "cached", "output"], _PRICE)
    return Prices(**_read_numbers("PRICES", prices, ranges))


def _read_numbers(name: str, numbers: Any, ranges: dict[str, _Range]) -> dict[str, float]:
    """Return `numbers` if it is a dict with exactly the keys of `ranges`, and each value is in its range."""
    keys = ", ".join(ranges)
    if not isinstance(numbers, dict):
        raise ValueError(f"{name} must be a dict with these keys: {keys}.")
    for key in numbers:
        if key not in ranges:
            raise ValueError(f"{name} has the unknown key {key!r:.40}. Its keys are: {keys}.")
    for key, allowed in ranges.items():
        if key not in numbers:
            raise ValueError(f'{name} needs the key "{key}".')
        if not _is_in_range(numbers[key], allowed):
            kind = "a whole number" if allowed.whole else "a number"
            expected = f"{kind} from {allowed.lowest} to {allowed.highest:,}"
            raise ValueError(f'{name}["{key}"] must be {expected}, not {numbers[key]!r:.40}.')
    return numbers


def _is_in_range(value: object, allowed: _Range) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    if not allowed.lowest <= value <= allowed.highest:
        return False
    return value == int(value) or not allowed.whole
