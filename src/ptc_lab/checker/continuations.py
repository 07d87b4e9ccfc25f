"""Find the requests that continue a waiting program, but quote none of its ids.

The analysis links a request to an earlier response by the ids in it. Some clients lose every id: they give each call an
id of their own, or retell the tool outputs as text. Such a request looks like the start of a new conversation, and the
program looks abandoned. This module links the two by their content.

This can be done only after the whole transcript is read. Until then, a request with the right ids may still come.
"""

import re
from collections import deque
from typing import NamedTuple

from ..contract import RULES, Violation
from ..contract.losses import MissingItem
from ..wire.kinds import final_messages, has_program, owning_program_id
from .analysis import Analysis
from .records import ExchangeRecord, ProgramRecord

MAX_ABANDONED_PROGRAMS = 64
"""A request is compared with this many of the latest programs that nothing continues. An older one is missed."""

_ProgramsById = dict[str, ProgramRecord]


class _AbandonedProgram(NamedTuple):
    """A program that waits for tool outputs at a response which no request continues."""

    program: ProgramRecord
    pause: ExchangeRecord


def link_continuations(analysis: Analysis) -> None:
    """Link each request that has none of a waiting program's ids to that program, and record the loss."""
    unfinished = {program.call_id: program for program in analysis.programs if program.end is None}
    if not unfinished:
        return

    candidates: deque[_AbandonedProgram] = deque(maxlen=MAX_ABANDONED_PROGRAMS)
    merged_into: dict[int, int] = {}  # from a conversation that only looked new, to the one that it continues
    for record in analysis.exchanges:
        abandoned = _find_continued_program(record, candidates, unfinished)
        if abandoned is not None:
            candidates.remove(abandoned)
            merged_into[record.conversation] = abandoned.pause.conversation
            _link(record, abandoned)
        record.conversation = merged_into.get(record.conversation, record.conversation)

        if not record.is_continued:
            program = _waiting_program(record, unfinished)
            if program is not None:
                candidates.append(_AbandonedProgram(program, pause=record))


def _find_continued_program(
    record: ExchangeRecord, candidates: deque[_AbandonedProgram], unfinished: _ProgramsById
) -> _AbandonedProgram | None:
    """Return the latest of the abandoned programs that the request continues, if there is one."""
    if not record.unmatched_calls and not has_program(record.output):
        return None  # nothing suggests that a program was lost
    if record.parent and _waiting_program(record.parent, unfinished):
        return None  # its ids already link it to a waiting program
    for abandoned in reversed(candidates):
        if _continues(record, abandoned, unfinished):
            return abandoned
    return None


def _waiting_program(record: ExchangeRecord, unfinished: _ProgramsById) -> ProgramRecord | None:
    """Return the last of the unfinished programs that has an item in the exchange's response."""
    for item in reversed(record.output):
        call_id = owning_program_id(item)
        if call_id in unfinished:
            return unfinished[call_id]
    return None


def _continues(record: ExchangeRecord, abandoned: _AbandonedProgram, unfinished: _ProgramsById) -> bool:
    """Tell whether the content of an exchange shows that it continues an abandoned program."""
    program, pause = abandoned
    if record.source.file != pause.source.file and not record.source.loose:
        return False
    if record.parent and record.parent.conversation != pause.conversation:
        return False
    if record.end_user and pause.end_user and record.end_user != pause.end_user:
        return False
    if record.started_at is not None and pause.ended_at is not None and record.started_at < pause.ended_at:
        return False  # it was sent before that response had come

    # The request holds a call that the program made, under an id that the client chose.
    if set(pause.calls()).intersection(record.unmatched_calls):
        return True
    if not has_program(record.output):
        return False
    if _follows_final_message(record, since=pause):
        return False  # a retry has finished that turn since, so this is the user's next one
    if _retells_task(record, program.start):
        return True

    if record.task and record.task != program.start.task:
        return False  # another user's program may well begin with the same call

    # Here the request has the same user message, or none. It is a restart only if its new program repeats a call of the
    # old one, and is abandoned too. If the client resumes the new program, this is a new run after a crash.
    if record.is_continued or _waiting_program(record, unfinished) is None:
        return False
    return not set(record.calls()).isdisjoint(program.start.calls())


def _follows_final_message(record: ExchangeRecord, *, since: ExchangeRecord) -> bool:
    """Tell whether an exchange's conversation has had a final message after the exchange `since`."""
    earlier = record.parent
    while earlier is not None and earlier.position > since.position:
        if final_messages(earlier.output):
            return True
        earlier = earlier.parent
    return False


def _retells_task(record: ExchangeRecord, start: ExchangeRecord) -> bool:
    """Tell whether a request holds the task that `start` had, together with other text, such as a tool's result."""
    if not start.task or set(record.unmatched_texts) <= set(start.unmatched_texts):
        return False
    # "Refund ticket 10" does not hold the task "Refund ticket 1". A language without spaces has no such boundary.
    whole_task = rf"(?<![A-Za-z0-9]){re.escape(start.task)}(?![A-Za-z0-9])"
    return any(start.task in text and re.search(whole_task, text) for text in record.unmatched_texts)


def _link(record: ExchangeRecord, abandoned: _AbandonedProgram) -> None:
    """Make the exchange a continuation of the abandoned program, and record that its request lost that program."""
    program, pause = abandoned
    record.parent = pause
    pause.is_continued = True
    if program.start.task:
        record.task = program.start.task

    if not record.dropped_programs:  # otherwise a rule has reported the loss already
        has_same_texts = record.unmatched_texts == program.start.unmatched_texts
        record.may_be_new_run = has_same_texts and not record.unmatched_calls
        loss = MissingItem(
            item={"type": "program", "call_id": program.call_id},
            index=0,
            program_id=program.call_id,
            response=program.start.response,
        )
        record.violations.insert(0, Violation(RULES["program-and-caller-dropped"], loss))
        record.error_labels.insert(0, loss.summary)
    record.dropped_programs.add(program.call_id)
