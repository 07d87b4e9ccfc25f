"""Decisions on MCP calls. The endpoint runs such a call each time its approval arrives, so each is sent only once."""

from ..wire.values import Json
from .state import State


def unsent_mcp_decisions(state: State) -> dict[int, Json]:
    """Return the user's approvals and denials of MCP calls that have not been sent yet, by the call's index."""
    return {index: output for index, output in state.outputs.items() if output.get("type") == "mcp_approval_response"}


def with_approved_calls_pending_again(state: State) -> State:
    """Return the state to hand out if the request with the decisions fails.

    The approved calls may or may not have run by then. Only the user can find out, so they have to decide again.
    """
    approved = [index for index, decision in unsent_mcp_decisions(state).items() if decision.get("approve")]
    changes = {
        "outputs": {index: output for index, output in state.outputs.items() if index not in approved},
        "from_user": state.from_user.difference(approved),
        "pending": dict.fromkeys(approved, "approval"),
        "mcp_attempts": state.mcp_attempts + 1,
    }
    return state.model_copy(update=changes)


def results_of_approved_calls(pending_again: State, response: object) -> list[Json]:
    """Return a response's `mcp_call` for each of the approved calls. Return none unless all of them have ended."""
    output = response.get("output") if isinstance(response, dict) else None
    ended = {}
    for item in output if isinstance(output, list) else []:
        if not isinstance(item, dict) or item.get("type") != "mcp_call":
            continue
        if item.get("output") is not None or item.get("error") is not None:
            ended[str(item.get("approval_request_id"))] = item

    approved_ids = [str(pending_again.calls[index].get("id")) for index in sorted(pending_again.pending)]
    if not all(request_id in ended for request_id in approved_ids):
        return []
    return [ended[request_id] for request_id in approved_ids]
