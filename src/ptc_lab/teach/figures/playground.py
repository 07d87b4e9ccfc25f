"""Edit a program and run it: on the stand-in in marimo, and on the same harness in a worker on the site."""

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
from ...standin.stamped_ids import seed_of, time_of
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

GOALS = {  # browsers save these ids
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
PAUSES = 100
SHOWN = {"pauses": 12, "calls": 12, "call": 80, "result": 2000}
_STOPPED = {"status": "incomplete", "result": f"The playground stops a program after {PAUSES} pauses."}
_UNITS = {"get_stock": warehouse.STOCK, "get_demand": warehouse.DEMAND}
# Each part changes sides, and only for a program that reads both of its figures.
_RECOUNT = {"get_stock": {"bolt": 30, "nut": 100, "hinge": 8}, "get_demand": {"bolt": 20, "nut": 120, "hinge": 6}}
_EARNED: set[str] = set()  # outlives the cell, which marimo runs again at each edit


class _Recounted(standin.Warehouse):
    def get_stock(self, sku: str) -> warehouse.Stock:
        stock = super().get_stock(sku)
        stock.units = _RECOUNT["get_stock"].get(sku, stock.units)
        return stock

    def get_demand(self, sku: str) -> warehouse.Demand:
        demand = super().get_demand(sku)
        demand.units = _RECOUNT["get_demand"].get(sku, demand.units)
        return demand


def play(program: str, shelf: standin.Warehouse | None = None) -> Json:
    """How a program ends on the stand-in: `status`, `result`, and in `batches` the calls of each pause."""
    outputs = program_trial(program, tools=(shelf or standin.Warehouse()).tools(*_UNITS), max_resumes=PAUSES).outputs
    batches = [[f"{item['name']}({item['arguments']})" for item in output if "caller" in item] for output in outputs]
    batches = [batch for batch in batches if batch]
    end = _STOPPED if len(batches) > PAUSES else next(item for item in outputs[-1] if item["type"] == "program_output")
    return {"status": end["status"], "result": end["result"], "batches": batches[:PAUSES]}


def _calls(run: Json) -> str:
    return " ".join(sorted(call for batch in run["batches"] for call in batch))


@cache
def _wanted() -> Json:
    run = play(STARTER)
    return {"calls": _calls(run), "result": run["result"], "recount": play(STARTER, _Recounted())["result"]}


def judge(program: str, run: Json) -> tuple[set[str], str]:
    """The goals that a run meets, and what keeps a completed one from "one-pause". playground.js does the same."""
    if run["status"] != "completed":
        return {"incomplete"}, ""
    if _calls(run) != _wanted()["calls"]:
        return set(), MISSES["calls"]
    if run["result"] != _wanted()["result"]:
        return set(), MISSES["result"]
    if play(program, _Recounted())["result"] != _wanted()["recount"]:
        return set(), MISSES["recount"]
    if len(run["batches"]) > 1:
        return {"run"}, MISSES["pauses"]
    return {"run", "one-pause"}, ""


def _setup() -> Json:
    """What a page needs to give the stand-in's results: its harness, its limits, its globals, its clock and dice."""
    tools = standin.Warehouse().tools(*_UNITS)  # the seed depends on the request
    probe = program_trial("text(Object.getOwnPropertyNames(globalThis).join(' '))", tools=tools)
    program = next(item for item in probe.outputs[0] if item["type"] == "program")
    job: Json = {"tools": {name: {"allowed": True, "parsed": True} for name in _UNITS}, "history": []}
    job |= {"seed": seed_of(program), "now": time_of(program) * 1000}
    job |= {"maxCalls": limits.CALLS, "maxOutput": limits.OUTPUT}
    harness = Path(standin.__file__).with_name("harness.js").read_text(encoding="utf-8")
    return {
        "harness": re.sub(r"^ *(//.*\n)?| // .*", "", harness, flags=re.MULTILINE),
        "job": job,
        "globals": probe.text,
        "seconds": limits.SECONDS,
        "maxPauses": PAUSES,
        "stopped": _STOPPED,
        "units": _UNITS,
        "recount": _RECOUNT,
        "wanted": _wanted(),
        "misses": MISSES,
        "shown": SHOWN,
    }


@dataclass(frozen=True)
class View:
    """A program's run and the goals. The site's version has an editor, so the page needs no other copy of the code."""

    program: str
    note: str = ""

    def _display_(self) -> Figure:
        if self.note:
            return draw("playground.report", GOALS, _EARNED, None, SHOWN, note=self.note)
        run = play(self.program)  # with its blank first line, so that an error's line is the cell's
        met, miss = judge(self.program, run)
        _EARNED.update(met)
        return draw("playground.report", GOALS, _EARNED, run, SHOWN, miss=miss)

    def with_source(self, _: str) -> Self:
        return self

    def __html__(self) -> str:
        program = self.program.strip("\n") or STARTER
        return draw("playground.page", program, GOALS, play(program), _setup()).html


def view(read: Callable[[], object]) -> View:
    """`read` is `lambda: PROGRAM`, so that a notebook in which the name has gone gets a note."""
    try:
        program = read()
    except NameError:
        return View("", "No cell defines `PROGRAM`. Give the JavaScript above that name, and run its cell.")
    if not isinstance(program, str):
        return View("", f"`PROGRAM` is of type `{type(program).__name__}`. Make it a string of JavaScript.")
    return View(dedent(program).encode(errors="replace").decode())  # a request cannot hold half a surrogate pair
