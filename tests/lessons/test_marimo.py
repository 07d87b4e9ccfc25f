"""The notebooks in a real `marimo edit`, from a copy that `learn` made."""

import json

import pytest
from playwright.sync_api import expect
from support import P, R
from support.notebooks import PATIENT, says

from ptc_lab import contents
from ptc_lab.teach.experiments import drop_caller, trial
from ptc_lab.teach.figures import exercise


@pytest.mark.parametrize(
    ("number", "text"),
    [
        ("index.html", "It loses program and caller"),
        (1, "The program wins"),
        (2, "A program can call"),
        (6, "The finished items so far"),
    ],
)
def test_a_notebook_runs_on_opening(notebook, number, text):
    says(notebook(number, "h1"), text)


def test_the_lesson_steps_and_a_new_example_starts_afresh(notebook):
    page = notebook(4)
    page.get_by_role("slider").first.focus()
    for text in ("today: loses only its empty content", "today: dropped"):
        page.keyboard.press("ArrowRight")
        says(page, text)
    page.get_by_role("radio", name="It asks again").click()
    says(page, "Step to the first item")
    expect(page.get_by_role("slider").first).to_have_attribute("aria-valuemax", "2")


def test_the_latest_of_paste_and_upload_wins_and_is_named(notebook, tmp_path):
    page = notebook(4)
    box = page.get_by_placeholder("or paste a response")
    for pasted, text in (("{", "broken JSON"), (json.dumps([R, P, {"type": "<b>new</b>"}]), "<b>new</b>")):
        box.fill(pasted)
        says(page, text)
        expect(box).to_be_focused()
    (tmp_path / "mine.json").write_text(json.dumps([R, P]))
    page.locator("marimo-file input[type=file]").set_input_files(tmp_path / "mine.json")
    says(page, "From mine.json")
    box.fill(json.dumps([P]))
    says(page, "From the pasted text")


def test_every_notebook_leads_to_the_next(notebook):
    page = notebook("index.html", "h1")
    page.locator(".ptc [rel=next]").first.click()
    says(page, "so that it does not have to read")
    page.locator(".ptc .course summary").first.click()
    expect(page.locator(".ptc .course").first.locator("li a")).to_have_count(len(contents.lessons()))


def test_the_checks_go_green_when_the_learner_runs_their_cell(notebook):
    page = notebook(5)
    page.locator(".cm-content", has_text="def replay").last.click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(exercise.SOLUTION)
    page.keyboard.press("ControlOrMeta+Enter")
    expect(page.locator(".goals .met")).to_have_count(5, **PATIENT)


def test_an_uploaded_transcript_is_checked_and_the_live_button_pays_once(notebook, tmp_path, paid):
    page = notebook(7)
    trial("order", drop_caller).transcript.save(tmp_path / "run.jsonl")
    page.locator("marimo-file input[type=file]").set_input_files(tmp_path / "run.jsonl")
    says(page, "lacks the caller field of")
    assert not paid
    page.get_by_role("button", name="Run on the live API").dblclick(delay=100)
    says(page, "A press during a run")
    model = page.locator("marimo-text input").last
    model.fill("another")
    model.blur()
    expect(page.locator(".ptc").get_by_text("A press during a run")).to_have_count(0, **PATIENT)
    says(page, "No problem in 3 requests")
    assert len(paid) == 3


def test_an_edit_leaves_a_figures_controls_where_they_were(notebook):
    page = notebook(2)
    page.get_by_role("radio").last.click()
    says(page, "The model can call it directly")
    page.locator(".cm-content", has_text="def ask").last.click()
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.insert_text('\nTOOLS[1]["name"] = "count_parts"')
    page.keyboard.press("ControlOrMeta+Enter")
    says(page, "count_parts")
    expect(page.get_by_role("radio").last).to_be_checked()
