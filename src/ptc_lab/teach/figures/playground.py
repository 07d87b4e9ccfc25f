"""Lesson 3: a playground in which the reader edits a program, runs it, and works towards three goals.

In a notebook the program runs on the stand-in. On the site, site/playground.js runs it in a web worker, with the
stand-in's own JavaScript harness.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from textwrap import dedent
from typing import Self

from ... import standin
from ...report.markup import Figure, draw
from ...standin import limits, warehouse
from ...standin.stamped_ids import frozen_time_of, random_seed_of
from ...wire.json_values import Json
from ..experiments import program_trial

STARTER = """\
const scarce = [];
for (const sku of ["bolt", "nut", "hinge"]) {
  const have = await tools.get_stock({sku});
  const need = await tools.get_demand({sku});
  if (have.units < need.units) scarce.push(sku);
}
text(scarce);"""

ONE_PAUSE = """\
const skus = ["bolt", "nut", "hinge"];
const rows = await Promise.all(skus.map(sku => Promise.all([
  tools.get_stock({sku}), tools.get_demand({sku})])));
text(skus.filter((_, i) => rows[i][0].units < rows[i][1].units));"""

GOALS = {  # Browsers save these ids, so they must not change.
    "run": "Run it, and count the pauses",
    "one-pause": "Get the same answer from the same calls in one pause",
    "incomplete": "Make it end `incomplete`: try `console.log(1)`, or leave out the last `await`",
}
MISSES = {
    "calls": "This run does not make the same six calls.",
    "result": "This run gives a different answer.",
    "recount": "Run again on other stock figures, it gives the wrong answer. Work it out from what the tools return.",
    "pauses": "This run takes more than one pause.",
}
"""Why a program that completed does not meet the goal "one-pause"."""
MAX_PAUSES = 100
DISPLAY_LIMITS = {"pauses": 12, "calls": 12, "call": 80, "result": 2000}
"""The most that is shown: pauses, calls in each pause, characters of a call, and characters of the result."""
_STOPPED = {"status": "incomplete", "result": f"The playground stops a program after {MAX_PAUSES} pauses."}
_UNITS = {"get_stock": warehouse.STOCK, "get_demand": warehouse.DEMAND}
# Other numbers, to catch a program that hard-codes its answer. With these, a part that was scarce is plentiful and the
# reverse, but only for a program that reads both its stock and its demand.
_RECOUNT = {"get_stock": {"bolt": 30, "nut": 100, "hinge": 8}, "get_demand": {"bolt": 20, "nut": 120, "hinge": 6}}
_GOALS_MET: set[str] = set()
"""Kept in the module, because marimo runs the cell again after each edit."""


class _RecountedWarehouse(standin.Warehouse):
    """A warehouse that reports the numbers in `_RECOUNT`."""

    def get_stock(self, sku: str) -> warehouse.Stock:
        stock = super().get_stock(sku)
        stock.units = _RECOUNT["get_stock"].get(sku, stock.units)
        return stock

    def get_demand(self, sku: str) -> warehouse.Demand:
        demand = super().get_demand(sku)
        demand.units = _RECOUNT["get_demand"].get(sku, demand.units)
        return demand


def play(program: str, stock_source: standin.Warehouse | None = None) -> Json:
    """Run a program on the stand-in. Return its `status`, its `result`, and in `batches` the calls of each pause."""
    if stock_source is None:
        stock_source = standin.Warehouse()
    run = program_trial(program, tools=stock_source.tools(*_UNITS), max_resumes=MAX_PAUSES)

    batches = []
    for output in run.outputs:
        batch = [f"{item['name']}({item['arguments']})" for item in output if "caller" in item]
        if batch:
            batches.append(batch)

    if len(batches) > MAX_PAUSES:
        return {**_STOPPED, "batches": batches[:MAX_PAUSES]}
    program_output = run.items_of_type("program_output")[-1]
    return {"status": program_output["status"], "result": program_output["result"], "batches": batches}


def _sorted_calls(run: Json) -> str:
    return " ".join(sorted(call for batch in run["batches"] for call in batch))


@cache
def _expected_results() -> Json:
    """Return the starter program's calls and result, and its result on the other numbers."""
    run = play(STARTER)
    return {
        "calls": _sorted_calls(run),
        "result": run["result"],
        "recount": play(STARTER, _RecountedWarehouse())["result"],
    }


