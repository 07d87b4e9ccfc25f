"""Find an early stop that the agent's next request has hidden.

Suppose that an agent stops before the model's final message, and its user then asks a second question. That request
finishes the first program, so the traffic ends well, although the second question never got a program of its own.

A correct agent that adds a message such as "Go on" sends the same traffic. So we compare with an earlier case: an agent
that has stopped early starts fewer tasks than it did there.

A request for another job, such as a title for the chat, can hide an early stop too. It gets the final message that the
agent did not wait for.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from ..transcript import Exchange
from ..wire.kinds import pending_items
from . import advice
from .conversations import Conversations, has_new_prompt, without_times
from .traffic import input_of, output_of, response_items, unanswered_program_id, user_texts_after_last_output
from .verdict import CaseFailure

_Pair = tuple[Exchange, Exchange, int]
"""Two consecutive exchanges of one task, and the number of the later one."""


def hidden_early_stop(
    exchanges: list[Exchange], conversations: Conversations, *, expected_tasks: int | None
) -> CaseFailure | None:
    """Return a failure if the agent stopped early, or may have. `expected_tasks` is None if no case ran before."""
    pairs = list(_pairs_within_a_task(exchanges, conversations))
    pairs = [pair for pair in pairs if not _is_side_request(pair, exchanges)]
    if expected_tasks is None:
        return _request_for_another_job(pairs) or _unexplained_user_message(pairs)
    missing_turn = _missing_turn(pairs, tasks=len(conversations.tasks), expected_tasks=expected_tasks)
    return missing_turn or _request_for_another_job(pairs)


def _missing_turn(pairs: list[_Pair], *, tasks: int, expected_tasks: int) -> CaseFailure | None:
    for earlier, later, number in pairs:
        if tasks < expected_tasks and _count_changes(earlier, later):
            cause = (
                f"the agent stopped before the model's final message, and request {number} began the next turn. "
                f"So only {tasks} of its {expected_tasks} turns got a program"
            )
            return CaseFailure("unfinished", cause, advice.EARLY_STOP)
    return None


def _request_for_another_job(pairs: list[_Pair]) -> CaseFailure | None:
    for earlier, later, number in pairs:
        # A correct agent often changes one thing during a turn, such as its tools. So we require two changes.
        if _looks_like_end_of_turn(earlier) and _count_changes(earlier, later) >= 2:
            cause = (
                f"request {number} got the model's final message, but it may belong to another job, such as writing "
                "a title. If so, the agent had stopped early and its user got no answer"
            )
            return CaseFailure("unclear", cause, advice.SAME_REQUEST_UNTIL_ANSWER)
    return None


def _unexplained_user_message(pairs: list[_Pair]) -> CaseFailure | None:
    for earlier, later, number in pairs:
        if _adds_user_message(earlier, later):
            cause = (
                f"request {number} adds a user message before the model's final message. The test cannot tell "
                "whether the agent wrote that message, or had stopped early"
            )
            return CaseFailure("unclear", cause, advice.COMPARE_WITH_CASE_ONE)
    return None


def _pairs_within_a_task(exchanges: list[Exchange], conversations: Conversations) -> Iterator[_Pair]:
    """Yield the consecutive exchanges of each conversation.

    Skip a pair if one of its responses starts a program. Also skip it if the earlier response has a message, because
    that ended the turn.
    """
    for conversation in conversations.all():
        for earlier_index, index in pairwise(conversation.exchange_indexes):
            earlier, later = exchanges[earlier_index], exchanges[index]
            if not response_items("program", earlier, later) and not response_items("message", earlier):
                yield earlier, later, index + 1


def _is_side_request(pair: _Pair, exchanges: list[Exchange]) -> bool:
    """Tell whether a pair's later request is only a side job, such as writing a status line.

    It is one if the agent later asks for the program's final message with its original settings.
    """
    earlier, _, number = pair
    endings = response_items("program_output", earlier)
    for exchange in exchanges[number:] if endings else ():
        program_id = unanswered_program_id(input_of(exchange["request"]))
        if program_id == endings[0]["call_id"] and not _count_changes(earlier, exchange):
            return True
    return False


def _looks_like_end_of_turn(exchange: Exchange) -> bool:
    """Tell whether a response ends a program and has no call to run. Many agents stop there."""
    return bool(response_items("program_output", exchange)) and not pending_items(output_of(exchange))


def _count_changes(earlier: Exchange, later: Exchange) -> int:
    """Count the signs that the later of two requests has another purpose than the earlier one."""
    before, after = earlier["request"] or {}, later["request"] or {}
    changes = [
        _adds_user_message(earlier, later),
        has_new_prompt(after, before),
        before.get("model") != after.get("model"),
        any(before.get(name) != after.get(name) for name in ("tools", "tool_choice", "text")),
    ]
    return sum(changes)


def _adds_user_message(earlier: Exchange, later: Exchange) -> bool:
    """Tell whether the later request has a new user message. A reminder that both requests have is not new."""
    return bool(_new_user_texts(later) - _new_user_texts(earlier))


def _new_user_texts(exchange: Exchange) -> Counter[str]:
    return Counter(without_times(text) for text in user_texts_after_last_output(exchange["request"] or {}))
