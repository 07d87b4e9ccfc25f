"""Lesson 3: a playground in which the reader edits a program, and works towards three goals.

The program runs on the stand-in, as if the model had written it.
"""

import json
import linecache
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ... import standin
from ...report.markup import Figure, draw
from ...standin import warehouse
from ...wire.json_values import Json, is_json
from ...wire.kinds import format_call, pending_items
from ..experiments import program_trial
from ..user_errors import CELL_FILE_PREFIX, point_at_line

ONE_PAUSE = """\
const skus = ["bolt", "nut", "hinge"];
const rows = await Promise.all(skus.map(sku => Promise.all([
  tools.get_stock({sku}), tools.get_demand({sku})])));
text(skus.filter((_, i) => rows[i][0].units < rows[i][1].units));"""

# Browsers save these ids, so they must not change. The starter program must meet no goal, since it runs unasked.
GOALS = {
    "run": 'Add a fourth part, such as `"washer"`, to the list, and count the pauses',
    "one-pause": "Get the same answer from the same calls in one pause",
    "incomplete": "Make it end `incomplete`: try `console.log(1)`, or leave out the last `await`",
}
MISSES = {
    "calls": "This run does not make the same calls: get_stock and get_demand, once each, for bolt, nut, hinge and "
    "any part that you add.",
    "result": "This run does not give the same answer, which is the list of parts with less stock than demand.",
    "recount": "Run again on other stock figures, it gives the wrong answer. Work it out from what the tools return.",
    "pauses": "This run takes more than one pause.",
}
"""Why a program that completed does not meet the goal "one-pause"."""
MAX_PAUSES = 100
DISPLAY_LIMITS = {"pauses": 12, "calls": 12, "call": 80, "result": 2000}
"""The most that is shown: pauses, calls in each pause, characters of a call, and characters of the result."""

_STARTER_PARTS = ["bolt", "nut", "hinge"]
"""The parts in the program that the lesson's cell starts with."""
_TOOL_NAMES = ("get_stock", "get_demand")
_FAILED_LINE = re.compile(r"\(line (\d+)\)$")

# Other numbers, to catch a program that hard-codes its answer. With these, a part that was scarce is plentiful and the
# reverse, but only for a program that reads both its stock and its demand.
_OTHER_STOCK = {"bolt": 30, "nut": 100, "hinge": 8, "washer": 65, "bracket": 30, "rivet": 100}
_OTHER_DEMAND = {"bolt": 20, "nut": 120, "hinge": 6, "washer": 70, "bracket": 40, "rivet": 200}

# JavaScript lets a program read a field of a promise, and gives undefined. After this code, that throws an error. The
# code has no line break, and the getter is compiled apart from the program, so the error names the reader's line.
_PROMISE_TRAP_ERROR = "read from a promise"
_PROMISE_TRAP = (
    'for (const name of ["units", "sku", "0"]) Object.defineProperty(Promise.prototype, name, '
    f"""{{get: new Function('throw new Error("{_PROMISE_TRAP_ERROR}")')}});"""
)


@dataclass(frozen=True)
class ProgramRun:
    """What a program did."""

    status: Literal["completed", "incomplete", "stopped"]
    """A program is "stopped" by the playground, after `MAX_PAUSES`. The other two are the API's words."""
    result: str
    pauses: list[list[Json]]
    """The calls at each pause."""
    tool_errors: list[str]
    """A sentence for each call that the program made, and that its tool answered with an error."""

    @property
    def batches(self) -> list[list[str]]:
        """The calls at each pause, as text."""
        return [[format_call(call) for call in pause] for pause in self.pauses]

    @property
    def calls(self) -> list[Json]:
        """All calls, in order."""
        return [call for pause in self.pauses for call in pause]

    @property
    def failed_line(self) -> int | None:
        """The line at which the program failed, if it did and the line is known."""
        match = _FAILED_LINE.search(self.result)
        if self.status == "incomplete" and match:
            return int(match[1])
        return None


class _RecountedWarehouse(standin.Warehouse):
    """A warehouse that reports the other numbers."""

    def get_stock(self, sku: str) -> warehouse.Stock:
        stock = super().get_stock(sku)
        stock.units = _OTHER_STOCK.get(sku, stock.units)
        return stock

    def get_demand(self, sku: str) -> warehouse.Demand:
        demand = super().get_demand(sku)
        demand.units = _OTHER_DEMAND.get(sku, demand.units)
        return demand


def view(get_program: Callable[[], object], goals_met: set[str]) -> Figure:
    """Run the reader's program, add the goals that it meets to `goals_met`, and draw the run beside the goals.

    Pass the program as `lambda: PROGRAM`, so that a missing name becomes a note.
    """
    try:
        program = get_program()
    except NameError:
        return _draw_note(
            goals_met, "No cell defines `PROGRAM`. Give the JavaScript above that name, and run its cell."
        )
    if not isinstance(program, str):
        return _draw_note(
            goals_met, f"`PROGRAM` is of type `{type(program).__name__}`. Make it a string of JavaScript."
        )

    # Blank lines make the program's line numbers those of the cell.
    program = "\n" * _count_lines_above(program) + program
    program = program.encode(errors="replace").decode()  # A request cannot hold half of a surrogate pair.
    run = play(program)
    newly_met, miss = judge(program, run)
    goals_met.update(newly_met)
    hints = _find_hints(program, run, is_right=miss == MISSES["pauses"] or "one-pause" in newly_met)
    return draw("playground.report", GOALS, goals_met, run=run, limits=DISPLAY_LIMITS, miss=miss, hints=hints)


