"""The runs behind the lessons' figures and predictions give what the lessons say."""

import itertools

import pytest
from support.notebooks import names_in

from ptc_lab.teach import Guess, predict
from ptc_lab.teach.experiments import switched, trial
from ptc_lab.teach.figures import costs, refunds
from ptc_lab.teach.figures.anatomy import waiting_lines

pytestmark = pytest.mark.slow


def test_direct_calls_win_when_small_and_lose_when_large():
    small, large = costs.race(1, 0), costs.race(32, 100, one_by_one=True)
    assert small[0].tokens < small[1].tokens and large[0].tokens > 10 * large[1].tokens
    assert large[0].text == large[1].text
    assert [(each.turns, len(each.transcript)) for each in large] == [(33, 33), (2, 33)]


def test_the_runtime_says_where_the_program_waits():
    run = trial("dependent")
    assert [waiting_lines(run.transcript, number, run.outputs[0][1]) for number in (1, 2, 3)] == [[1], [4], []]


@pytest.mark.parametrize(
    ("hosted", "callers", "json_results", "program", "caller"), list(itertools.product([False, True], repeat=5))
)
def test_the_five_switches(hosted, callers, json_results, program, caller):
    run = switched(hosted=hosted, callers=callers, json_results=json_results, program=program, caller=caller)
    if not json_results:
        expected = ("is refused", "recorded", 1)
    elif not (hosted and callers):
        expected = ("falls back to direct calls", "reported" if hosted else "assumed" if callers else "documented", 1)
    elif not program:
        expected = ("starts over", "recorded" if caller else "assumed", 2)
    else:
        expected = ("finishes", "documented", 1) if caller else ("is refused", "assumed", 1)
    assert (run.outcome, run.grade, run.orders) == expected


def test_a_prediction_that_the_library_contradicts_fails_the_build():
    with pytest.raises(ValueError, match="0 right answers"):
        predict("p", "Which?", [Guess("This", False)])


@pytest.fixture(scope="module")
def refund_agent():
    return names_in(9)["agent"]


@pytest.mark.parametrize("mishap", refunds.MISHAPS)
@pytest.mark.parametrize("design", list(itertools.product(["programmatic", "direct"], [False, True], [False, True])))
def test_each_design_of_the_refund(refund_agent, design, mishap):
    run, shop = refunds.refund(refund_agent, refunds.Design(*design), mishap)
    twice = mishap == "A restart" and design == ("programmatic", False, False)
    assert len(shop.paid) == (0 if mishap == "The bank is down" else 2 if twice else 1)
    assert (run.text == "refunded") == (bool(shop.paid) or design[0] == "programmatic")
    assert bool(run.findings.restarts) == (mishap == "A restart")
