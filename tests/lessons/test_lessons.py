import itertools
import runpy
import socket

import pytest
from starlette.responses import JSONResponse

from ptc_lab import assets, standin
from ptc_lab.http.server import listening
from ptc_lab.report.markup import note
from ptc_lab.teach import Guess, predict
from ptc_lab.teach.experiments import switched, trial
from ptc_lab.teach.figures import costs, live_button, refunds
from ptc_lab.teach.figures.anatomy import waiting_lines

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


@pytest.fixture
def aim(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    return lambda url: monkeypatch.setenv("OPENAI_BASE_URL", url)


def test_the_live_button_pays_once_for_each_deliberate_press_and_keeps_its_result(aim, monkeypatch):
    sent, now, button = [], [0], live_button.Live()
    monkeypatch.setattr(live_button, "monotonic", lambda: now[0])
    with standin.serve("order", record=sent.append) as url:
        aim(url)
        names_in(7)
        assert not button.show("m", 0).html and not sent
        shown = button.show("m", 1).html
        assert "No problem in 3 requests" in shown and "stand-in, not OpenAI" in shown
        assert shown in button.show("m", 2).html
        now[0] += 60
        assert button.show("another", 2).html == shown
        assert "Name a model" in button.show(" ", 3).html and len(sent) == 3
        assert "another on" in button.show("another", 4).html and len(sent) == 6
        assert all(each["request"]["max_output_tokens"] for each in sent)
        monkeypatch.delenv("OPENAI_API_KEY")
        assert "Nothing was sent" in live_button.Live().press("m").html and len(sent) == 6


def test_the_live_button_draws_no_response_where_none_came(aim, monkeypatch):
    monkeypatch.setattr(live_button, "SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        aim(f"http://127.0.0.1:{silent.getsockname()[1]}/v1")
        assert live_button.Live().press("m") == note("127.0.0.1 was silent for 0.2 seconds.")
    assert live_button.Live().press("m") == note("The connection to 127.0.0.1 failed.")
    aim("http://127.0.0.1:port")
    assert "not a URL" in live_button.Live().press("m").html


def test_the_live_button_never_retries_or_shows_the_key(aim):
    sent = []

    async def app(scope, receive, send):
        sent.append(scope["path"])
        await JSONResponse({"error": {"message": "Slow down, not-a-real-key"}}, 429)(scope, receive, send)

    with listening(app) as url:
        aim(url)
        shown = live_button.Live().press("m").html
    assert len(sent) == 1 and "429" in shown and "not-a-real-key" not in shown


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
