"""The loop's decisions, with no I/O: what to send next, what to run, and when to stop."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from ..transcript import Transcript, exchange
from ..wire.controls import MAX_TOOL_CALLS, Controls
from ..wire.errors import TurnLimitError
from ..wire.formats import FORMATS, RESPONSES
from ..wire.items import Call, CallOutput, Item
from ..wire.kinds import final_messages, input_items, is_resume, text_of
from ..wire.sdk import plain
from ..wire.stream import OnEvent, Progress, Reader
from ..wire.tools import Tool
from ..wire.values import Json
from .dispatch import Dispatcher, Job

_HTTP_OPTIONS = ("timeout", "extra_headers", "extra_query")


class Parser(Protocol):
    """The three steps that `today` and `ptc_lab` both offer."""

    def parse_output(self, response: object) -> list[Item]: ...
    def to_input(self, items: Iterable[Item]) -> list[Json]: ...
    def to_tools(self, tools: Iterable[Tool]) -> list[Json]: ...


@dataclass(frozen=True)
class Result:
    text: str
    transcript: Transcript
    turns: int
    """Responses that the model had a part in. One that only resumes a program is not a turn."""
    history: list[Json]
    """The whole conversation. Add a user message, and it is the `input` of the next run."""


class Conversation:
    def __init__(
        self,
        *,
        model: str,
        input: str | Sequence[Json | Item],
        tools: Iterable[Tool] = (),
        store: bool = False,
        stream: bool = False,
        max_turns: int = 10,
        on_event: OnEvent | None = None,
        api: Literal["responses", "chat"] = "responses",
        parser: Parser | None = None,
        max_resumes: int = 1000,
        tool_choice: str | Json | None = None,
        parallel_tool_calls: bool | None = None,
        max_tool_calls: int = MAX_TOOL_CALLS,
        before_request: Callable[[Json], Json] | None = None,
        **options: Any,
    ) -> None:
        if api not in FORMATS or (parser and FORMATS[api] is not RESPONSES):
            raise ValueError("api: expected 'responses', or 'chat' without a parser")
        if max_turns < 1:
            raise ValueError(f"max_turns: expected at least 1, not {max_turns}")
        self.format, self.stream = FORMATS[api], stream
        self.transcript = Transcript()
        self.result: Result | None = None
        self.http: Json = {key: options.pop(key) for key in _HTTP_OPTIONS if key in options}

        self._parser: Any = parser or self.format
        tools = list(tools)
        self._tools = self._parser.to_tools(tools)
        self._dispatcher = Dispatcher(tools, self._tools)
        self._controls = Controls(tool_choice, parallel_tool_calls, max_tool_calls)
        self._on_event, self._before_request = on_event, before_request
        self._limits = {"turns": max_turns, "resumes": max_resumes}
        self._counts = {"turns": 0, "resumes": 0}
        self._stored = self.format.stores and (store or "conversation" in options)
        self._held = 0  # how much of the history the server holds
        self._items: list[Item] = []
        self._extra: Json = options.pop("extra_body", None) or {}
        given = [item for each in input_items(input) for item in self._given(each)]
        self._history, fields = self.format.opening(given, options, store)
        self._body: Json = {"model": model, **fields, **({"stream": True} if stream else {})}

    def _given(self, each: Json | Item) -> list[Json]:
        items: list[Json] = self._parser.to_input([each]) if isinstance(each, Item) else [plain(each)]
        return items

    def request(self) -> Json:
        controls = self._controls.request(self._tools, self.format)
        body = {
            **self._body,
            self.format.history_key: self._history[self._held :],
            **controls,
            **self._extra,
        }
        return self._before_request(body) if self._before_request else body

    def reader(self) -> Reader:
        return self.format.reader(self._on_event)

    def receive(self, request: Json, response: Json, events: list[Json] | None) -> list[Job | CallOutput]:
        """Take a response. Returns its calls, all checked and none run. Sets `result` if it was the last."""
        self.transcript.append(exchange(request, response, events=events))
        items = self._items = self._parser.parse_output(response)
        self.format.require_whole(response)
        if self._on_event and not self.stream:
            for item in items:
                self._on_event(Progress("item_done", getattr(item, "call_id", None), item=item))
            self._on_event(Progress("response_completed"))
        calls = [item for item in items if isinstance(item, Call)]
        self._controls.enforce(self.format.output(response))
        self._controls = self._controls.relaxed()
        output = self.format.output(response)
        self._counts["resumes" if is_resume(output) else "turns"] += 1

        if not calls and (final := final_messages(output)):
            text = "\n".join(text_of(each.get("content")) or each.get("refusal") or "" for each in final)
            history = self._history + self._parser.to_input(items)
            self.result = Result(text, self.transcript, self._counts["turns"], history)
        elif self._counts["turns"] >= self._limits["turns"]:
            raise TurnLimitError(
                f"no final message after {self._limits['turns']} model turns (max_turns). "
                "If the calls repeat, check(error.transcript) says why"
            )
        elif self._counts["resumes"] > self._limits["resumes"]:
            raise TurnLimitError(f"a program is still running after {self._limits['resumes']} resumes (max_resumes)")
        elif self._stored and "conversation" not in self._body:
            self._body["previous_response_id"] = response["id"]
        return [self._dispatcher.prepare(call) for call in calls]

    def answer(self, outputs: list[CallOutput]) -> None:
        self._history = self._history + self._parser.to_input([*self._items, *outputs])
        if self._stored:
            self._held = len(self._history) - len(outputs)
