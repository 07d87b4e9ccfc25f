"""The loop's decisions: what to send next and where, what to run, and when to pause or stop. The drivers do the I/O.

Ctrl-C can come between any two lines. So the State is replaced in one assignment when a response arrives, and again
when outputs move to the history. And a call is marked as started before it runs. A state that is saved at any moment
can therefore be resumed without repeating a call.
"""

from collections.abc import Mapping
from typing import Any

import openai

from ..contract.deferred_tools import loaded_tools
from ..transcript import Exchange, Transcript
from ..transcript.secrets import clean_error, find_credentials
from ..wire import responses
from ..wire.controls import Controls
from ..wire.errors import IncompleteError, ParseError, ResumeConflictError, TurnLimitError
from ..wire.formats import FORMATS, RESPONSES
from ..wire.items import Item
from ..wire.json_values import Json
from ..wire.kinds import input_items, is_multi_agent
from ..wire.sdk_objects import without
from ..wire.stream import Progress
from ..wire.websocket import as_socket_request
from . import multi_agent
from .decisions import apply_decisions, check_approved_calls, interrupted_calls, pending_items
from .dispatch import Dispatcher, Job
from .endpoints import Route, Target
from .exchanges import ExchangeMaker
from .fingerprints import EarlierCredentials
from .finished_calls import state_after_outputs
from .journal import SHARED_NAME_CONFLICT, batch_of, key_of_call
from .mcp import (
    RequestInFlight,
    allow_one_more_attempt,
    check_approved_servers,
    check_no_repeats,
    has_open_approval,
    note_mcp_calls,
    offers_calls_without_approval,
    server_labels,
)
from .mcp_claims import McpClaims
from .options import Options, json_copy
from .outcomes import Outcome, interrupted, log
from .preparing import prepare_open_calls
from .receiving import progress_events, state_after_response
from .request_body import body_for_endpoint, body_from_user, make_body
from .results import Failure, Result
from .socket_recovery import Continuation, SocketRecovery
from .state import State
from .state_secrets import dump_state
from .steps import Claim, RunTools, SendRequest, Step, Stop
from .structured import ASK_AGAIN, TextFormat


