"""Edit a program and run it: on the stand-in in marimo, and on the same harness in a worker on the site."""

from dataclasses import dataclass
from pathlib import Path

import marimo as mo

from .. import standin
from ..report.markup import draw
from ..standin import limits, warehouse
from ..wire.values import Json, dumps
from .experiments import program_trial

_TOOLS = ("get_stock", "get_demand")


def play(program: str) -> Json:
    """What a goal can ask about: `status`, `result`, `pauses` and `calls`. `batches` lists each pause's calls."""
    outputs = program_trial(program, tools=standin.Warehouse().tools(*_TOOLS), max_resumes=200).outputs
    batches = [[f"{item['name']}({item['arguments']})" for item in output if "caller" in item] for output in outputs]
    batches = [batch for batch in batches if batch]
    stopped = {"status": "incomplete", "result": "The playground stops a program after 200 pauses."}
    end = next((item for item in outputs[-1] if item["type"] == "program_output"), stopped)
    counts = {"pauses": len(batches), "calls": sum(map(len, batches))}
    return {"status": end["status"], "result": end["result"], "batches": batches, **counts}


def _browser_job() -> Json:
    """A page cannot call Python, so it gets the tools' answers beforehand."""
    shelf = standin.Warehouse()
    answers = dict.fromkeys(_TOOLS, dumps({"error": "LookupError: no such part"}))
    for name in _TOOLS:
        answers |= {f"{name} {dumps({'sku': sku})}": dumps(getattr(shelf, name)(sku)) for sku in warehouse.STOCK}
    tools = {name: {"allowed": True, "parsed": True} for name in _TOOLS}
    return {"tools": tools, "answers": answers, "seed": 1, "maxCalls": 500, "maxOutput": limits.OUTPUT}


@dataclass(frozen=True)
class Playground:
    """Each goal is met by a run whose report has all of the goal's values."""

    starter: str
    goals: dict[str, Json]

    def ui(self) -> mo.ui.form[str, str]:
        return mo.ui.code_editor(self.starter, language="javascript").form(submit_button_label="Run", bordered=False)

    def met(self, report: Json) -> set[str]:
        return {text for text, wanted in self.goals.items() if wanted.items() <= report.items()}

    def view(self, editor: mo.ui.form[str, str], reached: set[str]) -> "_View":
        """`reached` collects the goals met so far."""
        return _View(self, editor, reached)


@dataclass(frozen=True)
class _View:
    playground: Playground
    editor: mo.ui.form[str, str]
    reached: set[str]

    def _display_(self) -> object:
        report = None if self.editor.value is None else play(self.editor.value)
        self.reached.update(self.playground.met(report) if report else ())
        return mo.vstack([self.editor, draw("playground.report", self.playground.goals, self.reached, report)])

    def __html__(self) -> str:
        harness = Path(standin.__file__).with_name("harness.js").read_text(encoding="utf-8")
        data = {"harness": harness, "job": _browser_job(), "goals": list(self.playground.goals.values())}
        return draw("playground.page", self.playground, play(self.playground.starter), data).html
