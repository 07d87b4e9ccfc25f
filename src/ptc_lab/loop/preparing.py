"""Decides what becomes of each call of the last response: it runs, it waits for the user, or it is answered at once."""

from collections.abc import Iterator

from ..wire import responses
from ..wire.items import Call, Item
from .calls import find_earlier_call
from .dispatch import Dispatcher, Job
from .finished_calls import outcome_of_repeat
from .outcomes import Outcome
from .results import Need
from .state import State


def prepare_open_calls(state: State, dispatcher: Dispatcher) -> Iterator[tuple[int, Job | Outcome | Need]]:
    """Yield the index of each call that has no output and is not pending yet, and what to do with it."""
    decided = state.outputs.keys() | state.pending.keys()
    indexes = [index for index in range(len(state.calls)) if index not in decided]
    parsed_calls = responses.parse_output([state.calls[index] for index in indexes])
    for index, call in zip(indexes, parsed_calls, strict=True):
        yield index, _prepare_call(index, call, state, dispatcher)


def _prepare_call(index: int, call: Item, state: State, dispatcher: Dispatcher) -> Job | Outcome | Need:
    earlier = find_earlier_call(state.calls[index], state)
    # An earlier MCP approval is never reused, because the endpoint would run the call again.
    if earlier and call.type != "mcp_approval_request":
        return outcome_of_repeat(call, earlier, state)
    decision = state.decisions.get(index)
    if decision is False and isinstance(call, Call):
        return dispatcher.prepare_denied(index, call)
    return dispatcher.prepare(index, call, is_approved=bool(decision))
