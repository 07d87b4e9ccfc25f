"""Checks for lesson 5's exercises: `replay(output)` and `answer(call, value)`, and then a whole loop."""

import json
from collections.abc import Callable
from copy import deepcopy
from functools import cache
from typing import Any, NamedTuple

from .. import standin
from ..report.ids import abbreviator
from ..report.markup import Figure, draw
from ..wire.kinds import CALLS, final_messages
from ..wire.values import Json
from .experiments import Trial, trial
from .guard import attempt
from .watch import Bench, watch, watch_loop

SECONDS = 3.0
SOLUTION = """\
import json


def replay(output):
    return list(output)


def answer(call, value):
    item = {
        "type": "function_call_output",
        "call_id": call["call_id"],
        "output": json.dumps(value),
    }
    if call.get("caller"):
        item["caller"] = call["caller"]
    return item
"""
_VALUES: list[Json] = [{"sku": "bolt", "ok": True, "note": None}, {"name": "O'Neil", "rows": [1.5]}]

Replay = Callable[[list[Json]], Any]
Answer = Callable[[Json, Json], Any]


class Check(NamedTuple):
    name: str
    passed: bool
    why: str = ""


@cache
def _samples() -> tuple[list[list[Json]], list[Json]]:
    """The outputs of a run with a program, and the calls of that run and of a direct one."""
    outputs = trial("order").outputs
    others = [*trial(standin.lowest(2)).outputs[0], *trial("order", callers=None).outputs[0]]
    return outputs, [item for item in (*outputs[0], *outputs[1], *others) if item["type"] in CALLS]


def _keeps(replay: Replay, *outputs: list[Json]) -> str:
    for output in outputs:
        back = replay(deepcopy(output))
        if not isinstance(back, list | tuple):
            return f"replay should return a list, not {type(back).__name__}."
        if lost := [item for item in output if item not in back]:
            return f"The {lost[0]['type']} does not go back as it came."
        if list(back) != output:
            return "The items go back in another order, or with others among them."
    return ""


def _answers(answer: Answer, wrong: Callable[[Json, Json, Json], str]) -> str:
    for call in _samples()[1]:
        for value in _VALUES:
            item = answer(deepcopy(call), deepcopy(value))
            if why := wrong(call, value, item) if isinstance(item, dict) else "answer should return a dict.":
                return why
    return ""


def _not_json(call: Json, value: Json, item: Json) -> str:
    if (item.get("type"), item.get("call_id")) != ("function_call_output", call["call_id"]):
        return "It needs the type function_call_output, and its call's call_id."
    try:
        return "" if json.loads(item["output"]) == value else "The output is not the tool's value."
    except (KeyError, TypeError, ValueError):
        return f"This is not JSON text: {item.get('output')!r}"


def _not_linked(call: Json, _: Json, item: Json) -> str:
    return "" if item.get("caller") == call.get("caller") else "The output's caller is not its call's."


def _two_orders(replay: Replay, answer: Answer) -> Callable[[Bench], None]:
    def agent(bench: Bench) -> None:
        history: list[Any] = []
        for _ in range(2):  # only a second task sends the first one's ending back
            history.append({"role": "user", "content": bench.question})
            for _ in range(3):
                body = {"model": standin.MODEL, "input": history, "tools": bench.tools, "store": False}
                output: list[Json] = bench.client.post("/responses", body=body, cast_to=object)["output"]  # type: ignore[index]
                history += replay(deepcopy(output))
                for call in (item for item in output if item["type"] in CALLS):
                    history.append(answer(call, bench.functions[call["name"]](**json.loads(call["arguments"]))))
                if final_messages(output):
                    break
            else:
                return

    return agent


def _fault(run: Trial) -> str:
    if run.transcript and run.findings:
        message = run.findings[0].message
        return abbreviator(message)(f"{message[0].upper()}{message[1:]}.")
    return run.problem or ("" if run.findings.ok else run.verdict)


def parser_checks(replay: Replay, answer: Answer) -> list[Check]:
    first, *later = _samples()[0]
    future: list[Json] = [first[0] | {"not_invented_yet": 1}, {"type": "not_invented_yet", "id": "new_1"}, *first[1:]]
    tests: dict[str, Callable[[], str]] = {
        "The `program` goes back, in its place": lambda: _keeps(replay, first),
        "So do `program_output`, `message` and whatever is invented next": lambda: _keeps(replay, *later, future),
        "An output is JSON": lambda: _answers(answer, _not_json),
        "An output repeats its call's `caller`, if the call has one": lambda: _answers(answer, _not_linked),
    }
    checks, stuck = [], ""
    for name, test in tests.items():
        done = attempt(test, SECONDS) if not stuck else None
        why = stuck if done is None else done.problem or done.value or ""
        stuck = why if "endless loop" in why else ""  # no need to wait for it again
        checks.append(Check(name, not why, why))
    why = stuck
    if not stuck:
        run = watch(_two_orders(replay, answer))
        why = _fault(run) or ("" if run.orders == 2 else f"The two tasks place {run.orders} in all.")
    return [*checks, Check("On the stand-in, two tasks in a row place one order each", not why, why)]


def loop_checks(agent: Callable[..., object]) -> list[Check]:
    """`agent(client, question, tools, functions)` must return the final message's text."""
    cases: dict[str, tuple[str, bool]] = {
        "One call after another": ("order", True),
        "Six calls in one pause": ("lowest", True),
        "A `message` that comes a response late": ("late", True),
        "Direct calls, with no program": ("order", False),
    }
    checks, stuck = [], ""
    for name, (scenario, programs) in cases.items():
        why = stuck or _loop_fault(agent, scenario, programs)
        stuck = why if "endless loop" in why else ""
        checks.append(Check(name, not why, why))
    return checks


def _loop_fault(agent: Callable[..., object], scenario: str, programs: bool) -> str:
    run = watch_loop(lambda: agent, scenario, programs=programs)
    if run.problem or run.findings or not (run.findings.ok or not programs):
        return _fault(run)
    due = trial(scenario, callers=["programmatic"] if programs else None)
    if run.orders != due.orders:
        return f"It places {run.orders} orders, not {due.orders}."
    return "" if run.text == due.text else f"It should return the final message's text: {due.text}"


def checklist(checks: list[Check]) -> Figure:
    return draw("parts.checklist", checks)
