"""Draw a run as a sequence diagram between the client and the API, and show the checker's findings beside it.

The macros are in site/figures/sequence.html.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..assets import STAND_IN_MODEL
from ..checker import Finding, Findings, check
from ..contract import validation
from ..contract.ledger import client_item_key
from ..transcript import Exchange, Source
from ..wire.formats import format_of
from ..wire.json_values import Json
from ..wire.kinds import CALL_OUTPUT_TYPES, calling_program_id, text_of
from ..wire.sdk_objects import error_message
from .markup import Figure, draw, pair, shorten, with_terms
from .wording import repair_advice

MAX_EXCHANGES = 24
"""A run of up to this many exchanges is drawn whole. A longer one leaves out the parts where nothing went wrong."""
MAX_CHIPS = 8
"""How many different items one arrow shows. Any others are only counted."""

_MAX_MESSAGE_LENGTH = 70
_MAX_RESULT_LENGTH = 23

Tone = Literal["good", "bad", "unsure"]
"""How the line under the diagram looks. Each value is also a CSS class."""


@dataclass(frozen=True)
class Chip:
    """The small label that stands for an item on an arrow."""

    item_type: str
    detail: str = ""
    """The tool's name, or the start of the item's text."""
    has_caller: bool = False


@dataclass(frozen=True)
class RequestArrow:
    """A request, as the diagram shows it."""

    replayed_count: int
    """How many items of the history it sends back. They get no chips."""
    chip_counts: dict[Chip, int]
    """The items that the client has just added. Items that look the same share a chip."""
    error_labels: list[str]


@dataclass(frozen=True, kw_only=True)
class ResponseArrow:
    """A response, as the diagram shows it."""

    status: str
    """The HTTP status, or a word that says why there is no usable response."""
    problem: str | None
    chip_counts: dict[Chip, int]
    is_restart: bool


@dataclass(frozen=True, kw_only=True)
class DrawnExchange:
    """An exchange, as the diagram shows it. An arrow is None if the transcript has nothing to show for it."""

    source: Source
    skipped_before: int
    """How many exchanges just before this one are left out."""
    request: RequestArrow | None
    response: ResponseArrow | None


class SplitHistory(NamedTuple):
    """The input items of a request, split after the last item that came from the API."""

    replayed: list[Json]
    added: list[Json]


class _ResponseStatus(NamedTuple):
    label: str
    problem: str | None = None


def findings_with_diagram(
    transcript: Sequence[Exchange], findings: Findings, title: str, *, links: bool = True
) -> Figure:
    """Return the findings, beside the diagram of the run that they are about. `links` adds links to the lessons."""
    figure = diagram(transcript, title, ending=summary_html(findings), findings=findings)
    if not findings:
        return figure
    return pair(finding_cards(findings, links=links), figure)


def finding_cards(findings: Sequence[Finding], *, links: bool = True, offer_repair: bool = True) -> Figure:
    """Return a card for each finding. `links` adds links to the lessons, and `offer_repair` advice on the repair."""
    advice = []
    if offer_repair and any(finding.is_repairable for finding in findings):
        advice = repair_advice()
    return draw("sequence.diagnosis", findings=findings, advice=advice, links=links)


def diagram(
    transcript: Sequence[Exchange],
    title: str = "",
    *,
    ending: str = "",
    grade_badge: str | None = None,
    findings: Findings | None = None,
) -> Figure:
    """Return the sequence diagram of a run, with its errors marked.

    `ending` is the line under the diagram. For a run on the stand-in, `grade_badge` says how well it is
    known that the real API does the same. If `findings` is not given, the transcript is checked here.
    """
    if findings is None:
        findings = check(transcript)

    exchanges = []
    previous_position = 0
    for position in _positions_to_draw(transcript, findings):
        exchange = transcript[position - 1]
        exchanges.append(
            DrawnExchange(
                source=_source_of(transcript, position),
                skipped_before=position - previous_position - 1,
                request=_request_arrow(exchange, error_labels=findings.marks.get(position, [])),
                response=_response_arrow(exchange, is_restart=position in findings.restarts),
            )
        )
        previous_position = position

    return draw(
        "sequence.diagram",
        title=title,
        server="stand-in" if any(map(is_stand_in, transcript)) else "API",
        exchanges=exchanges,
        ending=ending,
        tone=_tone_of(findings),
        grade_badge=grade_badge,
    )


def summary_html(findings: Findings) -> str:
    """Return the summary of a check for a template, with its option names set as code."""
    if findings.fixed_from is not None:
        return shorten(findings.summary())  # it names the user's file, so any backticks in it are the user's
    return with_terms(findings.summary())


def split_history(request: Json) -> SplitHistory:
    """Split a request's input into the history that it sends back, and the items that the client has just added."""
    items = format_of(request).history(request)
    first_added = len(items)
    while first_added > 0 and _is_from_client(items[first_added - 1]):
        first_added -= 1
    return SplitHistory(replayed=items[:first_added], added=items[first_added:])


