"""Keeps an MCP call from running twice when a request fails or a state is resumed twice.

We do not run an MCP call ourselves. The endpoint runs it, while it handles a request. We assume that it does so each
time it receives the call's approval, and that it may run a call that needs no approval during any request. So a failed
request cannot simply be sent again. Instead, we keep the results that arrived before the failure. If an approved call
has no result, the user has to decide about it again. If other calls may have run without a trace, the user has to
allow the next request.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import httpx2
import openai

from ..wire.errors import ResumeConflictError
from ..wire.failures import reported_failure
from ..wire.json_values import Json
from ..wire.kinds import agent_name, is_from_subagent, owning_program_id
from ..wire.stream import StreamReader
from .endpoints import ChosenEndpoint
from .state import State

_SEND_WHOLE_HISTORY: Json = {"items_on_server": 0, "last_response_id": None}
"""The changes to a state that make its next request carry the whole history. They are needed after a failure, because
the last response that the endpoint has stored does not include the results from the failed one."""
_STATUSES_OF_BEGUN_WORK = (408, 424, 499)
"""The 4xx statuses that can come while the endpoint works: a timeout, a failed MCP server, and a cancelled request."""
_UNKNOWN_OUTCOME = (
    "the last request may have run MCP calls whose results never arrived, and the next one could repeat them. So "
    "nothing more was sent. If they did not run, or are safe to repeat, call resume(..., allow_mcp_repeats=True). If "
    "they ran, start a new run that tells the model their results"
)


def unsent_mcp_decisions(state: State) -> dict[int, Json]:
    """Return the user's approvals and denials of MCP calls that have not been sent yet, by the call's index."""
    return {index: output for index, output in state.outputs.items() if output.get("type") == "mcp_approval_response"}


def approved_mcp_calls(state: State) -> list[int]:
    """Return the index of each approved call that has no result yet. These will run once the decisions are sent."""
    finished_ids = [result.get("approval_request_id") for result in state.mcp_results]
    indexes = []
    for index, decision in unsent_mcp_decisions(state).items():
        if not decision.get("approve"):
            continue
        if decision.get("approval_request_id") in finished_ids:
            finished_ids.remove(decision.get("approval_request_id"))  # ids may repeat, and a result counts once
        else:
            indexes.append(index)
    return indexes


def has_open_approval(items: list[Json]) -> bool:
    """Tell whether a request's items hold the approval of a call, but no result after it. Ids may repeat."""
    tool_names = {item.get("id"): item.get("name") for item in items if item.get("type") == "mcp_approval_request"}
    open_ids = []
    for item in items:
        if item.get("type") == "mcp_approval_response" and item.get("approve"):
            open_ids.append(item.get("approval_request_id"))
        elif item.get("type") == "mcp_call":
            # A result need not name its approval. Then it settles the first one for the same tool.
            for_this_tool = (each for each in open_ids if tool_names.get(each) in (None, item.get("name")))
            settled_id = item.get("approval_request_id") or next(for_this_tool, None)
            if settled_id in open_ids:
                open_ids.remove(settled_id)
    return bool(open_ids)


def _has_call_without_approval(output: list[Json]) -> bool:
    """Tell whether a response holds a call that ran without approval. Its server may be one that we cannot see."""
    return any(item.get("type") == "mcp_call" and not item.get("approval_request_id") for item in output)


def note_mcp_calls(state: State, *, sent_items: list[Json], output: list[Json]) -> None:
    """Note in a state what a response shows about MCP calls. `sent_items` are the new items of its request."""
    # If an approval that we sent got no result, its call may have run.
    state.mcp_outcome_is_unknown = has_open_approval(sent_items + output)
    # A call that refers to no approval means that its server runs tools without one. We cannot conclude that if the
    # request held an approval, because the call may belong to it.
    state.has_mcp_calls_without_approval |= _has_call_without_approval(output) and not has_open_approval(sent_items)


def server_labels(tools: list[Json]) -> list[str]:
    """Return the label of each MCP server among the tools."""
    return [str(tool.get("server_label")) for tool in tools if tool.get("type") == "mcp"]


