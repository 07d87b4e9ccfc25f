"""Decides which runs to restore, and when to refuse. This module enforces rule 5.

A finished turn is restored if that can be done with certainty, and is otherwise left as the agent sent it. The
current turn must be restored, or the request refused. Without its program, the model would run the tools again.
"""

from dataclasses import dataclass, field
from enum import Enum, auto

from ..wire.json_values import Json
from ..wire.kinds import answered_call_id, calling_program_id, owning_program_id, pending_call_id, pending_items
from ..wire.tools import allows_caller
from . import errors
from .abandoned import is_confirmation
from .enable_ptc import RequestTools
from .errors import RepairError
from .history import History
from .identity import main_id
from .records import program_ids
from .runs import Matches, Run, Step


@dataclass
class Plan:
    """What to do with one request."""

    finished_runs: list[Run] = field(default_factory=list)
    """The runs to restore in finished turns. If the endpoint rejects them, they can be left out."""
    current_runs: list[Run] = field(default_factory=list)
    """The runs to restore in the current turn."""
    waiting_run: Run | None = None
    """The run that the request resumes."""
    error_if_not_direct: RepairError | None = None
    """Set if the current turn has a call that memory does not know. The agent gets this error if the endpoint's
    reply suggests that a program made that call."""
    unknown_earlier_calls: list[Json] = field(default_factory=list)
    """Calls that memory does not know, with no final message after them. A program that repeats one is refused."""
    abandoned_runs: list[Run] = field(default_factory=list)
    """The conversation went on after these runs, but nothing shows that the agent saw them end. See `abandoned.py`."""


class _Origin(Enum):
    """Who made a call that memory does not know."""

    NO_PROGRAM = auto()
    """The model made it directly, or the agent made it up."""
    KEPT_PROGRAM = auto()
    """A program made it, and the agent has kept that program."""
    UNSURE = auto()
    FORGOTTEN_PROGRAM = auto()


def make_plan(history: History, matches: Matches, tools: RequestTools) -> Plan:
    """Plan the repair of a request. Raise RepairError if its current turn cannot be restored with certainty.

    A call that may just as well be direct is sent on. `restarts.py` then checks the response.
    """
    plan = Plan()
    for run in matches.runs:
        obstacle = _obstacle(run, history)
        if _may_be_abandoned(run, history):
            plan.abandoned_runs.append(run)
        if _is_finished(run, history, tools):
            if obstacle is None and _should_restore_finished(run, history):
                plan.finished_runs.append(run)
        elif obstacle is None:
            plan.current_runs.append(run)
        else:
            raise obstacle

    programs_sent = set(history.programs)  # the programs that the repaired request will hold
    for run in plan.current_runs:
        programs_sent |= run.started_programs
    _refuse_ambiguous_items(history, matches, programs_sent)

    unknown_outputs = _unknown_outputs(history, matches, tools)
    outputs_for_programs = []
    for index in unknown_outputs:
        call_id = str(answered_call_id(history.items[index]))
        origin = _origin_of_call(index, history, plan, programs_sent=programs_sent, tools=tools)
        may_be_compacted = history.last_compaction is not None  # then that item may stand for the program
        if origin is _Origin.FORGOTTEN_PROGRAM and not may_be_compacted:
            raise _error_for_unknown_call(call_id, matches)
        if origin in (_Origin.FORGOTTEN_PROGRAM, _Origin.UNSURE):
            plan.error_if_not_direct = _error_for_unknown_call(call_id, matches)
        if origin is not _Origin.NO_PROGRAM:
            outputs_for_programs.append(index)

    plan.unknown_earlier_calls = _unknown_earlier_calls(history, matches, tools)

    if plan.current_runs:
        last_run = plan.current_runs[-1]
        is_last_in_history = all(index < last_run.last_index for index in outputs_for_programs)
        if last_run.waiting_programs and is_last_in_history:
            plan.waiting_run = last_run
    return plan


def _error_for_unknown_call(call_id: str, matches: Matches) -> RepairError:
    return errors.edited_call(call_id) if call_id in matches.edited_call_ids else errors.forgotten_program(call_id)


def _is_finished(run: Run, history: History, tools: RequestTools) -> bool:
    """Tell whether a run is over, so that it can be left as the agent sent it."""
    if run.last_index < history.current_turn_start or run.history_has_moved_on:
        return True
    return not run.waiting_programs and not tools.ptc_is_enabled  # as after a handoff to an agent with other tools


def _may_be_abandoned(run: Run, history: History) -> bool:
    """Tell whether the conversation has gone on, though the agent never saw a run's program end."""
    if not run.waiting_programs or run.agent_received_an_ending:
        return False
    return run.history_has_moved_on or history.has_user_message_after(run.last_index)


def _should_restore_finished(run: Run, history: History) -> bool:
    """Tell whether to restore a run that lies in a finished turn."""
    if run.waiting_programs:
        # We do not restore a program without its ending, since the endpoint would think that it still waits. The
        # exception is a program that is stored on the endpoint, whose outputs need their `caller`.
        return run.steps[-1].on_server
    was_compacted = history.last_compaction is not None and run.first_index < history.last_compaction
    return not was_compacted


