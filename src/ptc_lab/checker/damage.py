"""Find the conversations whose last response is damaged. We cannot tell whether they finished.

The analysis knows no item of a damaged response. So a request that continues one may have no known parent, and look
like the start of another conversation. This module links the two.
"""

from collections import defaultdict

from .records import ExchangeRecord
from .retries import has_successful_retry, in_sending_order

MAX_WAITING = 64
"""The most damaged responses that we track at once. Above this, we treat the traffic as unfinished."""


def some_conversation_ends_at_damage(records: list[ExchangeRecord]) -> bool:
    """Tell whether the last response of any conversation is damaged, and no retry or later request makes up for it."""
    damaged = {last for last in _last_exchanges(records) if _is_damaged_and_not_retried(last)}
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
    """Return the exchange of each conversation that was sent last. One whose response was lost does not count.

    Several users may go on from one response, such as a greeting. Each of them then has a last exchange.
    """
    by_conversation: defaultdict[tuple[int, str], list[ExchangeRecord]] = defaultdict(list)
    for record in records:
        if not record.is_lost:
            by_conversation[record.conversation, record.end_user].append(record)
    return [in_sending_order(exchanges)[-1] for exchanges in by_conversation.values()]


def _is_damaged_and_not_retried(record: ExchangeRecord) -> bool:
    has_request = bool(record.attempts)
    return bool(record.damage) and has_request and not has_successful_retry(record)


def _continues(record: ExchangeRecord, damaged: ExchangeRecord) -> bool:
    """Tell whether a request seems to continue a damaged response."""
    outline = record.outline
    if outline is None or record.end_user != damaged.end_user:
        return False
    if outline.stored_history_id is not None:
        if damaged.ids_to_continue:
            return outline.stored_history_id in damaged.ids_to_continue
        return not outline.user_messages  # with no id to compare, we assume that tool outputs are for this response

    first = damaged.outline
    if first is None:
        return False  # a request with the whole history would have been linked to an earlier response
    repeats_messages = outline.user_messages[: len(first.user_messages)] == first.user_messages
    return repeats_messages and outline.item_count > first.item_count