def is_stand_in(exchange: Exchange) -> bool:
    """Tell whether the stand-in answered this exchange, rather than a real endpoint."""
    response = exchange.get("response") or {}
    if response.get("model") == STAND_IN_MODEL:
        return True
    error = error_message(response) or ""
    return "PTC Lab stand-in" in error


def _is_from_client(item: Json) -> bool:
    return client_item_key(item) is not None


def _positions_to_draw(transcript: Sequence[Exchange], findings: Findings) -> list[int]:
    """Return the positions of the exchanges to draw, counted from 1.

    Of a long run, these are the first and the last, each one with a problem, and the one before each problem.
    """
    last = len(transcript)
    if last <= MAX_EXCHANGES:
        return list(range(1, last + 1))

    with_problem = {*findings.marks, *findings.restarts}
    for finding in findings:
        with_problem.add(finding.position)
    for position, exchange in enumerate(transcript, start=1):
        if _status_of(exchange).problem:
            with_problem.add(position)

    before_problem = {position - 1 for position in with_problem if position > 1}
    return sorted({1, last} | with_problem | before_problem)


def _source_of(transcript: Sequence[Exchange], position: int) -> Source:
    """Return an exchange's file and its number there. Only a transcript that was read from files knows them."""
    sources: Sequence[Source] = getattr(transcript, "sources", ())
    if len(sources) == len(transcript):
        return sources[position - 1]
    return Source("", position)


def _request_arrow(exchange: Exchange, error_labels: list[str]) -> RequestArrow | None:
    request = exchange.get("request")
    if not request or validation.request_problem(request):
        return None
    history = split_history(request)
    shown_items = [item for item in history.added if item.get("role") not in ("system", "developer")]
    return RequestArrow(len(history.replayed), _count_chips(shown_items), error_labels)


def _response_arrow(exchange: Exchange, is_restart: bool) -> ResponseArrow | None:
    response = exchange.get("response")
    status = _status_of(exchange)
    chip_counts = {}
    if response and not status.problem and not validation.response_problem(response):
        chip_counts = _count_chips(format_of(response).output(response))
    if not chip_counts and not status.problem:
        return None
    return ResponseArrow(status=status.label, problem=status.problem, chip_counts=chip_counts, is_restart=is_restart)


def _status_of(exchange: Exchange) -> _ResponseStatus:
    """Return a response's label, and what went wrong with it. A failure is never labelled 200, even if it had that."""
    status = exchange.get("status") or 200
    error = error_message(exchange.get("response"))
    damage = exchange.get("damage")
    if status != 200:
        return _ResponseStatus(str(status), error or "no cause given")
    if damage:
        return _ResponseStatus("not whole", damage)
    if error:
        return _ResponseStatus("failed", error)
    return _ResponseStatus("200")


def _count_chips(items: Sequence[Json]) -> dict[Chip, int]:
    """Return the chips for the items of one arrow, each with the number of items that it stands for."""
    chips = []
    for item in items:
        chip = _chip_for(item, is_only_item=len(items) == 1)
        is_empty_message = chip.item_type == "message" and not chip.detail
        if not is_empty_message:
            chips.append(chip)

    counts = list(Counter(chips).items())
    shown = dict(counts[:MAX_CHIPS])
    hidden_count = len(chips) - sum(shown.values())
    if hidden_count:
        shown[Chip("more")] = hidden_count
    return shown


def _chip_for(item: Json, is_only_item: bool) -> Chip:
    item_type = str(item.get("type") or "message")
    if item_type == "message":
        detail = shorten(text_of(item.get("content")), _MAX_MESSAGE_LENGTH)
    elif (
        item_type in CALL_OUTPUT_TYPES and is_only_item
    ):  # several outputs show no results, so that they can share a chip
        detail = shorten(text_of(item.get("output")), _MAX_RESULT_LENGTH)
    else:
        detail = str(item.get("name") or "")
    return Chip(item_type, detail, has_caller=calling_program_id(item) is not None)


def _tone_of(findings: Findings) -> Tone:
    if findings.errors:
        return "bad"
    if findings.ok:
        return "good"
    return "unsure"
