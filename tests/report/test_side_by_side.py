"""The side-by-side of today's parser and the fixed one: what it says is lost, and which lines it marks."""

import re

import pytest
from markupsafe import Markup
from support import CALLER, P, R, call, message

from ptc_lab import standin
from ptc_lab.report import side_by_side
from ptc_lab.report.comparison import compare_response, compare_run
from ptc_lab.report.parser_excerpts import parsing_excerpts, tool_output_excerpts
from ptc_lab.teach.experiments import trial

PTC = ["direct", "programmatic"]
RUNS = [("order", PTC, 1), ("order", PTC, 2), ("order", PTC, 3), (standin.lowest(2), PTC, 1), ("order", None, 1)]


def marked(figure):
    lines = re.findall(r'class="line marked"[^>]*>(.*?)\n</span>', figure.html)
    return [Markup(line).striptags() for line in lines]


@pytest.mark.parametrize(("scenario", "callers", "number"), RUNS)
def test_every_fixed_request_shown_is_accepted_and_goes_on(scenario, callers, number):
    run = trial(scenario, callers=callers)
    comparison = compare_run(run.transcript, number)
    fixed = comparison.request(comparison.sides[1])
    body = {**run.transcript[0]["request"], "input": fixed}
    output = standin.client(scenario).post("/responses", body=body, cast_to=object)["output"]
    expected = run.outputs[number % len(run.outputs)]  # after the end, a new task starts
    assert [item["type"] for item in output] == [item["type"] for item in expected]
    assert side_by_side.next_requests(comparison).html.split("The fixed parser")[1].count('class="card') == len(fixed)
    assert comparison.sides[1].headline == "loses nothing"


def test_todays_history_lacks_what_it_lost_earlier():
    old = compare_run(trial("order").transcript, 2).sides[0]
    assert [item.original["type"] for item in old.earlier_items if not item.sent_back] == ["program"]
    assert old.headline == "loses program and caller"
    ending = compare_run(trial("order").transcript, 3).sides[0]
    assert [item.verdict for item in ending.response_items] == ["dropped", "loses id and phase"]


def test_a_harmless_loss_is_not_mentioned():
    comparison = compare_run(trial("order", callers=None).transcript, 1)
    assert comparison.sides[0].headline == "loses nothing"
    assert "<del" not in side_by_side.next_requests(comparison).html


def test_only_lines_that_run_are_marked():
    assert marked(parsing_excerpts(P))[0].startswith("continue")
    assert marked(parsing_excerpts(call()))[0].startswith("calls.append")
    assert marked(parsing_excerpts(None)) == []
    test = "if self.caller is not None:"
    assert marked(tool_output_excerpts({})) == [test, test]
    assert marked(tool_output_excerpts({"caller": CALLER})) == [test, test, 'fields["caller"] = self.caller']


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
    comparison = compare_response(output)
    steps = range(side_by_side.last_step(comparison) + 1)
    assert all(
        "The fixed parser" in side_by_side.panes_at_step(comparison, step)["flow"].html
        for step in (*steps[:6], steps[-1])
    )
    assert side_by_side.panes_at_step(comparison, len(steps)) is None
