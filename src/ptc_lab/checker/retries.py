"""Find the requests that were sent again, and the failures that did no harm because another attempt succeeded."""

from itertools import pairwise

from .records import ExchangeRecord


def in_sending_order(records: list[ExchangeRecord]) -> list[ExchangeRecord]:
    """Return some exchanges in the order in which their requests were sent.

    That may not be the order of the transcript: after a timeout, the slow attempt is recorded after its retry, or by
    another worker. If any exchange has no time, the order of the transcript is all that we know.
    """
    if any(record.started_at is None for record in records):
        return records
    return sorted(records, key=lambda record: record.started_at or 0)


def mark_retries(records: list[ExchangeRecord]) -> None:
    """Given the requests from one point of a conversation, mark all but the last as sent again."""
    latest_first = reversed(in_sending_order(records))
    for retry, record in pairwise(latest_first):
        record.was_sent_again = True
        record.has_later_success = retry.is_accepted or retry.has_later_success


def has_successful_retry(record: ExchangeRecord) -> bool:
    """Tell whether a failed request was sent again, and succeeded."""
    if record.has_later_success:
        return True
    parent = record.parent
    if parent is None:
        return False  # a success that came before a conversation's first request belongs to another run
    if any(attempt.is_continued and not attempt.needs_follow_up for attempt in record.attempts):
        return True  # the conversation went on, whichever attempt was sent first

    # This may be the repair's own request for the final message. The agent does not know of that request, so after a
    # failure it resends its own.
    while parent is not None and parent.needs_follow_up:
        if parent.has_later_success:
            return True
        parent = parent.parent
    return False
