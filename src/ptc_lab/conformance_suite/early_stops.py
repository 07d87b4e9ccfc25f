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
from ..wire.json_values import Json
from ..wire.kinds import pending_items, text_of
from . import advice
from .conversations import Conversations, prompt_in, without_times
from .traffic import input_of, output_of, response_items, user_texts_after_last_output
from .verdict import CaseFailure


def hidden_early_stop(
    exchanges: list[Exchange], conversations: Conversations, *, expected_tasks: int | None
) -> CaseFailure | None:
    """Return a failure if the agent stopped early, or may have. `expected_tasks` is None if no case ran before."""
    pairs = list(_pairs_within_a_task(exchanges, conversations))
    for earlier, later, number in pairs:
        if _looks_like_end_of_turn(earlier) and _looks_like_another_job(earlier, later):
            cause = (
                f"request {number} got the model's final message, but it may belong to another job, such as writing "
                "a title. If so, the agent had stopped early and its user got no answer"
            )
            return CaseFailure("unclear", cause, advice.SAME_REQUEST_UNTIL_ANSWER)

    numbers = [number for earlier, later, number in pairs if _adds_user_message(earlier, later)]
    if not numbers:
        return None
    early_message = f"request {numbers[0]} adds a user message before the model's final message"
    if expected_tasks is None:
        cause = f"{early_message}. The test cannot tell whether the agent wrote that message, or had stopped early"
        return CaseFailure("unclear", cause, advice.COMPARE_WITH_CASE_ONE)
    tasks = len(conversations.tasks)
    if tasks < expected_tasks:
        cause = (
            f"the agent stopped before the model's final message, and request {numbers[0]} began the user's next "
            f"turn. So only {tasks} of its {expected_tasks} turns got a program"
        )
        return CaseFailure("unfinished", cause, advice.EARLY_STOP)
    return None


def _pairs_within_a_task(
    exchanges: list[Exchange], conversations: Conversations
) -> Iterator[tuple[Exchange, Exchange, int]]:
    """Yield consecutive exchanges, with the later one's number.

    Skip a pair if either response starts a program or the earlier one has a message, since a turn begins there.
    """
    for conversation in conversations.all():
        for earlier_index, index in pairwise(conversation.exchange_indexes):
            earlier, later = exchanges[earlier_index], exchanges[index]
            if not response_items("program", earlier, later) and not response_items("message", earlier):
                yield earlier, later, index + 1


def _looks_like_end_of_turn(exchange: Exchange) -> bool:
    """Tell whether a response ends a program and has no call to run. Many agents stop there."""
    return bool(response_items("program_output", exchange)) and not pending_items(output_of(exchange))


def _looks_like_another_job(earlier: Exchange, later: Exchange) -> bool:
    """Tell whether two requests differ in several ways. An agent may well change one thing within a turn."""
    before, after = earlier["request"] or {}, later["request"] or {}
    differences = [
        _adds_user_message(earlier, later),
        _instructions_in(before) != _instructions_in(after),
        before.get("model") != after.get("model"),
        bool(before.get("tools")) and not after.get("tools"),
    ]
    return sum(differences) >= 2


def _instructions_in(request: Json) -> list[object]:
    """Return what a request tells the model to do, in its own fields or in system and developer messages."""
    messages = [item for item in input_of(request) if item.get("role") in ("system", "developer")]
    return [prompt_in(request), {without_times(text_of(message.get("content"))) for message in messages}]


def _adds_user_message(earlier: Exchange, later: Exchange) -> bool:
    """Tell whether the later request has a new user message. A reminder that both requests have is not new."""
    return bool(_new_user_texts(later) - _new_user_texts(earlier))


def _new_user_texts(exchange: Exchange) -> Counter[str]:
    return Counter(without_times(text) for text in user_texts_after_last_output(exchange["request"] or {}))
