"""The side-by-side figure: one response passes through two parsers, and becomes two versions of the next request.

Each parser has a panel with two columns: the response's items on the left, and the next request's on the right. The
figure can be shown in steps. Step 0 shows only the response, each later step parses one item, and a last step adds the
tool outputs. The macros are in site/figures/side_by_side.html.
"""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..contract import RULES
from ..wire import responses
from ..wire.kinds import calling_program_id
from .comparison import Comparison
from .markup import Figure, Panes, code, draw, fold, pair
from .parser_excerpts import parsing_excerpts, tool_output_excerpts
from .request_cards import ItemCard, diff_card, plain_card
from .short_ids import make_id_shortener
from .sides import Side, TrackedItem
from .wording import LOSS_LEGEND, LOSS_SYMBOLS

MAX_ITEMS = 40
"""How many items of a response are drawn. Any others are only counted."""


@dataclass(frozen=True, kw_only=True)
class ItemPlacement:
    """Where and when a panel draws an item. Rows are counted from 0."""

    item: TrackedItem
    response_row: int | None
    """None for a tool output, which is not part of the response."""
    request_row: int
    step: int
    """The step at which the item reaches the request."""
    has_caller: bool
    """Whether the original item has a `caller` that names a program."""
    program_row: int | None
    """The row of that program. None if there is none, or if it came in an earlier response."""


class DrawnCard(NamedTuple):
    """One item of a request, field by field."""

    step: int
    """The step at which the item reaches the request."""
    figure: Figure


RequestCards = tuple[list[DrawnCard], list[DrawnCard]]
"""The cards of the next request, for each side."""


def last_step(comparison: Comparison) -> int:
    """Return the number of the last step. Each item takes one step, and the tool outputs together take one more."""
    _, fixed_side = comparison.sides
    steps = _drawn_item_count(comparison)
    if fixed_side.tool_outputs:
        steps += 1
    return steps


def diagram(comparison: Comparison, step: int | None = None) -> Figure:
    """Return both panels as they are after `step`, with that step's item emphasised. Without it, show the end."""
    final_step = last_step(comparison)
    reached_step = final_step if step is None else step

    def panel(side: Side) -> Figure:
        return draw(
            "side_by_side.panel",
            side=side,
            placements=_place_items(side),
            reached_step=reached_step,
            current_step=step,
            is_finished=reached_step == final_step,
            hidden_count=len(comparison.output) - _drawn_item_count(comparison),
            symbol=LOSS_SYMBOLS[side.loss_level],
            storage_rule=RULES["item-not-stored"],
        )

    left_side, fixed_side = comparison.sides
    return pair(panel(left_side), panel(fixed_side))


def legend() -> Figure:
    """Return the paragraph that explains the symbols in `diagram` and `next_requests`."""
    return draw("side_by_side.legend", LOSS_LEGEND)


def draw_cards(comparison: Comparison) -> RequestCards:
    """Draw a card for each item of the two next requests, with the differences marked."""
    left_side, fixed_side = comparison.sides
    left_items = left_side.earlier_items + _drawn_items(left_side)
    fixed_items = fixed_side.earlier_items + _drawn_items(fixed_side)
    originals = [item.original for item in fixed_items]
    abbreviate = make_id_shortener(json.dumps(originals, ensure_ascii=False))

    left_cards = []
    for step, item in _items_with_steps(left_side, _in_request_order(left_side)):
        left_cards.append(_draw_card(step, diff_card(item, abbreviate)))
    fixed_cards = []
    fixed_items_with_steps = _items_with_steps(fixed_side, _place_items(fixed_side))
    for (step, item), left_item in zip(fixed_items_with_steps, left_items, strict=True):
        fixed_cards.append(_draw_card(step, diff_card(item, abbreviate, other_side=left_item)))

    return (
        _with_uncompared_items(comparison, left_side, cards=left_cards, abbreviate=abbreviate),
        _with_uncompared_items(comparison, fixed_side, cards=fixed_cards, abbreviate=abbreviate),
    )


def next_requests(comparison: Comparison, step: int | None = None, cards: RequestCards | None = None) -> Figure:
    """Return the next request of each side, field by field, as far as it is built after `step`. Without it, show all.

    `cards` is the result of `draw_cards`. It is the same at every step, so a caller may draw it once and pass it.
    """
    if cards is None:
        cards = draw_cards(comparison)
    final_step = last_step(comparison)
    reached_step = final_step if step is None else step

    listings = []
    for side, side_cards in zip(comparison.sides, cards, strict=True):
        shown = [card.figure for card in side_cards if card.step <= reached_step]
        listings.append(draw("side_by_side.request", side.name, shown, is_finished=reached_step == final_step))
    return pair(*listings)


def panes_at_step(comparison: Comparison, step: int, cards: RequestCards | None = None) -> Panes | None:
    """Return the panes of the figure at one step, with the parsers' source. Return None for a step past the end.

    `cards` is passed on to `next_requests`.
    """
    if step > last_step(comparison):
        return None
    todays_side, fixed_side = comparison.sides

    if step == 0:
        status = _status_at_start(comparison)
        source = parsing_excerpts(None)
    elif step <= _drawn_item_count(comparison):
        item = comparison.output[step - 1]
        todays_verdict = todays_side.response_items[step - 1].verdict
        fixed_verdict = fixed_side.response_items[step - 1].verdict
        status = f"`{item['type']}` today: {todays_verdict}. Fixed: {fixed_verdict}."
        source = parsing_excerpts(item)
    else:
        status = _status_of_tool_outputs(todays_side, fixed_side)
        source = tool_output_excerpts(fixed_side.tool_outputs[0].original)

    requests = next_requests(comparison, step, cards)
    return {"status": status, "flow": diagram(comparison, step), "source": source, "requests": requests}


