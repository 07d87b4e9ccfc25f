"""Find the restarts: responses in which the model writes a new program, although the last one has not ended.

Each agent has its own programs. A subagent that starts one while another agent's program waits does not start over.
"""

from collections.abc import Iterable

from ..wire.kinds import agent_name, final_messages, has_program, owning_program_id
from .records import ExchangeRecord

_ProgramsByAgent = dict[str, set[str]]
"""From an agent's name to the call_ids of some of its programs."""


def find_restarts(records: Iterable[ExchangeRecord]) -> set[int]:
    """Return the position of each exchange whose response is a restart."""
    restarts = set()
    waiting_after: dict[ExchangeRecord | None, _ProgramsByAgent] = {}  # the programs that still wait
    for record in records:
        if record.response is None:
            continue
        ended = _ended_programs(record)
        still_waiting = _without(waiting_after.get(record.parent, {}), ended)
        if not final_messages(record.output):
            waiting_after[record] = still_waiting | _without(_programs_by_agent(record), ended)

        for item in record.output:
            if item.get("type") != "program":
                continue
            if still_waiting.get(agent_name(item)) or _dropped_program_before_final_message(record):
                restarts.add(record.position)
    return restarts


def _programs_by_agent(record: ExchangeRecord) -> _ProgramsByAgent:
    """Return the programs that have an item in the exchange's response."""
    programs: _ProgramsByAgent = {}
    for item in record.output:
        program_id = owning_program_id(item)
        if program_id:
            programs.setdefault(agent_name(item), set()).add(program_id)
    return programs


def _without(programs: _ProgramsByAgent, ended: set[str | None]) -> _ProgramsByAgent:
    return {agent: program_ids - ended for agent, program_ids in programs.items()}


def repeated_calls(restart: ExchangeRecord) -> list[str]:
    """Return the calls of a restart that were also made since the lost program started, each as `name(arguments)`."""
    earlier_calls: set[str] = set()
    earlier = restart.parent
    while earlier is not None:
        earlier_calls.update(earlier.calls())
        if has_program(earlier.output):
            break  # this is where the lost program started
        earlier = earlier.parent
    return [call for call in restart.calls() if call in earlier_calls]


def _ended_programs(record: ExchangeRecord) -> set[str | None]:
    """Return the call_id of each program that ends in the exchange's response."""
    return {item.get("call_id") for item in record.output if item.get("type") == "program_output"}


def _dropped_program_before_final_message(record: ExchangeRecord) -> bool:
    """Tell whether a request dropped a program of the response before it, and that response had no final message.

    That program may have ended. The model has not used its result yet, so it has to do the work again.
    """
    parent = record.parent
    if parent is None or parent.response is None:
        return False
    if record.dropped_programs.isdisjoint(parent.response.program_ids):
        return False
    return not final_messages(parent.output)