class Conversation:
    """One call to `run` or `resume`. `secrets` are the credentials that it must keep out of transcript and state."""

    def __init__(self, target: Target, options: Options, state: State, *, secrets: set[str], is_resumed: bool) -> None:
        self.options = options
        self.format = FORMATS[options.api]
        self.route = Route(target, options.model, state.home)
        self.transcript = Transcript()
        self.secrets = secrets
        self.is_resumed = is_resumed
        self.earlier_credentials = EarlierCredentials(state.fingerprints, known=secrets)
        self.unsent_results: list[Json] = []
        """The tool outputs since the last response. See `renewed_tokens.py`."""
        self.journal_stamp = state.journal_stamp
        self.journal_is_checked = False
        self._state = state
        self._exchanges = ExchangeMaker(self.format.history_key)
        self._in_flight = RequestInFlight()
        self._socket = SocketRecovery() if options.uses_socket else None

        self._parser: Any = options.parser or self.format
        self._tools: list[Json] = self._parser.to_tools(options.tools)
        self._dispatcher = Dispatcher(list(options.tools), self._tools)
        self._learn_loaded_tools([*state.history, *state.outputs.values()])
        self._learn_servers_and_secrets({"tools": self._tools, **(options.extra_body or {})})
        self._text_format = TextFormat(options.text_format, state.fields) if options.text_format else None
        self._controls = Controls(options.tool_choice, options.parallel_tool_calls, options.max_tool_calls)
        if state.home:
            self._controls = self._controls.without_forced_call()  # the first turn is over

        self._exceptions: dict[int, BaseException] = {}
        """What each tool raised, by the failure's index in the state."""
        self._events: list[Progress] = []
        self._user_has_seen_response = False
        self._claimed_position: str | None = None
        """The last position in the journal whose calls the driver was asked to claim."""
        self._mcp_claims = McpClaims(is_resumed=is_resumed, on_claimed=self._note_claimed_request)
        self._has_response = False
        """Whether this call to `run` or `resume` has accepted a response."""
        self._agents_have_stopped = False
        """Whether the last response was from a multi-agent run, and left nothing to do."""

    @property
    def _continues_by_id(self) -> bool:
        """Whether the endpoint stores each response, so that any later request can name it in place of the history."""
        return self.format.can_store and self.options.store and not self._state.fields.get("conversation")

    @property
    def _server_holds_history(self) -> bool:
        return self._continues_by_id or bool(self.format.can_store and self._state.fields.get("conversation"))

    def _learn_loaded_tools(self, items: list[Json]) -> None:
        """Take note of the tools that a tool search or an `additional_tools` item loads."""
        self._dispatcher.learn_loaded_tools(items)
        if tools := loaded_tools(items):
            self._learn_servers_and_secrets({"tools": tools})

    def _learn_servers_and_secrets(self, body: Json) -> None:
        """Take note of the MCP servers among a request's tools, and of the credentials in it."""
        self.secrets |= find_credentials([], body=body)
        self._state.has_mcp_calls_without_approval |= offers_calls_without_approval(body.get("tools") or ())

    def save(self) -> str:
        """Return the state as the text that `resume` takes."""
        settings: Json = {
            "options": self.options.for_state(),
            "needed_again": self.options.needed_again(),
            "journal_stamp": self.journal_stamp,
            "had_tools": bool(self._tools),
            "has_mcp_calls_without_approval": self._state.has_mcp_calls_without_approval,
            "mcp_servers": sorted({*self._state.mcp_servers, *server_labels(self._tools)}),
        }
        if self.journal_stamp is not None and not self.journal_is_checked:
            _keep_saved_journal(settings, self._state)
        state = self._in_flight.state_to_save(self._state)
        return dump_state(state.model_copy(update=settings), self.secrets)

    def take_decisions(
        self,
        approve: Mapping[str, bool],
        answers: Mapping[str, object],
        *,
        allow_mcp_repeats: bool,
        allow_new_journal: bool,
    ) -> None:
        """Prepare a resumed run. Raise ValueError for any mistake, before anything runs."""
        apply_decisions(self._state, self._dispatcher, approve=approve, answers=answers)
        for index, call in interrupted_calls(self._state).items():
            self._store_outcome(index, interrupted(call))
        check_approved_calls(self._state, self._dispatcher, self.secrets)
        check_approved_servers(self._state, self._tools)
        self.secrets |= self.earlier_credentials.found_in(self._state.outputs)
        self._learn_loaded_tools(list(self._state.outputs.values()))
        for name, value in {"allow_mcp_repeats": allow_mcp_repeats, "allow_new_journal": allow_new_journal}.items():
            if not isinstance(value, bool):
                raise ValueError(f"{name}: expected True or False, not {value!r}")
        if allow_new_journal:
            self.journal_stamp = None
        if allow_mcp_repeats:
            allow_one_more_attempt(self._state)

    # The next step

    def next_step(self) -> Step:
        """Return what the driver has to do next."""
        if self._state.text is not None:
            check_no_repeats(self._state)
            return Stop()
        if self._agents_have_stopped:
            raise IncompleteError(multi_agent.NO_ANSWER)
        self._check_limits()
        jobs = self._prepare_calls()
        state = self._state
        if not jobs and self._has_unclaimed_calls_for_user():
            return self._run_tools([])
        if state.pending and not jobs:
            return Stop()
        if not state.pending:
            check_no_repeats(state)
        if state.shared_name:  # a state of version 1, of which another user may have an identical one
            return Claim(f"journal:{state.shared_name}:resumed", self._conclude_shared_name)
        may_need_claim = not state.pending and self._in_flight.claimed_state is None
        if may_need_claim and (claim := self._mcp_claims.for_next_request(state, tools_run_first=bool(jobs))):
            return claim
        if jobs:
            return self._run_tools(jobs)
        self._mcp_claims.note_request(state)
        self._move_outputs_to_history()
        return self._next_request()

    def _has_unclaimed_calls_for_user(self) -> bool:
        """Tell whether the last response's calls need a claim in the journal, although we run none of them.

        Without it, one resume could pause for the user while another runs different calls at the same point.
        """
        state = self._state
        is_for_user = bool(state.pending or state.from_user)
        return self.is_resumed and is_for_user and self._claimed_position != state.journal_position

    def _run_tools(self, jobs: list[Job]) -> RunTools:
        self._claimed_position = self._state.journal_position
        return RunTools(jobs, batch_of(self._state) if self.is_resumed else None)

    def _conclude_shared_name(self, is_ours: bool) -> None:
        if not is_ours:
            raise ResumeConflictError(SHARED_NAME_CONFLICT)
        self._state.shared_name = None

    def _note_claimed_request(self) -> None:
        """Note that this resume has claimed the next request.

        If the request fails, it can be sent again only by resuming `error.state`, and not an older state.
        """
        self._in_flight = RequestInFlight(self._state)

    def _check_limits(self) -> None:
        if self._state.turns >= self.options.max_turns:
            raise TurnLimitError(
                f"no final message after {self.options.max_turns} model turns (max_turns). "
                "If the calls repeat, check(error.transcript) says why. To go on, resume with a higher max_turns"
            )
        if self._state.resumes > self.options.max_resumes:
            raise TurnLimitError(f"a program is still running after {self.options.max_resumes} resumes (max_resumes)")

    def result(self) -> Result[Any]:
        """Return the result, once `next_step` has returned Stop."""
        state = self._state
        failures = []
        for number, fields in enumerate(state.failures):
            failures.append(Failure(**fields, exception=self._exceptions.get(number)))
        return Result(
            text=state.text or "",
            transcript=self.transcript,
            turns=state.turns,
            history=json_copy(state.history),  # the user may change it, and the transcript shares its items
            usage=state.usage,
            endpoint=self.route.current,
            pending=list(pending_items(state).values()),
            state=self.save() if state.pending else None,
            failures=failures,
            parsed=self._parse_final_message(),
        )

    def _parse_final_message(self) -> object:
        """Return the final message as an object. If it does not fit, leave a state that asks for another."""
        state = self._state
        if self._text_format is None or state.text is None:
            return None
        try:
            return self._text_format.parse(state.text)
        except ParseError as error:
            error.args = tuple(clean_error(list(error.args), self.secrets))  # it may quote the message
            self._state = state.model_copy(update={"text": None, "history": [*state.history, ASK_AGAIN]})
            raise

    # Running calls

    def _prepare_calls(self) -> list[Job]:
        """Decide on each call that has no output yet. Return those that have to go to the tool runner."""
        state = self._state
        jobs = []
        for index, prepared in prepare_open_calls(state, self._dispatcher):
            if isinstance(prepared, Outcome):
                self._store_outcome(index, prepared)
            elif isinstance(prepared, Job):
                if self.is_resumed:
                    prepared.journal_key = key_of_call(state, index)
                    prepared.was_started_before = index in state.started
                jobs.append(prepared)
            else:
                state.pending[index] = prepared
        return jobs

    def call_starts(self, job: Job) -> None:
        """Note in the state that a call has started, so that a resume after an interruption does not run it again."""
        if job.is_denied:
            return
        if job.journal_key is not None and self.options.journal is not None:
            self._state.started[job.index] = "in a lasting journal"
        else:
            self._state.started[job.index] = "not in a lasting journal"

    def call_did_not_start(self, job: Job) -> None:
        """Undo `call_starts` for a call whose tool was never called, so that the next resume runs it."""
        if not job.was_started_before:
            self._state.started.pop(job.index, None)

    def call_ended(self, job: Job, outcome: Outcome) -> None:
        """Store a call's output in the state, and queue the `tool_finished` event for `on_event`."""
        if job.is_denied and outcome.failure and outcome.failure.reason == "denied":
            self._state.from_user.add(job.index)
        elif job.is_denied:
            self._state.started[job.index] = "not in a lasting journal"  # another resume has approved and run it
        self.unsent_results.append(outcome.output)
        self._store_outcome(job.index, outcome)
        if self.options.on_event:
            (item,) = responses.parse_output([outcome.output])
            self._events.append(Progress("tool_finished", job.call.call_id, job.call.name, item=item))

    def _store_outcome(self, index: int, outcome: Outcome) -> None:
        self.secrets |= self.earlier_credentials.found_in(outcome.output)
        self._state.outputs[index] = outcome.output
        if failure := outcome.failure:
            if failure.exception is not None:
                self._exceptions[len(self._state.failures)] = failure.exception
            self._state.failures.append(without(vars(failure), "exception"))

    def _move_outputs_to_history(self) -> None:
        """Once every call has its output, add those to the history in the order of the calls."""
        state = self._state
        outputs = [state.outputs[index] for index in range(len(state.calls))]
        self._learn_loaded_tools(outputs)
        if self._parser is not RESPONSES:
            outputs = self._parser.to_input(responses.parse_output(outputs))
        self._state = state_after_outputs(state, outputs)

    # Sending a request

    def _next_request(self) -> SendRequest:
        state, options = self._state, self.options
        continuation = Continuation(state.last_response_id, state.items_on_server)
        if self._socket:
            continuation = self._socket.continuation(stored=continuation)
        body = make_body(
            state, options, continuation, tools=self._tools, controls=self._controls, text_format=self._text_format
        )
        endpoint = self.route.choose(body, options.require_parameters)
        body = body_for_endpoint(body, endpoint)
        if options.before_request:
            body = body_from_user(body, options.before_request)
            self._learn_servers_and_secrets(body)
            self._learn_servers_and_secrets({"tools": loaded_tools(input_items(body.get("input") or ()))})
        if self._socket:
            if is_multi_agent(body):
                raise ValueError(multi_agent.MULTI_AGENT_ON_SOCKET)
            body = as_socket_request(body)

        self._user_has_seen_response = False
        reader = None
        if options.stream or self._socket:
            reader = self.format.reader(self._events.append if options.stream and options.on_event else None)
        can_run_mcp_calls = self._can_run_mcp_calls(state.history[continuation.item_count :])
        self._in_flight = RequestInFlight(self._in_flight.claimed_state, self.route.home, can_run_mcp_calls, reader)
        claim = self._mcp_claims.for_late_server(state) if can_run_mcp_calls else None
        delay = self._socket.delay if self._socket else 0
        return SendRequest(endpoint, body, reader, can_run_mcp_calls=can_run_mcp_calls, claim=claim, delay=delay)

    def _can_run_mcp_calls(self, new_items: list[Json]) -> bool:
        """Tell whether the endpoint may run an MCP call for a request that carries these items."""
        if self._state.has_mcp_calls_without_approval:
            return True
        # An MCP approval can be only in the first request, in one that was claimed in the journal, or in one with MCP
        # servers. We skip the search otherwise, to keep other runs fast.
        is_claimed = self._in_flight.claimed_state is not None
        could_hold_approval = not self._has_response or is_claimed or bool(server_labels(self._tools))
        return could_hold_approval and has_open_approval(new_items)

    def request_was_not_sent(self) -> None:
        """Note that the request cannot have reached the endpoint, so that it has run no MCP call."""
        self._in_flight.may_run_calls = False

    def request_failed(self, error: Exception, record: Exchange | None) -> bool:
        """Note a failure, or a response that `receive` rejected. Return True if the request gets another try.

        That try goes to the same endpoint if a socket can recover, and otherwise to the next endpoint.
        """
        self._events.clear()
        may_have_run_calls = self._in_flight.may_have_run_calls(error)
        self._in_flight.may_run_calls = may_have_run_calls  # after a 4xx, for example, the state can be resumed freely
        # Another try would repeat what `on_event` has been given, or the MCP calls that have run.
        can_repeat = not self._user_has_seen_response and not may_have_run_calls
        recovers = False
        if can_repeat and self._socket:
            recovers = self._socket.note_failure(error, max_retries=self.route.current.client.max_retries)

        # A try that got no reply at all is left out, as are the retries of the `openai` package over HTTP.
        if record and not (recovers and isinstance(error, openai.APIConnectionError) and "events" not in record):
            self.transcript.append(record)
        if recovers:
            log.info("A request on the WebSocket failed, so it is sent again: %s", error)
            return True
        if not can_repeat or not self.route.can_try_another:
            return False
        self.route.record_failure(error, self.secrets)
        return True

    def take_events(self) -> list[Progress]:
        """Return the events that `on_event` has not been given yet."""
        events = self._events.copy()
        self._events.clear()
        self._user_has_seen_response |= bool(events)
        return events

    # Receiving a response

    def receive(self, request: SendRequest, response: Json, events: list[Json] | None) -> None:
        """Add a whole response to the state. If it is rejected, only its token usage is kept."""
        self._in_flight.response = response
        self.secrets |= self.earlier_credentials.found_in(response)
        self.transcript.append(self._exchanges.make(request.body, response, events=events, secrets=self.secrets))
        if not isinstance(response, dict):
            raise ParseError("this is not a response: expected a JSON object. Is base_url right?")
        self._state.usage = self._state.usage.plus(response)

        self.format.require_complete(response)
        items: list[Item] = self._parser.parse_output(response)
        output = self.format.output(response)
        self._controls.check_response(output)
        self.format.refuse_unread_calls(request.body, response, events)
        if self._continues_by_id and not response.get("id"):
            raise ParseError("response.id: a stored response needs one, to be continued")

        state = state_after_response(
            self._state,
            items=items,
            output=output,
            to_input=self._parser.to_input,
            server_holds_history=self._server_holds_history,
            max_restarts=self.options.max_restarts,
        )
        state.home = self.route.home
        sent_items = self._state.history[self._state.items_on_server :] if self._in_flight.may_run_calls else []
        note_mcp_calls(state, sent_items=sent_items, output=output)
        if self._continues_by_id:
            state.last_response_id = response["id"]
        self._state, self._in_flight = state, RequestInFlight()
        self.route.answered()
        self._has_response = True
        self.unsent_results.clear()
        self._agents_have_stopped = not state.calls and multi_agent.all_have_stopped(output)
        if self._socket:
            can_continue = response.get("id") and not state.fields.get("conversation")
            self._socket.note_response(Continuation(response["id"], len(state.history)) if can_continue else None)
        self._controls = self._controls.without_forced_call()
        self._learn_loaded_tools(output)
        if self.options.on_event and events is None:
            self._events += progress_events(items)


def _keep_saved_journal(settings: Json, state: State) -> None:
    """Keep the original journal in the saved state. The one given to this resume has not passed the stamp check."""
    settings["options"]["journal"] = state.options.get("journal")
    settings["needed_again"] = [name for name in settings["needed_again"] if name != "journal"]
    if "journal" in state.needed_again:
        settings["needed_again"].append("journal")
