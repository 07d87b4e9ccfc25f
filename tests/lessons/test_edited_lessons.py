"""The visible cells, edited in ways that the lessons suggest and in ways that they do not."""

import re
import runpy

import pytest
from markupsafe import Markup
from support.notebooks import lesson_file

from ptc_lab import contents
from ptc_lab.cells import read_cells
from ptc_lab.teach import Figure, NotebookOnly
from ptc_lab.teach.explorable import ExplorableView

pytestmark = pytest.mark.slow


def cells_of(number):
    return read_cells(lesson_file(number).read_text(encoding="utf-8"))


def visible_code(number):
    return [cell.code for cell in cells_of(number) if not cell.is_hidden]


@pytest.fixture
def edited(tmp_path):
    """Runs an edited lesson. Returns the words of its figures, and its predictions."""

    def run(number, *changes):
        text = lesson_file(number).read_text(encoding="utf-8")
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert any(old in code for code in visible_code(number)), old
            text = text.replace(old, new, 1)
        (tmp_path / "lesson.py").write_text(text, encoding="utf-8")
        shown = []
        for output in runpy.run_path(str(tmp_path / "lesson.py"))["app"].run()[0]:
            if isinstance(output, ExplorableView):
                shown += output.figure.panes(output.figure.state(output.figure.poster or {})).values()
            elif output is not None and not isinstance(output, NotebookOnly) and hasattr(output, "html"):
                shown.append(output.html)
        figures = [html for html in shown if not html.startswith('<div class="text"')]
        return " ".join(Markup(html).striptags() for html in figures if 'class="predict' not in html)

    return run


@pytest.mark.parametrize(
    ("number", "changes", "says"),
    [
        (1, ("notes=notes", 'notes=""'), "The program wins"),
        (
            1,
            ("def get_stock", "def stock_of", "[get_stock]", "[stock_of]"),
            "needs the tools get_stock, which the request lacks",
        ),
        (1, ("allowed_callers=callers", 'allowed_callers=["direct"]'), "One run should make direct calls"),
        (1, ("units: int", "count: int"), "Your tool failed"),
        (1, ("def ask", "def query"), "define ask"),
        (2, ('"name": "get_stock"', '"name": "count-parts"'), "A program can call count-parts, and gets an object"),
        (2, ('["programmatic"],', '["direct", "programmatic"],'), "The model can call it directly"),
        (2, ('["programmatic"],', '["both"],'), "refused"),
        (2, ('{"type": "programmatic_tool_calling"},', ""), "No program can call get_stock"),
        (2, ("TOOLS = [", "TOOLS = 3\n    _ = ["), "a list of dicts"),
        (2, ("tools=tools)", "tools=[])"), "nothing to call"),
        (3, ('TASK = "order"', 'TASK = "lowest"'), "Lowest stock"),
        (3, ('TASK = "order"', 'TASK = "late"'), "short of 40"),
        (3, ('TASK = "order"', 'TASK = "failing"'), "no such part"),
        (
            3,
            ('TASK = "order"', 'TASK = "failing"', "except Exception", "except KeyError"),
            "A tool raised NoSuchPartError",
        ),
        (3, ('TASK = "order"', 'TASK = "mine"'), "No task is named 'mine'"),
        (3, ('if call.get("caller"):', "if False:"), "lacks the caller field of"),
        (3, ("response.to_dict()", "response.model_dump()"), "Unknown parameter"),
        (3, ("store=False", "store=True"), "The program waits on line 2"),
        (3, ("range(10)", "range(1)"), "stops midway"),
        (3, ("range(10)", "range(0)"), "sent no request"),
        (3, ("json.dumps(value)", "str(value)"), "expected a JSON string"),
        (3, ('"hinge"]', '"hinge", "washer"]'), "count the pauses: done"),
        (4, ("parser = ptc_lab.today", "parser = ptc_lab"), "The loop above"),
        (4, ("range(3)", "range(10**9)"), "We stopped your loop"),
        (4, ("history.append(answer(call, run_tool(call, functions)))", "pass"), "No tool output found"),
        (5, ("str(value)", "json.dumps(value)"), "An output is JSON: passes"),
        (5, ("return response.output_text", "histroy.append(response)"), "name 'histroy' is not defined. See line"),
        (6, ('== "response.output_item.added"', '== "response.output_item.done"'), "holds the finished items"),
        (6, ('== "response.output_item.added"', '== "nothing"'), "lacks an item"),
        (6, ("event.item.to_dict()", "event.items"), "AttributeError"),
        (7, ("range(10)", "range(9)"), "a late message: fails unfinished"),
        (7, ("if not calls:", "if response.output_text and not calls:"), "a late message: passes"),
        (7, ("history += output", "history += output[2:]"), "restarted"),
        (8, ('["get_demand", "get_stock"]', '["get_stock", "get_demand"]'), "the run finishes"),
        (8, ('["get_demand", "get_stock"]', "[]"), "falls back to direct calls"),
        (8, ('["get_demand", "get_stock"]', '"get_stock"'), "expected a list"),
        (9, ("max_restarts=1", "max_restarts=0"), "RestartError"),
        (9, ("def agent", "def helper"), "define agent"),
        (9, ("def refund(", "def pay_back(", "[get_ticket, refund]", "[get_ticket, pay_back]"), "paid nothing"),
    ],
)
def test_an_edit_gives_a_true_figure_or_a_plain_note(edited, number, changes, says):
    assert says in edited(number, *changes)


def test_the_order_repeats_with_todays_parser_and_not_with_the_fixed_one(edited):
    assert "3 orders placed" in edited(4)
    assert "orders placed" not in edited(4, "parser = ptc_lab.today", "parser = ptc_lab")


def test_a_lesson_that_is_only_opened_has_no_tick_left_by_another_run(edited):
    assert ": done" in edited(3, "text(scarce);", "console.log(scarce);")
    assert ": done" not in edited(3)


@pytest.mark.parametrize(
    ("number", "names"), [(3, ["playground"]), (5, ["parser", "loop-from-memory"]), (7, ["five-cases"])]
)
def test_each_exercise_has_the_name_under_which_browsers_save_progress(number, names):
    outputs, _definitions = runpy.run_path(str(lesson_file(number)))["app"].run()
    html = "".join(output.html for output in outputs if isinstance(output, Figure))
    assert re.findall(r'<ul class="goals" data-exercise="(.*?)"', html) == names


@pytest.mark.parametrize("number", [lesson.number for lesson in contents.lessons() if lesson.number])
def test_each_lesson_shows_code_with_an_edit_to_try_and_no_scaffolding(number):
    shown = visible_code(number)
    assert 1 <= len(shown) <= 2
    assert any("suggest(" in cell.code or "draw_checklist(" in cell.code for cell in cells_of(number))
    assert not any(word in source for source in shown for word in ("teach", "trial(", "mo.", "standin"))
