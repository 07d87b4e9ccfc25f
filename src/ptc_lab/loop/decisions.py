"""What waits for the user in a paused run, and what their approvals and answers do to its state."""

from collections.abc import Collection, Mapping

from ..transcript.secrets import clean_error
from ..wire.items import Call
from ..wire.responses import parse_output
from .calls import keys_for_user
from .dispatch import Dispatcher, Job
from .options import json_copy
from .outcomes import Outcome
from .results import Pending
from .state import State


def pending_items(state: State) -> dict[int, Pending]:
    """Return what waits for the user, by its index among the state's calls."""
    keys = keys_for_user(state) if state.pending else []
    pending = {}
    for index, need in sorted(state.pending.items()):
        pending[index] = Pending(keys[index], need, json_copy(state.calls[index]))
    return pending


def apply_decisions(
    state: State, dispatcher: Dispatcher, *, approve: Mapping[str, bool], answers: Mapping[str, object]
) -> None:
    """Write the user's decisions into the state. Raise ValueError for a mistaken id or value."""
    pending = pending_items(state)
    for option, given, need in (("approve", approve, "approval"), ("answers", answers, "answer")):
        if not isinstance(given, Mapping):
            raise ValueError(f"{option}: expected a dict with a value for each call_id, not {type(given).__name__}")
        keys = [item.call_id for item in pending.values() if item.needs == need]
        if unknown := given.keys() - set(keys):
            raise ValueError(
                f"{option}[{min(unknown, key=str)!r}]: no such item waits for an {need}. These do: {keys}. "
                "If this state has had that decision already, leave it out"
            )

    for index, item in pending.items():
        if item.call_id in answers:
            state.from_user.add(index)
            state.outputs[index] = json_copy(dispatcher.output_from_user(item.item, answers[item.call_id]))
        elif item.call_id not in approve:
            continue
        elif not isinstance(decision := approve[item.call_id], bool):
            raise ValueError(f"approve[{item.call_id!r}]: expected True or False, not {decision!r}")
        elif item.type == "mcp_approval_request":
            state.from_user.add(index)
            state.outputs[index] = dispatcher.output_from_user(item.item, {"approve": decision})
        else:
            state.decisions[index] = decision
        del state.pending[index]


def interrupted_calls(state: State) -> dict[int, Call]:
    """Return the calls that were started and never ended. One in a lasting journal is left for that to answer."""
    interrupted = {}
    for index, where in state.started.items():
        if index not in state.outputs and where == "not in a lasting journal":
            (call,) = parse_output([state.calls[index]])
            if isinstance(call, Call):
                interrupted[index] = call
    return interrupted


def check_approved_calls(state: State, dispatcher: Dispatcher, secrets: Collection[str]) -> None:
    """Raise ValueError rather than use up an approval on a call that would not run, as after a change of its tool."""
    for index, is_approved in state.decisions.items():
        if not is_approved or index in state.outputs:
            continue
        (call,) = parse_output([state.calls[index]])
        prepared = dispatcher.prepare(index, call, is_approved=True)
        if not isinstance(prepared, Job):
            failure = prepared.failure if isinstance(prepared, Outcome) else None
            cause = clean_error(failure.message, secrets) if failure else "It has no function."
            name = state.calls[index].get("name")
            raise ValueError(f"tools: {name} is approved, but is not among them or no longer fits. {cause}")
