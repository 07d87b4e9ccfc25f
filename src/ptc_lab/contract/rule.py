"""What a rule is. Nothing was tried against the live API, so each reaction carries its grade."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from ..wire.formats import RESPONSES, Format
from .differences import Differences
from .losses import Loss
from .replay import Replay

Grade = Literal["documented", "recorded", "reported", "assumed"]
Severity = Literal["error", "warning"]
Detector = Callable[[Replay, Differences], Iterable[Loss]]

GRADES: dict[Grade, str] = {
    "documented": "OpenAI's guide, its OpenAPI file or the types of its Python package say so.",
    "recorded": "Seen in real API traffic that a public project kept.",
    "reported": "Someone's account of a live run.",
    "assumed": "No evidence. This is PTC Lab's own choice.",
}

# A repair is read by people who have only the report, and who may not use this library.
REPLAY = (
    "Append every item of each finished response's output to the next request's input, unchanged and in order, "
    "with the types and fields that your code does not know."
)
COPY_CALLER = "Keep the caller field of each call, and copy it unchanged onto the output item that answers the call."
MENDED = frozenset(
    {
        "program-dropped", "program-and-caller-dropped", "caller-lost", "program-changed", "reordered",
        "reasoning-dropped", "namespace-dropped", "output-not-json", "duplicate-item",
    }
)  # fmt: skip
"""The rules whose losses `repairing()` and the proxy undo."""


def one_line(names: Sequence[str] = ("NAME",)) -> str:
    """The repair for someone who cannot change the loop. `names` are the tools that a program may call."""
    flags = " ".join(f"--programmatic {name}" for name in names)
    return (
        f"If the loop is not yours, give its OpenAI client http_client=ptc_lab.repairing(programmatic={list(names)}) "
        f"(async_repairing if it is async), or point it at: ptc-lab proxy --upstream URL {flags}"
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    id: str
    mistake: str
    reaction: str
    grade: Grade
    """The evidence for `reaction`."""
    source: str
    repairs: tuple[str, ...]
    passage: str
    """The lesson that explains it, and the place there: page#anchor."""
    effect: Literal["refusal", "restart", "failure", "none"] = "refusal"
    """What the mistake brings about, on the stand-in and as far as is known on the real API."""
    binding: bool = False
    """Whether it is part of PTC's contract, which holds even where an endpoint let the request through."""
    wording: str | None = None
    """The real API's message, where it is known."""
    code: str | None = None
    status: int = 400
    formats: tuple[Format, ...] = (RESPONSES,)
    detect: Detector | None = None
    """None for a rule about how a whole run went, which no single request shows."""

    def __call__(self, detect: Detector) -> Self:
        """Used as a decorator, a rule takes the function below it for its detection."""
        return replace(self, detect=detect)

    @property
    def lesson(self) -> str:
        return self.passage.partition("#")[0]

    @property
    def link(self) -> str:
        return self.passage.replace("#", ".html#")

    @property
    def repair(self) -> str:
        return " ".join(self.repairs)

    @property
    def severity(self) -> Severity:
        """At its worst."""
        return "warning" if self.effect == "none" else "error"
