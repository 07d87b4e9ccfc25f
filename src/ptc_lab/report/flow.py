"""The side-by-side: a response flowing through each parser into the next request."""

import inspect
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from textwrap import dedent

from .. import today
from ..wire import responses
from ..wire.items import Call
from ..wire.kinds import program_of
from ..wire.values import Json
from .comparison import KEY, MARKS, Comparison, Fate, Side
from .ids import abbreviator
from .markup import Figure, Panes, code, draw, pair

MAX_ITEMS = 40


@dataclass(frozen=True)
class Row:
    fate: Fate
    source: int | None
    """Its row in the response column. The client's own answers have none."""
    slot: int
    """Its row in the request column."""
    step: int
    program: int | None
    """The row of the program that its `caller` names: -1 if that came in an earlier response."""


def steps_in(comparison: Comparison) -> int:
    """One step for each item, and one more to answer the calls."""
    return min(len(comparison.output), MAX_ITEMS) + (1 if comparison.sides[1].answers else 0)


def _rows(side: Side) -> list[Row]:
    fates = side.fates[:MAX_ITEMS]
    shown = {fate.sent.get("call_id") for fate in fates if isinstance(fate.sent.get("call_id"), str)}
    answers = [fate for fate in side.answers if fate.sent["call_id"] in shown]
    # A dropped item leaves its row empty. The others fill the remaining rows in the order in which they go back.
    kept = [index for index, fate in enumerate(fates) if fate.back]
    places = sorted({fates[index].place for index in kept})
    programs = {fate.sent["call_id"]: row for row, fate in enumerate(fates) if fate.sent["type"] == "program"}
    rows = []
    for index, fate in enumerate(fates + answers):
        own = index >= len(fates)
        slot = kept[places.index(fate.place)] if fate.back and not own else index
        caller = program_of(fate.sent)
        program = programs.get(caller, -1) if caller else None
        rows.append(Row(fate, None if own else index, slot, min(index, len(fates)) + 1, program))
    return rows


def diagram(comparison: Comparison, step: int | None = None) -> Figure:
    """Both parsers after `step` items, or at the end."""
    reached = steps_in(comparison) if step is None else step
    hidden = len(comparison.output) - MAX_ITEMS
    done = reached == steps_in(comparison)
    return pair(
        *(draw("flow.panel", side, _rows(side), MARKS, reached, step, done, hidden) for side in comparison.sides)
    )


def key() -> Figure:
    return draw("flow.key", KEY)


def next_requests(comparison: Comparison, step: int | None = None) -> Figure:
    """What each side sends back, with the differences marked."""
    reached = steps_in(comparison) if step is None else step
    old, new = ([row for row in _rows(side) if row.step <= reached] for side in comparison.sides)
    spared = {ours.slot: theirs.fate for theirs, ours in zip(old, new, strict=True)}
    ordered = sorted({row.slot: row for row in old}.values(), key=lambda row: row.slot)
    short = abbreviator(json.dumps([row.fate.sent for row in new], ensure_ascii=False))
    return pair(
        draw("flow.request", "Today's next request", ordered, {}, short),
        draw("flow.request", "The fixed next request", new, spared, short),
    )


def _body(function: Callable[..., object]) -> str:
    """A function's source after its docstring."""
    return inspect.getsource(function).rpartition('"""\n')[2]


def _excerpt(source: str, needles: list[str], title: str, below: int = 0) -> Figure:
    lines = dedent(source).rstrip().split("\n")
    found = next((n for needle in needles for n, line in enumerate(lines, 1) if needle in line), None)
    return code("\n".join(lines), mark=range(found, found + below + 1) if found else (), title=title)


def source_lines(item: Json | None, *, answering: bool = False) -> Figure:
    """The line of each parser that handles an item, read from the parsers themselves."""
    if answering:
        return pair(
            _excerpt(_body(today.to_input), ["exclude="], "from today.to_input"),
            _excerpt(_body(Call.result), ["self.caller is"], "from call.result", 1),
        )
    kind = item["type"] if item else None
    loop = "".join(_body(today.parse_output).splitlines(keepends=True)[1:-1])
    module = inspect.getsource(responses)
    table = "\n".join(re.findall(r"^KNOWN.*?^}|model = KNOWN[^\n]*", module, re.MULTILINE | re.DOTALL))
    return pair(
        _excerpt(loop, [f'== "{kind}"', "else:"] if kind else [], "from today.parse_output", 1),
        _excerpt(table, [f'"{kind}":', "KNOWN.get"] if kind else [], "from parse_output"),
    )


def stepped(comparison: Comparison, step: int) -> Panes | None:
    """The panes of the lesson's main figure."""
    if step > steps_in(comparison):
        return None
    old, new = comparison.sides
    answering = step > min(len(comparison.output), MAX_ITEMS)
    item = None if answering or not step else comparison.output[step - 1]
    status = "Nothing is parsed yet. Step to the first item."
    if answering:
        verdicts = [side.answers[0].verdict for side in (old, new)]
        status = f"You answer the call. Today's output: {verdicts[0]}. Fixed: {verdicts[1]}."
    elif item:
        status = f"`{item['type']}` today: {old.fates[step - 1].verdict}. Fixed: {new.fates[step - 1].verdict}."
    return {
        "status": status,
        "flow": diagram(comparison, step),
        "source": source_lines(item, answering=answering),
        "requests": next_requests(comparison, step),
    }


def parser_source() -> Figure:
    """The fixed parser, whole, less its imports."""
    module = inspect.getsource(responses)
    return code(module[module.index("KNOWN") :])
