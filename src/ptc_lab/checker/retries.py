"""Find the requests that were sent again, and the failures that did no harm because another attempt succeeded."""

from itertools import pairwise

from .records import ExchangeRecord


def in_sending_order(records: list[ExchangeRecord]) -> list[ExchangeRecord]:
    """Return some exchanges in the order in which their requests were sent.

    That may not be the order of the transcript: after a timeout, the slow attempt is recorded after its retry, or by
    another worker. An exchange that has no time keeps its place.
    """
    timed = [record for record in records if record.started_at is not None]
    timed_in_order = iter(sorted(timed, key=lambda record: record.started_at or 0))
    return [record if record.started_at is None else next(timed_in_order) for record in records]


def mark_retries(records: list[ExchangeRecord]) -> None:
    """Given the requests from one point of a conversation, mark all but the last as sent again."""
    latest_first = reversed(in_sending_order(records))
    for retry, record in pairwise(latest_first):
        record.was_sent_again = True
        record.has_later_success = retry.is_accepted or retry.has_later_success


def copy_retry_flags_to_follow_up(record: ExchangeRecord) -> None:
    """If an exchange is a follow-up, give it the retry flags of the request before it.

    A follow-up is a request that the repair sends to get the final message. The agent never sees it. So if it fails,
    the agent retries the original request.
    """
    parent = record.parent
    if parent is None or not parent.needs_follow_up:
        return
    if not parent.output and parent.parent is None:
        return  # that is a socket's warm-up. The request after it comes from the agent, and is no follow-up
    record.was_sent_again |= parent.was_sent_again
    record.has_later_success |= parent.has_later_success


def has_successful_retry(record: ExchangeRecord) -> bool:
    """Tell whether another attempt made up for this failed request."""
    if record.has_later_success:
        return True
    if record.parent is None:
        return False  # if the same first request succeeded earlier, that was another run
    # If the conversation went on from another attempt, it does not matter which attempt was sent first.
    return any(attempt.agent_continued and attempt.outputs_hash == record.outputs_hash for attempt in record.attempts)
