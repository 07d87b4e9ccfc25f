"""Checks for lesson 5's exercise, in which the learner mends `replay(output)` and `answer(call, value)`."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from types import FrameType
from typing import Any

import openai

from .. import standin
from ..report.markup import Figure, draw
from ..wire.tools import to_tools
from ..wire.values import Json
from .experiments import trial

MAX_LINES = 200_000
_FILE = "<your code>"


@contextmanager
def _bounded() -> Iterator[None]:
    """The checks run as the learner types, and a loop that is half typed may never end."""
    budget, before = iter(range(MAX_LINES)), sys.gettrace()

    def trace(frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code.co_filename != _FILE:
            return None
        frame.f_trace_opcodes = True  # a loop on one line never reaches a new line
        if next(budget, None) is None:
            raise TimeoutError("the code runs too long. Is there an endless loop?")
        return trace

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)


def _finishes(replay: Callable[..., Any], answer: Callable[..., Any]) -> bool:
    shelf, client = standin.Warehouse(), standin.client("order", seed=0)
    history: list[Any] = [{"role": "user", "content": standin.SCENARIOS["order"].task}]
    for _ in range(4):
        body = {"input": history, "tools": to_tools(shelf.tools()), "store": False}
        output: Any = client.responses.create(model=standin.MODEL, extra_body=body).to_dict()["output"]
        if output[-1]["type"] == "message":
            return len(shelf.orders) == 1
        calls = [item for item in output if item["type"] == "function_call"]
        values = [getattr(shelf, call["name"])(**json.loads(call["arguments"])).model_dump() for call in calls]
        history += [*replay(deepcopy(output)), *map(answer, calls, values)]
    return False


def checks(source: str) -> list[tuple[str, bool, str]]:
    """Each check, whether the learner's code passes it, and the error if it raised one."""
    output = trial("order").outputs[0]
    call, direct = output[-1], trial("order", callers=None).outputs[0][-1]
    future, value = [*output, {"type": "not_invented_yet", "id": "new_1"}], {"sku": "bolt", "ok": True}
    tests: dict[str, Callable[[Json], bool]] = {
        "The `program` goes back, in its place": lambda own: own["replay"](deepcopy(output)) == output,
        "So does a type that nobody has invented yet": lambda own: own["replay"](deepcopy(future)) == future,
        "An output is JSON": lambda own: json.loads(own["answer"](deepcopy(call), value)["output"]) == value,
        "An output repeats its call's `caller`, if the call has one": lambda own: (
            own["answer"](deepcopy(call), value).get("caller") == call["caller"]
            and own["answer"](deepcopy(direct), value).get("caller") is None
        ),
        "On the stand-in, the run finishes with one order": lambda own: _finishes(own["replay"], own["answer"]),
    }
    results = []
    for name, test in tests.items():
        try:
            with _bounded():
                own: Json = {}
                exec(compile(source, _FILE, "exec"), own)
                results.append((name, bool(test(own)), ""))
        except json.JSONDecodeError:
            results.append((name, False, ""))
        except openai.BadRequestError as error:
            results.append((name, False, f"400: {error.response.json()['error']['message']}"))
        except (Exception, SystemExit) as error:
            results.append((name, False, f"{type(error).__name__}: {error}"))
    return results


def checklist(source: str) -> Figure:
    return draw("parts.checklist", checks(source))
