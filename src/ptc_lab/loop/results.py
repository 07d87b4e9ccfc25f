"""What a run gives back."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal

from typing_extensions import TypeVar

from ..transcript import Transcript
from ..wire.formats import format_of
from ..wire.json_values import Json, loads
from .endpoints import Endpoint

Need = Literal["approval", "answer"]
FailureReason = Literal["raised", "timed_out", "refused", "denied", "repeated", "interrupted", "unknown"]
Parsed = TypeVar("Parsed", default=None)


@dataclass(frozen=True)
class Usage:
    """Token totals, as the endpoints reported them. Rejected responses count too."""

    input_tokens: int = 0
    """The tokens that the model read."""
    output_tokens: int = 0
    """The tokens that the model wrote."""
    cached_tokens: int = 0
    """The input tokens that were read from the cache."""
    reasoning_tokens: int = 0
    """The output tokens that were reasoning."""
    cache_write_tokens: int = 0
    """The input tokens that were written to the cache."""

    @property
    def total_tokens(self) -> int:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens

    def plus(self, response: Json) -> "Usage":
        """Return these totals with one more response's usage added, in either format."""

        def count(*path: str) -> int:
            value: object = response
            for key in ("usage", *path):
                value = value.get(key) if isinstance(value, dict) else None
            return value if isinstance(value, int) else 0

        response_format = format_of(response)
        input_key = response_format.input_tokens_key
        output_key = response_format.output_tokens_key
        return Usage(
            input_tokens=self.input_tokens + count(input_key),
            output_tokens=self.output_tokens + count(output_key),
            cached_tokens=self.cached_tokens + count(f"{input_key}_details", "cached_tokens"),
            reasoning_tokens=self.reasoning_tokens + count(f"{output_key}_details", "reasoning_tokens"),
            cache_write_tokens=self.cache_write_tokens + count(f"{input_key}_details", "cache_write_tokens"),
        )


@dataclass(frozen=True)
class Pending:
    """An item that waits for your approval or your answer."""

    call_id: str
    """Its key in `approve` or `answers`. For an MCP approval, that is the item's `id`. If the endpoint gave several
    calls of the run the same id, `#1`, `#2` and so on are added to it."""
    needs: Need
    """What the run waits for: your approval, or a tool output from you."""
    item: Json
    """The whole item, as the endpoint sent it."""

    @property
    def type(self) -> str:
        """The item's type, such as `function_call` or `shell_call`."""
        return str(self.item["type"])

    @property
    def name(self) -> str:
        """The tool's name, or the item's type if it has none."""
        return str(self.item.get("name") or self.type)

    @property
    def arguments(self) -> Any:
        """The arguments as they came: JSON text for a function, free text for a custom tool, or else an object."""
        return arguments_of(self.item)

    @property
    def parsed_arguments(self) -> Any:
        """The arguments, parsed if they came as JSON text."""
        text = self.item.get("arguments")
        if isinstance(text, str):
            return loads(text.strip() or "{}")
        return self.arguments


def arguments_of(call: Json) -> Any:
    """Return what a call of any type passes to its tool."""
    for name in ("arguments", "input", "action", "operation"):
        if name in call:
            return call[name]
    return None


@dataclass(frozen=True)
class Failure:
    """A call that gave no result. The model, or its program, got `{"error": message}` in its place."""

    call_id: str
    """The id of the call."""
    name: str
    """The name of the tool."""
    reason: FailureReason
    """After `refused`, `denied` or `repeated`, the tool did not run. After the others, it may have taken effect."""
    message: str
    """What the model was told."""
    exception: BaseException | None = field(default=None, compare=False)
    """What the tool raised. A state does not keep it, so it is None for a failure from before a pause."""


@dataclass(frozen=True)
class Result(Generic[Parsed]):
    """A run that has ended, or that is paused because something waits for you."""

    text: str
    """The final message. It is empty while anything is pending."""
    transcript: Transcript = field(repr=False)
    """The requests and responses of this call to `run` or `resume`."""
    turns: int
    """How many times the model was called. Requests that only resume a program do not count."""
    history: list[Json] = field(repr=False)
    """The whole conversation. Once the run has ended, add a user message, and it is the `input` of the next run."""
    usage: Usage
    """The tokens used so far."""
    endpoint: Endpoint = field(repr=False)
    """The endpoint that answered. Only it can read the encrypted items in `history`."""
    pending: list[Pending]
    """What waits for you. It is empty once the run has ended."""
    state: str | None = field(repr=False)
    """What `resume` takes, if anything is pending."""
    failures: list[Failure] = field(default_factory=list)
    """The calls that gave no result, since the run began."""
    parsed: Parsed | None = None
    """The final message as an instance of `text_format`, if you gave one and the run has ended."""
