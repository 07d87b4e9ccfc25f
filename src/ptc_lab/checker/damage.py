"""Find out whether a conversation ends at a damaged response, so that nothing shows that it got its final message."""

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
            _remove_continued_question(unanswered, record)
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


def _remove_continued_question(unanswered: Counter[int | None], record: ExchangeRecord) -> None:
    """Count one question as answered: one that the request holds, or any if its history is on the server."""
    candidates = [*record.user_messages, None] if record.has_full_history else unanswered
    for question in candidates:
        if question in unanswered:
            unanswered[question] -= 1
            if not unanswered[question]:
                del unanswered[question]
            return
