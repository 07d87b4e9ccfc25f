"""The side-by-side: a response flowing through each parser into the next request."""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from textwrap import dedent

from .. import today
from ..wire import responses
from ..wire.items import Call, Item
from ..wire.json_values import Json
from ..wire.kinds import calling_program
from .comparison import KEY, MARKS, Comparison, Fate, Side
from .markup import Figure, Panes, code, draw, fold, pair
from .short_ids import abbreviator

MAX_ITEMS = 40
EXCERPT = 4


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
        caller = calling_program(fate.sent)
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


def next_requests(comparison: Comparison) -> Figure:
    """All that each side sends next, with the differences marked."""
    old, new = comparison.sides
    theirs, ours = _rows(old), _rows(new)
    ordered = sorted({row.slot: row for row in theirs}.values(), key=lambda row: row.slot)
    left = [(fate, None) for fate in (*old.earlier, *(row.fate for row in ordered))]
    right = [
        *zip(new.earlier, old.earlier, strict=True),
        *((a.fate, b.fate) for a, b in zip(ours, theirs, strict=True)),
    ]
    short = abbreviator(json.dumps([fate.sent for fate, _ in right], ensure_ascii=False))

    def listing(side: Side, fates: Sequence[tuple[Fate, Fate | None]]) -> Figure:
        before, after = (
            [(Fate(item, item), None) for item in items]
            for items in (comparison.before, [*side.added[:MAX_ITEMS], *comparison.after])
        )
        return draw("flow.request", f"{side.name}: the next request's input", [*before, *fates, *after], short)

    return pair(listing(old, left), listing(new, right))


def _body(function: Callable[..., object]) -> str:
    """A function's source after its docstring."""
    return inspect.getsource(function).rpartition('"""\n')[2]


@cache
def _excerpt(function: Callable[..., object], title: str, *running: str) -> Figure:
    """A few lines of a function, around the ones that hold `running`, which are marked."""
    lines = _body(function).rstrip().split("\n")
    found = [next(n for n, line in enumerate(lines) if needle in line) for needle in running]
    start = max(0, min(found[-1] + 1 - EXCERPT, len(lines) - EXCERPT)) if found else 0
    return code(dedent("\n".join(lines[start : start + EXCERPT])), mark=[n + 1 - start for n in found], title=title)


_TODAY_RUNS = {"message": "texts +=", "reasoning": "last one wins", "function_call": "calls.append"}


def source_lines(item: Json | None) -> Figure:
    """The lines of each parser that run for an item, read from the parsers themselves."""
    if item is None:
        return pair(
            _excerpt(today.parse_output, "today.parse_output"), _excerpt(responses.parse_output, "parse_output")
        )
    model = responses.KNOWN.get(item["type"], Item).__name__
    return pair(
        _excerpt(today.parse_output, "today.parse_output", _TODAY_RUNS.get(item["type"], "continue")),
        _excerpt(responses.parse_output, f"parse_output, where model is {model}", "KNOWN.get", "model.validated"),
    )


def answering_lines(answer: Json) -> Figure:
    """Both answer with `call.result`. What differs is whether the call still has its `caller`."""
    copied = ['fields["caller"]'] if answer.get("caller") else []
    return pair(
        _excerpt(Call.result, "call.result, on a call with no caller", "self.caller is"),
        _excerpt(
            Call.result, f"call.result, on a call with {'its' if copied else 'no'} caller", "self.caller is", *copied
        ),
    )


def stepped(comparison: Comparison, step: int, requests: Figure | None = None) -> Panes | None:
    """The panes of the lesson's main figure. `requests` is the same at every step, so it may be drawn once."""
    if step > steps_in(comparison):
        return None
    old, new = comparison.sides
    if step > min(len(comparison.output), MAX_ITEMS):
        calls = "the call" if len(new.answers) == 1 else f"the {len(new.answers)} calls"
        status = f"You answer {calls}. Today's output: {old.answers[0].verdict}. Fixed: {new.answers[0].verdict}."
        source = answering_lines(new.answers[0].sent)
    elif step:
        item = comparison.output[step - 1]
        status = f"`{item['type']}` today: {old.fates[step - 1].verdict}. Fixed: {new.fates[step - 1].verdict}."
        source = source_lines(item)
    else:
        supposed = "Suppose that today's loop got this far. " if any(not fate.back for fate in old.earlier) else ""
        status = f"{supposed}Step to the first item." if comparison.output else "This response holds no item."
        source = source_lines(None)
    return {
        "status": status,
        "flow": diagram(comparison, step),
        "source": source,
        "requests": requests or next_requests(comparison),
    }


def whole(comparison: Comparison) -> Panes:
    """The panes for a client whose source is not ours to show."""
    requests = fold("The two requests, field by field", next_requests(comparison))
    return {"status": comparison.sides[0].summary, "flow": diagram(comparison), "requests": requests}


def parser_source() -> Figure:
    """The fixed parser, whole, less its imports."""
    module = inspect.getsource(responses)
    return code(module[module.index("KNOWN") :])
