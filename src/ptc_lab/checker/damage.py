"""Find the conversations whose last response is damaged. We cannot tell whether they finished.

A damaged response is one that was not fully recorded, such as a cut-off stream. We do not read its items. So a request
that continues it may have no known parent, and look like a new conversation. This module recognizes such requests.
"""

from collections import defaultdict

from .records import ExchangeRecord
from .retries import has_successful_retry, in_sending_order

MAX_TRACKED = 64
"""The most damaged responses that we track at once. Above this, we treat the traffic as unfinished."""


def some_conversation_ends_at_damage(records: list[ExchangeRecord]) -> bool:
    """Tell whether the last response of any conversation is damaged, and no retry or later request makes up for it."""
    damaged = {last for last in _last_exchanges(records) if _is_damaged_and_not_retried(last)}
    not_yet_continued: list[ExchangeRecord] = []
    for record in records:
        for earlier in not_yet_continued:
            if _continues(record, earlier):
                not_yet_continued.remove(earlier)
                break
        if record in damaged:
            not_yet_continued.append(record)
        if len(not_yet_continued) > MAX_TRACKED:
            return True
    return bool(not_yet_continued)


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


def _continues(record: ExchangeRecord, damaged: ExchangeRecord) -> bool:
    """Tell whether a request seems to continue a damaged response."""
    outline = record.outline
    if outline is None or record.end_user != damaged.end_user:
        return False
    if outline.stored_history_id is not None:
        if damaged.ids_to_continue:
            return outline.stored_history_id in damaged.ids_to_continue
        return not outline.user_messages  # with no id to compare, we assume that tool outputs are for this response

    damaged_outline = damaged.outline
    if damaged_outline is None:
        return False  # `damaged` has a parent, which a request with its history would have matched
    repeats_messages = outline.user_messages[: len(damaged_outline.user_messages)] == damaged_outline.user_messages
    return repeats_messages and outline.item_count > damaged_outline.item_count
