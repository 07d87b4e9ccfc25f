import re

import pytest
from markupsafe import Markup
from playwright.sync_api import expect
from support import CALLER, P, R, call, message

from ptc_lab import standin
from ptc_lab.report import side_by_side
from ptc_lab.report.comparison import compare, compare_run
from ptc_lab.teach.experiments import trial
from ptc_lab.teach.figures import framework_table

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
    due = run.outputs[number % len(run.outputs)]  # after the end, a new task starts
    assert [item["type"] for item in output] == [item["type"] for item in due]
    assert side_by_side.next_requests(comparison).html.split("The fixed parser")[1].count('class="card') == len(fixed)
    assert comparison.sides[1].headline == "loses nothing"


def test_todays_history_lacks_what_it_lost_earlier():
    old = compare_run(trial("order").transcript, 2).sides[0]
    assert [fate.sent["type"] for fate in old.earlier if not fate.back] == ["program"]
    assert old.headline == "loses program and caller"
    ending = compare_run(trial("order").transcript, 3).sides[0]
    assert [fate.verdict for fate in ending.fates] == ["dropped", "loses id and phase"]


def test_a_harmless_loss_is_not_mentioned():
    comparison = compare_run(trial("order", callers=None).transcript, 1)
    assert comparison.sides[0].headline == "loses nothing"
    assert "<del" not in side_by_side.next_requests(comparison).html


def test_only_lines_that_run_are_marked():
    assert marked(side_by_side.source_lines(P))[0].startswith("continue")
    assert marked(side_by_side.source_lines(call()))[0].startswith("calls.append")
    assert marked(side_by_side.source_lines(None)) == []
    test = "if self.caller is not None:"
    assert marked(side_by_side.answering_lines({})) == [test, test]
    assert marked(side_by_side.answering_lines({"caller": CALLER})) == [test, test, 'fields["caller"] = self.caller']


def test_each_framework_loses_in_the_figure_what_it_lost_in_its_run():
    rows = {row["name"]: row for row in framework_table.results()["rows"]}
    headlines = {name: each.sides[0].headline for name, each in framework_table.comparisons().items()}
    assert headlines["openai-agents"] == "loses nothing" and headlines["tessaract"] == "loses caller"
    for name, headline in headlines.items():
        assert ("program" in headline) == (rows[name]["as_is"]["task"]["plain"]["outcome"] == "restarted")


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
    steps = range(side_by_side.steps_in(comparison) + 1)
    assert all(
        "The fixed parser" in side_by_side.stepped(comparison, step)["flow"].html for step in (*steps[:6], steps[-1])
    )
    assert side_by_side.stepped(comparison, len(steps)) is None


def test_controls_diagram_and_code_fit_one_screen_and_a_new_example_starts_afresh(visit):
    figure = visit("the-dropped-item.html").locator("#flow")
    slider = figure.get_by_role("slider")
    for example in figure.get_by_role("radio").all():
        example.check()
        assert slider.input_value() == "0"
        for _ in range(int(slider.get_attribute("max"))):
            figure.get_by_role("button", name="Next").click()
            code = figure.locator("[data-pane=source]").bounding_box()
            assert code["y"] + code["height"] - figure.bounding_box()["y"] <= 800 - 16
        expect(figure.locator("[data-pane=flow] .ending").first).to_contain_text("It loses")


def test_the_step_control_stays_in_view_on_a_phone(visit):
    figure = visit("the-dropped-item.html", 375).locator("#flow")
    figure.locator("[data-pane=source]").evaluate("pane => pane.scrollIntoView()")
    expect(figure.get_by_role("button", name="Next")).to_be_in_viewport()


@pytest.mark.parametrize(("motion", "running"), [("no-preference", {"travel", "fall", "appear"}), ("reduce", set())])
def test_items_travel_and_the_program_falls(visit, motion, running):
    page = visit("the-dropped-item.html#flow=0.1", reduced_motion=motion)
    names = """() => {
      document.querySelector("#flow [data-by='1']").click();
      return document.getAnimations().map(each => each.animationName).filter(Boolean);
    }"""
    assert set(page.evaluate(names)) == running
