"""Shorten long ids for a figure. Real ids often start with the same characters, so the end is the part that is kept."""

import re
from collections.abc import Callable
from typing import NamedTuple

# An id such as "fc_0742d3...", one of the stand-in's encrypted values, or one of the API's.
_LONG_ID = re.compile(r"\b(?P<prefix>[a-z]+_|standin\.|gAAAAA)(?P<body>[\w.=-]{20,})")
_MIN_TAIL_LENGTH = 4


class _LongId(NamedTuple):
    prefix: str
    body: str


def make_id_shortener(everything: str) -> Callable[[str], str]:
    """Return a function that shortens the long ids in a text, so that "fc_0742d3...9abc" becomes "fc_…9abc".

    `everything` is all the text that the figure shows. Ids that differ there still differ once they are shortened.
    """
    ids = set()
    for prefix, body in _LONG_ID.findall(everything):
        if _looks_generated(body):
            ids.add(_LongId(prefix, body))
    tail_length = _distinct_tail_length(ids)

    def shorten_id(match: re.Match[str]) -> str:
        long_id = _LongId(match["prefix"], match["body"])
        if long_id not in ids or len(long_id.body) <= tail_length:
            return match.group()
        return f"{long_id.prefix}…{long_id.body[-tail_length:]}"

    def abbreviate(text: str) -> str:
        return _LONG_ID.sub(shorten_id, text)

    return abbreviate


def _distinct_tail_length(ids: set[_LongId]) -> int:
    """Return how many characters to keep of each id, so that no two look the same."""
    length = _MIN_TAIL_LENGTH
    while True:
        shortened = {(prefix, body[-length:]) for prefix, body in ids}
        if len(shortened) == len(ids):
            return length
        length *= 2


def _looks_generated(text: str) -> bool:
    """Tell a generated id from a name such as get_customer_orders_2024, which has to be shown whole."""
    has_long_run = re.search(r"[^\W_]{16}", text) is not None
    has_digit_or_capitals = re.search(r"\d|[A-Z].*[A-Z].*[A-Z]", text) is not None
    return has_long_run and has_digit_or_capitals