def judge(program: str, run: Json) -> tuple[set[str], str]:
    """Return the goals that a run meets, and the message from `MISSES` if one applies. playground.js does the same."""
    if run["status"] != "completed":
        return {"incomplete"}, ""
    if _sorted_calls(run) != _expected_results()["calls"]:
        return set(), MISSES["calls"]
    if run["result"] != _expected_results()["result"]:
        return set(), MISSES["result"]
    if play(program, _RecountedWarehouse())["result"] != _expected_results()["recount"]:
        return set(), MISSES["recount"]
    if len(run["batches"]) > 1:
        return {"run"}, MISSES["pauses"]
    return {"run", "one-pause"}, ""


def _page_setup() -> Json:
    """Return what playground.js needs to match the stand-in: its harness, limits, globals, clock and random seed."""
    tools = standin.Warehouse().tools(*_UNITS)  # The same tools as in `play`, because the seed depends on the request.
    probe = program_trial("text(Object.getOwnPropertyNames(globalThis).join(' '))", tools=tools)
    program = probe.items_of_type("program")[0]
    job: Json = {"tools": {name: {"allowed": True, "parsed": True} for name in _UNITS}, "history": []}
    job |= {"seed": random_seed_of(program), "now": frozen_time_of(program) * 1000}
    job |= {"maxCalls": limits.PROGRAM_CALLS, "maxOutput": limits.PROGRAM_OUTPUT_CHARACTERS}
    harness = Path(standin.__file__).with_name("harness.js").read_text(encoding="utf-8")
    return {
        "harness": re.sub(r"^ *(//.*\n)?| // .*", "", harness, flags=re.MULTILINE),  # No comments or indentation.
        "job": job,
        "globals": probe.text,
        "seconds": limits.PROGRAM_SECONDS,
        "maxPauses": MAX_PAUSES,
        "stopped": _STOPPED,
        "units": _UNITS,
        "recount": _RECOUNT,
        "wanted": _expected_results(),
        "misses": MISSES,
        "shown": DISPLAY_LIMITS,
    }


@dataclass(frozen=True)
class PlaygroundView:
    """A program's run and the goals, as the output of a cell. On the site it also has an editor."""

    program: str
    note: str = ""
    """Why there is no program to run, if there is none."""

    def _display_(self) -> Figure:
        """Run the program, and show the result in a notebook."""
        if self.note:
            return draw("playground.report", GOALS, _GOALS_MET, run=None, limits=DISPLAY_LIMITS, note=self.note)
        run = play(self.program)  # The blank first line stays, so that an error's line number matches the cell.
        met, miss = judge(self.program, run)
        _GOALS_MET.update(met)
        return draw("playground.report", GOALS, _GOALS_MET, run=run, limits=DISPLAY_LIMITS, miss=miss)

    def with_source(self, _source: str) -> Self:
        """Tell the site not to show the cell above, because the editor already holds the program."""
        return self

    def __html__(self) -> str:
        """Return the HTML for the site."""
        program = self.program.strip("\n") or STARTER
        return self._display_().html


def view(get_program: Callable[[], object]) -> PlaygroundView:
    """Return the playground for the reader's program. Pass `lambda: PROGRAM`, so that a missing name becomes a note."""
    try:
        program = get_program()
    except NameError:
        return PlaygroundView("", "No cell defines `PROGRAM`. Give the JavaScript above that name, and run its cell.")
    if not isinstance(program, str):
        return PlaygroundView("", f"`PROGRAM` is of type `{type(program).__name__}`. Make it a string of JavaScript.")
    # A request cannot hold half of a surrogate pair, so any such half is replaced.
    return PlaygroundView(dedent(program).encode(errors="replace").decode())
