"""Scenarios, which say what the scripted model does.

There are three kinds:

- A built-in scenario is a task on the warehouse. It has a program, and the same work as direct calls for a request
  that does not enable PTC.
- A script, made by `script()`, is a list of steps from the user.
- A bare program, made by `choose()`, is JavaScript from the user.
"""

import json
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any

from ..wire.json_values import Json
from .script_steps import ProgramStep, ScriptStep, check_answer, check_subagent_names, parse_step
from .warehouse import first_skus

DirectWork = Generator[list[tuple[str, Json]], list[Any], Any]
"""A generator that does a task with direct calls.

It yields the calls of one response, each as a tool's name and its arguments, and is sent their parsed outputs. It
returns the value that the program would have had as its result.
"""


@dataclass(frozen=True)
class Scenario:
    """What the scripted model does in each turn. What the user's message says makes no difference."""

    name: str
    """The name by which `--scenario` selects it."""
    task: str
    """A user message that fits the scenario."""
    tools: tuple[str, ...]
    """The names of the tools that the request must declare. It is empty for a script or a bare program."""
    program: str
    """The JavaScript that the model writes. For a script, this is its first program."""
    direct: Callable[[], DirectWork] | None = None
    """Does the same work as the program with direct calls."""
    answer: Callable[[Any], str] | None = None
    """Makes the final message from the parsed result. Without it, the final message is the result itself."""
    late: bool = False
    """Whether a response ends at each `program_output`, so that the client must send another request to get more."""
    steps: tuple[ScriptStep, ...] = ()
    """The steps of a script. If there are any, the model takes only these, and `answer` gets a list of the results."""


def script(
    *steps: Json, task: str = "Run the script.", answer: Callable[[list[Any]], str] | None = None, late: bool = False
) -> Scenario:
    """Return a scenario in which the model takes these steps in order. Each step is a dict such as:

        {"program": "text(await tools.get_stock({sku: 'bolt'}))"}
        {"call": "place_order", "arguments": {"sku": "bolt", "units": 40}}
        {"search": ["refund"]}
        {"mcp": "server_label", "call": "shorten", "arguments": {}, "output": "text"}
        {"spawn": [{"name": "bolts", "steps": [{"call": "get_stock", "arguments": {"sku": "bolt"}}]}]}

    `answer` makes the final message from the list of the steps' results. Without it, the final message is the last
    result. With `late`, a response ends at each `program_output`. Raise ValueError if a step is not valid.
    """
    if not steps:
        raise ValueError("a script needs at least one step, such as {'program': 'text(1)'}")
    check_answer(answer, "answer")

    parsed_steps = []
    for index, step in enumerate(steps):
        parsed_steps.append(parse_step(step, f"steps[{index}]"))
    check_subagent_names(parsed_steps)
    return Scenario(
        name="script",
        task=task,
        tools=(),
        program=_first_program(parsed_steps),
        answer=answer,
        late=late,
        steps=tuple(parsed_steps),
    )


def _first_program(steps: list[ScriptStep]) -> str:
    for step in steps:
        if isinstance(step, ProgramStep):
            return step.code
    return ""


def choose_scenario(scenario: str | Scenario | None, program: str | None) -> Scenario:
    """Return the scenario that the options `scenario` and `program` ask for, or raise ValueError."""
    if program is not None:
        if scenario is not None:
            raise ValueError("give a scenario or a program, not both")
        return Scenario(name="program", task="Run the program.", tools=(), program=program)
    if scenario is None:
        return SCENARIOS["lowest"]
    if isinstance(scenario, Scenario):
        return scenario
    if scenario not in SCENARIOS:
        raise ValueError(f"no scenario is named {scenario!r}. Choose one of: {', '.join(SCENARIOS)}")
    return SCENARIOS[scenario]


# The scenario "lowest": many calls, of whose outputs the model needs only a little.

_FETCH_AT_ONCE = """\
const rows = await Promise.all(
  skus.map(sku => tools.get_stock({sku})));"""