def _draw_note(goals_met: set[str], note: str) -> Figure:
    return draw("playground.report", GOALS, goals_met, run=None, limits=DISPLAY_LIMITS, note=note)


def _count_lines_above(program: str) -> int:
    """Return how many lines of the reader's cell come before the one on which the program's text starts.

    A string does not know where it was written. But marimo and the site both put each cell's code in `linecache`.
    """
    for file_name in list(linecache.cache):
        if file_name.startswith(CELL_FILE_PREFIX) or "__marimo__cell_" in file_name:
            code = "".join(linecache.getlines(file_name))
            assignment = re.search(rf"^PROGRAM\b[^'\"]*('''|\"\"\"|'|\")(\\\n)?(?={re.escape(program)}\1)", code, re.M)
            if assignment:
                return code.count("\n", 0, assignment.end())
    return 0


def play(program: str, *, recounted: bool = False) -> ProgramRun:
    """Run a program on the stand-in. With `recounted`, the tools report other numbers."""
    source = _RecountedWarehouse() if recounted else standin.Warehouse()
    run = program_trial(program, tools=source.tools(*_TOOL_NAMES), max_resumes=MAX_PAUSES)
    pauses = [pending_items(output) for output in run.outputs if pending_items(output)]
    tool_errors = _describe_tool_errors(run.request(len(run.transcript))["input"])

    if len(pauses) > MAX_PAUSES:
        result = f"The playground stops a program after {MAX_PAUSES} pauses. Is there an endless loop?"
        return ProgramRun("stopped", result, pauses=pauses[:MAX_PAUSES], tool_errors=tool_errors)
    program_output = run.items_of_type("program_output")[-1]
    return ProgramRun(program_output["status"], program_output["result"], pauses=pauses, tool_errors=tool_errors)


def _describe_tool_errors(history: list[Json]) -> list[str]:
    calls_by_id = {item["call_id"]: item for item in history if item.get("type") == "function_call"}
    sentences = []
    for item in history:
        if item.get("type") == "function_call_output" and "error" in json.loads(item["output"]):
            sentences.append(f"{format_call(calls_by_id[item['call_id']])} returned {item['output']}.")
    return sentences


def judge(program: str, run: ProgramRun) -> tuple[set[str], str]:
    """Return the goals that a run meets, and the message from `MISSES` if one applies."""
    if run.status == "stopped":
        return set(), ""
    if run.status == "incomplete":
        return {"incomplete"}, ""

    parts = _parts_asked_for(run)
    expected_calls = [(name, {"sku": sku}) for sku in parts for name in _TOOL_NAMES]
    calls = [(call["name"], json.loads(call["arguments"])) for call in run.calls]
    if sorted(calls, key=str) != sorted(expected_calls, key=str):
        return set(), MISSES["calls"]
    if _answer_of(run) != _right_answer(parts, recounted=False):
        return set(), MISSES["result"]
    if _answer_of(play(program, recounted=True)) != _right_answer(parts, recounted=True):
        return set(), MISSES["recount"]

    met = set()
    if len(parts) > len(_STARTER_PARTS):
        met.add("run")
    if len(run.pauses) > 1:
        return met, MISSES["pauses"]
    return met | {"one-pause"}, ""


def _parts_asked_for(run: ProgramRun) -> tuple[str, ...]:
    """Return the starter program's parts, followed by any others that the run's calls name."""
    parts = list(_STARTER_PARTS)
    for call in run.calls:
        sku = json.loads(call["arguments"]).get("sku")
        if isinstance(sku, str) and sku not in parts:
            parts.append(sku)
    return tuple(parts)


@lru_cache(maxsize=32)
def _right_answer(parts: tuple[str, ...], *, recounted: bool) -> list[str] | None:
    """Return the answer that the lesson's own solution gives for these parts."""
    solution = ONE_PAUSE.replace(json.dumps(_STARTER_PARTS), json.dumps(parts))
    return _answer_of(play(solution, recounted=recounted))


def _answer_of(run: ProgramRun) -> list[str] | None:
    """Return the list that a program wrote, sorted because the order does not matter, or None if it wrote no list."""
    if not is_json(run.result):
        return None
    value = json.loads(run.result)
    if not isinstance(value, list):
        return None
    return sorted(str(part) for part in value)


def _find_hints(program: str, run: ProgramRun, *, is_right: bool) -> list[str]:
    """Return sentences on slips that JavaScript lets pass, and then the line at which the program failed."""
    hints = []
    if run.tool_errors:
        hints.append(f"{run.tool_errors[0]} The tools take {{sku}}, which is one of: {', '.join(warehouse.STOCK)}.")
    if run.status == "completed" and not run.result:
        hints.append("The model reads only what the program passes to text().")
    if run.result.startswith("SyntaxError: unexpected token in expression: ''"):
        hints.append("The program ends too early. Is a closing bracket missing?")

    line_number = run.failed_line
    if not is_right and _could_lack_await(run):
        trapped_run = play(_PROMISE_TRAP + program)
        if _PROMISE_TRAP_ERROR in trapped_run.result and trapped_run.failed_line:
            hints.append("The program reads from a promise, and not from a tool's result. Is an await missing?")
            line_number = trapped_run.failed_line

    lines = program.split("\n")
    if line_number and line_number <= len(lines):
        hints.append(point_at_line(line_number, lines[line_number - 1].strip()))
    return hints


def _could_lack_await(run: ProgramRun) -> bool:
    """Tell whether the program may have taken a promise for a result. Any other failure can be slow to repeat."""
    return run.status == "completed" or run.result.startswith("TypeError")
