"""The order in which the reader's files are checked, in the notebook and on the page."""

import json

import pytest
from playwright.sync_api import expect

from ptc_lab.teach.experiments import trial
from ptc_lab.teach.figures import user_files
from ptc_lab.user_input.files import in_natural_order

NAMES_IN_ORDER = ["8.json", "9.json", "10.json", "a.json", "B.json", "run.har", "run2.har", "run10.har", "run-2.har"]


@pytest.fixture
def run_in_files():
    """One good run, with each exchange in a file of its own. In alphabetical order, the first would come last."""
    files = []
    for number, exchange in enumerate(trial("order").transcript, start=9):
        files.append((f"{number}.jsonl", json.dumps(exchange).encode()))
    return files


def pick(page, files):
    payloads = [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files]
    page.set_input_files("input[type=file]", payloads)


def test_numbers_in_names_are_sorted_by_value():
    files = [(name, b"") for name in reversed(NAMES_IN_ORDER)]
    assert [name for name, _ in in_natural_order(files)] == NAMES_IN_ORDER


def test_the_notebook_checks_uploads_in_that_order(run_in_files):
    html = user_files.check_uploads(sorted(run_in_files)).html
    assert "No problem in 3 requests" in html
    assert html.index("9.jsonl") < html.index("10.jsonl") < html.index("11.jsonl")


def test_the_page_sorts_as_the_notebook_does(visit):
    page = visit("check-your-stack.html")
    pick(page, [(name, b"{}") for name in reversed(NAMES_IN_ORDER)])
    expect(page.locator(".file-order .file")).to_have_text(NAMES_IN_ORDER)


def test_the_page_checks_the_files_again_when_one_is_moved(visit, run_in_files):
    page = visit("check-your-stack.html", 375)
    outcome = page.locator(".outcome")
    pick(page, sorted(run_in_files))
    expect(outcome).to_contain_text("From 9.jsonl, 10.jsonl, 11.jsonl", timeout=60_000)

    move_up = page.get_by_role("button", name="Move 11.jsonl up")
    move_up.click()
    page.keyboard.press("Enter")
    expect(page.locator(".file-order .file")).to_have_text(["11.jsonl", "9.jsonl", "10.jsonl"])
    expect(outcome).to_contain_text("From 11.jsonl, 9.jsonl, 10.jsonl")
    expect(move_up).to_be_focused()
    expect(move_up).to_be_disabled()

    page.get_by_role("button", name="Try a sample").click()
    expect(page.locator(".file-order")).to_be_hidden()
