"""What surrounds a lesson on the site, and the script that every page runs."""

import re

import pytest
from playwright.sync_api import expect

from ptc_lab import contents
from ptc_lab.contract import RULES
from ptc_lab.publish import build

GUIDE = "https://developers.openai.com/api/docs/guides/tools-programmatic-tool-calling"
ISSUE = "https://github.com/OpenHands/software-agent-sdk/issues/4082"
LOCAL_LINK = re.compile(r'(?:href|src)="(?!data:|https://)([^"#]*)#?([^"]*)"')
"""Matches a link within the site, and captures its file name and its anchor."""
NOTEBOOK_WITH_A_FIGURE = """import marimo
app = marimo.App()
@app.cell
def _():
    from ptc_lab.teach import prose
    prose("# Home\\n\\nIts lede.")
@app.cell
def _():
    from ptc_lab.teach import Choice, Explorable, Steps
    lengths = {"long": 4, "short": 2}
    figure = Explorable(
        "figure",
        {"example": Choice("Example", list(lengths)), "step": Steps("Step", range(5))},
        lambda example, step: {"status": f"{example} {step}"} if step <= lengths[example] else None,
    )
    figure.view(figure.ui())
"""


@pytest.fixture(scope="module")
def lessons(tmp_path_factory):
    """A folder with one notebook, whose figure has a long example and a short one."""
    folder = tmp_path_factory.mktemp("lessons")
    (folder / "00_start.py").write_text(NOTEBOOK_WITH_A_FIGURE)
    return folder


@pytest.fixture
def figure(browser, lessons, tmp_path):
    """The page of that notebook, built into `tmp_path` and open in the browser."""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(build(tmp_path, lessons).as_uri())
        yield page


def expect_status(page, text):
    expect(page.locator("[data-pane=status]")).to_have_text(text)


def test_every_link_leads_somewhere(site):
    pages = {path.name: path.read_text(encoding="utf-8") for path in site.glob("*.html")}
    assert len(pages) == len(contents.lessons()) + 1
    assert {f"{rule.lesson}.html" for rule in RULES.values()} <= pages.keys()

    broken_links = set()
    for name, page in pages.items():
        assert {GUIDE, ISSUE} <= set(re.findall(r'<a href="(https://[^"]+)"', page))
        for file_name, anchor in LOCAL_LINK.findall(page):
            target = file_name or name
            is_file_missing = not (site / target).is_file()
            if is_file_missing or (anchor and f'id="{anchor}"' not in pages[target]):
                broken_links.add(f"{name}: {target}#{anchor}")
    assert not broken_links


@pytest.mark.parametrize("url", ["https://127.0.0.1/ptc", "https://127.0.0.1/ptc/"])
def test_a_shared_page_has_a_description_and_an_image(cli, lessons, tmp_path, url):
    cli("site", "--lessons", lessons, "--out", tmp_path, "--url", url)
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    tags = dict(re.findall(r'<meta \w+="(.*?)" content="(.*?)"', page))
    assert tags["description"] == tags["og:description"] == "Its lede."
    assert tags["og:url"] == "https://127.0.0.1/ptc/"
    assert tags["og:image"] == "https://127.0.0.1/ptc/preview.png"
    assert (tmp_path / "preview.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("url", ["", "127.0.0.1", "https://", "https://127.0.0.1/?a", "https://127.0.0.1 b"])
def test_an_address_that_is_no_folder_is_refused(cli, tmp_path, url):
    result = cli("site", "--out", tmp_path / "out", "--url", url)
    assert result.exit_code == 2
    assert "--url" in result.output
    assert not (tmp_path / "out").exists()


def test_the_contents_have_three_parts_and_the_quiz_closes_the_first(visit):
    page = visit("index.html")
    expect(page.locator("main .contents .kicker")).to_contain_text(
        ["The bug 30 minutes", "Your own agent", "Beside PTC"]
    )
    expect(page.locator("main .contents ol").first.locator("b").last).to_have_text("Quiz", use_inner_text=True)
    for name, kicker in (("the-request", "Lesson 2 · The bug"), ("check-your-stack", "Lesson 7 · Your own agent")):
        expect(visit(f"{name}.html").locator("main > .kicker")).to_have_text(kicker)


def test_contents_closes_on_escape_and_on_a_click_outside(figure):
    for close in (lambda: figure.keyboard.press("Escape"), figure.locator("h1").click):
        figure.get_by_text("Contents").click()
        expect(figure.locator(".menu .contents")).to_be_visible()
        close()
        expect(figure.locator(".menu .contents")).to_be_hidden()


def test_the_theme_that_0_1_0_saved_is_set_before_the_deferred_scripts_load(figure, tmp_path):
    figure.evaluate("localStorage.setItem('ptc-lab.dark', 'true')")
    (tmp_path / "course.js").write_text("")
    figure.reload()
    expect(figure.locator("html")).to_have_css("color-scheme", "dark")


def test_a_figure_follows_the_address_through_the_skip_link_back_and_forward(figure):
    figure.evaluate("location.hash = 'figure=1.2'")
    expect_status(figure, "short 2")
    figure.get_by_text("Skip to the lesson").press("Enter")
    expect(figure.locator("main")).to_be_focused()
    assert figure.url.endswith("#figure=1.2")
    figure.go_back()
    expect_status(figure, "long 0")
    figure.go_forward()
    expect_status(figure, "short 2")


def test_a_new_example_restarts_and_only_a_single_step_counts_as_moving_forward(figure):
    root = figure.locator("#figure")
    step = figure.get_by_label("Step")
    for key, moved in (("ArrowRight", "forward"), ("ArrowLeft", None), ("End", None)):
        step.press(key)
        assert root.get_attribute("data-moved") == moved
    figure.get_by_label("short").check()
    expect_status(figure, "short 2")
    expect(step).to_have_attribute("max", "2")
    root.evaluate("(root) => root.dataset.restarts = ''")
    figure.get_by_label("long").check()
    expect_status(figure, "long 0")
    expect(step).to_have_attribute("max", "4")
    figure.get_by_role("button", name="Next").click()
    assert root.get_attribute("data-moved") == "forward"
    figure.get_by_label("short").check()
    assert root.get_attribute("data-moved") is None
    assert figure.url.endswith("#figure=1.0")
