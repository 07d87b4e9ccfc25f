"""Find the responses that never reached the client, as after a timeout, so that their programs do not look abandoned.

A client that sends a request again may have lost the response, or may have dropped the program in it. The bodies are
the same either way. But the `openai` package numbers its own retries, and a transcript can keep that number.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

from ..wire.kinds import final_messages
from .analysis import Analysis
from .records import ExchangeRecord


@dataclass(eq=False)
class _Attempt:
    """One attempt at a request, and its follow-ups.

    If a response has neither a call nor a final message, the repair sends another request to get that message. That
    request is a follow-up.
    """

    record: ExchangeRecord
    follow_ups: list[ExchangeRecord]

    @property
    def last(self) -> ExchangeRecord:
        """The exchange that decides what the client gets."""
        return self.follow_ups[-1] if self.follow_ups else self.record

    @property
    def client_continued(self) -> bool:
        """Whether the client continued from this attempt's response, or from that of a follow-up.

        Sending a follow-up does not count as continuing, since the repair does that.
        """
        return any(each.is_continued and not each.needs_follow_up for each in [self.record, *self.follow_ups])


def discard_lost_responses(analysis: Analysis) -> None:
    """Forget each response whose request the `openai` package retried, and any program that starts in it."""
    retried = [group for group in analysis.attempts_by_request.values() if any(each.retry_count for each in group)]
    if not retried:
        return
    follow_ups = _follow_ups_by_exchange(analysis.exchanges)

    lost_records: set[ExchangeRecord] = set()
    for records in retried:
        attempts = [_Attempt(record, follow_ups[record]) for record in records]
        lost = _lost_among(attempts) | _copies_of_continued(attempts)
        _relink_retries(attempts, lost)
        for attempt in lost:
            lost_records.update([attempt.record, *attempt.follow_ups])
            for follow_up in attempt.follow_ups:
                follow_up.failure = None  # the client's retry decides whether the request failed

    for record in lost_records:
        record.response = record.damage = record.cut_short_reason = None
    analysis.programs = [program for program in analysis.programs if program.start not in lost_records]


def _follow_ups_by_exchange(records: list[ExchangeRecord]) -> defaultdict[ExchangeRecord, list[ExchangeRecord]]:
    """Return the follow-ups of each exchange that is not a follow-up itself, in order."""
    follow_ups: defaultdict[ExchangeRecord, list[ExchangeRecord]] = defaultdict(list)
    origins: dict[ExchangeRecord, ExchangeRecord] = {}
    for record in records:
        if record.parent is not None and record.parent.needs_follow_up:
            origins[record] = origins.get(record.parent, record.parent)
            follow_ups[origins[record]].append(record)
    return follow_ups


def _lost_among(attempts: list[_Attempt]) -> set[_Attempt]:
    """Return the attempts at one request that a retry replaced.

    Several runs may have sent that request, and we cannot tell which retry belongs to which run. So we count how many
    attempts were lost, and pick the likeliest ones. For example, a `retry_count` of 2 proves that two were lost: one
    with the count 1, and one with the count 0.
    """
    totals = Counter(attempt.record.retry_count for attempt in attempts)
    last_retry = max(attempt.record.position for attempt in attempts if attempt.record.retry_count)
    candidates: defaultdict[int, list[_Attempt]] = defaultdict(list)
    for attempt in sorted(attempts, key=lambda attempt: _likeliest_lost_first(attempt, last_retry)):
        if not attempt.client_continued:
            candidates[attempt.record.retry_count].append(attempt)

    lost: set[_Attempt] = set()
    runs_that_retried = 0  # each run that reached a higher count lost one attempt at this count
    for retry_count in sorted(totals, reverse=True):
        lost.update(candidates[retry_count][:runs_that_retried])
        runs_that_retried = max(runs_that_retried, totals[retry_count])
    return lost


def _likeliest_lost_first(attempt: _Attempt, last_retry: int) -> tuple[int, bool, int]:
    """Return a sort key that puts first the attempt that was most likely lost.

    The order is: a failure that clients retry, a response with no final message, any other failure, a final message.
    """
    last = attempt.last
    distance = attempt.record.position - last_retry
    nearest_before = (distance > 0, abs(distance))  # later ones still count: a slow attempt is recorded after its retry
    if not last.is_accepted and last.has_retryable_status:
        return 1, *nearest_before
    if last.is_accepted and not final_messages(last.output):
        return 2, *nearest_before  # had it arrived, the client would have gone on from it
    if not last.is_accepted:
        # Clients do not retry this status, such as a 401. So if this attempt was retried, the client had timed out
        # before the reply came. A slow attempt is recorded late, so prefer the latest.
        return 3, False, -distance
    return 4, *nearest_before


def _copies_of_continued(attempts: list[_Attempt]) -> set[_Attempt]:
    """Return the attempts whose output is identical, ids included, to a response that the client continued.

    The analysis links the next request to only one of the copies, so the others would look abandoned.
    """
    continued = {repr(each.record.output) for each in attempts if each.record.is_continued and each.record.output}
    return {each for each in attempts if not each.record.is_continued and repr(each.record.output) in continued}


def _relink_retries(attempts: list[_Attempt], lost: set[_Attempt]) -> None:
    """Link each attempt to the next in the order in which they were sent, which may not be that of the transcript."""
    # If the client continued from an attempt, that attempt was the last one sent. This does not hold for a first
    # request, because another run may send the same request later.
    sent_last = {attempt for attempt in attempts if attempt.client_continued and attempt.record.parent is not None}
    in_order = sorted(attempts, key=lambda attempt: (attempt not in lost, attempt in sent_last))
    for earlier, later in pairwise(in_order):
        earlier.record.retry = later.record
    # If another attempt is last now, clear its old link. Otherwise keep the link: it may lead to a retry with another
    # body, such as one for another model.
    if in_order[-1] is not attempts[-1]:
        in_order[-1].record.retry = None
