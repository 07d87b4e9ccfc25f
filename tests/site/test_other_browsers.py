"""A smoke test of the site in Firefox and in WebKitGTK. The other tests of the site use Chromium.

Starting Python is the slow part, so one test takes all the steps on two pages.
"""

from contextlib import contextmanager

import pytest
from support.other_browsers import CONTROL, ENTER, firefox, webkit

ENDLESS_RECURSION = 'PROGRAM = "const f = () => f() + 1; f();"'


@pytest.fixture(params=[firefox, webkit], ids=["firefox", "webkit"])
def other_browser(request, tmp_path):
    with request.param(tmp_path) as browser:
        yield browser


@pytest.fixture(params=["file", "http"])
def site_url(request, site, hosted):
    """The address of the site's folder: once on disk, and once on a server."""
    if request.param == "file":
        return f"{site.as_uri()}/"
    url, _requests = hosted
    return url


def test_the_site_works(other_browser, site_url):
    other_browser.goto(f"{site_url}one-exchange.html")
    check_that_the_page_reads(other_browser)
    check_that_a_control_changes_its_figure(other_browser)
    check_that_a_suggested_edit_redraws_its_figure(other_browser)
    check_that_an_endless_loop_is_stopped(other_browser)
    check_that_endless_recursion_ends_incomplete(other_browser)
    check_that_an_edit_survives_a_reload(other_browser)

    other_browser.goto(f"{site_url}check-your-stack.html")
    check_that_the_sample_is_checked(other_browser)


def check_that_the_page_reads(browser):
    assert browser.read("h1") in browser.evaluate("document.title")
    assert "def agent" in browser.read("#cell-loop .editor div")
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def check_that_a_control_changes_its_figure(browser):
    before = browser.read("#link .panes")
    state = browser.evaluate("document.querySelector('#link').dataset.state")
    browser.click("#link [data-by='1']")
    browser.wait_for(f"#link:not([data-state='{state}'])")
    assert browser.read("#link .panes") != before


def check_that_a_suggested_edit_redraws_its_figure(browser):
    before = browser.read("#link .panes")
    with waiting_for_run(browser, "#cell-loop"):
        browser.click("button[data-new*=lowest]")
    assert browser.read("#cell-loop .cell-messages") == ""
    assert browser.read("#link .panes") != before
    assert browser.count(".stale") == 0


def check_that_an_endless_loop_is_stopped(browser):
    # This message is Python's own. The page has another, for when it must end the worker.
    assert "endless loop" in type_and_run(browser, "#cell-program", "while True:\npass")


def check_that_endless_recursion_ends_incomplete(browser):
    assert type_and_run(browser, "#cell-program", ENDLESS_RECURSION) == ""
    assert "incomplete" in browser.read(".played")
    assert "call stack" in browser.read(".played")


def check_that_an_edit_survives_a_reload(browser):
    browser.reload()
    assert browser.read("#cell-program textarea", "value") == ENDLESS_RECURSION
    assert browser.read("#cell-program .editor div", "textContent") == ENDLESS_RECURSION


def check_that_the_sample_is_checked(browser):
    browser.click("[data-sample]")
    browser.wait_for(".outcome:not(.stale) > *")
    assert browser.count(".outcome .finding"), browser.read(".outcome")
    assert not browser.read("[data-save]", "hidden"), browser.read(".outcome")


def type_and_run(browser, cell, code):
    """Type over a cell's code, and press Ctrl+Enter. Return the messages below the cell."""
    browser.click(f"{cell} textarea")
    browser.wait_for(f"{cell} textarea:focus")
    browser.press(CONTROL, "a")
    browser.type(code)
    with waiting_for_run(browser, cell):
        browser.press(CONTROL, ENTER)
    return browser.read(f"{cell} .cell-messages")


@contextmanager
def waiting_for_run(browser, cell):
    """Wait for the end of the run that the `with` block starts."""
    # An earlier run leaves the same mark behind.
    browser.evaluate("document.querySelector(arguments[0]).removeAttribute('aria-busy')", cell)
    yield
    browser.wait_for(f"{cell}[aria-busy=false]")
