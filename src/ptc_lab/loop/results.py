"""What a run gives back."""

from dataclasses import dataclass, field
from typing import Literal

from ..transcript import Transcript
from ..wire.values import Json, loads
from .endpoints import Endpoint

Need = Literal["approval", "answer"]


@dataclass(frozen=True)
class Usage:
    """Token totals, as the endpoints reported them. Rejected responses count too."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """Those of the input that came from the cache."""
    reasoning_tokens: int = 0
    """Those of the output that were reasoning."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def after(self, response: Json) -> "Usage":
        def count(*path: str) -> int:
            value: object = response
            for key in ("usage", *path):
                value = value.get(key) if isinstance(value, dict) else None
            return value if isinstance(value, int) else 0

        read, written = ("prompt", "completion") if "choices" in response else ("input", "output")
        return Usage(
            self.input_tokens + count(f"{read}_tokens"),
            self.output_tokens + count(f"{written}_tokens"),
            self.cached_tokens + count(f"{read}_tokens_details", "cached_tokens"),
            self.reasoning_tokens + count(f"{written}_tokens_details", "reasoning_tokens"),
        )


@dataclass(frozen=True)
class Pending:
    """An item that waits for you."""

    call_id: str
    """Its key in `approve` or `answers`. For an MCP approval, that is the item's `id`."""
    needs: Need
    item: Json

    @property
    def type(self) -> str:
        return str(self.item["type"])

    @property
    def name(self) -> str:
        return str(self.item.get("name") or self.type)

    @property
    def arguments(self) -> object:
        """As they came: JSON text for a function, free text for a custom tool, an object for the rest."""
        return next((self.item[key] for key in ("arguments", "input", "action", "operation") if key in self.item), None)

    @property
    def parsed_arguments(self) -> object:
        text = self.item.get("arguments")
        return loads(text.strip() or "{}") if isinstance(text, str) else self.arguments


@dataclass(frozen=True)
class Result:
    text: str
    """Empty while anything is pending."""
    transcript: Transcript = field(repr=False)
    """The exchanges of this call to `run` or `resume`."""
    turns: int
    """Responses that the model had a part in. One that only resumes a program is not a turn."""
    history: list[Json] = field(repr=False)
    """The whole conversation. Once the run has ended, add a user message, and it is the `input` of the next."""
    usage: Usage
    endpoint: Endpoint = field(repr=False)
    """The one that answered, and that owns the signed items in `history`."""
    pending: list[Pending]
    state: str | None = field(repr=False)
    """What `resume` takes, if anything is pending."""
