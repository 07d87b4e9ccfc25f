import itertools
import runpy

import httpx2
import openai
import pytest
from support import CALLER, P, R, call, message

from ptc_lab import assets, standin
from ptc_lab.report import flow
from ptc_lab.report.comparison import compare
from ptc_lab.teach import Guess, costs, exercise, predict, yours
from ptc_lab.teach.anatomy import waiting_lines
from ptc_lab.teach.experiments import switched, trial

pytestmark = pytest.mark.slow


def names_in(number):
    return runpy.run_path(str(next(assets.LESSONS.glob(f"0{number}_*.py"))))["app"].run()[1]


def test_direct_calls_win_when_small_and_lose_when_large():
    small, large = costs.race(1, 0), costs.race(32, 100, one_by_one=True)
    assert small[0].tokens < small[1].tokens and large[0].tokens > 10 * large[1].tokens
    assert large[0].text == large[1].text
    assert [(each.turns, len(each.transcript)) for each in large] == [(33, 33), (2, 33)]


def test_the_runtime_says_where_the_program_waits():
    run = trial("dependent")
    assert [waiting_lines(each["request"], run.outputs[0][1]) for each in run.transcript] == [[1], [4], []]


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


def test_the_exercise_starts_broken_and_can_be_solved():
    names = names_in(5)
    assert not any(passed for _, passed, _ in exercise.checks(names["STARTER"]))
    assert all(passed for _, passed, _ in exercise.checks(names["SOLUTION"]))
    assert "endless loop" in exercise.checks("while True: pass")[0][2]
    assert "SyntaxError" in exercise.checks("def (")[0][2]


def test_a_prediction_that_the_library_contradicts_fails_the_build():
    with pytest.raises(ValueError, match="0 right answers"):
        predict("p", "Which?", [Guess("This", False)])


@pytest.mark.parametrize(
    "output",
    [
        [],
        [call(caller=CALLER), message(), R, message(), P],
        [R, R, call(), call()],
        [{"type": "new", "call_id": "c"}],
        [call(n) for n in range(60)],
    ],
)
def test_the_figure_draws_any_response_at_every_step(output):
    comparison = compare(output)
    steps = range(flow.steps_in(comparison) + 1)
    assert all("The fixed parser" in flow.stepped(comparison, step)["flow"].html for step in (*steps[:6], steps[-1]))
    assert flow.stepped(comparison, len(steps)) is None


def test_the_marked_source_lines_are_those_that_handle_the_item():
    marked = [line.split("</span>\n</span>")[0] for line in flow.source_lines(P).html.split('class="line marked"')[1:]]
    assert [word in line for word, line in zip(("else", "dropped", "Program"), marked, strict=True)] == [True] * 3


def test_the_live_button_sends_nothing_until_pressed_and_checks_what_it_sent(monkeypatch):
    with standin.serve("order") as url:
        sent = []
        send = httpx2.Client.send
        monkeypatch.setattr(
            httpx2.Client,
            "send",
            lambda self, request, **kw: (sent.append(request.url.host), send(self, request, **kw))[1],
        )
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
        assert str(openai.OpenAI().base_url).startswith(url)
        names_in(7)
        assert "127.0.0.1" not in sent
        shown = yours.live("m").html
    assert "No problem in 3 requests" in shown and "sk-" not in shown
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "Nothing was sent" in yours.live("m").html
