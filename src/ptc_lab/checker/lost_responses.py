"""Find the responses that never reached the client, as after a timeout, so that their programs do not look abandoned.

A client that sends a request again may have lost the response, or may have dropped the program in it. The bodies are
the same either way. But the `openai` package numbers its own retries, and a proxy's transcript keeps that number.
"""

from collections import Counter, defaultdict

from .analysis import Analysis
from .records import ExchangeRecord


def discard_lost_responses(analysis: Analysis) -> None:
    """Forget each response whose request the `openai` package retried, and any program that starts in it."""
    attempts_by_request: defaultdict[object, list[ExchangeRecord]] = defaultdict(list)
    for record in analysis.exchanges:
        attempts_by_request[record.request_key].append(record)

    lost: set[ExchangeRecord] = set()
    for request_key, attempts in attempts_by_request.items():
        if request_key is not None and len(attempts) > 1:
            lost.update(_lost_among(attempts))
    for record in lost:
        record.response = None
    analysis.programs = [program for program in analysis.programs if program.start not in lost]


def _lost_among(attempts: list[ExchangeRecord]) -> list[ExchangeRecord]:
    """Return the attempts at one request that a retry replaced.

    Several runs may have sent that request. So one retry accounts for only one attempt with each lower `retry_count`.
    """
    totals = Counter(attempt.retry_count for attempt in attempts)
    last_retry = max((attempt.position for attempt in attempts if attempt.retry_count), default=0)

    def likeliest_first(attempt: ExchangeRecord) -> tuple[bool, bool, int]:
        """A failure comes first, and then the nearest attempt before the retry. A slow one may be recorded after it."""
        return attempt.is_accepted, attempt.position > last_retry, abs(attempt.position - last_retry)

    # A response that a later request continues did arrive.
    candidates: defaultdict[int, list[ExchangeRecord]] = defaultdict(list)
    for attempt in sorted(attempts, key=likeliest_first):
        if not attempt.is_continued:
            candidates[attempt.retry_count].append(attempt)

    lost = []
    runs_that_retried = 0  # those that reached a higher count than the current one
    for retry_count in sorted(totals, reverse=True):
        lost += candidates[retry_count][:runs_that_retried]
        runs_that_retried = max(runs_that_retried, totals[retry_count])
    return lost
