"""How one response changes a run's state."""

from collections.abc import Callable

from ..repair.identity import looks_random
from ..wire import responses
from ..wire.errors import RestartError
from ..wire.items import Item
from ..wire.json_values import Json
from ..wire.kinds import (
    ROOT_AGENT,
    agent_name,
    final_messages,
    only_resumes_program,
    owning_program_id,
    pending_call_id,
    text_of,
)
from ..wire.stream import Progress
from .calls import TOOL_CALLS, find_earlier_call, indexes_of_duplicates, items_awaiting_us
from .multi_agent import has_agents, root_answer
from .state import State


def state_after_response(
    state: State,
    *,
    items: list[Item],
    output: list[Json],
    to_input: Callable[[list[Item]], list[Json]],
    server_holds_history: bool,
    max_restarts: int,
) -> State:
    """Return a new state that includes a response. Raise RestartError if the model has started over.

    `output` holds the response's raw items. `items` and `to_input` come from the run's parser.
    """
    if not server_holds_history and (repeated_ids := _ids_delivered_before(output, state)):
        items = [item for item in items if getattr(item, "id", None) not in repeated_ids]
        output = [item for item in output if item.get("id") not in repeated_ids]

    awaited = items_awaiting_us(items, output)
    calls = responses.to_input(awaited)
    if duplicates := indexes_of_duplicates(calls):
        dropped = {id(awaited[index]) for index in duplicates}
        items = [item for item in items if id(item) not in dropped]
        calls = [call for index, call in enumerate(calls) if index not in duplicates]

    new = state.model_copy(update={"history": state.history + to_input(items), "calls": calls})
    _follow_programs(new, output, max_restarts=max_restarts)
    if only_resumes_program(output):
        new.resumes += 1
    else:
        new.turns += 1
    if not calls and (messages := _answer(output, new.history)):
        new.text = "\n".join(text_of(item.get("content")) or item.get("refusal") or "" for item in messages)
    if server_holds_history:
        new.items_on_server = len(new.history)
    return new


def progress_events(items: list[Item]) -> list[Progress]:
    """Return the events that `on_event` gets for a response that was not streamed."""
    events = []
    for item in items:
        call_id, name = getattr(item, "call_id", None), getattr(item, "name", None)
        events.append(Progress("item_done", call_id, name, item=item))
    return [*events, Progress("response_completed")]


def _answer(output: list[Json], history: list[Json]) -> list[Json]:
    """Return the messages that answer the user, given a response that leaves no call to answer."""
    if not has_agents(output):
        return final_messages(output)
    message = root_answer(output, history)
    return [message] if message else []


def _ids_delivered_before(output: list[Json], state: State) -> set[str]:
    """Return the ids of the items that arrive for the second time. The history must not hold them twice."""
    if not any(item.get("call_id") in state.earlier_calls for item in output):
        return set()
    ids = {item.get("id") for item in output} & {item.get("id") for item in state.history}
    for item in output:
        if pending_call_id(item) and not find_earlier_call(item, state):
            ids.discard(item.get("id"))  # a new call under an old id
    return {item_id for item_id in ids if isinstance(item_id, str) and looks_random(item_id)}


def _follow_programs(state: State, output: list[Json], *, max_restarts: int) -> None:
    """Update the waiting programs. A response that leaves them where they were and starts other work is a restart."""
    waiting = state.waiting_programs
    in_response = _programs_in(output)
    if abandoned := _abandoned_programs(state, output, in_response):
        if state.restarts >= max_restarts:
            raise RestartError(
                f"the model started over while the program {abandoned[-1]} was waiting, so none of the new "
                "calls ran. Something on the way drops the program item: check(error.transcript) says more"
            )
        state.restarts += 1
        waiting = [program for program in waiting if program not in abandoned]

    ended = {item.get("call_id") for item in output if item.get("type") == "program_output"}
    state.waiting_programs = [program for program in dict.fromkeys(waiting + in_response) if program not in ended]


def _abandoned_programs(state: State, output: list[Json], in_response: list[str]) -> list[str]:
    """Return the waiting programs of each agent that starts other work and moves none of them on."""
    if set(state.waiting_programs).issubset(in_response):
        return []
    owners = {item.get("call_id"): agent_name(item) for item in state.history if item.get("type") == "program"}
    working_agents = [agent_name(item) for item in output if owning_program_id(item) or item.get("type") in TOOL_CALLS]
    abandoned = []
    for agent in dict.fromkeys(working_agents):
        programs = [program for program in state.waiting_programs if owners.get(program, ROOT_AGENT) == agent]
        if set(programs).isdisjoint(in_response):
            abandoned += programs
    return abandoned


def _programs_in(output: list[Json]) -> list[str]:
    """Return the call_id of each program that has a part in a response, once and in order."""
    programs = [owning_program_id(item) for item in output]
    return [program for program in dict.fromkeys(programs) if program]
