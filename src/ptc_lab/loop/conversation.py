"""The loop's decisions, with no I/O: what to send next, what to run, and when to stop."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from ..transcript import Transcript, exchange
from ..wire import chat, responses, stream
from ..wire.controls import MAX_TOOL_CALLS, Controls
from ..wire.errors import TurnLimitError
from ..wire.items import Call, CallOutput, Item, Message
from ..wire.kinds import input_items, is_resume
from ..wire.sdk import plain
from ..wire.stream import OnEvent, Progress, Reader
from ..wire.tools import Tool, to_tools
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
        if api not in ("responses", "chat") or (api == "chat" and parser):
            raise ValueError("api: expected 'responses', or 'chat' without a parser")
        if max_turns < 1:
            raise ValueError(f"max_turns: expected at least 1, not {max_turns}")
        self.chat, self.stream = api == "chat", stream
        self.transcript = Transcript()
        self.result: Result | None = None
        self.http: Json = {key: options.pop(key) for key in _HTTP_OPTIONS if key in options}

        self._replay: Callable[[Iterable[Item]], list[Json]]
        self._parse, self._replay, serialize = responses.parse_output, responses.to_input, to_tools
        if self.chat:
            self._parse, self._replay, serialize = chat.parse_output, chat.to_messages, chat.to_tools
        elif parser:
            self._parse, self._replay, serialize = parser.parse_output, parser.to_input, parser.to_tools
        tools = list(tools)
        self._tools = serialize(tools)
        self._dispatcher = Dispatcher(tools, self._tools)
        self._controls = Controls(tool_choice, parallel_tool_calls, max_tool_calls)
        self._on_event, self._before_request = on_event, before_request
        self._limits = {"turns": max_turns, "resumes": max_resumes}
        self._counts = {"turns": 0, "resumes": 0}
        self._stored = not self.chat and (store or "conversation" in options)
        self._history = self._opening(input, options.pop("instructions", None) if self.chat else None)
        self._held = 0  # how much of the history the server holds
        self._items: list[Item] = []
        self._extra: Json = options.pop("extra_body", None) or {}
        self._body: Json = {"model": model, **options, **({"stream": True} if stream else {})}
        if store or not self.chat:
            self._body["store"] = store
        if not store and not self.chat:
            self._body["include"] = list(
                dict.fromkeys([*(options.get("include") or ()), "reasoning.encrypted_content"])
            )

    def _opening(self, given: str | Sequence[Json | Item], instructions: str | None) -> list[Json]:
        history = [{"role": "system", "content": instructions}] if instructions else []
        for each in input_items(given):
            fields = plain(each)
            if self.chat and "role" not in fields:
                history += chat.to_messages(responses.parse_output([fields]))
            else:
                history += self._replay([each]) if isinstance(each, Item) else [fields]
        return history

    def request(self) -> Json:
        controls = self._controls.request(self._tools, chat=self.chat)
        body = {
            **self._body,
            "messages" if self.chat else "input": self._history[self._held :],
            **controls,
            **self._extra,
        }
        return self._before_request(body) if self._before_request else body

    def reader(self) -> Reader:
        return (chat.ChatReader if self.chat else stream.ResponsesReader)(self._on_event)

    def receive(self, request: Json, response: Json, events: list[Json] | None) -> list[Job | CallOutput]:
        """Take a response. Returns its calls, all checked and none run. Sets `result` if it was the last."""
        self.transcript.append(exchange(request, response, events=events))
        items = self._items = self._parse(response)
        (chat if self.chat else stream).require_whole(response)
        if self._on_event and not self.stream:
            for item in items:
                self._on_event(Progress("item_done", getattr(item, "call_id", None), item=item))
            self._on_event(Progress("response_completed"))
        calls = [item for item in items if isinstance(item, Call)]
        self._controls.enforce(calls)
        self._controls = self._controls.relaxed()
        self._counts["turns" if self.chat or not is_resume(response["output"]) else "resumes"] += 1

        if not calls and (final := _final(items)):
            text = "\n".join(each.text or getattr(each, "refusal", None) or "" for each in final)
            self.result = Result(text, self.transcript, self._counts["turns"], self._history + self._replay(items))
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
        self._history = self._history + self._replay([*self._items, *outputs])
        if self._stored:
            self._held = len(self._history) - len(outputs)


def _final(items: list[Item]) -> list[Message]:
    """The messages that end a run: not commentary, and not followed by more of a program."""
    final: list[Message] = []
    for item in items:
        if item.type in ("program", "program_output"):
            final = []
        elif isinstance(item, Message) and item.phase != "commentary":
            final.append(item)
    return final
