"""Find the conversations whose last response is damaged. We cannot tell whether they finished."""

from collections import defaultdict

from .records import ExchangeRecord
from .retries import has_successful_retry, in_sending_order

MAX_WAITING = 64
"""If more damaged first responses than this wait for their next request at once, we stop looking for those."""


def some_conversation_ends_at_damage(records: list[ExchangeRecord]) -> bool:
    """Tell whether the last response of any conversation is damaged, and no retry or later request makes up for it."""
    damaged = {last for last in _last_exchanges(records) if _is_damaged_and_not_retried(last)}
    if any(record.parent is not None for record in damaged):
        return True

    # If a first response is damaged, the request that continues it has no known parent. So it looks like the start of
    # another conversation, and we have to link the two by their content.
    waiting: list[ExchangeRecord] = []
    for record in records:
        for earlier in waiting:
            if _continues(record, earlier):
                waiting.remove(earlier)
                break
        if record in damaged:
            waiting.append(record)
        if len(waiting) > MAX_WAITING:
            break
    return bool(waiting)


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


def _continues(record: ExchangeRecord, first: ExchangeRecord) -> bool:
    """Tell whether a request seems to continue the response to a conversation's first request."""
    opening, first_opening = record.opening, first.opening
    if opening is None or first_opening is None or record.end_user != first.end_user:
        return False
    if not opening.has_full_history:
        return not opening.user_messages  # it only answers calls, of a response that we do not have
    repeats_messages = opening.user_messages[: len(first_opening.user_messages)] == first_opening.user_messages
    return repeats_messages and opening.other_item_count > first_opening.other_item_count
