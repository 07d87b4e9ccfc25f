"""A run as a sequence diagram, and the checker's findings on it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..checker import Finding, Findings, check
from ..checker.chat import output_of
from ..checker.ledger import cue_of
from ..contract.request import OUTPUTS, program_of
from ..standin import MODEL
from ..transcript.secrets import hide_keys
from ..wire.kinds import input_items, text_of
from ..wire.sdk import error_message
from ..wire.values import Json
from .markup import Figure, draw, shorten

MAX_EXCHANGES = 60
MAX_CHIPS = 8


@dataclass(frozen=True)
class Chip:
    kind: str
    detail: str = ""
    linked: bool = False
    """Whether it has a program's `caller`."""


@dataclass(frozen=True)
class Leg:
    number: int
    replayed: int
    asked: list[tuple[Chip, int]]
    lost: list[str]
    answered: list[tuple[Chip, int]]
    error: str | None
    status: int
    restart: bool


def _chips(items: Sequence[Json]) -> list[tuple[Chip, int]]:
    chips = []
    for item in items:
        kind = "function_call_output" if item.get("role") == "tool" else str(item.get("type") or "message")
        detail = text_of(item.get("content")) if kind == "message" else str(item.get("name") or "")
        if kind in OUTPUTS and len(items) == 1:
            detail = shorten(text_of(item.get("output")), 23)
        if kind != "message" or detail:
            chips.append(Chip(kind, detail, program_of(item) is not None))
    counted = list(Counter(chips).items())
    rest = sum(count for _, count in counted[MAX_CHIPS:])
    return counted[:MAX_CHIPS] + [(Chip("more"), rest)] * bool(rest)


def own_items(request: Json) -> tuple[list[Json], list[Json]]:
    """A request's items: those that it replays, and those at the end that the client just added."""
    items = input_items(request.get("input") or request.get("messages") or [])
    start = len(items)
    while start and (items[start - 1].get("type") in OUTPUTS or cue_of(items[start - 1]) is not None):
        start -= 1
    return items[:start], items[start:]


def _leg(number: int, exchange: Json, findings: Findings) -> Leg:
    replayed, added = own_items(exchange.get("request") or {})
    response, status = exchange.get("response") or {}, exchange.get("status") or 200
    error = error_message(response) or ("no cause given" if status >= 400 else None)
    output = [] if error else output_of(response) if "choices" in response else response.get("output") or []
    asked = _chips([item for item in added if item.get("role") not in ("system", "developer")])
    lost, restart = findings.lost.get(number, []), number in findings.restarts
    return Leg(number, len(replayed), asked, lost, _chips(output), error and hide_keys(error), status, restart)


def sequence(
    transcript: Sequence[Json],
    title: str = "",
    *,
    ending: str = "",
    good: bool = True,
    grade: str | None = None,
    findings: Findings | None = None,
) -> Figure:
    """A long run is drawn from just before its first finding."""
    findings = check(transcript) if findings is None else findings
    first = max(findings[0].request - 3, 0) if findings and len(transcript) > MAX_EXCHANGES else 0
    legs = [
        _leg(number, each, findings) for number, each in enumerate(transcript[first : first + MAX_EXCHANGES], first + 1)
    ]
    server = "stand-in" if any((each.get("response") or {}).get("model") == MODEL for each in transcript) else "API"
    return draw("sequence.diagram", title, legs, len(transcript), ending, good, grade, server)


def diagnosis(findings: Sequence[Finding], *, links: bool = True) -> Figure:
    return draw("sequence.diagnosis", findings, links)
