"""Find the responses that never reached the client, as after a timeout, so that their programs do not look abandoned.

A client that sends a request again may have lost the response, or may have dropped the program in it. The bodies are
the same either way. But the `openai` package numbers its own retries, and a transcript keeps that number.
"""

from .analysis import Analysis
from .records import ExchangeRecord


def discard_lost_responses(analysis: Analysis) -> None:
    """Forget each response whose request the `openai` package retried, and any program that starts in it."""
    lost: set[ExchangeRecord] = set()
    later_attempts = {record.retry for record in analysis.exchanges}
    for record in analysis.exchanges:
        if record not in later_attempts:
            lost |= _lost_among(_attempts_from(record))
    for record in lost:
        record.response = None
    analysis.programs = [program for program in analysis.programs if program.start not in lost]


def _attempts_from(first: ExchangeRecord) -> list[ExchangeRecord]:
    attempts = [first]
    while attempts[-1].retry is not None:
        attempts.append(attempts[-1].retry)
    return attempts


def _lost_among(attempts: list[ExchangeRecord]) -> set[ExchangeRecord]:
    """Return the attempts that a retry replaced. A response that a later request continues is never among them.

    The list may mix several runs that sent the same request. So we pair each retry with the nearest earlier attempt
    whose `retry_count` is one less. A slow attempt can be recorded after its retry, so a second pass goes backwards.
    """
    lost: set[ExchangeRecord] = set()
    paired_retries: set[ExchangeRecord] = set()
    for ordered in (attempts, attempts[::-1]):
        unused: dict[int, list[ExchangeRecord]] = {}  # by `retry_count`
        for record in ordered:
            if record not in paired_retries and (candidates := unused.get(record.retry_count - 1)):
                lost.add(candidates.pop())
                paired_retries.add(record)
            if not record.is_continued and record not in lost:
                unused.setdefault(record.retry_count, []).append(record)
    return lost
