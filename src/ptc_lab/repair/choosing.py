"""Chooses among remembered responses that all fit an item, by the evidence in the history."""

from collections.abc import Callable, Set

from .history import History
from .identity import Trait, digest_of_output, traits_of_all
from .records import Record


def choose(
    history: History, candidates: list[Record], *, prefix_hash: str | None = None, nearby: Set[Trait] = frozenset()
) -> Record | None:
    """Return the one response that fits the history, or None if there is none or the evidence leaves two.

    Retries and forks can give several responses the same key. We first prefer one that followed the history's tool
    outputs, and then one whose prefix hash matches. Last, we count the traits (ids and texts) that each shares with the
    history. A unique trait counts anywhere in the history. Any other counts only if it is among those `nearby`.
    """
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    candidates = _best(candidates, lambda record: follows_our_outputs(history, record))
    candidates = _best(candidates, lambda record: record.prefix_hash == prefix_hash)
    candidates = _best(candidates, lambda record: len(traits_of_record(record) & history.unique_traits))
    candidates = _best(candidates, lambda record: len(traits_of_record(record) & nearby))
    are_all_the_same = len({record.id for record in candidates}) == 1
    return candidates[0] if are_all_the_same else None


def follows_our_outputs(history: History, record: Record) -> bool:
    """Tell whether the history holds the very tool outputs that led to a response."""
    return all(digest_of_output(output) in history.output_digests for output in record.tool_outputs)


def traits_of_record(record: Record) -> set[Trait]:
    """Return all that an agent may have kept of a response, such as its ids and its text."""
    return traits_of_all(record.items_of_all_versions + record.direct_calls)


def _best(candidates: list[Record], score: Callable[[Record], int]) -> list[Record]:
    """Return the candidates with the highest score."""
    highest = max(score(record) for record in candidates)
    return [record for record in candidates if score(record) == highest]
