"""Decides which runs to restore, and when to refuse. This is where rule 5 is kept.

A finished turn is restored if that can be done with certainty, and is otherwise left as the client sent it. The
current turn cannot be left: without its program, the model would start over and run the tools again.
"""

from dataclasses import dataclass, field

from ..wire.kinds import answered_call_id, awaiting, calling_program, owning_program, pending_call_id
from ..wire.tools import allows
from . import errors
from .enable_ptc import RequestTools
from .errors import RepairError
from .history import History
from .identity import main_id
from .matching import Matches, Run
from .records import program_ids


@dataclass
class Plan:
    """What to do with one request."""

    finished_runs: list[Run] = field(default_factory=list)
    """The runs to restore in finished turns."""
    current_runs: list[Run] = field(default_factory=list)
    """The runs to restore in the current turn."""
    waiting_run: Run | None = None
    """The run that the request resumes."""
    doubtful_call: str | None = None
    """A call of the current turn that memory does not know. It may be a direct call, or a forgotten program's."""


def make_plan(history: History, matches: Matches, tools: RequestTools) -> Plan:
    """Plan the repair of a request. Raise RepairError if its current turn cannot be restored with certainty."""
    plan = Plan()
    kept_programs = program_ids(item for item in history.items if item.get("type") == "program")
    for run in matches.runs:
        obstacle = _obstacle(run, kept_programs, history)
        if run.last_index >= history.current_turn_start:
            if obstacle is not None:
                raise obstacle
            plan.current_runs.append(run)
        elif obstacle is None and not run.waiting_programs and run.first_index >= history.last_compaction:
            plan.finished_runs.append(run)

    unknown_outputs = _unknown_outputs(history, matches)
    programs = kept_programs.union(*(_started_programs(run) for run in plan.current_runs))
    _refuse_ambiguous_items(history, matches, programs)
    for index in unknown_outputs:
        if _may_answer_a_forgotten_program(index, history, plan, programs=programs, tools=tools):
            plan.doubtful_call = answered_call_id(history.items[index])

    if plan.current_runs:
        last_run = plan.current_runs[-1]
        is_last_in_history = all(index < last_run.last_index for index in unknown_outputs)
        if last_run.waiting_programs and is_last_in_history:
            plan.waiting_run = last_run
    return plan


def _obstacle(run: Run, kept_programs: set[str], history: History) -> RepairError | None:
    """Return the reason why a run cannot be restored with certainty, if there is one."""
    first_step, last_step = run.steps[0], run.steps[-1]
    programs = program_ids(first_step.record.output)
    if run.has_sibling:
        return errors.mixed_branches(min(programs))

    has_its_start = programs <= _started_programs(run) | kept_programs
    start_may_be_elsewhere = history.continues_on_server or history.last_compaction >= 0
    if not has_its_start and not start_may_be_elsewhere:
        call_ids = [pending_call_id(call) for call in awaiting(first_step.record.output)]
        return errors.forgotten_program(next(filter(None, call_ids), min(programs)))

    if not last_step.on_server:
        return _missing_call(run, history)
    return None


def _missing_call(run: Run, history: History) -> RepairError | None:
    """Refuse a run if the history has no trace of a call that its program waits for. Nothing could answer that call."""
    last_step = run.steps[-1]
    shown = {pending_call_id(history.items[index]) for index in last_step.indexes} | last_step.outputs.keys()
    calls_by_version = [awaiting(version) for version in last_step.record.versions]
    for versions_of_call in zip(*calls_by_version, strict=False):
        call = versions_of_call[0]
        is_shown = any(pending_call_id(version) in shown for version in versions_of_call)
        if calling_program(call) and not is_shown:
            return errors.missing_output(str(pending_call_id(call)))
    return None


def _started_programs(run: Run) -> set[str]:
    started: set[str] = set()
    for step in run.steps:
        started |= program_ids(item for item in step.record.output if item.get("type") == "program")
    return started


def _refuse_ambiguous_items(history: History, matches: Matches, programs: set[str]) -> None:
    for index in sorted(matches.ambiguous):
        item = history.items[index]
        needs_no_memory = owning_program(item) in programs
        if index >= history.current_turn_start and not needs_no_memory:
            raise errors.ambiguous_item(main_id(item) or answered_call_id(item) or f"input[{index}]")


def _unknown_outputs(history: History, matches: Matches) -> list[int]:
    """Return the tool outputs of the current turn whose call memory does not know."""
    if matches.previous_response is not None and matches.previous_response.is_direct_calls_note:
        return []
    current_turn = range(history.current_turn_start, len(history.items))
    return [index for index in current_turn if index not in matches.known and answered_call_id(history.items[index])]


def _may_answer_a_forgotten_program(
    index: int, history: History, plan: Plan, *, programs: set[str], tools: RequestTools
) -> bool:
    """Tell whether an unknown tool output may answer a program's call. Raise RepairError where it surely does."""
    output = history.items[index]
    call = history.items[history.call_of_output[index]] if index in history.call_of_output else None
    program = calling_program(call or {}) or calling_program(output)

    if program:
        if program in programs or history.continues_on_server:
            return False  # the client kept the link itself
        is_sure = True
    elif call is None:
        return tools.has_hosted_tool  # the endpoint holds the call, so we cannot see which tool it names
    else:
        tool = tools.definition_for(call)
        if not tools.has_hosted_tool or tool is None or not allows(tool, "programmatic"):
            return False
        # In a finished response, only a program's calls are still "in_progress" (recorded).
        cannot_be_direct = not allows(tool, "direct") or call.get("status") == "in_progress"
        is_sure = cannot_be_direct or _follows_a_waiting_program(index, history, plan)

    if is_sure and history.last_compaction < 0:  # a compaction item may stand for the program
        raise errors.forgotten_program(str(answered_call_id(output)))
    return True


def _follows_a_waiting_program(index: int, history: History, plan: Plan) -> bool:
    """While a program waits the model does nothing, so a call that comes after it must be the program's."""
    if any(run.waiting_programs and run.first_index < index for run in plan.current_runs):
        return True
    return not plan.current_runs and history.shows_waiting_program
