"""Decide whether a request that failed did succeed in another attempt, so that the failure did no harm."""

from .records import ExchangeRecord


def has_successful_retry(record: ExchangeRecord) -> bool:
    """Tell whether a failed request was sent again, and succeeded."""
    if _has_later_success(record):
        return True
    parent = record.parent
    if parent is None:
        # This is a conversation's first request. An earlier success in the same file belongs to another run.
        return _has_success_in_another_file(record)

    # This may be the repair's own request for the final message. The agent does not know of that request, so after a
    # failure it resends its own, which is `parent`.
    if parent.needs_follow_up and (_has_later_success(parent) or _has_success_in_unknown_order(parent)):
        return True
    return _has_success_in_unknown_order(record)


def _has_later_success(record: ExchangeRecord) -> bool:
    retry = record.retry
    while retry is not None:
        if retry.is_accepted:
            return True
        retry = retry.retry
    return False


def _has_success_in_unknown_order(record: ExchangeRecord) -> bool:
    """Tell whether another attempt succeeded and may have been sent after this one, even if it is recorded earlier.

    After a timeout, a slow attempt is recorded after its retry.
    """
    may_have_timed_out = any(attempt.retry_count for attempt in record.attempts)
    return (may_have_timed_out and bool(_other_successes(record))) or _has_success_in_another_file(record)


def _has_success_in_another_file(record: ExchangeRecord) -> bool:
    """Transcripts have no timestamps, so an attempt in another file may be the later one."""
    return any(attempt.source.file != record.source.file for attempt in _other_successes(record))


def _other_successes(record: ExchangeRecord) -> list[ExchangeRecord]:
    return [attempt for attempt in record.attempts if attempt is not record and attempt.response is not None]
