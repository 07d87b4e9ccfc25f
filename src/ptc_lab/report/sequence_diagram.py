"""A run as a sequence diagram, and the checker's findings on it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..assets import STAND_IN_MODEL
from ..checker import Finding, Findings, check
from ..contract import validation
from ..contract.ledger import cue_of
from ..transcript import Exchange, Source
from ..wire.formats import format_of
from ..wire.json_values import Json
from ..wire.kinds import OUTPUTS, calling_program, text_of
from ..wire.sdk_objects import error_message
from .markup import Figure, draw, pair, shorten

DRAWN_WHOLE = 24
"""In a longer run, stretches in which nothing went wrong are folded."""
MAX_CHIPS = 8

Tone = Literal["good", "bad", "unsure"]


@dataclass(frozen=True)
class Chip:
    kind: str
    detail: str = ""
    linked: bool = False
    """Whether it has a program's `caller`."""


@dataclass(frozen=True)
class Leg:
    source: Source
    skipped: int
    """How many exchanges before it are folded."""
    replayed: int | None
    """None if the record has no request."""
    asked: list[tuple[Chip, int]]
    marks: list[str]
    answered: list[tuple[Chip, int]]
    status: str
    problem: str | None
    restart: bool


def _chips(items: Sequence[Json]) -> list[tuple[Chip, int]]:
    chips = []
    for item in items:
        kind = str(item.get("type") or "message")
        detail = shorten(text_of(item.get("content")), 70) if kind == "message" else str(item.get("name") or "")
        if kind in OUTPUTS and len(items) == 1:
            detail = shorten(text_of(item.get("output")), 23)
        if kind != "message" or detail:
            chips.append(Chip(kind, detail, calling_program(item) is not None))
    counted = list(Counter(chips).items())
    if rest := sum(count for _, count in counted[MAX_CHIPS:]):
        return [*counted[:MAX_CHIPS], (Chip("more"), rest)]
    return counted


def own_items(request: Json) -> tuple[list[Json], list[Json]]:
    """A request's items: those that it replays, and those at the end that the client just added."""
    items = format_of(request).history(request)
    start = len(items)
    while start and cue_of(items[start - 1]) is not None:
        start -= 1
    return items[:start], items[start:]


def _ending(exchange: Exchange) -> tuple[str, str | None]:
    """A response's label, and what went wrong with it. A failure that has no status of its own is never a 200."""
    status, error = exchange.get("status") or 200, error_message(exchange.get("response"))
    if status != 200:
        return str(status), error or "no cause given"
    if damage := exchange.get("damage"):
        return "not whole", damage
    return ("failed", error) if error else ("200", None)


def _leg(exchange: Exchange, position: int, source: Source, skipped: int, findings: Findings) -> Leg:
    request, response = exchange.get("request"), exchange.get("response")
    replayed, added = own_items(request) if request and not validation.request_problem(request) else (None, [])
    status, problem = _ending(exchange)
    whole = response and not problem and not validation.response_problem(response)
    return Leg(
        source=source,
        skipped=skipped,
        replayed=None if replayed is None else len(replayed),
        asked=_chips([item for item in added if item.get("role") not in ("system", "developer")]),
        marks=findings.marks.get(position, []),
        answered=_chips(format_of(response).output(response)) if response and whole else [],
        status=status,
        problem=problem,
        restart=position in findings.restarts,
    )


def _drawn(transcript: Sequence[Exchange], findings: Findings) -> list[int]:
    """Every exchange in which something went wrong, the one before each, and the run's two ends."""
    total = len(transcript)
    if total <= DRAWN_WHOLE:
        return list(range(1, total + 1))
    notable = {*findings.marks, *findings.restarts, *(each.position for each in findings)}
    notable |= {position for position, each in enumerate(transcript, 1) if _ending(each)[1]}
    return sorted({1, total, *notable, *(position - 1 for position in notable)} - {0})


def is_stand_in(exchange: Exchange) -> bool:
    response = exchange.get("response") or {}
    return response.get("model") == STAND_IN_MODEL or "PTC Lab stand-in" in (error_message(response) or "")


def tone_of(findings: Findings) -> Tone:
    if findings.errors:
        return "bad"
    return "good" if findings.ok else "unsure"


def sequence(
    transcript: Sequence[Exchange],
    title: str = "",
    *,
    ending: str = "",
    grade: str | None = None,
    findings: Findings | None = None,
) -> Figure:
    findings = check(transcript) if findings is None else findings
    sources = getattr(transcript, "sources", ())
    legs, last = [], 0
    for position in _drawn(transcript, findings):
        source = sources[position - 1] if len(sources) == len(transcript) else Source("", position)
        legs.append(_leg(transcript[position - 1], position, source, position - last - 1, findings))
        last = position
    server = "stand-in" if any(map(is_stand_in, transcript)) else "API"
    return draw("sequence.diagram", title, legs, ending, tone_of(findings), grade, server)


def diagnosis(findings: Sequence[Finding], *, links: bool = True) -> Figure:
    return draw("sequence.diagnosis", findings, links)


def report(transcript: Sequence[Exchange], findings: Findings, title: str, *, links: bool = True) -> Figure:
    """The findings, beside the run that they are about."""
    diagram = sequence(transcript, title, ending=findings.summary(), findings=findings)
    return pair(diagnosis(findings, links=links), diagram) if findings else diagram
