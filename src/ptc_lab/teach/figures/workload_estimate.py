"""Lesson 10: estimate the tokens, money and time of a task, with direct calls and with a program.

An estimate is a list of the requests that the task needs. Their sizes and durations come from `published_runs`.
"""

from dataclasses import dataclass
from typing import NamedTuple

from . import published_runs as published
from .published_runs import Prices, RequestKind, Totals


@dataclass(frozen=True)
class Workload:
    """The shape of one task."""

    calls: int
    rounds: int
    """The length of the longest chain of calls in which each needs the result of the one before."""
    result_tokens: int
    prompt_tokens: int = published.PROMPT_TOKENS
    program_output_tokens: int = published.PROGRAM_OUTPUT_TOKENS


class Request(NamedTuple):
    """One estimated request."""

    kind: RequestKind
    seconds: float
    input_tokens: int = 0
    cached_tokens: int = 0
    """How many of the input tokens are read from the prompt cache."""
    output_tokens: int = 0


def direct_requests(workload: Workload) -> list[Request]:
    """Return a request for each round, and one for the final message. Each reads all the calls and results so far."""
    requests = []
    input_tokens = workload.prompt_tokens
    cached_tokens = 0
    for call_count in _calls_in_each_round(workload):
        # The model writes every call, so a response with very many takes longer than any that was measured.
        slowdown = max(1, call_count / published.CALLS_IN_A_LARGE_RESPONSE)
        output_tokens = call_count * published.CALL_TOKENS
        request = Request(
            published.DIRECT,
            seconds=published.DIRECT.median * slowdown,
            input_tokens=input_tokens,
            cached_tokens=cached_tokens,
            output_tokens=output_tokens,
        )
        requests.append(request)
        cached_tokens = _tokens_left_in_cache(input_tokens)
        input_tokens += output_tokens + call_count * workload.result_tokens
    requests.append(_final_request(published.DIRECT, input_tokens, cached_tokens))
    return requests


def program_requests(workload: Workload) -> list[Request]:
    """Return the requests of a run with a program. The model has a part in only the first and the last."""
    first_input = workload.prompt_tokens + published.PTC_OVERHEAD_TOKENS
    last_input = first_input + published.PROGRAM_TOKENS + workload.program_output_tokens
    write = Request(
        published.WRITE,
        seconds=published.WRITE.median,
        input_tokens=first_input,
        output_tokens=published.PROGRAM_TOKENS,
    )
    # The calls of the first round arrive with the program, so only the later rounds need a request of their own.
    resumes = [Request(published.RESUME, seconds=published.RESUME.median)] * (workload.rounds - 1)
    finish = _final_request(published.FINISH, last_input, _tokens_left_in_cache(first_input))
    return [write, *resumes, finish]


def add_up(requests: list[Request], prices: Prices) -> Totals:
    """Return what these requests take together."""
    return Totals(
        input_tokens=sum(request.input_tokens for request in requests),
        output_tokens=sum(request.output_tokens for request in requests),
        dollars=sum(_dollars(request, prices) for request in requests),
        seconds=sum(request.seconds for request in requests),
    )


def _calls_in_each_round(workload: Workload) -> list[int]:
    """Spread the calls over the rounds as evenly as possible."""
    size, remainder = divmod(workload.calls, workload.rounds)
    return [size] * (workload.rounds - remainder) + [size + 1] * remainder


def _final_request(kind: RequestKind, input_tokens: int, cached_tokens: int) -> Request:
    return Request(
        kind,
        seconds=kind.median,
        input_tokens=input_tokens,
        cached_tokens=cached_tokens,
        output_tokens=published.FINAL_MESSAGE_TOKENS,
    )


def _tokens_left_in_cache(input_tokens: int) -> int:
    """Return how much of a request's input the next request can read from the cache."""
    if input_tokens < published.SMALLEST_CACHED_INPUT:
        return 0
    return input_tokens


def _dollars(request: Request, prices: Prices) -> float:
    is_stored = _tokens_left_in_cache(request.input_tokens) > 0
    new_input_price = prices.cache_write if is_stored else prices.input
    new_input = (request.input_tokens - request.cached_tokens) * new_input_price
    cached_input = request.cached_tokens * prices.cached
    output = request.output_tokens * prices.output
    return (new_input + cached_input + output) / 1_000_000
