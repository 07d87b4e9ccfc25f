"""Find the responses that never reached the client, as after a timeout, so that their programs do not look abandoned.

A client that sends a request again may have lost the response, or may have dropped the program in it. The bodies are
the same either way. But the `openai` package numbers its own retries, and a transcript can keep that number.
"""

from collections import Counter, defaultdict
from itertools import pairwise

from .analysis import Analysis
from .records import ExchangeRecord


def discard_lost_responses(analysis: Analysis) -> None:
    """Forget each response whose request the `openai` package retried, and any program that starts in it."""
    all_lost: set[ExchangeRecord] = set()
    for attempts in analysis.attempts_by_request.values():
        if any(attempt.retry_count for attempt in attempts):
            lost = _lost_among(attempts) | _copies_of_continued(attempts)
            _relink_retries(attempts, lost)
            all_lost |= lost

    for record in all_lost:
        record.response = record.damage = record.cut_short_reason = None
    analysis.programs = [program for program in analysis.programs if program.start not in all_lost]


def _lost_among(attempts: list[ExchangeRecord]) -> set[ExchangeRecord]:
    """Return the attempts at one request that a retry replaced.

    Several runs may have sent that request, so we count. Each attempt with `retry_count` 2 proves that two earlier
    attempts were lost: one with the count 1, and one with the count 0.
    """
    totals = Counter(attempt.retry_count for attempt in attempts)
    last_retry = max((attempt.position for attempt in attempts if attempt.retry_count), default=0)

    def likeliest_first(attempt: ExchangeRecord) -> tuple[int, int]:
        """Sort by how likely it is that an attempt is the one that was retried."""
        distance = attempt.position - last_retry
        if attempt.is_accepted:
            rank = 2 if distance < 0 else 4  # a slow response can be recorded after its retry
        elif attempt.has_retryable_status:
            rank = 1
        else:
            rank = 3 if distance > 0 else 5  # an error such as a 401 is retried only if it came too late to be seen
        return rank, abs(distance)

    # A response that a later request continues did arrive.
    candidates: defaultdict[int, list[ExchangeRecord]] = defaultdict(list)
    for attempt in sorted(attempts, key=likeliest_first):
        if not attempt.is_continued:
            candidates[attempt.retry_count].append(attempt)

    lost: set[ExchangeRecord] = set()
    runs_that_retried = 0  # each run that reached a higher count lost one attempt at this count
    for retry_count in sorted(totals, reverse=True):
        lost.update(candidates[retry_count][:runs_that_retried])
        runs_that_retried = max(runs_that_retried, totals[retry_count])
    return lost


def _copies_of_continued(attempts: list[ExchangeRecord]) -> set[ExchangeRecord]:
    """Return the attempts whose output is identical, ids included, to a response that the client continued.

    The analysis links the next request to only one of the copies, so the others would look abandoned.
    """
    continued = {repr(attempt.output) for attempt in attempts if attempt.is_continued and attempt.output}
    return {attempt for attempt in attempts if not attempt.is_continued and repr(attempt.output) in continued}


def _relink_retries(attempts: list[ExchangeRecord], lost: set[ExchangeRecord]) -> None:
    """Link each attempt to the next in the order in which they were sent, which may not be that of the transcript."""
    # If the client continued from an attempt, that attempt was sent last. There are two exceptions. Separate runs can
    # send the same first request. And the repair follows up a response by itself, so the agent may still retry.
    continued = {attempt for attempt in attempts if attempt.parent is not None and attempt.is_continued}
    continued = {attempt for attempt in continued if not attempt.needs_follow_up}
    in_order = sorted(attempts, key=lambda attempt: (attempt not in lost, attempt in continued))
    for earlier, later in pairwise(in_order):
        earlier.retry = later
    # If another attempt is last now, clear its old link. Otherwise keep the link: it may lead to a retry with another
    # body, such as one for another model.
    if in_order[-1] is not attempts[-1]:
        in_order[-1].retry = None
