"""Keeps a new program from repeating the calls of an abandoned one.

A program is abandoned if the user writes again while it waits, and the endpoint does not resume it. That happens when
the agent has added an assistant message of its own, as some do at their iteration limit. If the user says "Continue",
the model may write the same program again, and its tools would run twice. So we refuse such a response, until one of
two things has happened:

- The model has given a final message since. We then assume that the user's next message is a new task.
- The user has sent `errors.CONFIRMATION` as a message of its own. Any other message proves nothing, because many agents
  answer an error with an automatic "Try again" in the user's role.
"""

from ..wire.json_values import Json
from ..wire.kinds import calling_program_id, final_messages, may_end_turn, pending_items, text_of
from . import errors
from .history import History
from .identity import name_and_arguments, traits_of_all
from .memory import Memory
from .records import program_ids, record_key
from .runs import Run


def refuse_repeated_calls(
    output: list[Json], abandoned_run: Run, *, all_runs: list[Run], history: History, memory: Memory
) -> None:
    """Raise RepairError if a program in a response makes a call that the abandoned one's turn has made already."""
    if abandoned_run.waiting_programs & program_ids(output):
        return  # the endpoint has resumed it after all
    if not program_ids(output):
        return
    earlier_calls: list[Json] = []
    for run in all_runs:
        if run is abandoned_run or _is_earlier_in_turn(run, abandoned_run, history):
            earlier_calls += _calls_before(run, memory) + run.calls_sent
    already_made = {name_and_arguments(call) for call in earlier_calls}
    for call in pending_items(output):
        is_repeat = calling_program_id(call) and name_and_arguments(call) in already_made
        if is_repeat and not _may_be_repeated(abandoned_run, history, memory):
            raise errors.abandoned_call_repeated(str(earlier.get("name")) for earlier in earlier_calls)


def save_final_message(output: list[Json], run: Run, memory: Memory) -> None:
    """If a response has a final message, save that the model gave it after this run, which ended or was abandoned.

    A later history cannot show this by itself, since agents write assistant messages too.
    """
    if messages := final_messages(output):
        memory.save_final_message(run.steps[0].record, traits_of_all(messages))


def _is_earlier_in_turn(run: Run, later_run: Run, history: History) -> bool:
    """Tell whether a run came before another for the same task. A model that starts over repeats both."""
    if run.last_index >= later_run.first_index:
        return False
    between = history.items[run.last_index : later_run.first_index]
    return not any(item.get("role") == "user" or may_end_turn(item) for item in between)


def _calls_before(run: Run, memory: Memory) -> list[Json]:
    """Return the calls of the program's earlier pauses. With `previous_response_id`, a run has only the last pause."""
    calls: list[Json] = []
    record = run.steps[0].record
    while record.parent_id and (parents := memory.find(record_key(record.parent_id))):
        record = parents[0]
        calls = [*record.calls.values(), *calls]
    return calls


def _may_be_repeated(abandoned_run: Run, history: History, memory: Memory) -> bool:
    later_items = history.items[abandoned_run.last_index + 1 :]
    if any(is_confirmation(item) for item in later_items):
        return True
    return memory.has_final_message(abandoned_run.steps[0].record, traits_of_all(later_items))


def is_confirmation(item: Json) -> bool:
    """Only the whole message counts, so that an agent does not confirm by quoting our error."""
    text = text_of(item.get("content"))
    return item.get("role") == "user" and text.strip(" \t\r\n.!\"'").lower() == errors.CONFIRMATION
