"""The visible cells, edited in ways that the lessons suggest and in ways that they do not."""

import runpy

import pytest
from markupsafe import Markup

from ptc_lab import contents
from ptc_lab.publish.notebook_to_html import visible_sources
from ptc_lab.teach import NotebookOnly, guard
from ptc_lab.teach.explorable import View
from ptc_lab.teach.figures import exercise

pytestmark = pytest.mark.slow


def notebook(number):
    return next(each.notebook for each in contents.lessons() if each.number == number)


@pytest.fixture
def edited(tmp_path):
    """Runs an edited lesson. Returns the words of its figures, and its predictions."""

    def run(number, *changes):
        text = notebook(number).read_text(encoding="utf-8")
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert any(old in (source or "") for source in visible_sources(notebook(number))), old
            text = text.replace(old, new, 1)
        (tmp_path / "lesson.py").write_text(text, encoding="utf-8")
        shown = []
        for output in runpy.run_path(str(tmp_path / "lesson.py"))["app"].run()[0]:
            if isinstance(output, View):
                shown += output.figure.panes(output.figure.state(output.figure.poster or {})).values()
            elif output is not None and not isinstance(output, NotebookOnly) and hasattr(output, "html"):
                shown.append(output.html)
        figures = [each for each in shown if not each.startswith('<div class="text"')]
        return " ".join(Markup(each).striptags() for each in figures if 'class="predict' not in each)

    return run


@pytest.mark.parametrize(
    ("number", "changes", "says"),
    [
        (1, ("notes=notes", 'notes=""'), "The program wins"),
        (1, ("def get_stock", "def stock_of", "[get_stock]", "[stock_of]"), "nothing to compare"),
        (1, ("allowed_callers=callers", 'allowed_callers=["direct"]'), "One run should make direct calls"),
        (1, ("def ask", "def query"), "define ask"),
        (2, ('"name": "get_stock"', '"name": "count-parts"'), "A program can call count-parts, and gets an object"),
        (2, ('["programmatic"],', '["direct", "programmatic"],'), "The model can call it directly"),
        (2, ('["programmatic"],', '["both"],'), "refused"),
        (2, ('{"type": "programmatic_tool_calling"},', ""), "No program can call get_stock"),
        (2, ("TOOLS = [", "TOOLS = 3\n    _ = ["), "a list of dicts"),
        (2, ("tools=tools)", "tools=[])"), "nothing to call"),
        (3, ('TASK = "order"', 'TASK = "lowest"'), "Lowest stock"),
        (3, ('TASK = "order"', 'TASK = "late"'), "short of 40"),
        (3, ('TASK = "order"', 'TASK = "failing"'), "Your code raised NoSuchPartError"),
        (3, ('TASK = "order"', 'TASK = "mine"'), "no scenario is named"),
        (3, ("if call.caller:", "if False:"), "lacks the caller of"),
        (3, ("item.to_dict() for", "item.model_dump() for"), "Unknown parameter"),
        (3, ("store=False", "store=True"), "The program waits on line 2"),
        (3, ("range(10)", "range(1)"), "stops midway"),
        (3, ("range(10)", "range(0)"), "sent no request"),
        (3, ("json.dumps(value)", "str(value)"), "expected a JSON string"),
        (4, ("parser = ptc_lab.today", "parser = ptc_lab"), "The loop above"),
        (4, ("range(3)", "range(10**9)"), "We stopped your loop"),
        (4, ("items.append(call.result(value))", "pass"), "No tool output found"),
        (6, ('== "response.output_item.added"', '== "response.output_item.done"'), "holds the finished items"),
        (6, ('== "response.output_item.added"', '== "nothing"'), "lacks an item"),
        (6, ("event.item.to_dict()", "event.items"), "AttributeError"),
        (7, ("range(10)", "range(9)"), "a late message: fails unfinished"),
        (7, ("if not calls:", "if response.output_text and not calls:"), "a late message: passes"),
        (7, ("items + answers", "calls + answers"), "restarted"),
        (
            8,
            ('["place_order", "get_stock"]', '["get_stock", "place_order"]'),
            "Mended, it loses nothing. The run finishes",
        ),
        (8, ('["place_order", "get_stock"]', '["get_stock"]'), "falls back to direct calls"),
        (8, ('["place_order", "get_stock"]', '"get_stock"'), "expected a list"),
        (9, ("max_restarts=1", "max_restarts=0"), "RestartError"),
        (9, ("def refund(", "def pay_back(", "[get_ticket, refund]", "[get_ticket, pay_back]"), "paid nothing"),
    ],
)
def test_an_edit_gives_a_true_figure_or_a_plain_note(edited, number, changes, says):
    assert says in edited(number, *changes)


