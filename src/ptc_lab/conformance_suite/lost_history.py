"""Find the losses that the stand-in survives, but that would give a real user a wrong answer or none."""

from collections.abc import Callable

from ..transcript import Exchange
from ..wire.json_values import Json
from ..wire.kinds import has_program
from . import advice
from .conversations import without_times
from .traffic import (
    has_user_message,
    input_of,
    relies_on_server_state,
    response_items,
    unanswered_program_id,
    user_texts_after_last_output,
)
from .verdict import CaseFailure


def lost_question(requests: list[Json]) -> CaseFailure | None:
    """Return a failure if the agent left the user's message out of a history.

    The stand-in finishes without that message, but a model would have to answer a question that it cannot see.
    """
    was_asked = False
    for number, request in enumerate(requests, start=1):
        if has_user_message(request):
            was_asked = True
        elif was_asked and has_program(input_of(request)) and not relies_on_server_state(request):
            return CaseFailure("broken", f"request {number} sends the program back without the user's message")
    return None


def lost_ending(exchanges: list[Exchange]) -> CaseFailure | None:
    """Return a failure if the agent asked a new question, but left out how the last turn ended.

    The stand-in then ends the old turn again, so the new one gets no program and tests nothing.
    """
    if number := _sent_again_for_new_question(exchanges, _program_ended_by):
        lacks = "the response that ended the program"
    elif number := _sent_again_for_new_question(exchanges, _program_answered_by):
        lacks = "the model's final message before it"
    else:
        return None
    return CaseFailure("broken", f"request {number} has a new user message, but lacks {lacks}", advice.LOST_ENDING)


def _sent_again_for_new_question(exchanges: list[Exchange], program_of: Callable[[Exchange], str | None]) -> int | None:
    """Return the number of the first exchange that ends or answers the same program again, for other user messages.

    Dates and times in the messages are ignored, so that a retry does not count.
    """
    first_questions: dict[str, list[str]] = {}
    for number, exchange in enumerate(exchanges, start=1):
        if program_id := program_of(exchange):
            questions = [without_times(text) for text in user_texts_after_last_output(exchange["request"] or {})]
            if questions != first_questions.setdefault(program_id, questions):
                return number
    return None


def _program_ended_by(exchange: Exchange) -> str | None:
    """Return the id of the program whose `program_output` is in the response."""
    endings = response_items("program_output", exchange)
    return endings[0]["call_id"] if endings else None


def _program_answered_by(exchange: Exchange) -> str | None:
    """Return the id of the program whose result the response's message reports."""
    if not response_items("message", exchange):
        return None
    return unanswered_program_id(input_of(exchange["request"]) + response_items("program_output", exchange))
