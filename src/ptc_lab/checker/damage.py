"""Find the conversations whose last response is damaged. We cannot tell whether they finished."""

from collections import Counter, defaultdict

from .records import ExchangeRecord
from .retries import has_successful_retry, in_sending_order


def some_conversation_ends_at_damage(records: list[ExchangeRecord]) -> bool:
    """Tell whether the last response of any conversation is damaged, and no retry or later request makes up for it."""
    damaged = {last for last in _last_exchanges(records) if _is_damaged_and_not_retried(last)}
    if any(record.parent is not None for record in damaged):
        return True

    # If a first response is damaged, the request that continues it has no known parent. So it looks like the start of
    # another conversation, and we link the two by the user's message.
    unanswered: Counter[int | None] = Counter()
    for record in records:
        if record.continues_unknown_response:
            _remove_continued_response(unanswered, record)
        if record in damaged:
            unanswered[record.user_messages[-1] if record.user_messages else None] += 1
    return bool(unanswered)


def _last_exchanges(records: list[ExchangeRecord]) -> list[ExchangeRecord]:
    """Return the exchange of each conversation that was sent last. One whose response was lost does not count."""
    by_conversation: defaultdict[int, list[ExchangeRecord]] = defaultdict(list)
    for record in records:
        if not record.is_lost:
            by_conversation[record.conversation].append(record)
    return [in_sending_order(exchanges)[-1] for exchanges in by_conversation.values()]


def _is_damaged_and_not_retried(record: ExchangeRecord) -> bool:
    has_request = bool(record.attempts)
    return bool(record.damage) and has_request and not has_successful_retry(record)


def _remove_continued_response(unanswered: Counter[int | None], record: ExchangeRecord) -> None:
    """Match a request to one damaged first response, by the user's message. With a stored history, match any.

    `unanswered` counts those responses by the hash of their user's message. None stands for a request that had none.
    """
    candidates = [*record.user_messages, None] if record.has_full_history else unanswered
    for message_hash in candidates:
        if message_hash in unanswered:
            unanswered[message_hash] -= 1
            if not unanswered[message_hash]:
                del unanswered[message_hash]
            return
