"""Find an early stop that the user's next message has hidden.

Suppose that an agent stops before the model's final message, and its user then asks a second question. That request
finishes the first program, so the traffic ends well, although the second question never got a program of its own.

A correct agent that adds a message such as "Go on" sends the same traffic. So we compare with an earlier case: an agent
that has stopped early starts fewer tasks than it did there.
"""

from itertools import pairwise

from ..transcript import Exchange
from . import advice
from .conversations import Conversations
from .traffic import response_items, user_texts_after_last_output
from .verdict import CaseFailure


def hidden_early_stop(
    exchanges: list[Exchange], conversations: Conversations, *, expected_tasks: int | None
) -> CaseFailure | None:
    """Return a failure if the agent stopped early, or may have. `expected_tasks` is None if no case ran before."""
    index = _first_early_message(exchanges, conversations)
    if index is None:
        return None
    early_message = f"request {index + 1} adds a user message before the model's final message"
    if expected_tasks is None:
        cause = f"{early_message}. The test cannot tell whether the agent wrote that message, or had stopped early"
        return CaseFailure("unclear", cause, advice.COMPARE_WITH_CASE_ONE)
    tasks = len(conversations.tasks)
    if tasks < expected_tasks:
        cause = (
            f"the agent stopped before the model's final message, and request {index + 1} began the user's next turn. "
            f"So only {tasks} of its {expected_tasks} turns got a program"
        )
        return CaseFailure("unfinished", cause, advice.EARLY_STOP)
    return None


def _first_early_message(exchanges: list[Exchange], conversations: Conversations) -> int | None:
    """Return the index of the first exchange whose request adds a user message in the middle of a task."""
    for conversation in conversations.all():
        for earlier_index, index in pairwise(conversation.exchange_indexes):
            earlier, later = exchanges[earlier_index], exchanges[index]
            if response_items("program", earlier, later) or response_items("message", earlier):
                continue  # one of the two requests began a turn, so it has a user message anyway
            # We count the messages, because some agents add a reminder to every request.
            if _count_new_user_messages(later) > _count_new_user_messages(earlier):
                return index
    return None


def _count_new_user_messages(exchange: Exchange) -> int:
    return len(user_texts_after_last_output(exchange["request"] or {}))
