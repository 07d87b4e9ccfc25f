"""Approvals of MCP calls. The endpoint runs such a call each time its approval arrives, so that is sent only once."""

from .state import State


def approved_mcp_calls(state: State) -> list[int]:
    """Return the index of each MCP call that the user has approved, and whose approval has not been sent yet."""
    return [
        index
        for index, output in sorted(state.outputs.items())
        if output.get("type") == "mcp_approval_response" and output.get("approve")
    ]


def with_mcp_calls_pending_again(state: State) -> State:
    """Return the state to hand out if the request with the approvals fails.

    The calls may or may not have run by then. Only the user can find out, so they have to decide again.
    """
    approved = approved_mcp_calls(state)
    changes = {
        "outputs": {index: output for index, output in state.outputs.items() if index not in approved},
        "from_user": state.from_user.difference(approved),
        "pending": dict.fromkeys(approved, "approval"),
        "mcp_attempts": state.mcp_attempts + 1,
    }
    return state.model_copy(update=changes)
