"""What the scripted model does: for each task, a program and the same work as direct calls."""

import json
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any

from ..wire.json_values import Json
from .script_steps import Program, Step, read_step
from .warehouse import skus

Steps = Generator[list[tuple[str, Json]], list[Any], Any]
"""Yields each turn's calls, is sent their parsed outputs, and returns what the program would have written."""


@dataclass(frozen=True)
class Scenario:
    name: str
    task: str
    tools: tuple[str, ...]
    program: str
    direct: Callable[[], Steps] | None = None
    answer: Callable[[Any], str] | None = None
    """From the parsed result to the final message. Without it, the message holds the result verbatim."""
    late: bool = False
    steps: tuple[Step, ...] = ()
    """A script's. The model then does only these, and `answer` takes the list of their results."""


def script(
    *steps: Json, task: str = "Run the script.", answer: Callable[[list[Any]], str] | None = None, late: bool = False
) -> Scenario:
    """A model that takes these steps in order: searches, programs, direct calls and MCP calls."""
    if not steps:
        raise ValueError("a script needs at least one step")
    if answer is not None and not callable(answer):
        raise ValueError(f"answer: expected a function of the list of results, not {answer!r:.80}")
    read = tuple(read_step(each, f"steps[{number}]") for number, each in enumerate(steps))
    first = next((each.code for each in read if isinstance(each, Program)), "")
    return Scenario(name="script", task=task, tools=(), program=first, answer=answer, late=late, steps=read)


def lowest(count: int = 6, *, one_by_one: bool = False) -> Scenario:
    """Fetch many, keep two."""
    parts = skus(count)
    fetch = "const rows = await Promise.all(\n  skus.map(sku => tools.get_stock({sku})));"
    if one_by_one:
        fetch = "const rows = [];\nfor (const sku of skus)\n  rows.push(await tools.get_stock({sku}));"

    def direct() -> Steps:
        calls, rows = [("get_stock", {"sku": sku}) for sku in parts], []
        for batch in [[call] for call in calls] if one_by_one else [calls]:
            rows += yield batch
        return [[row["sku"], row["units"]] for row in sorted(rows, key=lambda row: row["units"])[:2]]

    return Scenario(
        name="lowest",
        task=f"Which two of these have the least stock: {', '.join(parts)}?",
        tools=("get_stock",),
        program=f"const skus = {json.dumps(parts)};\n{fetch}\nrows.sort((a, b) => a.units - b.units);\n"
        "text(rows.slice(0, 2).map(r => [r.sku, r.units]));",
        direct=direct,
        answer=lambda rows: f"Lowest stock: {' and '.join(f'{sku} ({units})' for sku, units in rows)}.",
    )


def _shortfall() -> Steps:
    (demand,) = yield [("get_demand", {"sku": "bolt"})]
    if demand["units"] == 0:
        return {"missing": 0}
    (stock,) = yield [("get_stock", {"sku": demand["sku"]})]
    return {"missing": max(0, demand["units"] - stock["units"])}


def _order() -> Steps:
    (order,) = yield [("place_order", {"sku": "bolt", "units": 40})]
    (stock,) = yield [("get_stock", {"sku": order["sku"]})]
    return {"id": order["order_id"], "total": stock["units"] + order["units"]}


def _failing() -> Steps:
    parts = ["bolt", "sprocket"]
    rows = yield [("get_stock", {"sku": sku}) for sku in parts]
    return [[sku, row.get("error") or row["units"]] for sku, row in zip(parts, rows, strict=True)]


_DEPENDENT = Scenario(
    name="dependent",
    task="How many bolts are we short of this week?",
    tools=("get_demand", "get_stock"),
    program="""\
const need = await tools.get_demand({sku: "bolt"});
let missing = need.units;
if (missing > 0) {
  const have = await tools.get_stock({sku: need.sku});
  missing = Math.max(0, missing - have.units);
}
text({missing});""",
    direct=_shortfall,
    answer=lambda result: f"We are short of {result['missing']} bolts.",
)

SCENARIOS = {
    each.name: each
    for each in (
        lowest(),
        _DEPENDENT,
        Scenario(
            name="order",
            task="Order 40 bolts, then tell me how many we will have.",
            tools=("place_order", "get_stock"),
            program="""\
const order = await tools.place_order({sku: "bolt", units: 40});
const stock = await tools.get_stock({sku: order.sku});
text({id: order.order_id, total: stock.units + order.units});""",
            direct=_order,
            answer=lambda result: f"Placed {result['id']}. We will have {result['total']} bolts.",
        ),
        Scenario(
            name="failing",
            task="How many bolts and sprockets do we have?",
            tools=("get_stock",),
            program="""\
const skus = ["bolt", "sprocket"];
const rows = await Promise.all(skus.map(sku => tools.get_stock({sku})));
text(rows.map((row, i) => [skus[i], row.error ?? row.units]));""",
            direct=_failing,
            answer=lambda rows: "; ".join(f"{sku}: {value}" for sku, value in rows) + ".",
        ),
        replace(_DEPENDENT, name="late", late=True),
    )
}


def choose(scenario: str | Scenario | None, program: str | None) -> Scenario:
    if program is not None:
        if scenario is not None:
            raise ValueError("give a scenario or a program, not both")
        return Scenario(name="program", task="Run the program.", tools=(), program=program)
    if isinstance(scenario, Scenario):
        return scenario
    if scenario is not None and scenario not in SCENARIOS:
        raise ValueError(f"no scenario is named {scenario!r}; there are: {', '.join(SCENARIOS)}")
    return SCENARIOS[scenario or "lowest"]
