"""Find the responses that never reached the client, as after a timeout, so that their programs do not look abandoned.

A client that sends a request again may have lost the response, or may have dropped the program in it. The bodies are
the same either way. But the `openai` package numbers its own retries, and a transcript can keep that number.
"""

from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum

from ..wire.kinds import final_messages
from .analysis import Analysis
from .records import ExchangeRecord
from .retries import in_sending_order

MAX_SECONDS_BEFORE_RETRY = 125
"""How long after a response its retry may be sent. The `openai` package obeys a Retry-After of up to 120 seconds."""


class _RetryLikelihood(IntEnum):
    """How likely it is that the client retried an attempt, going by how the attempt ended. Higher is more likely."""

    UNLIKELY_TO_BE_RETRIED = 0
    """A final message, or a failure such as a 401. The client retries these only if it timed out before they came."""
    NO_FINAL_MESSAGE = 1
    """A client continues such a response if it receives it. This one did not, so the response was probably lost."""
    RETRYABLE_FAILURE = 2


@dataclass(eq=False)
class _Attempt:
    """One attempt at a request, and any follow-ups with which the repair asked for its final message."""

    record: ExchangeRecord
    follow_ups: list[ExchangeRecord]

    @property
    def last(self) -> ExchangeRecord:
        """The exchange that decides what the client gets."""
        return self.follow_ups[-1] if self.follow_ups else self.record

    @property
    def agent_continued(self) -> bool:
        """Whether the agent continued from this attempt's response, or from that of a follow-up."""
        return any(each.agent_continued for each in [self.record, *self.follow_ups])

    @property
    def retry_likelihood(self) -> _RetryLikelihood:
        last = self.last
        if not last.is_accepted and last.has_retryable_status:
            return _RetryLikelihood.RETRYABLE_FAILURE
        if last.is_accepted and not final_messages(last.output):
            return _RetryLikelihood.NO_FINAL_MESSAGE
        return _RetryLikelihood.UNLIKELY_TO_BE_RETRIED

    def ended_long_before(self, retry: ExchangeRecord) -> bool:
        """Tell whether the times show that `retry` was sent too late to be a retry of this attempt."""
        if self.last.ended_at is None or retry.started_at is None:
            return False
        return retry.started_at - self.last.ended_at > MAX_SECONDS_BEFORE_RETRY


def discard_lost_responses(analysis: Analysis) -> None:
    """Forget each response whose request the `openai` package retried, with its programs and its follow-ups."""
    retried = [group for group in analysis.attempts_by_request.values() if any(each.retry_count for each in group)]
    if not retried:
        return
    follow_ups = _follow_ups_by_exchange(analysis.exchanges)

    lost_records: set[ExchangeRecord] = set()
    for records in retried:
        attempts = [_Attempt(record, follow_ups[record]) for record in in_sending_order(records)]
        lost = _replaced_by_retries(attempts)
        lost |= _copies_of_used_response([attempt for attempt in attempts if attempt not in lost])
        for attempt in lost:
            lost_records.update([attempt.record, *attempt.follow_ups])
            for follow_up in attempt.follow_ups:
                follow_up.failure = None  # the client's retry decides whether the request failed

    for record in lost_records:
        record.is_lost = True
        record.response = record.damage = record.cut_short_reason = None
        record.is_continued = False  # only a follow-up can have continued it, and that was lost too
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


def _replaced_by_retries(attempts: list[_Attempt]) -> set[_Attempt]:
    """Given the attempts at one request in the order in which they were sent, return those that a retry replaced."""
    lost: set[_Attempt] = set()
    candidates_by_outputs: defaultdict[int, _Candidates] = defaultdict(_Candidates)
    for attempt in attempts:
        candidates = candidates_by_outputs[attempt.record.outputs_hash]
        if replaced := candidates.pop_attempt_replaced_by(attempt.record):
            lost.add(replaced)
        if not attempt.agent_continued:
            candidates.add(attempt)
    return lost


class _Candidates:
    """The attempts that a later retry may replace.

    Usually there is one. There are more if several runs sent the same request at about the same time. We then prefer
    the highest retry count, then the highest `_RetryLikelihood`, and then the latest attempt.
    """

    def __init__(self) -> None:
        self._by_count_and_likelihood: defaultdict[tuple[int, _RetryLikelihood], list[_Attempt]] = defaultdict(list)

    def add(self, attempt: _Attempt) -> None:
        self._by_count_and_likelihood[attempt.record.retry_count, attempt.retry_likelihood].append(attempt)

    def pop_attempt_replaced_by(self, retry: ExchangeRecord) -> _Attempt | None:
        """Remove and return the attempt that a request replaces. Return None if there is none, as for a first try."""
        for retry_count, likelihood in sorted(self._by_count_and_likelihood, reverse=True):
            attempts = self._by_count_and_likelihood[retry_count, likelihood]
            if not attempts or retry_count >= retry.retry_count:
                continue
            latest = attempts[-1]
            if not latest.ended_long_before(retry):
                return attempts.pop()
        return None


def _copies_of_used_response(attempts: list[_Attempt]) -> set[_Attempt]:
    """Return the attempts whose output is identical, ids included, to a response that the client continued.

    The analysis links the next request to only one of the copies, so the others would look abandoned.
    """
    continued = {repr(each.record.output) for each in attempts if each.record.is_continued and each.record.output}
    return {each for each in attempts if not each.record.is_continued and repr(each.record.output) in continued}
