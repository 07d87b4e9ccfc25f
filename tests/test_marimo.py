"""The notebooks in a real `marimo edit`, from a copy that `learn` made."""

import json
import os
import subprocess
import sys
import time

import httpx2
import psutil
import pytest
from playwright.sync_api import expect
from support import P, R

from ptc_lab import contents
from ptc_lab.publish.learn import MARIMO_OPTIONS, copy_lessons
from ptc_lab.teach import quiz
from ptc_lab.teach.experiments import drop_caller, trial

PATIENT = {"timeout": 60_000}


@pytest.fixture(scope="module")
def editor(tmp_path_factory, free_port):
    folder, port = tmp_path_factory.mktemp("marimo"), free_port()
    copy_lessons(folder)
    options = [*MARIMO_OPTIONS, "--headless", "--no-token", "--port", str(port)]
    command = [sys.executable, "-m", "marimo", "edit", *options, folder]
    home = {f"XDG_{name}_HOME": str(folder / ".home") for name in ("CONFIG", "STATE", "CACHE")}
    with subprocess.Popen(command, cwd=folder, env={**os.environ, **home, "OPENAI_API_KEY": ""}) as server:
        try:
            for _ in range(300):
                try:
                    httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False)
                    break
                except httpx2.TransportError:
                    time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            for child in psutil.Process(server.pid).children(recursive=True):
                child.kill()
            server.kill()


@pytest.fixture
def notebook(browser, editor):
    with browser.new_context(viewport={"width": 1280, "height": 5000}) as context:
        context.route(lambda url: not url.startswith(editor), lambda route: route.abort())
        context.set_default_timeout(60_000)

        def open_notebook(number, last=".remember"):
            page = context.new_page()
            page.goto(
                f"{editor}/?file={next(each.notebook.name for each in contents.lessons() if each.number == number or each.page == number)}"
            )
            page.wait_for_selector(f".ptc {last}")
            return page

        yield open_notebook


def says(page, text):
    expect(page.locator(".ptc").get_by_text(text).first).to_be_visible(**PATIENT)


def type_into(page, host, text):
    page.locator(f"{host} .cm-content").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(text)


@pytest.mark.parametrize(
    ("number", "text"),
    [
        ("index.html", "It loses program and caller"),
        (1, "The program wins"),
        (2, "No program can call it"),
        (6, "Rebuilt"),
    ],
)
def test_a_notebook_runs_on_opening(notebook, number, text):
    says(notebook(number, "h1"), text)


def test_the_lesson_steps_and_takes_a_pasted_response(notebook):
    page = notebook(4)
    page.get_by_role("slider").first.focus()
    for text in ("today: kept whole", "today: dropped"):
        page.keyboard.press("ArrowRight")
        says(page, text)
    box = page.get_by_placeholder("or paste a response")
    for pasted, text in (("{", "broken JSON"), (json.dumps([R, P, {"type": "<b>new</b>"}]), "<b>new</b>")):
        box.fill(pasted)
        box.blur()
        says(page, text)


def test_the_checks_go_green_as_the_learner_types(notebook):
    page = notebook(5)
    type_into(page, "marimo-code-editor", "def replay(output): return output")
    expect(page.locator(".goals .met")).to_have_count(2, **PATIENT)


def test_an_uploaded_transcript_is_checked_and_the_live_button_needs_a_key(notebook, tmp_path):
    page = notebook(7)
    trial("order", drop_caller).transcript.save(tmp_path / "run.jsonl")
    page.locator("marimo-file input[type=file]").set_input_files(tmp_path / "run.jsonl")
    says(page, "lacks the call's caller")
    page.get_by_role("button", name="Run on the live API").click()
    says(page, "Nothing was sent")


def test_the_quiz_scores_and_retries(notebook):
    page, questions = notebook("quiz.html", ".given"), quiz.load()

    def answer(some, right):
        for question in some:
            option = next(each for each in question.option if each.correct == right)
            page.get_by_role("radio", name=option.text.replace("`", "")).click()
            page.wait_for_timeout(500)

    answer(questions[:4], True)
    answer(questions[4:], False)
    page.get_by_role("button", name="Check my answers").click()
    says(page, "4 of 5 right")
    page.get_by_role("button", name="Retry the misses").click()
    dealt_again = [option.text for option in quiz.deal(questions, 1)[4].option]
    expect(page.get_by_role("radiogroup")).to_have_text(["".join(dealt_again)], **PATIENT)
    answer(questions[4:], True)
    page.get_by_role("button", name="Check my answers").click()
    says(page, "5 of 5 right")
