"""The loop's decisions, with no I/O: what to send next and where, what to run, and when to pause or stop.

Ctrl-C can come between any two lines. So each step of the conversation builds a new State and swaps it in with one
assignment, and a call is marked as started before it runs. Whenever the state is saved, it reruns nothing.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ..repair.identity import looks_random
from ..transcript import Exchange, Transcript, exchange
from ..wire import responses
from ..wire.controls import Controls
from ..wire.errors import ParseError, RestartError, TurnLimitError
from ..wire.formats import FORMATS, RESPONSES
from ..wire.items import Call, Item
from ..wire.kinds import final_messages, is_resume, owning_program, text_of
from ..wire.sdk import without
from ..wire.stream import Progress, Reader
from ..wire.values import Json
from . import calls
from .dispatch import Dispatcher, Job, Outcome, failed, interrupted, log
from .endpoints import Endpoint, Route, Target
from .journal import journal_key
from .options import Options, json_copy, without_omitted
from .results import Failure, Need, Pending, Result
from .state import EarlierCall, State
from .state_secrets import dump_state
from .structured import TextFormat


@dataclass(frozen=True)
class SendRequest:
    """Send this request. Give its response to `receive`, or its failure to `request_failed`."""

    endpoint: Endpoint
    body: Json
    reader: Reader | None
    """Takes the events, if the response is streamed."""


@dataclass(frozen=True)
class RunTools:
    """Run these calls, and tell `call_starts` and `call_ended` about each."""

    jobs: list[Job]


Step = SendRequest | RunTools | Result[Any]


class Conversation:
    """One call to `run` or `resume`. `secrets` are the credentials that it must keep out of transcript and state."""

    def __init__(self, target: Target, options: Options, state: State, *, secrets: set[str], is_resumed: bool) -> None:
        self.options = options
        self.format = FORMATS[options.api]
        self.route = Route(target, options.model, state.home)
        self.transcript = Transcript()
        self.secrets = secrets
        self.is_resumed = is_resumed
        self._state = state

        self._parser: Any = options.parser or self.format
        self._tools: list[Json] = self._parser.to_tools(options.tools)
        self._dispatcher = Dispatcher(list(options.tools), self._tools)
        self._dispatcher.learn_loaded_tools([*state.history, *state.outputs.values()])
        self._text_format = TextFormat(options.text_format, state.fields) if options.text_format else None
        self._controls = Controls(options.tool_choice, options.parallel_tool_calls, options.max_tool_calls)
        if state.home:
            self._controls = self._controls.relaxed()  # the first turn is over

        self._exceptions: dict[int, BaseException] = {}
        """What each tool raised, by the failure's index in the state."""
        self._events: list[Progress] = []
        self._user_has_seen_response = False

    @property
    def _continues_by_id(self) -> bool:
        """Whether a request names the last response and carries only new items, instead of the whole history."""
        return self.format.stores and self.options.store and not self._state.fields.get("conversation")

    @property
    def _server_holds_history(self) -> bool:
        return self._continues_by_id or bool(self.format.stores and self._state.fields.get("conversation"))

    def save(self) -> str:
        """Return the state as the text that `resume` takes."""
        settings = {
            "options": self.options.for_state(),
            "needed_again": self.options.needed_again(),
            "had_tools": bool(self._tools),
        }
        return dump_state(self._state.model_copy(update=settings), self.secrets)

    # Resuming

    def take_decisions(self, approve: Mapping[str, bool], answers: Mapping[str, object]) -> None:
        """Apply the user's decisions to the pending items. Raise ValueError for any mistake, before anything runs."""
        state, pending = self._state, self._pending()
        for option, given, need in (("approve", approve, "approval"), ("answers", answers, "answer")):
            keys = [item.call_id for item in pending.values() if item.needs == need]
            for key in sorted(given.keys() - set(keys), key=str):
                raise ValueError(f"{option}[{key!r}]: no such item waits for an {need}. These do: {keys}")

        for index, item in pending.items():
            if item.call_id in answers:
                state.outputs[index] = self._dispatcher.output_from_user(item.item, answers[item.call_id])
            elif item.call_id not in approve:
                continue
            elif not isinstance(decision := approve[item.call_id], bool):
                raise ValueError(f"approve[{item.call_id!r}]: expected True or False, not {decision!r}")
            elif item.type == "mcp_approval_request":
                state.outputs[index] = self._dispatcher.output_from_user(item.item, {"approve": decision})
            else:
                state.decisions[index] = decision
            del state.waiting[index]
        state.outputs = {index: json_copy(output) for index, output in state.outputs.items()}

        self._answer_interrupted_calls()
        self._check_approved_calls()

    def _answer_interrupted_calls(self) -> None:
        """Answer each call that was started and never ended. If a journal has it, that will know more."""
        for index, is_in_journal in self._state.started.items():
            call = self._parsed_call(index)
            if index not in self._state.outputs and not is_in_journal and isinstance(call, Call):
                self._store_outcome(index, interrupted(call))

    def _check_approved_calls(self) -> None:
        """Refuse to use up an approval on a call that would not run, as after a change of its tool."""
        for index, is_approved in self._state.decisions.items():
            if not is_approved or index in self._state.outputs:
                continue
            prepared = self._dispatcher.prepare(index, self._parsed_call(index), is_approved=True)
            if not isinstance(prepared, Job):
                name = self._state.calls[index].get("name")
                failure = prepared.failure if isinstance(prepared, Outcome) else None
                cause = failure.message if failure else "It has no function."
                raise ValueError(f"tools: {name} is approved, but is not among them or no longer fits. {cause}")

    def _parsed_call(self, index: int) -> Item:
        return responses.parse_output([self._state.calls[index]])[0]

    def _pending(self) -> dict[int, Pending]:
        state = self._state
        keys = calls.keys_for_user(state.calls) if state.waiting else []
        pending = {}
        for index, need in sorted(state.waiting.items()):
            pending[index] = Pending(keys[index], need, json_copy(state.calls[index]))
        return pending

    # The next step

    def next_step(self) -> Step:
        """Return what the driver has to do next, or the result."""
        if self._state.text is not None:
            return self._result()
        self._check_limits()
        if jobs := self._prepare_calls():
            return RunTools(jobs)
        if self._state.waiting:
            return self._result()
        self._move_outputs_to_history()
        return self._next_request()

    def _check_limits(self) -> None:
        if self._state.turns >= self.options.max_turns:
            raise TurnLimitError(
                f"no final message after {self.options.max_turns} model turns (max_turns). "
                "If the calls repeat, check(error.transcript) says why"
            )
        if self._state.resumes > self.options.max_resumes:
            raise TurnLimitError(f"a program is still running after {self.options.max_resumes} resumes (max_resumes)")

    def _result(self) -> Result[Any]:
        state = self._state
        parsed = None
        if self._text_format and state.text is not None:
            parsed = self._text_format.parse(state.text)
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
            pending=list(self._pending().values()),
            state=self.save() if state.waiting else None,
            failures=failures,
            parsed=parsed,
        )

    # Running calls

    def _prepare_calls(self) -> list[Job]:
        """Decide on each call that has no output yet. Return those that have to go to the tool runner."""
        state = self._state
        decided = state.outputs.keys() | state.waiting.keys()
        indexes = [index for index in range(len(state.calls)) if index not in decided]
        parsed_calls = responses.parse_output([state.calls[index] for index in indexes])
        jobs = []
        for index, call in zip(indexes, parsed_calls, strict=True):
            prepared = self._prepare_call(index, call)
            if isinstance(prepared, Outcome):
                self._store_outcome(index, prepared)
            elif isinstance(prepared, Job):
                if self.is_resumed:
                    step = state.turns + state.resumes
                    prepared.journal_key = journal_key(state.run_id, step=step, index=index, call=state.calls[index])
                jobs.append(prepared)
            else:
                state.waiting[index] = prepared
        return jobs

    def _prepare_call(self, index: int, call: Item) -> Job | Outcome | Need:
        state = self._state
        if earlier := calls.find_earlier_call(state.calls[index], state):
            return self._outcome_of_repeat(call, earlier)
        decision = state.decisions.get(index)
        if decision is False and isinstance(call, Call):
            return Job(index, call)  # the journal may know that another resume has approved it, and that it ran
        return self._dispatcher.prepare(index, call, is_approved=bool(decision))

    def _outcome_of_repeat(self, call: Item, earlier: EarlierCall) -> Outcome:
        """Answer a call that has run already, without running it again."""
        log.warning("The endpoint repeated a call to %s that has run already, so it does not run again", earlier.name)
        output = self._state.history[earlier.output_index]
        if not isinstance(call, Call):
            return Outcome(output)
        result = output.get("output", output.get("content"))
        if looks_random(call.call_id):
            return Outcome(responses.to_input([call.result("")])[0] | {"output": result})
        # An endpoint that counts its ids may mean a new call, so the old result must not pass for a fresh one.
        message = f"{call.name} did not run again: the same call, with the same id, ran earlier. It returned: {result}"
        return failed(call, "refused", message)

    def call_starts(self, job: Job) -> None:
        if job.work is not None:
            self._state.started[job.index] = job.journal_key is not None and self.options.journal is not None

    def call_ended(self, job: Job, outcome: Outcome) -> None:
        self._store_outcome(job.index, outcome)
        if self.options.on_event:
            (item,) = responses.parse_output([outcome.output])
            self._events.append(Progress("tool_finished", job.call.call_id, job.call.name, item=item))

    def _store_outcome(self, index: int, outcome: Outcome) -> None:
        self._state.outputs[index] = outcome.output
        if failure := outcome.failure:
            if failure.exception is not None:
                self._exceptions[len(self._state.failures)] = failure.exception
            self._state.failures.append(without(vars(failure), "exception"))

    def _move_outputs_to_history(self) -> None:
        """Once every call has its output, add those to the history in the order of the calls."""
        state = self._state
        outputs = [state.outputs[index] for index in range(len(state.calls))]
        self._dispatcher.learn_loaded_tools(outputs)
        if self._parser is not RESPONSES:
            outputs = self._parser.to_input(responses.parse_output(outputs))

        earlier_calls = dict(state.earlier_calls)
        for index, call in enumerate(state.calls):
            # A call that is no function call was run by the user, who should not be asked to run it again either.
            if index in state.started or call["type"] not in ("function_call", "custom_tool_call"):
                call_id = calls.call_id_of(call)
                record = EarlierCall(*calls.name_and_arguments(call), output_index=len(state.history) + index)
                earlier_calls[call_id] = [*earlier_calls.get(call_id, []), record]

        cleared: Json = {"calls": [], "decisions": {}, "started": {}, "outputs": {}}
        self._state = state.model_copy(
            update={"history": state.history + outputs, "earlier_calls": earlier_calls, **cleared}
        )

    # Sending a request

    def _next_request(self) -> SendRequest:
        state, options = self._state, self.options
        body = {**state.fields, self.format.history_key: state.history[state.items_on_server :]}
        if state.last_response_id:
            body["previous_response_id"] = state.last_response_id
        if options.stream:
            body = {"stream": True, **self.format.streaming, **body}
        if self._text_format:
            body = self._text_format.add_to(body, self.format)
        body |= self._controls.request(self._tools, self.format)
        body |= options.extra_body or {}

        endpoint = self.route.choose(body, options.require_parameters)
        body = {"model": endpoint.model, **body}
        if endpoint.lacks("parallel_tool_calls"):
            body.pop("parallel_tool_calls", None)  # we enforce it all the same
        if options.before_request:
            # The function gets a copy to change, and whatever it keeps cannot change the transcript later.
            changed = options.before_request(json_copy(body))
            if not isinstance(changed, Mapping):
                raise TypeError(f"before_request must return the request's body, not {type(changed).__name__}")
            body = json_copy(without_omitted(changed))

        self._user_has_seen_response = False
        reader = None
        if options.stream:
            reader = self.format.reader(self._events.append if options.on_event else None)
        return SendRequest(endpoint, body, reader)

    def request_failed(self, error: Exception, record: Exchange | None) -> bool:
        """Note a failure, or a response that `receive` rejected. Return True if another endpoint gets a try."""
        if record:
            self.transcript.append(record)
        self._events.clear()
        return not self._user_has_seen_response and self.route.gives_up(error, self.secrets)

    def take_events(self) -> list[Progress]:
        """Return the events that `on_event` has not been given yet."""
        events = self._events.copy()
        self._events.clear()
        self._user_has_seen_response |= bool(events)
        return events

    # Receiving a response

    def receive(self, request: SendRequest, response: Json, events: list[Json] | None) -> None:
        """Take in a whole response. If that raises, only the transcript and the usage have changed."""
        self.transcript.append(exchange(request.body, response, events=events, secrets=self.secrets))
        if not isinstance(response, dict):
            raise ParseError("this is not a response: expected a JSON object. Is base_url right?")
        self._state.usage = self._state.usage.plus(response)

        self.format.require_whole(response)
        items: list[Item] = self._parser.parse_output(response)
        output = self.format.output(response)
        self._controls.enforce(output)
        if self._continues_by_id and not response.get("id"):
            raise ParseError("response.id: a stored response needs one, to be continued")

        self._state = self._state_after(items, output, response_id=response.get("id"))
        self.route.answered()
        self._controls = self._controls.relaxed()
        self._dispatcher.learn_loaded_tools(output)
        if self.options.on_event and events is None:
            for item in items:
                call_id, name = getattr(item, "call_id", None), getattr(item, "name", None)
                self._events.append(Progress("item_done", call_id, name, item=item))
            self._events.append(Progress("response_completed"))

    def _state_after(self, items: list[Item], output: list[Json], *, response_id: str | None) -> State:
        """Return the state that follows a response. `items` are its parsed items, and `output` its raw ones."""
        state = self._state
        if repeated_ids := self._ids_delivered_before(output):
            items = [item for item in items if getattr(item, "id", None) not in repeated_ids]
            output = [item for item in output if item.get("id") not in repeated_ids]

        awaited = calls.items_awaiting_us(items, output)
        new_calls = responses.to_input(awaited)
        if duplicates := calls.indexes_of_duplicates(new_calls):
            dropped = {id(awaited[index]) for index in duplicates}
            items = [item for item in items if id(item) not in dropped]
            new_calls = [call for index, call in enumerate(new_calls) if index not in duplicates]

        history = state.history + self._parser.to_input(items)
        changes: Json = {"history": history, "calls": new_calls, "home": self.route.home}
        changes |= self._follow_programs(output)
        if is_resume(output):
            changes["resumes"] = state.resumes + 1
        else:
            changes["turns"] = state.turns + 1
        if not new_calls and (messages := final_messages(output)):
            changes["text"] = "\n".join(text_of(item.get("content")) or item.get("refusal") or "" for item in messages)
        if self._server_holds_history:
            changes["items_on_server"] = len(history)
        if self._continues_by_id:
            changes["last_response_id"] = response_id
        return state.model_copy(update=changes)

    def _ids_delivered_before(self, output: list[Json]) -> Collection[str]:
        """Return the ids of the items that arrive for the second time. The history must not hold them twice."""
        state = self._state
        repeats_a_call = any(item.get("call_id") in state.earlier_calls for item in output)
        if self._server_holds_history or not repeats_a_call:
            return ()
        ids = {item.get("id") for item in output} & {item.get("id") for item in state.history}
        return {item_id for item_id in ids if isinstance(item_id, str) and looks_random(item_id)}

    def _follow_programs(self, output: list[Json]) -> Json:
        """Return how a response changes the waiting programs. Raise RestartError if the model has started over."""
        state = self._state
        waiting, restarts = state.waiting_programs, state.restarts
        moved_on = dict.fromkeys(filter(None, map(owning_program, output)))
        has_calls = any(item.get("type") in ("function_call", "custom_tool_call") for item in output)

        starts_other_work = (moved_on or has_calls) and moved_on.keys().isdisjoint(waiting)
        if waiting and starts_other_work:
            if restarts >= self.options.max_restarts:
                raise RestartError(
                    f"the model started over while the program {waiting[-1]} was waiting, so none of the new "
                    "calls ran. Something on the way drops the program item: check(error.transcript) says more"
                )
            waiting, restarts = [], restarts + 1

        ended = {item.get("call_id") for item in output if item.get("type") == "program_output"}
        still_waiting = [program for program in dict.fromkeys([*waiting, *moved_on]) if program not in ended]
        return {"waiting_programs": still_waiting, "restarts": restarts}
