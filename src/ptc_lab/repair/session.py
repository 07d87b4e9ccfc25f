"""Repairs one request on its way to the endpoint, and its response on the way back."""

from collections import Counter
from typing import Any

from ..contract import validation
from ..contract.deferred_tools import loaded_tools
from ..store import Location, StoreError, open_store
from ..wire.formats import format_of
from ..wire.json_values import Json
from ..wire.kinds import is_hosted_shell_call, pending_items
from ..wire.sdk_objects import error_message
from . import abandoned, errors
from .credentials import RequestCredentials
from .enable_ptc import Programmatic, RequestTools, hide_program, read_programmatic
from .encoding import decode, encode
from .endings import add_result_if_tools_are_gone
from .errors import RepairError, escape_for_log, log
from .history import History
from .json_results import convert_results
from .matching import match_history
from .memory import Memory
from .migration import entries_from_version_1, has_migrated_records, migrated_owner
from .owner import Header, hash_of_credentials, named_owner, owner_of_request
from .plan import make_plan
from .records import Response, keys_of_response, make_record, program_ids, waiting_program_ids
from .restarts import RestartGuard
from .restore import restore
from .runs import Run

MAX_FOLLOW_UPS = 4
"""How many times the repair asks again for a final message that has not come."""
HISTORY_REJECTED_STATUSES = (400, 404, 413, 422)
"""The statuses with which an endpoint rejects something in a request's history."""
_CALLS_WITH_SIDE_EFFECTS = ("mcp_call", "shell_call", "code_interpreter_call")
"""The calls that the endpoint can run itself, and that may change something."""


class Repair:
    """The settings and the store that all of an agent's requests share."""

    def __init__(self, programmatic: Programmatic = (), state: Location = None, owner: str | None = None) -> None:
        if owner is not None and (not isinstance(owner, str) or not owner.strip()):
            raise ValueError("owner: expected a name that is not empty")
        self._schemas = read_programmatic(programmatic)
        self._owner = None if owner is None else named_owner(owner)
        self._store = open_store(state, upgrade=entries_from_version_1)
        self._has_migrated = has_migrated_records(self._store)
        self._names_are_checked = False

    def begin(self, body: bytes, headers: list[Header], query: bytes = b"") -> "RepairSession | None":
        """Repair a request. This reads the store, so it blocks. It raises RepairError or StoreError to refuse.

        Return None for a body that should go on untouched, such as a malformed one, which the endpoint will explain.
        """
        request = decode(body)
        if not isinstance(request, dict) or not format_of(request).supports_programs:
            return None
        if validation.request_problem(request):
            return None
        if request.get("background"):
            return None  # its response is fetched later, out of the repair's sight

        history = History(request)
        tools = RequestTools(request, history.items, self._schemas)
        self._warn_of_unknown_names(tools)
        memory = Memory(
            self._store,
            owner=self._owner or owner_of_request(headers, query),
            migrated_owner=migrated_owner(hash_of_credentials(headers, query)) if self._has_migrated else None,
            credentials=RequestCredentials(headers, query, request),
        )
        hides_programs = bool(self._schemas) and not tools.agent_asked_for_programs
        return RepairSession(body, request, history=history, tools=tools, memory=memory, hides_programs=hides_programs)

    def _warn_of_unknown_names(self, tools: RequestTools) -> None:
        """Look for misspelled names once, in the first request that has tools."""
        if self._names_are_checked or tools.is_empty:
            return
        self._names_are_checked = True
        if unknown := self._schemas.keys() - tools.names_found:
            log.warning("programmatic names %s, but the request has no such tool", ", ".join(sorted(unknown)))


