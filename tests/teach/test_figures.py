"""The runs behind the lessons' figures and predictions give what the lessons say."""

import itertools
import re
import runpy

import pytest
from support.notebooks import lesson_file, names_in

from ptc_lab.teach import Guess, predict
from ptc_lab.teach.experiments import trial
from ptc_lab.teach.figures import costs
from ptc_lab.teach.figures.fix_switches import run_with_fixes
from ptc_lab.teach.figures.paused_program import waiting_lines
from ptc_lab.teach.watch import watch_loop

pytestmark = pytest.mark.slow


def test_direct_calls_win_when_small_and_lose_when_large():
    small = costs.compare_costs(call_count=1, note_words=0)
    assert small.tokens.direct < small.tokens.program

    large = costs.compare_costs(call_count=32, note_words=100, one_by_one=True)
    assert large.tokens.direct > 10 * large.tokens.program
    assert large.direct.text == large.program.text
    assert (large.direct.model_call_count, large.program.model_call_count) == (33, 2)
    assert len(large.direct.transcript) == len(large.program.transcript) == 33


def prediction_in(number):
    """Run a lesson, and return the HTML of its prediction and the names that its cells define."""
    outputs, names = runpy.run_path(str(lesson_file(number)))["app"].run()
    (prediction,) = [output.html for output in outputs if 'class="predict' in getattr(output, "html", "")]
    return prediction, names


def test_lesson_1_predicts_the_numbers_of_the_setting_that_it_names():
    prediction, names = prediction_in(1)
    direct, program = re.search(r"about (\d+) tokens with direct calls, and (\d+) with", prediction).groups()
    calls, words, pace = re.search(r"choose (\d+) calls, (\d+) words of notes, and “(.*?)”", prediction).groups()
    figure = names["cost_figure"]
    status = figure.panes(figure.state({"calls": int(calls), "words": int(words), "pace": pace}))["status"]
    assert status == f"Direct calls win: about {direct} tokens with direct calls, {program} with a program."


def test_the_cost_figure_runs_the_agent_only_for_the_points_that_it_draws():
    ask = names_in(1)["ask"]
    runs = []

    def counted_ask(*arguments):
        runs.append(arguments)
        return ask(*arguments)

    render = costs.create_renderer(counted_ask)
    render(calls=16, words=20, pace=costs.ALL_AT_ONCE)
    render(calls=2, words=20, pace=costs.ALL_AT_ONCE)
    assert len(runs) == 2 * len(costs.CALL_COUNTS)


def test_the_broken_run_places_as_many_orders_in_lesson_5_as_in_lesson_4():
    agent = names_in(4)["agent"]
    in_lesson_4 = watch_loop(lambda: agent)
    in_lesson_5 = run_with_fixes(hosted=True, callers=True, json_results=True, program=False, caller=False)
    assert in_lesson_4.verdict == in_lesson_5.verdict == "It starts over, with 3 orders placed."
    assert len(in_lesson_4.calls) == len(in_lesson_5.calls) == 3  # as many as the diagrams show
    prediction, _ = prediction_in(5)
    assert "3 times on the stand-in" in prediction


def test_the_runtime_says_where_the_program_waits():
    run = trial("dependent")
    (program,) = run.items_of_type("program")
    assert [waiting_lines(run, number, program) for number in (1, 2, 3)] == [[1], [4], []]


@pytest.mark.parametrize(
    ("hosted", "callers", "json_results", "program", "caller"), list(itertools.product([False, True], repeat=5))
)
def test_the_five_switches(hosted, callers, json_results, program, caller):
    run = run_with_fixes(hosted=hosted, callers=callers, json_results=json_results, program=program, caller=caller)
    if not json_results:
        expected = ("is refused", "recorded", 1)
    elif not (hosted and callers):
        expected = ("falls back to direct calls", "reported" if hosted else "assumed" if callers else "documented", 1)
    elif not program:
        expected = ("starts over", "recorded" if caller else "assumed", 3)
    else:
        expected = ("finishes", "documented", 1) if caller else ("is refused", "assumed", 1)
    assert (run.outcome_phrase, run.grade, run.order_count) == expected


def test_a_prediction_that_the_library_contradicts_fails_the_build():
    with pytest.raises(ValueError, match="0 right answers"):
        predict("p", "Which?", [Guess("This", False)])
