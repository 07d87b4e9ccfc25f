"""The quiz as a reader takes it, on the site and in marimo."""

import json
from collections import Counter

import pytest
from playwright.sync_api import expect
from support.notebooks import PATIENT, says

from ptc_lab import contents
from ptc_lab.teach.figures import quiz


def press(page, name):
    page.get_by_role("button", name=name).click()


def choose_answers(page, right):
    """Answer the first `right` questions correctly, and the others wrongly."""
    for number, question in enumerate(page.locator(".question").all()):
        selector = ".right input" if number < right else ".wrong input"
        question.locator(selector).first.check()


def take_quiz(page, right):
    choose_answers(page, right)
    press(page, "Check my answers")


def expect_score(page, right):
    expect(page.locator(".tally")).to_have_text(f"{right} of 5 right.")


def test_it_scores_explains_remembers_and_retries_the_misses(visit):
    page = visit("quiz.html")
    questions = page.locator(".question")
    right_positions = questions.evaluate_all("""(questions) => questions.map((question) => {
        const options = [...question.querySelectorAll(".guess")];
        return options.findIndex((option) => option.matches(".right"));
    })""")
    assert max(Counter(right_positions).values()) <= 2

    page.locator(".right input").first.check()
    expect(page.locator(".why:visible")).to_have_count(0)
    take_quiz(page, 3)
    page.reload()
    expect_score(page, 3)

    lesson_links = page.locator(".why:visible a[href*='.html#']:not(.grade)").all()
    for link, question in zip(lesson_links, quiz.load_questions(), strict=True):
        expect(link).to_have_attribute("href", f"{question.lesson}.html#{question.anchor}")
        assert link.text_content() in [lesson.title for lesson in contents.lessons()]

    press(page, "Retry the misses")
    expect(page.locator("input:checked")).to_have_count(3)
    take_quiz(page, 5)
    expect_score(page, 5)


@pytest.mark.parametrize("width", [375, 1280])
def test_an_unanswered_questions_message_and_then_the_score_are_in_view(visit, width):
    page = visit("quiz.html", width)
    page.locator(".right input").first.check()
    press(page, "Check my answers")
    expect(page.get_by_text("Question 2 has no answer yet.")).to_be_in_viewport(ratio=1)
    page.locator(".right input").nth(1).check()
    expect(page.get_by_role("alert")).to_have_count(0)
    take_quiz(page, 0)
    expect(page.get_by_role("button", name="Retry the misses")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("width", [375, 1280])
@pytest.mark.parametrize("right", [3, 5])
def test_a_double_click_on_a_button_counts_as_one_click(visit, width, right):
    page = visit("quiz.html", width)

    def double_click(name, *, second_lands_on):
        """The page moves after the first click, so aim the second at the worst place where it could land."""
        press(page, name)
        second_lands_on.hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)

    first_button = page.locator(".quiz .tally + p button:visible").first
    choose_answers(page, right)
    double_click("Check my answers", second_lands_on=first_button)
    expect_score(page, right)
    double_click("Start again", second_lands_on=page.get_by_role("button", name="Undo"))
    expect(page.locator("input:checked")).to_have_count(0)
    double_click("Undo", second_lands_on=first_button)
    expect_score(page, right)
    if right < 5:
        double_click("Retry the misses", second_lands_on=page.locator(".question label").last)
        expect(page.locator("input:checked")).to_have_count(right)


def test_only_a_full_score_marks_the_quiz_as_done(visit):
    page = visit("quiz.html")
    page.evaluate("""() => {
        self.done = [];
        self.exercises = {};
        exercises.markDone = (name) => done.push(name);
    }""")
    take_quiz(page, 4)
    press(page, "Retry the misses")
    choose_answers(page, 5)
    assert page.evaluate("done") == []
    press(page, "Check my answers")
    assert page.evaluate("done") == ["quiz"]


def test_start_again_can_be_undone_even_after_a_reload(visit):
    page = visit("quiz.html")
    take_quiz(page, 4)
    press(page, "Start again")
    expect(page.get_by_role("button", name="Undo")).to_be_in_viewport()
    expect(page.locator("input:checked")).to_have_count(0)
    page.locator(".wrong input").first.check()
    page.reload()
    press(page, "Undo")
    expect_score(page, 4)


@pytest.mark.parametrize("misses_storage_events", [False, True])
def test_an_older_tab_does_not_overwrite_a_newer_score(visit, misses_storage_events):
    older = visit("quiz.html")
    if misses_storage_events:
        older.add_init_script("addEventListener('storage', (event) => event.stopImmediatePropagation())")
        older.reload()
    newer = older.context.new_page()
    newer.goto(older.url)
    take_quiz(newer, 5)
    if misses_storage_events:
        older.locator(".wrong input").first.click()
    expect_score(older, 5)
    newer.reload()
    expect_score(newer, 5)


def test_what_0_1_0_saved_opens_and_damage_does_no_harm(visit):
    picks = {
        "restart": "no-program",
        "callers": "open",
        "reply": "all-and-caller",
        "schema": "raw",
        "one-side": "direct",
    }
    page = visit("quiz.html")
    for saved in ("{", "7", '{"picks": 1, "marked": 2}', json.dumps({"picks": picks, "marked": list(picks)})):
        page.evaluate("(saved) => localStorage.setItem('ptc-lab.quiz', saved)", saved)
        page.reload()
    expect_score(page, 3)


def test_it_works_where_storage_is_forbidden(visit):
    page = visit("quiz.html")
    page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw new Error(); }})")
    page.reload()
    take_quiz(page, 2)
    expect_score(page, 2)


def test_without_javascript_enter_and_back_keep_the_answers(visit):
    page = visit("quiz.html", java_script_enabled=False)
    address = page.url
    pick = page.locator(".right input").first
    pick.check()
    pick.press("Enter")
    page.locator(".why:visible a").last.click()
    page.go_back()
    expect(pick).to_be_checked()
    assert page.url == address


def test_the_notebook_scores_retries_and_starts_again(notebook):
    page = notebook("quiz.html", ".given")
    questions = quiz.load_questions()

    def answer(some_questions, *, right):
        for question in some_questions:
            option = next(option for option in question.options if option.correct == right)
            page.get_by_role("radio", name=option.text.replace("`", "")).click()
            page.wait_for_timeout(500)

    answer(questions[:4], right=True)
    answer(questions[4:], right=False)
    press(page, "Check my answers")
    says(page, "4 of 5 right")
    press(page, "Retry the misses")
    dealt_again = [option.text for option in quiz.shuffle_options(questions, 1)[4].options]
    expect(page.get_by_role("radiogroup")).to_have_text(["".join(dealt_again)], **PATIENT)
    answer(questions[4:], right=True)
    press(page, "Check my answers")
    says(page, "5 of 5 right")
    press(page, "Start again")
    expect(page.get_by_role("radiogroup")).to_have_count(5, **PATIENT)
    expect(page.get_by_role("radio", checked=True)).to_have_count(0)