def may_call_without_asking(state: State) -> bool:
    """Tell whether the next request could run an MCP call without first pausing for the user's approval.

    That is a call that needs no approval, or one whose approval is in the history already, as when `input` holds it.
    """
    return state.has_mcp_calls_without_approval or has_open_approval(state.history[state.items_on_server :])


def offers_calls_without_approval(tools: Iterable[Json]) -> bool:
    """Tell whether an MCP server among the tools may have calls that run without the user's approval."""
    return any(tool.get("type") == "mcp" and tool.get("require_approval") not in (None, "always") for tool in tools)


def check_no_repeats(state: State) -> None:
    """Raise ResumeConflictError if the next request could repeat MCP calls without the user being asked.

    We look at the whole history, even if the endpoint holds it or the run has ended: the next turn may send it again.
    """
    if state.mcp_outcome_is_unknown and (state.has_mcp_calls_without_approval or has_open_approval(state.history)):
        raise ResumeConflictError(_UNKNOWN_OUTCOME)


def allow_one_more_attempt(state: State) -> None:
    """Let the next request go out, although an earlier one may have run MCP calls.

    If two resumes of one state both allow it, only the first sends the request.
    """
    state.mcp_outcome_is_unknown = False
    if state.mcp_attempt_is_taken:
        state.mcp_attempt_is_taken = False
        state.mcp_attempts += 1  # this gives a new key in the journal


def check_approved_servers(state: State, tools: list[Json]) -> None:
    """Raise ValueError if the server of an approved call is missing from the tools. The approval would be wasted."""
    for index in approved_mcp_calls(state):
        label = state.calls[index].get("server_label")
        if label in state.mcp_servers and label not in server_labels(tools):
            raise ValueError(f"tools: a call to the MCP server {label} is approved, but that server is not in `tools`")


@dataclass
class RequestInFlight:
    """What we know about a request whose response the loop has not accepted yet.

    If the request fails or is cancelled, this decides which state is saved. Between requests, all fields are empty.
    """

    claimed_state: State | None = None
    """The state at the time of the request's claim in the journal, before the tool outputs and the user's decisions
    were moved to the history. It is None if the request needed no claim."""
    endpoint: ChosenEndpoint | None = None
    may_run_calls: bool = False
    """Whether the endpoint may run an MCP call for this request. It is cleared once we know that it did not."""
    reader: StreamReader | None = None
    """For a stream, this has the events that have arrived so far."""
    response: object = None
    """The whole response, once it has arrived. The loop may still reject it."""

    def state_to_save(self, current_state: State) -> State:
        """Return the state from which `resume` can go on without running an MCP call twice.

        It includes the MCP results that this request has received. An approved call that has no result may or may not
        have run, so it waits for the user's approval again. If no request is in flight, this is `current_state`.
        """
        results = self._received_results(current_state)
        if results:
            # This endpoint has sent a part of a response, so the run must stay with it.
            current_state = current_state.model_copy(update={"home": self.endpoint})
        state = current_state
        if self.claimed_state is not None:
            state = _state_after_claimed_request(self.claimed_state, current_state, results)
        elif results:
            state = _add_results_to_history(current_state, results)
        if self.may_run_calls and not self._has_every_result(results):
            state = state.model_copy(update={"mcp_outcome_is_unknown": True})
        return state

    def _has_every_result(self, results: list[Json]) -> bool:
        """Tell whether the endpoint has finished its response, and `results` holds each MCP call that it mentioned."""
        response = self.response
        if not isinstance(response, dict) or not isinstance(response.get("output"), list) or reported_failure(response):
            return False
        if response.get("status") not in (None, "completed", "incomplete"):
            return False
        kept_ids = [result.get("id") for result in results]
        return all(call.get("id") in kept_ids for call in self._mentioned_calls())

    def may_have_run_calls(self, error: Exception) -> bool:
        """Tell whether the endpoint may have run an MCP call before the request failed with this error."""
        if self.may_run_calls and not _failed_before_processing(error):
            return True
        return bool(self._mentioned_calls())

    def _mentioned_calls(self) -> list[Json]:
        """Return each `mcp_call` that has arrived. One that the endpoint has only announced may be running too."""
        announced_items = [event.get("item") for event in self._received_events()]
        items = [*self._received_items(), *announced_items]
        return [item for item in items if isinstance(item, dict) and item.get("type") == "mcp_call"]

    def _received_results(self, state: State) -> list[Json]:
        """Return each finished `mcp_call` that has arrived, with the reasoning item that the API requires before it."""
        items = self._received_items()
        results = []
        latest_item_of: dict[str, Json] = {}  # by agent, since the items of several agents are interleaved
        for item in items:
            item_before = latest_item_of.get(agent_name(item), {})
            latest_item_of[agent_name(item)] = item
            if not _is_finished_mcp_call(item) or not _has_place_in_history(item, state):
                continue
            if item_before.get("type") == "reasoning":
                results.append(item_before)
            results.append(item)
        return results

    def _received_items(self) -> list[Json]:
        """Return the output items that have arrived: from the response, or from the events if they have more."""
        events = self._received_events()
        items = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]

        response = self.response
        if not response and events:
            response = events[-1].get("response")  # the last event of a failed stream may hold the response so far
        match response:
            case {"output": list(output)} if len(output) >= len(items):
                items = output
        return [item for item in items if isinstance(item, dict)]

    def _received_events(self) -> list[Json]:
        if self.reader is None:
            return []
        return [event for event in self.reader.events if isinstance(event, dict)]


