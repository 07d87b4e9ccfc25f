"""Every page of the site: its accessibility, its size, its fit on a phone, and its controls."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from benchmarks.page import weight
from ptc_lab import contents

PAGES = [*(lesson.page for lesson in contents.lessons()), "reference.html"]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 1280), ("light", 375), ("dark", 375)])
@pytest.mark.parametrize("name", PAGES)
def test_no_axe_violation_and_no_sideways_scrolling(visit, name, scheme, width):
    page = visit(name, width, color_scheme=scheme)
    page.evaluate("""() => {
        for (const fold of document.querySelectorAll("main details")) fold.open = true;
        for (const input of document.querySelectorAll(".guess input, .switch input")) input.click();
        for (const slider of document.querySelectorAll("[type=range]")) {
            slider.value = slider.max;
            slider.form.oninput();
        }
    }""")
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_every_state_of_every_figure_fits_a_phone(visit):
    page_width_in_each_state = """() => {
        const widths = [];
        for (const figure of document.querySelectorAll(".explorable")) {
            for (const state of Object.keys(JSON.parse(figure.dataset.states))) {
                history.replaceState(null, "", `#${figure.id}=${state}`);
                dispatchEvent(new Event("hashchange"));
                widths.push(document.documentElement.scrollWidth);
            }
        }
        return widths;
    }"""
    for name in PAGES:
        widths = visit(name, 375).evaluate(page_width_in_each_state)
        assert max(widths, default=0) <= 375, name


def test_on_a_phone_each_table_cell_has_the_whole_width(visit):
    page = visit("the-request.html", 375)
    page.evaluate("for (const fold of document.querySelectorAll('main details')) fold.open = true")
    assert min(cell.bounding_box()["width"] for cell in page.locator(".sheet td").all()) > 300


@pytest.mark.parametrize("name", PAGES)
def test_a_page_with_all_it_loads_at_first_is_at_most_40_kb(site, name):
    assert weight(site / name) <= 40_000


def test_the_lesson_steps_by_keyboard_and_its_link_restores_the_state(visit):
    page = visit("the-dropped-item.html")
    page.get_by_label("The program", exact=True).check()
    page.get_by_text("Check my picks").click()
    expect(page.get_by_text("does not know this type")).to_contain_text("No.")
    status = page.locator("#flow [role=status]")
    page.get_by_role("button", name="Next").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(status).to_have_text("program today: dropped. Fixed: kept whole.")
    expect(page.locator("#flow .chip.gone")).to_have_count(1)
    page.get_by_label("Step").press("End")
    page.get_by_label("It asks again").check()
    expect(status).to_contain_text("Step to the first item")

    link = page.url.rpartition("/")[2]
    expect(visit(link).get_by_label("It asks again")).to_be_checked()


def test_the_five_switches_lead_to_the_finish(visit):
    page = visit("the-two-sided-fix.html")
    for label, outcome in (
        ("JSON results", "refused"),
        ("JSON results", "direct"),
        ("Hosted tool", "direct"),
        ("allowed_callers", "starts over"),
        ("Keep", "refused"),
        ("Repeat", "finishes"),
    ):
        page.get_by_role("switch", name=label).press("Space")
        expect(page.locator("#fix [role=status]")).to_contain_text(outcome)


def test_a_link_to_a_field_opens_its_fold(visit):
    expect(visit("one-exchange.html#response-1-program-fingerprint").get_by_text("Opaque.")).to_be_in_viewport()


def test_without_javascript_the_point_is_still_made(visit):
    page = visit("the-dropped-item.html", java_script_enabled=False)
    expect(page.locator("#flow").get_by_text("It loses program and caller")).to_be_visible()
    expect(page.locator("#flow .controls")).to_be_hidden()
    page = visit("quiz.html", java_script_enabled=False)
    page.locator(".right input").first.check()
    expect(page.locator(".why:visible")).to_contain_text("Right.")


def test_the_home_page_has_the_figure_on_its_first_screen(visit):
    expect(visit("index.html").locator(".flow").last).to_be_in_viewport(ratio=1)


def test_it_works_under_a_url_prefix_with_copy_and_theme(browser, hosted):
    url, _ = hosted
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.goto(url)
        page.get_by_role("button", name="Dark").click()
        page.locator("[rel=next]").click()
        expect(page.locator("html")).to_have_css("color-scheme", "dark")
        page.get_by_role("button", name="Copy", exact=True).first.click()
        expect(page.get_by_text("Copied")).to_be_visible()
        assert page.evaluate("navigator.clipboard.readText()").startswith('const skus = ["bolt"')


@pytest.mark.parametrize("name", PAGES)
def test_no_inline_script_reads_the_storage(site, name):
    """On file://, Chromium can then give the page an empty storage. site/theme.js has the details."""
    inline_scripts = re.findall(r"<script>(.*?)</script>", (site / name).read_text(encoding="utf-8"), re.DOTALL)
    assert [script for script in inline_scripts if "localStorage" in script] == []
