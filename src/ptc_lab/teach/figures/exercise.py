"""Checks for lesson 5's exercises: `replay(output)` and `answer(call, value)`, and then a whole loop."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from ... import standin
from ...report.markup import Figure, draw
from ...user_input import parser_checks
from ...user_input.exceptions import endless
from ...user_input.parser_checks import SECONDS, Answer, Check, Replay, Samples, Test, checklist
from ...wire.json_values import Json
from ...wire.kinds import CALLS
from ..experiments import Trial, trial
from ..guard import attempt
from ..watch import Bench, watch, watch_loop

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


def _two_orders(replay: Replay, answer: Answer) -> Trial:
    def agent(bench: Bench) -> None:
        def ask(request: Json) -> list[Json]:
            body = {"model": standin.MODEL, **request}
            return bench.client.post("/responses", body=body, cast_to=object)["output"]  # type: ignore[index,no-any-return]

        def run(call: Json) -> Json:
            return bench.functions[call["name"]](**json.loads(call["arguments"]))

        parser_checks.two_tasks(replay, answer, bench.tools, ask, run)

    return watch(agent)


@cache
def samples() -> Samples:
    values: dict[str, Json] = {}

    def answer(call: Json, value: Json) -> Json:
        values[call["call_id"]] = value
        return {"type": "function_call_output", "output": json.dumps(value)} | {
            key: call[key] for key in ("call_id", "caller")
        }

    run = _two_orders(list, answer)
    outputs = [*run.outputs[:2], trial("order", callers=None).outputs[0]]
    calls = [item for output in outputs for item in output if item["type"] in CALLS]
    return Samples((run.transcript[0]["request"] or {})["tools"], run.outputs, values, calls)


def _fault(run: Trial) -> str:
    found = parser_checks.first_finding(run.findings) if run.transcript else ""
    return found or run.problem or ("" if run.findings.ok else run.verdict)


def in_turn(tests: dict[str, Test]) -> list[Check]:
    """After an endless loop the rest fail with it: no need to wait for it again."""
    checks, why = [], ""
    for name, test in tests.items():
        why = why if "endless loop" in why else test()
        checks.append(Check(name, not why, why))
    return checks


def check_parser(replay: Replay, answer: Answer) -> list[Check]:
    def guarded(test: Test) -> str:
        done = attempt(test, SECONDS)
        return done.problem or done.value or ""

    def orders() -> str:
        run = _two_orders(replay, answer)
        return _fault(run) or ("" if run.orders == 2 else f"The two tasks place {run.orders} in all.")

    alone = {name: partial(guarded, test) for name, test in parser_checks.tests(replay, answer, samples()).items()}
    return in_turn({**alone, "On the stand-in, two tasks in a row place one order each": orders})


def loop_checks(agent: Callable[..., object]) -> list[Check]:
    """`agent(client, question, tools, functions)` must return the final message's text."""
    cases: dict[str, tuple[str, bool]] = {
        "One call after another": ("order", True),
        "Six calls in one pause": ("lowest", True),
        "A `message` that comes a response late": ("late", True),
        "Direct calls, with no program": ("order", False),
    }
    return in_turn({name: partial(_loop_fault, agent, *case) for name, case in cases.items()})


def _loop_fault(agent: Callable[..., object], scenario: str, programs: bool) -> str:
    run = watch_loop(lambda: agent, scenario, programs=programs)
    if run.problem or run.findings or not (run.findings.ok or not programs):
        return _fault(run)
    due = trial(scenario, callers=["programmatic"] if programs else None)
    if run.orders != due.orders:
        return f"It places {run.orders} orders, not {due.orders}."
    return "" if run.text == due.text else f"It should return the final message's text: {due.text}"


@dataclass(frozen=True)
class Editable(Figure):
    """The parser's checks. On the site, the cell above them becomes an editor."""

    checks: list[Check]

    def with_source(self, source: str) -> Figure:
        shown = checklist([*self.checks[:-1], self.checks[-1]._replace(name=parser_checks.BY_THE_CONTRACT)])
        return draw("own.exercise", source, shown, json.dumps(samples()), SECONDS, endless(SECONDS))


def editable(checks: list[Check]) -> Editable:
    return Editable(checklist(checks).html, checks)