def _failed_before_processing(error: Exception) -> bool:
    """Tell whether the endpoint never worked on the request: we could not connect, or it rejected the request."""
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
        return True
    if not isinstance(error, openai.APIStatusError):
        return False
    if error.code == "context_length_exceeded":
        return False  # it may be an MCP call's result that did not fit
    return error.status_code < 500 and error.status_code not in _STATUSES_OF_BEGUN_WORK


def _is_finished_mcp_call(item: Json) -> bool:
    if item.get("type") != "mcp_call":
        return False
    return item.get("output") is not None or item.get("error") is not None or item.get("status") == "completed"


def _has_place_in_history(call: Json, state: State) -> bool:
    """Tell whether the call's program or subagent is in the history. It is not if it began in the failed response."""
    if owning_program_id(call) not in (None, *state.waiting_programs):
        return False
    return not is_from_subagent(call) or any(agent_name(item) == agent_name(call) for item in state.history)


def _state_after_claimed_request(claimed_state: State, current_state: State, results: list[Json]) -> State:
    """Return the state to save after a request that was claimed in the journal has failed."""
    # A claim can be made only once. The count is part of its key, so the next resume can make a new one.
    attempts = claimed_state.mcp_attempts + 1
    with_results = claimed_state.model_copy(update={"mcp_results": claimed_state.mcp_results + results})

    if results and not approved_mcp_calls(with_results):
        # Every approved call has its result, so the run can go forward.
        state = _add_results_to_history(current_state, results)
        return state.model_copy(update={"mcp_attempts": attempts})

    # Otherwise, go back to before the request. The results can be kept only by sending the whole history again, and
    # that is not possible in a run with `conversation`, where the endpoint holds the history.
    if results and not claimed_state.fields.get("conversation"):
        state = with_results.model_copy(update=_SEND_WHOLE_HISTORY)
    else:
        state = claimed_state
    state = _ask_for_approvals_again(state)
    return state.model_copy(update={"mcp_attempts": attempts, "usage": current_state.usage})


def _ask_for_approvals_again(state: State) -> State:
    """Withdraw the approval of each call that has no result, and make that call pending."""
    indexes = approved_mcp_calls(state)
    changes = {
        "outputs": {index: output for index, output in state.outputs.items() if index not in indexes},
        "from_user": state.from_user.difference(indexes),
        "pending": dict.fromkeys(indexes, "approval"),
    }
    return state.model_copy(update=changes)


def _add_results_to_history(state: State, results: list[Json]) -> State:
    """Add MCP results to the history, so that the endpoint never again gets an approval without its result."""
    history = state.history + results
    if state.fields.get("conversation"):
        # We assume that the endpoint's conversation already holds the approvals and their results.
        return state.model_copy(update={"history": history, "items_on_server": len(history)})
    return state.model_copy(update={"history": history, **_SEND_WHOLE_HISTORY})
