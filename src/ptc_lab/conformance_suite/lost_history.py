"""Detect an agent that drops the user's question, or the previous turn's last response.

The stand-in still finishes, but a real model would answer wrongly or not at all.
"""

import re
from collections.abc import Callable

from ..transcript import Exchange
from ..wire.json_values import Json
from ..wire.kinds import may_end_turn, owning_program_id, text_of
from . import advice
from .conversations import has_whole_words, items_of_current_turn, without_times
from .traffic import (
    has_user_message,
    input_of,
    relies_on_server_state,
    response_items,
    unanswered_program_id,
    user_texts_after_last_output,
)
from .verdict import CaseFailure


def lost_question(exchanges: list[Exchange]) -> CaseFailure | None:
    """Return a failure if the agent sends a program back without a user message that its turn began with.

    The stand-in finishes without that message, but a model would have to answer a question that it cannot see. If
    another user message remains, we cannot tell which of the two is the question.
    """
    first_texts: dict[str, list[str]] = {}
    for number, exchange in enumerate(exchanges, start=1):
        request = exchange["request"] or {}
        items = input_of(request)
        began_with = first_texts.get(_program_of_current_turn(items) or "", [])
        if not relies_on_server_state(request) and _lacks_one_of(began_with, items):
            if not has_user_message(request):
                return CaseFailure("broken", f"request {number} sends the program back without the user's message")
            cause = f"request {number} lacks a user message that its turn began with. It may be the user's question"
            return CaseFailure("unclear", cause, advice.KEEP_USER_MESSAGES)
        for program in response_items("program", exchange):
            first_texts[program["call_id"]] = _user_texts_of_turn(items)
    return None


def _program_of_current_turn(items: list[Json]) -> str | None:
    program_ids = [owning_program_id(item) for item in items_of_current_turn({"input": items})]
    return next(filter(None, reversed(program_ids)), None)


def _lacks_one_of(first_texts: list[str], items: list[Json]) -> bool:
    """Tell whether a user message from the start of the turn is missing.

    A message that was only extended or shortened counts as present. Some agents put a new version of their context in
    each request. So a message may also be replaced by a new one that starts with the same word, as long as another of
    the first messages remains.
    """
    user_texts = _user_texts_of_turn(items)
    texts = user_texts + _texts_in(items, roles=("system", "developer"))  # a summary may quote the question
    changed_texts = [text for text in user_texts if text not in first_texts]
    lost = []
    for first in first_texts:
        is_quoted = any(has_whole_words(text, first) for text in texts)
        is_shortened = any(has_whole_words(first, text) for text in changed_texts)
        if not is_quoted and not is_shortened:
            lost.append(first)
    if len(lost) == len(first_texts):
        return bool(lost)
    new_texts = [text for text in user_texts if not any(_overlap(first, text) for first in first_texts)]
    return not _first_words(lost).issubset(_first_words(new_texts))


def _user_texts_of_turn(items: list[Json]) -> list[str]:
    """Return the user's messages of the last turn.

    We take an assistant message between the question and the program for added context, so it does not end the turn.
    """
    start = len(items)
    has_passed_question = False
    while start > 0 and not (has_passed_question and may_end_turn(items[start - 1])):
        start -= 1
        if items[start].get("role") == "user":
            has_passed_question = True
        elif items[start].get("type") == "program":
            has_passed_question = False  # a user message after the program is only a reminder
    return _texts_in(items[start:], roles=("user",))


def _first_words(texts: list[str]) -> set[str]:
    return {(re.findall(r"[^\W\d]+", text) or [""])[0] for text in texts}


def _overlap(one: str, other: str) -> bool:
    """Tell whether one text holds the other, as whole words."""
    return has_whole_words(one, other) or has_whole_words(other, one)


def _texts_in(items: list[Json], *, roles: tuple[str, ...]) -> list[str]:
    """Return the texts of some roles' messages. A message that has only an image or a file gets a placeholder."""
    contents = [item["content"] for item in items if item.get("role") in roles and item.get("content")]
    return [without_times(text_of(content)).strip() or "(no text)" for content in contents]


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
    """Return the number of the first request that asks a new question, but gets an old program's ending again.

    `program_of` says what counts as that ending. Dates and times are ignored, so that a retry is no new question.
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
