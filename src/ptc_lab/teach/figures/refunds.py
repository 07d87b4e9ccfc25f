"""The lesson on design: one refund, run by the reader's agent under each design and each mishap."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from ... import standin
from ...loop import Pending
from ...report.markup import Panes, code, draw, note, pair
from ...report.sequence_diagram import sequence
from ...wire.decorator import tool
from ...wire.errors import ToolError
from ...wire.json_values import Json
from ..experiments import Edit, Trial, drop_program, trial
from ..watch import watch

CENTS = 4000
WRITES = ["In the program", "Direct"]
MISHAPS = ["Nothing", "A restart", "The bank is down"]
_TASK = "Refund ticket T1."
_READ = 'const ticket = await tools.get_ticket({id: "T1"});\n'
TRUSTING = f"""{_READ}try {{
  await tools.refund({{ticket: "T1", cents: ticket.cents}});
  text("refunded");
}} catch (error) {{
  text("refund failed");
}}"""
_READ_ONLY = f"{_READ}text(ticket);"


@dataclass(frozen=True)
class Design:
    writer: Literal["programmatic", "direct"]
    approval: bool
    key: bool


@dataclass
class Shop:
    """The world around the agent: tickets, a bank and a person who approves."""

    down: bool = False
    paid: list[int] = field(default_factory=list)
    asked: list[object] = field(default_factory=list)
    _keys: set[object] = field(default_factory=set)

    def ticket(self, id: str) -> dict[str, int]:
        return {"cents": CENTS}

    def pay(self, cents: int, key: object = None) -> dict[str, int]:
        if self.down:
            raise ToolError("the bank is down")
        if key is None or key not in self._keys:
            self.paid.append(cents)
        self._keys.add(key)
        return {"paid": cents}

    def agrees(self, call: Pending) -> bool:
        """This person notices a repeat."""
        self.asked.append(call.parsed_arguments)
        return self.asked.count(call.parsed_arguments) == 1


def _told(results: list[Any]) -> str:
    last = results[-1]
    return f"refund failed: {last['error']}" if isinstance(last, dict) and "error" in last else "refunded"


def _script(design: Design) -> standin.Scenario:
    if design.writer == "programmatic":
        return standin.script({"program": TRUSTING}, task=_TASK, answer=lambda results: str(results[-1]))
    write = {"call": "refund", "arguments": lambda results: {"ticket": "T1", "cents": results[0].get("cents")}}
    return standin.script({"program": _READ_ONLY}, write, task=_TASK, answer=_told)


def _losing_once(calls: int) -> Edit:
    """Drops the program from the request that answers its last call."""

    def edit(request: Json) -> Json:
        answered = sum(item.get("type") == "function_call_output" for item in request["input"])
        return drop_program(request) if answered == calls else request

    return edit


def refund(agent: Callable[..., object], design: Design, mishap: str) -> tuple[Trial, Shop]:
    shop = Shop(down=mishap == MISHAPS[2])
    hop = _losing_once(2 if design.writer == "programmatic" else 1) if mishap == MISHAPS[1] else None
    return watch(lambda bench: agent(bench.client, bench.question, shop, design), _script(design), hop=hop), shop


def panes(agent: Callable[..., object], write: str, approval: bool, key: bool, mishap: str) -> Panes:
    design = Design("programmatic" if write == WRITES[0] else "direct", approval, key)
    run, shop = refund(agent, design, mishap)
    times = {0: "nothing", 1: "once", 2: "twice"}.get(len(shop.paid), f"{len(shop.paid)} times")
    said = run.text.removeprefix("[scripted] ")
    untrue = said == "refunded" and not shop.paid
    status = f"The customer is paid {times}, and the agent says {f'“{said}”' if said else 'nothing'}."
    facts = [
        ("Paid out", f"${sum(shop.paid) / 100:.2f} of ${CENTS / 100:.2f}", sum(shop.paid) > CENTS),
        ("The agent says", f"{said or 'nothing'}{', which is false' if untrue else ''}", untrue),
        ("Questions to a person", str(len(shop.asked)), False),
    ]
    program = code(
        TRUSTING if design.writer == "programmatic" else _READ_ONLY, "js", title="The scripted model's program"
    )
    summary = draw("parts.facts", facts, note(run.problem) if run.problem else "", program)
    return {
        "status": status,
        "run": pair(summary, sequence(run.transcript, "On the stand-in")) if run.transcript else summary,
    }


@cache
def trap() -> str:
    """What the trusting program prints when the refund fails."""
    shop = Shop(down=True)

    def refund(ticket: str, cents: int) -> dict[str, int]:
        return shop.pay(cents)

    tools = [
        tool(each, name=name, allowed_callers=["programmatic"])
        for name, each in (("get_ticket", shop.ticket), ("refund", refund))
    ]
    return trial(standin.script({"program": TRUSTING}), tools=tools).text


def searching(first: bool) -> Panes:
    """A program that needs a deferred tool, with a search before it or without."""
    deferred = tool(Shop().ticket, name="get_ticket", allowed_callers=["programmatic"], defer_loading=True)
    steps: list[Json] = [{"search": ["get_ticket"]}] if first else []
    run = trial(standin.script(*steps, {"program": _READ_ONLY}, task="What is ticket T1 worth?"), tools=[deferred])
    end = next(item for item in run.outputs[-1] if item["type"] == "program_output")
    return {"status": f"The program ends `{end['status']}`, with `{end['result']}`", "run": run.diagram()}
