"""Lesson 5's checks pass for correct code, and fail for each kind of mistake."""

import pytest
from support.notebooks import lesson_file

from ptc_lab.publish.notebook_to_html import visible_cell_sources
from ptc_lab.teach import guard
from ptc_lab.teach.figures import exercise

pytestmark = pytest.mark.slow


def run_source(source):
    """Run source code, and return the names that it defines."""
    namespace = {}
    exec(source, namespace)
    return namespace


def first_visible_cell(lesson_number):
    sources = visible_cell_sources(lesson_file(lesson_number))
    return next(source for source in sources if source)


def ticks(source, **replacements):
    """Return whether each check passes for this parser, optionally with `replay` or `answer` replaced."""
    functions = run_source(source) | replacements
    results = exercise.check_parser(functions["replay"], functions["answer"])
    return [result.passed for result in results]


def test_the_parser_exercise_starts_broken_and_can_be_solved():
    assert ticks(first_visible_cell(5)) == [False] * 5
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
def test_plain_text_and_a_changed_call_earn_no_tick(old, new, passed):
    assert ticks(exercise.SOLUTION.replace(old, new)) == passed


@pytest.mark.parametrize(
    "body",
    ["while True:\n  try: 1 / 0\n  except Exception: pass", "while True:\n  __import__('time').sleep(0.05)"],
)
def test_an_endless_loop_is_stopped_and_earns_nothing(body, monkeypatch):
    monkeypatch.setattr(exercise, "TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(guard, "TIMEOUT_SECONDS", 0.3)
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
    source = first_visible_cell(3)
    agent = run_source("MODEL = 'm'\n" + source.replace(old, new))["agent"]
    assert [result.passed for result in exercise.check_loop(agent)] == passed