class RepairSession:
    """The repair of one request. A transport uses it like this:

    1. Send `request_body`.
    2. Give the reply to `receive_body`, or to `receive_error` if its status is not 200.
    3. If that returns None, go to 1. Otherwise give the result to the agent.
    """

    def __init__(
        self, body: bytes, request: Json, *, history: History, tools: RequestTools, memory: Memory, hides_programs: bool
    ) -> None:
        self._agent_body = body
        self._agent_request = request
        self._history = history
        self._tools = tools
        self._memory = memory
        self.hides_programs = hides_programs
        """Whether the agent is one that did not ask for programs, and so is not shown them."""

        self._matches = match_history(history, memory)
        for run in self._matches.runs:
            add_result_if_tools_are_gone(run, history, memory, tools)
        self._plan = make_plan(history, self._matches, tools)
        self._request = self._first_request()
        self.request_body = self._encode(self._request)
        """What to send next."""
        self.is_first_attempt = True
        """False once `request_body` is a second request, which the agent did not make."""

        self._restart_guard = RestartGuard(self._plan, history, was_repaired=self._request != request)
        self._response = Response(stored_by_endpoint=request.get("store") is not False)
        """All that the endpoint has answered so far. After a follow-up, this is several responses joined."""
        self._usage: Any = None
        self.follow_ups = 0
        self._awaits_follow_up = False
        self.withheld_response_id: str | None = None
        """The id of a response that could not be stored, so that the agent is told to send its request again."""

    # From the agent to the endpoint

    def _first_request(self) -> Json:
        """Return the request with all planned runs restored.

        If a finished turn needs a credential that we cannot put back, restore only the current turn.
        """
        for runs in (self._plan.finished_runs + self._plan.current_runs, self._plan.current_runs):
            request = self._repaired_request(runs)
            if not self._memory.credentials.has_unreplaced_marker(request):
                return request
        raise errors.lost_credential()

    def _repaired_request(self, runs: list[Run]) -> Json:
        """Return the agent's request with these runs restored, and with programs enabled."""
        changes: Counter[str] = Counter()
        items = restore(self._history, runs, changes)
        items = convert_results(items, history=self._history, tools=self._tools, matches=self._matches, changes=changes)
        if items != self._history.items:
            log.info("repaired a request: %s", _describe(changes))
        items = self._tools.enable_in_items(items)

        request = dict(self._agent_request)
        if items != self._history.items:
            request["input"] = items
        if self._tools.tools != self._tools.agent_tools:
            request["tools"] = self._tools.tools
        previous = self._matches.previous_response
        if previous is not None and len(previous.response_ids) > 1:
            request["previous_response_id"] = previous.response_ids[-1]  # the agent may know only the first
        return request

    def _encode(self, request: Json) -> bytes:
        """A request that needs no repair goes on byte for byte."""
        return self._agent_body if request == self._agent_request else encode(request)

    def fall_back(self) -> bool:
        """After a rejection, make `request_body` the same request with its finished turns as the agent sent them.

        Return False if that would change nothing. The endpoint may no longer accept what it once sent, such as
        reasoning that was encrypted for another deployment, and the conversation must not be stuck on that.
        """
        if not self.is_first_attempt or not self._plan.finished_runs:
            return False
        request = self._repaired_request(self._plan.current_runs)
        if request == self._request:
            return False
        log.warning("the endpoint rejected the repaired request, so finished turns go as the agent sent them")
        self._request = request
        self.request_body = self._encode(request)
        self.is_first_attempt = False
        return True

    # From the endpoint to the agent

    def receive_error(self, status: int, body: bytes) -> bytes | None:
        """Take a reply whose status is not 200. Return its body for the agent, or None to have `request_body` sent."""
        if refusal := self.unsafe_retry_error(f"status {status}"):
            raise refusal
        if status not in HISTORY_REJECTED_STATUSES:
            return body
        if self.fall_back():
            return None
        reply = decode(body)
        message = error_message(reply)
        if not (message and self._plan.error_if_not_direct and isinstance(reply["error"], dict)):
            return body
        # The endpoint may ask for a `caller` that the agent was never shown, so we add the likelier cause.
        hint = errors.report_refusal(self._plan.error_if_not_direct)
        return encode(reply | {"error": reply["error"] | {"message": f"{message} {hint}"}})

    def unsafe_retry_error(self, cause: str) -> RepairError | None:
        """If our follow-up has failed after the endpoint ran a tool, return an error that says not to retry.

        The agent does not know about the follow-up. It would retry its own request, and the tool would run again.
        """
        tool = tool_run_by_endpoint(self._response.items)
        if tool is None or not self._awaits_follow_up:
            return None
        return errors.unsafe_to_retry(
            f"the program has ended, but the request for the final message failed ({cause})", tool
        )

    @property
    def endpoint_may_run_tools(self) -> bool:
        """Whether the endpoint has a tool of its own with side effects, so that we must not send a request twice."""
        tools = [*self._tools.tools, *loaded_tools(self._history.items + self._response.items)]
        offers_tool = any(f"{tool.get('type')}_call" in _CALLS_WITH_SIDE_EFFECTS for tool in tools)
        return offers_tool or tool_run_by_endpoint(self._response.items) is not None

    def expects_stream(self, content_type: str) -> bool:
        """Tell whether a reply is a stream. Gateways mislabel streams, and some answer with plain JSON instead."""
        if "event-stream" in content_type:
            return True
        return bool(self._request.get("stream")) and "json" not in content_type

    @property
    def may_refuse_direct_calls(self) -> bool:
        """Whether a direct call would show that the model has started over. A stream must hold such a call back."""
        return self._restart_guard.expects_program

    @property
    def must_store_direct_calls(self) -> bool:
        """Whether a response must be stored before the agent may run its direct calls."""
        return self._tools.ptc_is_enabled

    def receive_body(self, body: bytes) -> bytes | None:
        """Do as `receive` does, for the body of a reply. One that is not a response goes to the agent as it is."""
        response = decode(body)
        has_failed = bool(error_message(response))  # some gateways reject a request with a 200
        if has_failed and not response.get("output") and self.fall_back():  # with output, tools may have run
            return None
        is_response = isinstance(response, dict) and format_of(response).supports_programs
        is_usable = is_response and not validation.response_problem(response)
        if (has_failed or not is_usable) and (refusal := self.unsafe_retry_error("an error with status 200")):
            raise refusal
        if not is_usable:
            return body
        shown = self.receive(response)
        if shown is None:
            return None
        return body if shown == response else encode(shown)

    def receive(self, response: Json, streamed_items: list[Json] | None = None) -> Json | None:
        """Take a whole response, and return it as the agent should see it. Return None to have `request_body` sent.

        This writes to the store, so it blocks. `streamed_items` holds the items of a stream's `done` events.
        """
        try:
            return self._receive(response, streamed_items)
        except StoreError as error:
            if tool := tool_run_by_endpoint(self._response.items):  # clients retry the 503 that a StoreError becomes
                raise errors.unsafe_to_retry(f"its state is unavailable ({error})", tool) from None
            self.withheld_response_id = response.get("id")
            raise
        except RepairError as error:
            if tool := tool_run_by_endpoint(self._response.items):
                raise errors.with_repeat_warning(error, tool) from None
            raise

    def _receive(self, response: Json, streamed_items: list[Json] | None) -> Json | None:
        output: list[Json] = response["output"]
        self._response.items += output
        self._response.streamed_items += streamed_items or output
        self._restart_guard.check(output)
        for run in self._plan.abandoned_runs:
            abandoned.refuse_repeated_calls(
                self._response.items, run, all_runs=self._matches.runs, history=self._history, memory=self._memory
            )
        if response.get("id"):
            self._response.ids.append(response["id"])
        self._usage = _add_usage(self._usage, response.get("usage"))

        self._awaits_follow_up = self._lacks_final_message(response) and self.follow_ups < MAX_FOLLOW_UPS
        if self._awaits_follow_up:
            self._prepare_follow_up()
            return None

        self._remember()
        self._save_final_message()
        if self.follow_ups:
            response = response | {"output": self._response.items, "usage": self._usage}
        return self.response_for_agent(response)

    def _lacks_final_message(self, response: Json) -> bool:
        """Tell whether the response ends with no message and no call, so that many agents would stop too early.

        That happens when a program ends a response before the model speaks, or when resuming one returns no items.
        """
        if response.get("status") not in ("completed", None) or response.get("error"):
            return False
        output = self._response.items
        if not output:
            return self._plan.waiting_run is not None
        types = [item.get("type") for item in output if item.get("type") in ("program_output", "message")]
        return types[-1:] == ["program_output"] and not pending_items(output)

    def _prepare_follow_up(self) -> None:
        log.info("asked again, since the response ended with neither a call nor a message")
        self.follow_ups += 1
        self.is_first_attempt = False
        if self._history.conversation:
            items = []  # the endpoint has added everything to the conversation
        else:
            items = History(self._request).items + self._response.items
            while items[-1].get("type") == "reasoning":
                items.pop()  # the endpoint rejects reasoning that nothing follows
        self.request_body = encode(self._request | {"input": items})

    def _remember(self) -> None:
        """Store the response if it has a part of a program.

        For direct calls, store only a note of their ids and names. Otherwise a later request could not tell them from
        the calls of a program whose record is gone.
        """
        output = self._response.items
        programs = program_ids(output)
        # We note direct calls if PTC is on. We also do if the endpoint stores the response, since a later request may
        # turn PTC on and continue that response by its id.
        needs_note = self._tools.ptc_is_enabled or self._response.stored_by_endpoint
        if not programs and not (needs_note and pending_items(output)):
            return

        parent, tool_outputs = None, []
        run = self._plan.waiting_run
        if run is not None and run.waiting_programs & programs:
            parent = run.steps[-1].record
            tool_outputs = [self._history.items[index] for index in run.steps[-1].output_indexes.values()]
        prefix_hash = self._history.prefix_hashes[-1]
        record = make_record(self._response, prefix_hash=prefix_hash, parent=parent, tool_outputs=tool_outputs)
        try:
            self._memory.save(record, keys_of_response(self._response, record, parent))
        except StoreError as error:
            if self._next_request_needs_record():
                raise
            log.error("a response was passed on but not remembered: %s", error)

    def _next_request_needs_record(self) -> bool:
        """Tell whether the next request would go wrong without this record. If so, a store error must fail this one."""
        output = self._response.items
        agent_has_calls_to_run = bool(waiting_program_ids(output) or pending_items(output))
        if agent_has_calls_to_run and (program_ids(output) or self._tools.ptc_is_enabled):
            return True  # better to fail now than to refuse the next request, after the tools have run
        # When several responses are streamed as one, the agent sees only the first id. The record maps it to the last.
        is_joined_stream = self.follow_ups > 0 and bool(self._request.get("stream"))
        return is_joined_stream and self._response.stored_by_endpoint

    def _save_final_message(self) -> None:
        # Some finished runs had only their `program_output` restored. This response is their final message.
        result_only_runs = [run for run in self._plan.finished_runs if run.steps[-1].insert_at is not None]
        try:
            for run in dict.fromkeys(self._plan.abandoned_runs + self._plan.current_runs + result_only_runs):
                abandoned.save_final_message(self._response.items, run, self._memory)
        except StoreError as error:
            log.error("a final message was passed on but not saved: %s", error)

    def response_for_agent(self, response: Json) -> Json:
        """Return a response, finished or still streaming, as the agent should see it."""
        if not self.hides_programs:
            return response
        shown = dict(response)
        if "tools" in response and self._tools.tools != self._tools.agent_tools:
            shown["tools"] = self._tools.agent_tools
        if isinstance(response.get("output"), list):
            items = (hide_program(item) if isinstance(item, dict) else item for item in response["output"])
            shown["output"] = [item for item in items if item is not None]
        return shown


def tool_run_by_endpoint(output: list[Json]) -> str | None:
    """Return the name of a tool that the endpoint has run in a response, if that may have had a side effect."""
    # A shell call may be for the agent to run.
    awaiting_agent = [item for item in pending_items(output) if not is_hosted_shell_call(item)]
    for item in output:
        if item.get("type") in _CALLS_WITH_SIDE_EFFECTS and item not in awaiting_agent:
            return str(item.get("name") or item["type"])
    return None


def _describe(changes: Counter[str]) -> str:
    """List what was put back, in one line that is safe for a terminal."""
    names = []
    for name, count in changes.items():
        names.append(name if count == 1 else f"{name} ({count})")
    return escape_for_log(", ".join(names) or "order, or a duplicate")[:500]


def _add_usage(one: Any, other: Any) -> Any:
    """Add up the `usage` of two responses, field by field."""
    if isinstance(one, dict) and isinstance(other, dict):
        return {name: _add_usage(one.get(name), other.get(name)) for name in one | other}
    if isinstance(one, int | float) and isinstance(other, int | float):
        return one + other
    return one if other is None else other
