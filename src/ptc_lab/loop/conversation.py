"""The loop's decisions, with no I/O: what to send next and where, what to run, and when to pause or stop."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..transcript import Exchange, Transcript, exchange
from ..wire import responses
from ..wire.controls import Controls
from ..wire.errors import ParseError, RestartError, TurnLimitError
from ..wire.formats import FORMATS, RESPONSES
from ..wire.items import Call, CallOutput, Item
from ..wire.kinds import (
    ANSWERED_BY,
    awaiting,
    final_messages,
    input_items,
    is_resume,
    owning_program,
    pending_call_id,
    text_of,
)
from ..wire.stream import Progress, Reader
from ..wire.values import Json
from .dispatch import Dispatcher, Job, denial, reply
from .endpoints import Endpoint, Route, Target
from .options import Options, as_json, sort
from .results import Pending, Result
from .state import State

_FIXED = {"api", "store"}


@dataclass(frozen=True)
class Ask:
    """Send this, and give the response to `receive`, or the failure to `failed`."""

    endpoint: Endpoint
    request: Json
    reader: Reader | None
    """For the events, if the response is streamed."""


@dataclass(frozen=True)
class Work:
    """Run these, and give each output to `settle`."""

    jobs: list[Job]


Step = Ask | Work | Result


class Conversation:
    def __init__(self, target: Target, options: Options, state: State) -> None:
        self.options, self.format = options, FORMATS[options.api]
        self.route = Route(target, options.model, state.home)
        self.transcript = Transcript()
        self._state = state
        self._parser: Any = options.parser or self.format
        tools = list(options.tools)
        self._tools = self._parser.to_tools(tools)
        self._dispatcher = Dispatcher(tools, self._tools)
        self._controls = Controls(options.tool_choice, options.parallel_tool_calls, options.max_tool_calls)
        if state.home:
            self._controls = self._controls.relaxed()
        self._asked = responses.parse_output(state.asked)
        self._events: list[Progress] = []
        self._told = False
        """Whether the caller has seen any of the response that is arriving."""

    @classmethod
    def begin(cls, target: Target, given: str | Sequence[Json | Item], keywords: Json) -> Self:
        options, rest = sort(keywords)
        wire = FORMATS[options.api]
        parser = options.parser or wire
        items = [
            item
            for each in input_items(given)
            for item in (parser.to_input([each]) if isinstance(each, Item) else [each])
        ]
        history, fields = wire.opening(as_json(items), rest, options.store)
        state = State.model_construct(options={}, fields=fields, had_tools=False, history=history)
        return cls(target, options, state)

    @classmethod
    def resume(cls, target: Target, saved: str, keywords: Json) -> Self:
        state = State.loads(saved)
        fixed = _FIXED | {"instructions"} if state.options.get("api") == "chat" else _FIXED
        for key in sorted(fixed & keywords.keys()):
            if keywords[key] != state.options.get(key):
                raise TypeError(f"{key}: a run keeps the one that it began with")
        model = {"model": state.home[2]} if state.home and not isinstance(target, Sequence) else {}
        options, rest = sort(state.options | model | keywords)
        state.fields |= rest
        talk = cls(target, options, state)
        if state.had_tools and not talk._tools:
            raise ValueError("tools: a state holds none, so give resume the same tools as the run had")
        return talk

    def saved(self) -> str:
        state = self._state
        state.options, state.had_tools, state.home = self.options.storable(), bool(self._tools), self.route.home
        state.asked = responses.to_input(self._asked)
        return state.dumps()

    def decide(self, approve: Mapping[str, bool], answers: Mapping[str, object]) -> None:
        """Take the caller's decisions. All are checked before any call runs."""
        state, pending = self._state, self._pending()
        for option, given, need in (("approve", approve, "approval"), ("answers", answers, "answer")):
            due = [each.call_id for each in pending.values() if each.needs == need]
            for name in sorted(given.keys() - set(due), key=str):
                raise ValueError(f"{option}[{name!r}]: no such item waits for an {need}. These do: {due}")
        for place, each in pending.items():
            item, decision = self._asked[place], approve.get(each.call_id)
            if each.call_id in answers:
                state.answers[place] = reply(item, answers[each.call_id])
            elif each.call_id not in approve:
                continue
            elif not isinstance(decision, bool):
                raise ValueError(f"approve[{each.call_id!r}]: expected True or False, not {decision!r}")
            elif not decision:
                state.answers[place] = denial(item)
            elif not isinstance(item, Call):
                state.answers[place] = reply(item, {"approve": True})
            elif self._dispatcher.has(item):
                state.approved.add(place)
            else:
                raise ValueError(f"tools: {item.name} is approved, but it is not among them")
            del state.waiting[place]

    def _pending(self) -> dict[int, Pending]:
        items = {place: responses.to_input([self._asked[place]])[0] for place in sorted(self._state.waiting)}
        return {
            place: Pending(str(pending_call_id(item)), self._state.waiting[place], item)
            for place, item in items.items()
        }

    def next(self) -> Step:
        state = self._state
        if state.text is not None:
            return self._result(state.text, None)
        self._check_limits()
        if jobs := list(self._prepare()):
            return Work(jobs)
        if state.waiting:
            return self._result("", self.saved())
        answers = [state.answers[place] for place in range(len(self._asked))]
        if self._parser is not RESPONSES:
            answers = self._parser.to_input(responses.parse_output(answers))
        state.history, state.answers, state.approved, self._asked = state.history + answers, {}, set(), []
        return self._ask()

    def _result(self, text: str, saved: str | None) -> Result:
        state, pending = self._state, list(self._pending().values())
        return Result(
            text, self.transcript, state.turns, state.history, state.usage, self.route.current, pending, saved
        )

    def _check_limits(self) -> None:
        turns, resumes = self.options.max_turns, self.options.max_resumes
        if self._state.turns >= turns:
            raise TurnLimitError(
                f"no final message after {turns} model turns (max_turns). "
                "If the calls repeat, check(error.transcript) says why"
            )
        if self._state.resumes > resumes:
            raise TurnLimitError(f"a program is still running after {resumes} resumes (max_resumes)")

    def _prepare(self) -> Iterable[Job]:
        state = self._state
        answers, waiting, approved = state.answers, state.waiting, state.approved
        for place, item in enumerate(self._asked):
            if place not in answers and place not in waiting:
                prepared = self._dispatcher.prepare(place, item, approved=place in approved)
                if isinstance(prepared, Job):
                    yield prepared
                elif isinstance(prepared, str):
                    waiting[place] = prepared
                else:
                    (answers[place],) = responses.to_input([prepared])

    def _ask(self) -> Ask:
        state, options = self._state, self.options
        body = {**state.fields, self.format.history_key: state.history[state.held :]}
        if options.stream:
            body = {"stream": True, **self.format.streaming, **body}
        body |= self._controls.request(self._tools, self.format) | (options.extra_body or {})
        endpoint = self.route.choose(body, options.require_parameters)
        body = {"model": endpoint.model, **body}
        if endpoint.lacks("parallel_tool_calls"):
            body.pop("parallel_tool_calls", None)  # it is enforced here all the same
        self._told = False
        reader = self.format.reader(self._events.append if options.on_event else None) if options.stream else None
        return Ask(endpoint, options.before_request(body) if options.before_request else body, reader)

    def receive(self, ask: Ask, response: Json) -> None:
        """Take a response whole, or raise and leave the conversation as it was."""
        state = self._state
        self.transcript.append(exchange(ask.request, response, events=ask.reader.events if ask.reader else None))
        if not isinstance(response, dict):
            raise ParseError("this is not a response: expected a JSON object. Is base_url right?")
        state.usage = state.usage.after(response)
        items = self._parser.parse_output(response)
        self.format.require_whole(response)
        output = self.format.output(response)
        self._controls.enforce(output)
        stored = self.format.stores and (self.options.store or "conversation" in state.fields)
        if stored and not response.get("id"):
            raise ParseError("response.id: a stored response needs one, to be continued")
        self._follow_programs(output)

        self.route.answered()
        self._controls = self._controls.relaxed()
        if is_resume(output):
            state.resumes += 1
        else:
            state.turns += 1
        state.history = state.history + self._parser.to_input(items)
        self._asked = _awaiting(items, output)
        if not self._asked and (final := final_messages(output)):
            state.text = "\n".join(text_of(each.get("content")) or each.get("refusal") or "" for each in final)
        if stored:
            state.held = len(state.history)
            if "conversation" not in state.fields:
                state.fields["previous_response_id"] = response["id"]
        if self.options.on_event and not ask.reader:
            named = ((getattr(item, "call_id", None), getattr(item, "name", None), item) for item in items)
            self._events += [Progress("item_done", call_id, name, item=item) for call_id, name, item in named]
            self._events.append(Progress("response_completed"))

    def _follow_programs(self, output: list[Json]) -> None:
        """A response that starts new work, and leaves a waiting program where it was, has started over."""
        state = self._state
        moved = dict.fromkeys(filter(None, map(owning_program, output)))
        new_work = moved or any(item.get("type") in ("function_call", "custom_tool_call") for item in output)
        if state.programs and new_work and moved.keys().isdisjoint(state.programs):
            if state.restarts >= self.options.max_restarts:
                raise RestartError(
                    f"the model started over while the program {state.programs[-1]} was waiting, so none of the new "
                    "calls ran. Something on the way drops the program item: check(error.transcript) says more"
                )
            state.restarts, state.programs = state.restarts + 1, []
        ended = {item.get("call_id") for item in output if item.get("type") == "program_output"}
        state.programs = [each for each in dict.fromkeys([*state.programs, *moved]) if each not in ended]

    def failed(self, error: Exception, record: Exchange | None) -> bool:
        """Note a failure, or a response that `receive` rejected. True if another endpoint gets a try."""
        if record:
            self.transcript.append(record)
        self._events.clear()
        return not self._told and self.route.gives_up(error)

    def settle(self, job: Job, output: CallOutput) -> None:
        (self._state.answers[job.place],) = responses.to_input([output])
        if self.options.on_event:
            self._events.append(Progress("tool_finished", job.call.call_id, job.call.name, item=output))

    def events(self) -> list[Progress]:
        """What `on_event` has yet to hear."""
        events = self._events.copy()
        self._events.clear()
        self._told |= bool(events)
        return events


def _awaiting(items: list[Item], output: list[Json]) -> list[Item]:
    others = [item for item in items if item.type in ANSWERED_BY and not isinstance(item, Call)]
    open_ids = {pending_call_id(item) for item in awaiting(output)} if others else set()
    waits = {id(item) for item in others if pending_call_id(responses.to_input([item])[0]) in open_ids}
    return [item for item in items if isinstance(item, Call) or id(item) in waits]