_FETCH_ONE_BY_ONE = """\
const rows = [];
for (const sku of skus)
  rows.push(await tools.get_stock({sku}));"""


def lowest(count: int = 6, *, one_by_one: bool = False) -> Scenario:
    """Return a scenario that fetches the stock of `count` parts, and names the two with the least.

    All calls are made at once. With `one_by_one`, each call waits for the output of the one before.
    """
    skus = first_skus(count)
    fetch = _FETCH_ONE_BY_ONE if one_by_one else _FETCH_AT_ONCE
    program = f"""\
const skus = {json.dumps(skus)};
{fetch}
rows.sort((a, b) => a.units - b.units);
text(rows.slice(0, 2).map(r => [r.sku, r.units]));"""

    def lowest_directly() -> DirectWork:
        calls = [("get_stock", {"sku": sku}) for sku in skus]
        rows = []
        if one_by_one:
            for call in calls:
                rows += yield [call]
        else:
            rows += yield calls
        rows.sort(key=lambda row: row["units"])
        return [[row["sku"], row["units"]] for row in rows[:2]]

    return Scenario(
        name="lowest",
        task=f"Which two of these have the least stock: {', '.join(skus)}?",
        tools=("get_stock",),
        program=program,
        direct=lowest_directly,
        answer=_lowest_answer,
    )


def _lowest_answer(rows: Any) -> str:
    parts = " and ".join(f"{sku} ({units})" for sku, units in rows)
    return f"Lowest stock: {parts}."


# The scenario "dependent": the second call depends on the output of the first.


def _dependent_directly() -> DirectWork:
    (demand,) = yield [("get_demand", {"sku": "bolt"})]
    if demand["units"] == 0:
        return {"missing": 0}
    (stock,) = yield [("get_stock", {"sku": demand["sku"]})]
    return {"missing": max(0, demand["units"] - stock["units"])}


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
    direct=_dependent_directly,
    answer=lambda result: f"We are short of {result['missing']} bolts.",
)


# The scenario "order": a call with a side effect, which happens twice if the program starts over.


def _order_directly() -> DirectWork:
    (order,) = yield [("place_order", {"sku": "bolt", "units": 40})]
    (stock,) = yield [("get_stock", {"sku": order["sku"]})]
    return {"id": order["order_id"], "total": stock["units"] + order["units"]}


_ORDER = Scenario(
    name="order",
    task="Order 40 bolts, then tell me how many we will have.",
    tools=("place_order", "get_stock"),
    program="""\
const order = await tools.place_order({sku: "bolt", units: 40});
const stock = await tools.get_stock({sku: order.sku});
text({id: order.order_id, total: stock.units + order.units});""",
    direct=_order_directly,
    answer=lambda result: f"Placed {result['id']}. We will have {result['total']} bolts.",
)


# The scenario "failing": one call returns an error, because the warehouse has no sprockets.


def _failing_directly() -> DirectWork:
    skus = ["bolt", "sprocket"]
    rows = yield [("get_stock", {"sku": sku}) for sku in skus]
    result = []
    for sku, row in zip(skus, rows, strict=True):
        if row.get("error"):
            result.append([sku, row["error"]])
        else:
            result.append([sku, row["units"]])
    return result


def _failing_answer(rows: Any) -> str:
    parts = "; ".join(f"{sku}: {units_or_error}" for sku, units_or_error in rows)
    return f"{parts}."


_FAILING = Scenario(
    name="failing",
    task="How many bolts and sprockets do we have?",
    tools=("get_stock",),
    program="""\
const skus = ["bolt", "sprocket"];
const rows = await Promise.all(skus.map(sku => tools.get_stock({sku})));
text(rows.map((row, i) => [skus[i], row.error ?? row.units]));""",
    direct=_failing_directly,
    answer=_failing_answer,
)


SCENARIOS = {
    "lowest": lowest(),
    "dependent": _DEPENDENT,
    "order": _ORDER,
    "failing": _FAILING,
    "late": replace(_DEPENDENT, name="late", late=True),
}
"""The built-in scenarios, by name."""
