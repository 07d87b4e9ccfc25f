"""MCP calls run on the endpoint, during a request. So a failed request cannot simply be sent again.

The endpoint runs such a call each time its approval arrives, and may run one that needs no approval each time it is
asked. The results that have arrived are therefore kept, and an approval whose result has not is left to the user.
"""

from dataclasses import dataclass

import httpx2
import openai

from ..wire.json_values import Json
from ..wire.kinds import owning_program
from ..wire.stream import Reader
from .endpoints import ChosenEndpoint
from .state import State

_FROM_THE_START: Json = {"items_on_server": 0, "last_response_id": None}
"""Makes the next request carry the whole history. The last stored response knows nothing of the results."""


def unsent_mcp_decisions(state: State) -> dict[int, Json]:
    """Return the user's approvals and denials of MCP calls that have not been sent yet, by the call's index."""
    return {index: output for index, output in state.outputs.items() if output.get("type") == "mcp_approval_response"}


def approved_mcp_calls(state: State) -> list[int]:
    """Return the index of each call that will run once the decisions are sent."""
    finished = [item.get("approval_request_id") for item in state.mcp_results]
    return [
        index
        for index, decision in unsent_mcp_decisions(state).items()
        if decision.get("approve") and decision.get("approval_request_id") not in finished
    ]


def has_open_approval(items: list[Json]) -> bool:
    """Tell whether a request's items approve a call whose result is not among them."""
    finished = [item.get("approval_request_id") for item in items if item.get("type") == "mcp_call"]
    approvals = [item for item in items if item.get("type") == "mcp_approval_response" and item.get("approve")]
    return any(approval.get("approval_request_id") not in finished for approval in approvals)


def server_labels(tools: list[Json]) -> list[str]:
    return [str(tool.get("server_label")) for tool in tools if tool.get("type") == "mcp"]


def needs_claim(state: State, tools: list[Json], *, is_first_request_of_resume: bool) -> bool:
    """Tell whether the next request could run MCP calls that another resume of the same state has run already."""
    if unsent_mcp_decisions(state):
        return True
    return is_first_request_of_resume and offers_calls_without_approval(tools)


def offers_calls_without_approval(tools: list[Json]) -> bool:
    return any(tool.get("type") == "mcp" and tool.get("require_approval") not in (None, "always") for tool in tools)


def check_approved_servers(state: State, tools: list[Json]) -> None:
    """Raise ValueError rather than use up an approval in a request that lacks the call's server."""
    for index in approved_mcp_calls(state):
        label = state.calls[index].get("server_label")
        if label in state.mcp_servers and label not in server_labels(tools):
            raise ValueError(f"tools: a call to the MCP server {label} is approved, but the server is not among them")


@dataclass
class RequestInFlight:
    """Follows a request until its response is taken in, so that the right state can be saved if that never happens."""

    claimed_state: State | None = None
    """If the request was claimed in the journal, this is the state before its outputs joined the history."""
    endpoint: ChosenEndpoint | None = None
    can_run_calls: bool = False
    reader: Reader | None = None
    response: object = None

    def state_after_failure(self, state_as_sent: State) -> State:
        """Keep the results that have arrived. Make each approved call that has none pending again."""
        results = self._results(state_as_sent)
        if results:  # the endpoint has answered in part, so only it can go on, and the first turn is over
            state_as_sent = state_as_sent.model_copy(update={"home": self.endpoint})
        before = self.claimed_state
        if before is None:
            return _with_results(state_as_sent, results) if results else state_as_sent

        attempts = before.mcp_attempts + 1  # this request's claim is used up, so the next one needs a new key
        with_results = before.model_copy(update={"mcp_results": before.mcp_results + results})
        if results and not approved_mcp_calls(with_results):
            return _with_results(state_as_sent, results).model_copy(update={"mcp_attempts": attempts})
        if results and not before.fields.get("conversation"):  # a conversation cannot be sent again from its start
            before = with_results.model_copy(update=_FROM_THE_START)

        unanswered = approved_mcp_calls(before)
        changes = {
            "outputs": {index: output for index, output in before.outputs.items() if index not in unanswered},
            "from_user": before.from_user.difference(unanswered),
            "pending": dict.fromkeys(unanswered, "approval"),
            "mcp_attempts": attempts,
            "usage": state_as_sent.usage,
        }
        return before.model_copy(update=changes)

    def may_have_run_calls(self, error: Exception) -> bool:
        """Tell whether the failed request may have run an MCP call. It has not if it was refused or never arrived."""
        was_refused = isinstance(error, openai.APIStatusError) and error.status_code < 500 and error.status_code != 408
        never_arrived = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
        if self.can_run_calls and not was_refused and not never_arrived:
            return True
        events = self.reader.events if self.reader else []
        announced = [event.get("item") for event in events if isinstance(event, dict)]
        items = [*self._items_received(), *announced]
        return any(isinstance(item, dict) and item.get("type") == "mcp_call" for item in items)

    def _results(self, state: State) -> list[Json]:
        """Return each `mcp_call` that has arrived with a result, and the reasoning that the API wants before it."""
        items = self._items_received()
        kept = []
        for index, item in enumerate(items):
            has_result = item.get("output") is not None or item.get("error") is not None
            if item.get("type") != "mcp_call" or not (has_result or item.get("status") == "completed"):
                continue
            if owning_program(item) not in (None, *state.waiting_programs):
                continue  # its program began in this response, and is lost with it
            if index and items[index - 1].get("type") == "reasoning":
                kept.append(items[index - 1])
            kept.append(item)
        return kept

    def _items_received(self) -> list[Json]:
        events = [event for event in self.reader.events if isinstance(event, dict)] if self.reader else []
        items = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
        response = self.response or (events[-1].get("response") if events else None)  # a failed one is in its event
        listed = response.get("output") if isinstance(response, dict) else None
        if isinstance(listed, list) and len(listed) >= len(items):
            items = listed
        return [item for item in items if isinstance(item, dict)]


def _with_results(state: State, results: list[Json]) -> State:
    """Add the results to the history, in such a way that the endpoint never takes the approvals for new ones."""
    history = state.history + results
    if state.fields.get("conversation"):
        return state.model_copy(update={"history": history, "items_on_server": len(history)})
    return state.model_copy(update={"history": history, **_FROM_THE_START})
