"""What site/cells.js can ask of a lesson: to get ready, to run edited cells, or to draw a figure in another state."""

import io
import json
import pprint
import re
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from html import unescape

from ..cells import dependents, read_cells
from ..report.markup import code, note, shorten
from ..teach.experiments import trial
from ..teach.explorable import ExplorableView
from ..teach.guard import attempt
from ..user_input.files import UploadedFile
from ..wire.json_values import Json
from .lesson_runner import LessonRunner
from .outputs import output_html

MAX_PRINTED_CHARACTERS = 4000

_QUOTED_LINE = re.compile(r"See line (?P<number>\d+): (?P<text>[^\n]*)")
_UNREADABLE_LINE = re.compile(r"Python cannot read line (?P<number>\d+):")


class _LimitedOutput(io.StringIO):
    """Collects the start of what the code prints, so that a loop which prints for ever cannot use up the memory."""

    def write(self, text: str) -> int:
        if self.tell() <= MAX_PRINTED_CHARACTERS:
            super().write(text)
        return len(text)


def respond(files: list[UploadedFile]) -> str:
    """Do what a request asks, and return the result as JSON. The files are the lesson's notebook and the request.

    "run" carries the code in the editors, and "render" the code that the figures were last drawn from. So either
    also works after the page has had to start Python again.
    """
    (_, notebook), (_, request_json) = files
    runner = _runner_for(notebook)
    request = json.loads(request_json)
    if request["action"] == "prepare":
        _prepare(runner, request["index"])
        return "{}"

    printed = _LimitedOutput()
    with redirect_stdout(printed), redirect_stderr(printed):
        if request["action"] == "run":
            result = _run(runner, request)
        else:
            result = _render(runner, request)
    result["printed"] = shorten(printed.getvalue(), MAX_PRINTED_CHARACTERS)
    result["errorLines"] = _find_error_lines(runner, result)
    return json.dumps(result)


@cache
def _runner_for(notebook: bytes) -> LessonRunner:
    return LessonRunner(read_cells(notebook.decode()))


def _prepare(runner: LessonRunner, index: int) -> None:
    """Do the slow work that any first run of a cell needs, while the reader is still typing."""
    redrawn = {index, *dependents(runner.cells, index)}
    for cell_index in redrawn:
        for source_index in runner.sources_of(cell_index) - redrawn:
            runner.result(source_index)
    trial("order")  # `openai` builds its models during its first requests


def _set_code(runner: LessonRunner, request: Json) -> set[int]:
    """Give the runner the editors' code. Return the indexes of the cells whose output may change."""
    outdated: set[int] = set()
    for key, cell_code in request["code"].items():
        index = int(key)
        if cell_code != runner.cells[index].code or index in request.get("run", ()):
            outdated.update(runner.set_code(index, cell_code))
    return outdated


def _run(runner: LessonRunner, request: Json) -> Json:
    """Run the edited cells and those that depend on them. Return each new output, and each cell's error.

    An edit can make one cell depend on another, so this also returns which outputs each editor now affects.
    """
    outputs = {}
    problems = {}
    for index in sorted(_set_code(runner, request)):
        result = runner.result(index)
        if result.problem is None:
            outputs[index] = _html_of(result.output, request["states"])
        else:
            problems[result.failed_cell] = result.problem  # the old output stays, and the page greys it out
    editors = [index for index, cell in enumerate(runner.cells) if not cell.is_hidden]
    redraws = {index: runner.affected_by(index) for index in editors}
    return {"outputs": outputs, "problems": problems, "redraws": redraws}


def _render(runner: LessonRunner, request: Json) -> Json:
    """Return the panes of a cell's figure in the state that the reader has chosen."""
    _set_code(runner, request)
    result = runner.result(request["index"])
    if not isinstance(result.output, ExplorableView):  # the same code has behaved differently this time
        return {"panes": {"status": note(result.problem).html}, "problems": {}}
    return {"panes": result.output.figure.nearest_panes(request["state"]), "problems": {}}


def _html_of(output: object, states: dict[str, list[int]]) -> str:
    """Return the HTML of a cell's output. `states` has the position of each figure's controls, by its name."""
    if isinstance(output, ExplorableView):
        return output.figure.with_one_state(states.get(output.figure.name)).html
    if output is None or _is_figure(output):
        return output_html(output)
    # The reader has ended their cell with a value. Showing it may run their `__repr__`.
    text = attempt(lambda: pprint.pformat(output, sort_dicts=False))
    return code(shorten(text.problem or text.value, MAX_PRINTED_CHARACTERS)).html


def _is_figure(output: object) -> bool:
    """Tell whether an output is one of the library's figures. Any other value is shown as text, and never as HTML."""
    is_ours = type(output).__module__.startswith("ptc_lab.")
    return is_ours and any(hasattr(output, name) for name in ("__html__", "_repr_markdown_", "on_site"))


def _find_error_lines(runner: LessonRunner, result: Json) -> dict[int, int]:
    """Return, for each editor, the number of the line that an error in the result blames."""
    shown_html = [*result.get("outputs", {}).values(), *result.get("panes", {}).values()]
    messages = "\n".join([*result["problems"].values(), *map(unescape, shown_html)])
    error_lines = {}
    for index, cell in enumerate(runner.cells):
        if cell.is_hidden:
            continue
        unreadable = _UNREADABLE_LINE.match(result["problems"].get(index, ""))
        if unreadable:
            error_lines[index] = int(unreadable["number"])
        # A figure may call the functions of several cells, so the quoted text must be this cell's.
        lines = dict(enumerate(cell.code.split("\n"), start=1))
        for quoted in _QUOTED_LINE.finditer(messages):
            line = lines.get(int(quoted["number"]), "").strip()
            if line and quoted["text"].startswith(line[:40]):
                error_lines[index] = int(quoted["number"])
    return error_lines