def panes_without_steps(comparison: Comparison) -> Panes:
    """Return the panes of the figure at its end, with no steps and no source. This suits another project's client."""
    client_side, _ = comparison.sides
    return {
        "status": client_side.summary,
        "flow": diagram(comparison),
        "requests": fold("The two requests, field by field", next_requests(comparison)),
    }


def parser_source() -> Figure:
    """Return the source of the fixed parser, without its imports."""
    source = inspect.getsource(responses)
    return code(source[source.index("KNOWN") :])


def _drawn_item_count(comparison: Comparison) -> int:
    return min(len(comparison.output), MAX_ITEMS)


def _drawn_items(side: Side) -> list[TrackedItem]:
    """Return the items of the response that are drawn, followed by the tool outputs for the calls among them."""
    items = side.response_items[:MAX_ITEMS]
    call_ids = set()
    for item in items:
        call_id = item.original.get("call_id")
        if isinstance(call_id, str):
            call_ids.add(call_id)
    tool_outputs = [output for output in side.tool_outputs if output.original["call_id"] in call_ids]
    return items + tool_outputs


def _place_items(side: Side) -> list[ItemPlacement]:
    response_items = side.response_items[:MAX_ITEMS]
    request_rows = _request_rows(response_items)
    program_rows: dict[str | None, int] = {}
    for row, item in enumerate(response_items):
        if item.original["type"] == "program":
            program_rows[item.original["call_id"]] = row

    placements = []
    for row, item in enumerate(_drawn_items(side)):
        if row < len(response_items):
            response_row = row
            step = row + 1
        else:
            response_row = None
            step = len(response_items) + 1
        program_id = calling_program_id(item.original)
        placements.append(
            ItemPlacement(
                item=item,
                response_row=response_row,
                request_row=request_rows.get(row, row),
                step=step,
                has_caller=bool(program_id),
                program_row=program_rows.get(program_id),
            )
        )
    return placements


def _request_rows(items: list[TrackedItem]) -> dict[int, int]:
    """Return, for the response row of each item that is sent back, its row in the request column.

    A dropped item keeps its own row, which shows the gap. The others fill the remaining rows in the order in which
    they are sent. Messages that were merged into one share a row.
    """
    kept_rows = [row for row, item in enumerate(items) if item.sent_back is not None]
    request_indexes = sorted({items[row].request_index for row in kept_rows})
    request_rows = {}
    for row in kept_rows:
        rank = request_indexes.index(items[row].request_index)
        request_rows[row] = kept_rows[rank]
    return request_rows


def _in_request_order(side: Side) -> list[ItemPlacement]:
    """Return the drawn items in the order of the request column. Of messages that were merged, keep the first."""
    placements_by_row: dict[int, ItemPlacement] = {}
    for placement in _place_items(side):
        placements_by_row.setdefault(placement.request_row, placement)
    return [placements_by_row[row] for row in sorted(placements_by_row)]


def _items_with_steps(side: Side, placements: list[ItemPlacement]) -> list[tuple[int, TrackedItem]]:
    """Return the side's earlier items and then the placed ones, each with the step at which it reaches the request."""
    earlier = [(0, item) for item in side.earlier_items]
    return earlier + [(placement.step, placement.item) for placement in placements]


def _draw_card(step: int, card: ItemCard) -> DrawnCard:
    return DrawnCard(step, draw("side_by_side.item_card", card))


def _with_uncompared_items(
    comparison: Comparison, side: Side, *, cards: list[DrawnCard], abbreviate: Callable[[str], str]
) -> list[DrawnCard]:
    """Return one side's whole request: the given cards, and around them the items that are not compared."""
    all_cards = []
    for item in comparison.leading_messages:
        all_cards.append(_draw_card(0, plain_card(item, abbreviate)))
    all_cards += cards
    for item in [*side.extra_items[:MAX_ITEMS], *comparison.trailing_messages]:
        all_cards.append(_draw_card(last_step(comparison), plain_card(item, abbreviate)))
    return all_cards


def _status_at_start(comparison: Comparison) -> str:
    if not comparison.output:
        return "This response holds no item."
    todays_side, _ = comparison.sides
    if any(item.sent_back is None for item in todays_side.earlier_items):
        # An agent that had dropped an item would not have received this response.
        return "Suppose that the loop got this far. Step to the first item."
    return "Step to the first item."


def _status_of_tool_outputs(todays_side: Side, fixed_side: Side) -> str:
    count = len(fixed_side.tool_outputs)
    calls = "the call" if count == 1 else f"the {count} calls"
    todays_verdict = todays_side.tool_outputs[0].verdict
    fixed_verdict = fixed_side.tool_outputs[0].verdict
    return f"You answer {calls}. OpenHands' output: {todays_verdict}. Fixed: {fixed_verdict}."