def _obstacle(run: Run, history: History) -> RepairError | None:
    """Return the reason why a run cannot be restored with certainty, if there is one."""
    first_items = run.steps[0].record.items
    programs = program_ids(first_items)
    if run.has_sibling:
        return errors.mixed_branches(min(programs))

    known_programs = run.started_programs | history.programs
    start_may_be_elsewhere = history.continues_on_server or history.last_compaction is not None
    if not programs.issubset(known_programs) and not start_may_be_elsewhere:
        return errors.forgotten_program(str(main_id(first_items[-1]) or min(programs)))

    if call_id := _lost_call(run.steps[-1], history):
        is_edited = any(pending_call_id(item) == call_id for item in history.items[history.current_turn_start :])
        return errors.edited_call(call_id) if is_edited else errors.missing_output(call_id)
    return None


def _lost_call(step: Step, history: History) -> str | None:
    """Return the id of a call that a program waits for, and of which the history has neither call nor output."""
    if step.on_server:
        return None
    call_ids_in_history: set[str | None] = set(step.output_indexes)
    call_ids_in_history.update(pending_call_id(history.items[index]) for index in step.indexes)

    calls_by_version = [pending_items(version) for version in step.record.versions]
    for versions_of_call in zip(*calls_by_version, strict=False):
        call_ids = [pending_call_id(call) for call in versions_of_call]
        if calling_program_id(versions_of_call[0]) and call_ids_in_history.isdisjoint(call_ids):
            return call_ids[0]
    return None


def _refuse_ambiguous_items(history: History, matches: Matches, programs_sent: set[str]) -> None:
    for index in sorted(matches.ambiguous):
        item = history.items[index]
        needs_no_memory = owning_program_id(item) in programs_sent
        if index >= history.current_turn_start and not needs_no_memory:
            raise errors.ambiguous_item(main_id(item) or answered_call_id(item) or f"input[{index}]")


def _unknown_outputs(history: History, matches: Matches, tools: RequestTools) -> list[int]:
    """Return the indexes of the tool outputs that a program may wait for, and whose call memory does not know."""
    if matches.previous_response is not None and matches.previous_response.is_note:
        return []
    start = _start_of_unfinished_work(history, tools)
    indexes = range(start, len(history.items))
    return [index for index in indexes if index not in matches.known and answered_call_id(history.items[index])]


def _unknown_earlier_calls(history: History, matches: Matches, tools: RequestTools) -> list[Json]:
    """Return the calls of this turn that a forgotten program may have made before it ended.

    The model sees no trace of that program, so it may write it again. We stop checking once the model has written
    another program, or the user has allowed a repeat.
    """
    start = max([history.current_turn_start, *(run.last_index for run in matches.runs)])
    calls: list[Json] = []
    end = _start_of_unfinished_work(history, tools)
    for index in range(start, len(history.items)):
        item = history.items[index]
        if is_confirmation(item):
            calls = []
        elif index < end and index not in matches.known and pending_call_id(item) and not item.get("caller"):
            calls.append(item)
    return calls


def _start_of_unfinished_work(history: History, tools: RequestTools) -> int:
    """Return the index before which no program can be waiting.

    Some agents end a turn with a call to a tool such as `finish`, and never with a message. If programs cannot call
    that tool, the call must be the model's. The model makes no calls while a program waits, so every earlier program
    has ended.
    """
    user_has_written = False
    for index in reversed(range(history.current_turn_start, len(history.items))):
        item = history.items[index]
        if item.get("role") == "user":
            user_has_written = True
        elif user_has_written and pending_call_id(item):
            tool = tools.definition_for(item)
            if tool is not None and not allows_caller(tool, "programmatic"):
                return index + 1
    return history.current_turn_start


def _origin_of_call(
    output_index: int, history: History, plan: Plan, *, programs_sent: set[str], tools: RequestTools
) -> _Origin:
    """Judge, from the request alone, who made the call that a tool output answers."""
    call_index = history.call_of_output.get(output_index)
    call = {} if call_index is None else history.items[call_index]

    if program := calling_program_id(call) or calling_program_id(history.items[output_index]):
        has_its_program = program in programs_sent or history.continues_on_server
        return _Origin.KEPT_PROGRAM if has_its_program else _Origin.FORGOTTEN_PROGRAM
    if not tools.ptc_is_enabled or call.get("caller") == {"type": "direct"}:
        return _Origin.NO_PROGRAM
    if not call:
        return _Origin.UNSURE  # the endpoint holds the call, so we cannot see which tool it names

    tool = tools.definition_for(call)
    if tool is None or not allows_caller(tool, "programmatic"):
        return _Origin.NO_PROGRAM
    # In recorded API traffic, only a program's calls are still "in_progress" in a finished response.
    cannot_be_direct = not allows_caller(tool, "direct") or call.get("status") == "in_progress"
    if cannot_be_direct or _follows_a_waiting_program(output_index, history, plan):
        return _Origin.FORGOTTEN_PROGRAM
    return _Origin.UNSURE


def _follows_a_waiting_program(index: int, history: History, plan: Plan) -> bool:
    """Tell whether a program that started before an index still waits. A call there must then be that program's."""
    if not plan.current_runs:
        return history.shows_waiting_program
    return any(run.waiting_programs and run.first_index < index for run in plan.current_runs)
