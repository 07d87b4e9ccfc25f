"""The side-by-side on its page: its layout, its controls and its motion."""

import pytest
from playwright.sync_api import expect


def test_controls_diagram_and_code_fit_one_screen_and_a_new_example_starts_afresh(visit):
    figure = visit("the-dropped-item.html").locator("#flow")
    slider = figure.get_by_role("slider")
    for example in figure.get_by_role("radio").all():
        example.check()
        assert slider.input_value() == "0"
        for _ in range(int(slider.get_attribute("max"))):
            figure.get_by_role("button", name="Next").click()
            code = figure.locator("[data-pane=source]").bounding_box()
            height_to_end_of_code = code["y"] + code["height"] - figure.bounding_box()["y"]
            assert height_to_end_of_code <= 800 - 16  # the window's height, less the margin that scrolling leaves
        expect(figure.locator("[data-pane=flow] .ending").first).to_contain_text("It loses")


def test_the_step_control_stays_in_view_on_a_phone(visit):
    figure = visit("the-dropped-item.html", 375).locator("#flow")
    figure.locator("[data-pane=source]").evaluate("pane => pane.scrollIntoView()")
    expect(figure.get_by_role("button", name="Next")).to_be_in_viewport()


@pytest.mark.parametrize(("motion", "running"), [("no-preference", {"travel", "fall", "appear"}), ("reduce", set())])
def test_items_travel_and_the_program_falls(visit, motion, running):
    page = visit("the-dropped-item.html#flow=0.1", reduced_motion=motion)
    step_and_list_animations = """() => {
      document.querySelector("#flow [data-by='1']").click();
      return document.getAnimations().map((animation) => animation.animationName).filter(Boolean);
    }"""
    assert set(page.evaluate(step_and_list_animations)) == running