def test_the_order_repeats_with_todays_parser_and_not_with_the_fixed_one(edited):
    assert "3 orders placed" in edited(4)
    assert "orders placed" not in edited(4, "parser = ptc_lab.today", "parser = ptc_lab")


@pytest.mark.parametrize("number", [each.number for each in contents.lessons() if each.number])
def test_each_lesson_shows_code_with_an_edit_to_try_and_no_scaffolding(number):
    shown = list(filter(None, visible_sources(notebook(number))))
    assert 1 <= len(shown) <= 2 and "Try" in shown[0]
    assert not any(word in source for source in shown for word in ("teach", "trial(", "mo.", "standin"))


def defined(source):
    names = {}
    exec(source, names)
    return names


def ticks(source, **instead):
    names = defined(source) | instead
    return [each.passed for each in exercise.check_parser(names["replay"], names["answer"])]


def test_the_parser_exercise_starts_broken_and_can_be_solved():
    assert ticks(next(filter(None, visible_sources(notebook(5))))) == [False] * 5
    assert ticks(exercise.SOLUTION) == [True] * 5


def test_a_replay_that_uses_up_its_argument_is_right():
    assert ticks(exercise.SOLUTION, replay=lambda output: [output.pop(0) for _ in list(output)]) == [True] * 5


def test_a_replay_that_drops_the_ending_fails():
    def replay(output):
        return [item for item in output if item["type"] not in ("message", "program_output")]

    assert ticks(exercise.SOLUTION, replay=replay) == [True, False, True, True, False]


@pytest.mark.parametrize(
    ("old", "new", "passed"),
    [
        (
            "json.dumps(value)",
            "value if isinstance(value, str) else json.dumps(value)",
            [True, True, False, True, True],
        ),
        ('call["caller"]', 'call.pop("caller")', [True, True, False, False, False]),
    ],
)
def test_prose_and_a_changed_call_earn_no_tick(old, new, passed):
    assert ticks(exercise.SOLUTION.replace(old, new)) == passed


@pytest.mark.parametrize(
    "body",
    ["while True:\n  try: 1 / 0\n  except Exception: pass", "while True:\n  __import__('time').sleep(0.05)"],
)
def test_an_endless_loop_is_stopped_and_earns_nothing(body, monkeypatch):
    monkeypatch.setattr(exercise, "SECONDS", 0.3)
    monkeypatch.setattr(guard, "SECONDS", 0.3)
    assert ticks(f"{exercise.SOLUTION}\ndef replay(output):\n {body}") == [False] * 5


@pytest.mark.parametrize(
    ("old", "new", "passed"),
    [
        ("", "", [True] * 4),
        ("if response.output_text and not calls", "if not calls", [True, True, False, True]),
        ("for call in calls:", "for call in calls[:1]:", [True, False, True, True]),
        ("if call.caller:", "if True:", [True, True, True, False]),
        ("return response.output_text", "return 'Done.'", [False] * 4),
    ],
)
def test_the_loop_from_memory_is_checked_case_by_case(old, new, passed):
    source = next(filter(None, visible_sources(notebook(3))))
    agent = defined("MODEL = 'm'\n" + source.replace(old, new))["agent"]
    assert [each.passed for each in exercise.loop_checks(agent)] == passed
