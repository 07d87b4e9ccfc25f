"""Find the requests that were sent again, and the failures that did no harm because another attempt succeeded."""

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
    """Take the requests that were sent from one point of a conversation, and mark each that another one followed."""
    later = None
    for record in reversed(in_sending_order(records)):
        if later is not None:
            mark_retry(record, retry=later)
        later = record


def mark_retry(record: ExchangeRecord, *, retry: ExchangeRecord) -> None:
    """Note that a request was sent again. Any retry of `retry` itself must have been marked before."""
    record.was_sent_again = True
    if retry.is_accepted or retry.has_later_success:
        record.has_later_success = True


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
