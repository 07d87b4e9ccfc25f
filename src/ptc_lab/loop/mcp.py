"""Decisions on MCP calls. The endpoint runs such a call each time its approval arrives, so each is sent only once."""

from dataclasses import dataclass

from ..wire.stream import Reader
from ..wire.values import Json
from .state import State


def unsent_mcp_decisions(state: State) -> dict[int, Json]:
    """Return the user's approvals and denials of MCP calls that have not been sent yet, by the call's index."""
    return {index: output for index, output in state.outputs.items() if output.get("type") == "mcp_approval_response"}


def approved_mcp_calls(state: State) -> list[int]:
    return [index for index, decision in unsent_mcp_decisions(state).items() if decision.get("approve")]


def server_labels(tools: list[Json]) -> list[str]:
    return [str(tool.get("server_label")) for tool in tools if tool.get("type") == "mcp"]


def check_approved_servers(state: State, tools: list[Json]) -> None:
    """Raise ValueError rather than use up an approval in a request that lacks the call's server."""
    for index in approved_mcp_calls(state):
        label = state.calls[index].get("server_label")
        if label in state.mcp_servers and label not in server_labels(tools):
            raise ValueError(f"tools: a call to the MCP server {label} is approved, but the server is not among them")


@dataclass
class DecisionsInFlight:
    """Follows the request that carries decisions, so that the right state can be saved if it does not succeed."""

    state_before: State
    """The state with the decisions still among its outputs."""
    reader: Reader | None = None
    response: object = None

    def state_after_failure(self, state_as_sent: State) -> State:
        """Keep the calls' results if they have all arrived. Otherwise only the user can find out what has run.

        The approvals share one request, which is either sent again or not. So they are all kept, or all pending again.
        """
        before = self.state_before
        approved = approved_mcp_calls(before)
        results = _finished_mcp_calls(self._items_received())
        answered_ids = [item.get("approval_request_id") for item in results]
        if approved and all(before.calls[index].get("id") in answered_ids for index in approved):
            return _with_results(state_as_sent, results)

        changes = {
            "outputs": {index: output for index, output in before.outputs.items() if index not in approved},
            "from_user": before.from_user.difference(approved),
            "pending": dict.fromkeys(approved, "approval"),
            "mcp_attempts": before.mcp_attempts + 1,
            "usage": state_as_sent.usage,
        }
        return before.model_copy(update=changes)

    def _items_received(self) -> list[Json]:
        items = []
        if isinstance(self.response, dict) and isinstance(self.response.get("output"), list):
            items = self.response["output"]
        elif self.reader:
            events = [event for event in self.reader.events if isinstance(event, dict)]
            items = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
        return [item for item in items if isinstance(item, dict)]


def _finished_mcp_calls(items: list[Json]) -> list[Json]:
    """Return each `mcp_call` that has a result, with the reasoning item that the API wants before it."""
    kept = []
    for index, item in enumerate(items):
        has_result = item.get("output") is not None or item.get("error") is not None
        if item.get("type") == "mcp_call" and has_result:
            if index and items[index - 1].get("type") == "reasoning":
                kept.append(items[index - 1])
            kept.append(item)
    return kept


def _with_results(state: State, results: list[Json]) -> State:
    """Add the results to the history, in such a way that the endpoint never takes the approvals for new ones."""
    history = state.history + results
    if state.fields.get("conversation"):
        return state.model_copy(update={"history": history, "items_on_server": len(history)})
    # The last stored response still awaits the approvals. So do not continue from it, but send the whole history.
    return state.model_copy(update={"history": history, "items_on_server": 0, "last_response_id": None})
