"""What a rule consists of, and the advice for users whose errors the repair can fix.

A rule describes one mistake, how the API reacts to it, and how to fix it. Nothing was tried against the live API, so
each reaction has a grade that says how it is known.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

from ..wire.formats import RESPONSES, Format
from .differences import Differences
from .losses import Loss
from .replay import Replay

Grade = Literal["documented", "recorded", "reported", "assumed"]
Severity = Literal["error", "warning"]
Detector = Callable[[Replay, Differences], Iterable[Loss]]
"""A function that finds one rule's losses in one request."""

GRADES: dict[Grade, str] = {
    "documented": "OpenAI's guide, its OpenAPI file or the types of its Python package say so.",
    "recorded": "Seen in real API traffic that a public project kept.",
    "reported": "Someone's account of a live run.",
    "assumed": "No evidence. This is PTC Lab's own choice.",
}
"""What each grade means, as users read it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    """One mistake that a client can make, with the API's reaction and the fix.

    Users read the texts in `ptc-lab check` and on the reference page. They may not know this library, so each text
    must make sense alone. The texts are shown as they are, without Markdown.
    """

    id: str
    """The rule's name in reports and in `--json` output. It never changes once it is released."""
    mistake: str
    """What the client did wrong, in one line. This is the rule's title on the reference page."""
    reaction: str
    """What the API does about the mistake."""
    grade: Grade
    """How `reaction` is known."""
    source: str
    """Where the evidence is. Several sources are separated by "; "."""
    fixes: tuple[str, ...]
    """What the user should change. A finding that covers several rules shows a text that they share only once."""
    lesson_section: str
    """The section of a lesson that explains the rule, as "page#anchor"."""
    effect: Literal["refusal", "restart", "failure", "none"] = "refusal"
    """What the mistake causes on the stand-in, and on the real API as far as that is known.

    - "refusal": the request gets an HTTP error.
    - "restart": the request is accepted, but the model starts over with a new program.
    - "failure": the program or the request fails in some other way.
    - "none": the run goes on, so the mistake is only a warning.
    """
    required_by_ptc: bool = False
    """Whether PTC itself requires this. If so, damage to a program is an error even where an endpoint accepts it."""
    api_message: str | None = None
    """The real API's error message, if it is known. The stand-in fills in its {placeholders} from the loss."""
    code: str | None = None
    """The `code` of the real API's error, if it is known."""
    status: int = 400
    """The HTTP status of a refusal."""
    formats: tuple[Format, ...] = (RESPONSES,)
    """The formats of the requests that the rule applies to."""
    detect: Detector | None = None
    """The function that finds the mistake. It is None for a rule about a whole run, which the checker applies."""

    def __call__(self, detect: Detector) -> Self:
        """Return a copy of the rule with this detector, so that `@Rule(...)` can decorate the function."""
        return replace(self, detect=detect)

    @property
    def lesson(self) -> str:
        """The name of the lesson's page, without ".html"."""
        return self.lesson_section.partition("#")[0]

    @property
    def link(self) -> str:
        """The address of the lesson's section, relative to the site."""
        return self.lesson_section.replace("#", ".html#")

    @property
    def fix(self) -> str:
        """All that the user should change, as one text."""
        return " ".join(self.fixes)

    @property
    def severity(self) -> Severity:
        """The highest severity that a violation of this rule can have."""
        if self.effect == "none":
            return "warning"
        return "error"


REPAIRABLE_RULE_IDS = frozenset(
    {
        "caller-lost",
        "duplicate-item",
        "namespace-dropped",
        "output-not-json",
        "program-and-caller-dropped",
        "program-changed",
        "program-dropped",
        "reasoning-dropped",
        "reordered",
    }
)
"""The ids of the rules whose losses `repairing()` and the proxy undo."""
