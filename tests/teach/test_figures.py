"""The runs behind the lessons' figures and predictions give what the lessons say."""

import itertools

import pytest
from support.notebooks import names_in

from ptc_lab.teach import Guess, predict
from ptc_lab.teach.experiments import trial
from ptc_lab.teach.figures import costs, refunds
from ptc_lab.teach.figures.fix_switches import run_with_fixes
from ptc_lab.teach.figures.paused_program import waiting_lines

pytestmark = pytest.mark.slow


def test_direct_calls_win_when_small_and_lose_when_large():
    small = costs.compare_costs(call_count=1, note_words=0)
    assert small.tokens.direct < small.tokens.program

    large = costs.compare_costs(call_count=32, note_words=100, one_by_one=True)
    assert large.tokens.direct > 10 * large.tokens.program
    assert large.direct.text == large.program.text
    assert (large.direct.model_call_count, large.program.model_call_count) == (33, 2)
    assert len(large.direct.transcript) == len(large.program.transcript) == 33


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
        expected = ("starts over", "recorded" if caller else "assumed", 2)
    else:
        expected = ("finishes", "documented", 1) if caller else ("is refused", "assumed", 1)
    assert (run.outcome_phrase, run.grade, run.order_count) == expected


def test_a_prediction_that_the_library_contradicts_fails_the_build():
    with pytest.raises(ValueError, match="0 right answers"):
        predict("p", "Which?", [Guess("This", False)])


@pytest.fixture(scope="module")
def refund_agent():
    return names_in(9)["agent"]


@pytest.mark.parametrize("mishap", refunds.MISHAPS)
@pytest.mark.parametrize("writer", ["programmatic", "direct"])
@pytest.mark.parametrize("approval", [False, True])
@pytest.mark.parametrize("key", [False, True])
def test_each_design_of_the_refund(refund_agent, writer, approval, key, mishap):
    run, shop = refunds.run_refund(refund_agent, refunds.RefundDesign(writer, approval, key), mishap)

    is_unprotected = writer == "programmatic" and not approval and not key
    if mishap == refunds.BANK_IS_DOWN:
        assert len(shop.payments) == 0
    elif mishap == refunds.RESTART and is_unprotected:
        assert len(shop.payments) == 2
    else:
        assert len(shop.payments) == 1
    assert (run.text == "refunded") == (bool(shop.payments) or writer == "programmatic")
    assert bool(run.findings.restarts) == (mishap == refunds.RESTART)
