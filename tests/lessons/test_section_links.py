"""Links to a section of a lesson, in a real `marimo edit`."""

from playwright.sync_api import expect
from support.notebooks import PATIENT

WINDOW = {"width": 1280, "height": 700}


def test_a_link_from_another_lesson_scrolls_to_its_section_and_then_leaves_the_reader_alone(notebook):
    page = notebook(5)
    page.set_viewport_size(WINDOW)
    page.get_by_role("link", name="lesson 3 has the whole loop").click()
    heading = page.locator("#write-the-loop")
    expect(heading).to_be_in_viewport(**PATIENT)
    page.wait_for_selector(".ptc .remember")
    expect(heading).to_be_in_viewport()
    expect(page.locator("iframe")).to_be_hidden()

    page.mouse.move(640, 350)
    page.mouse.wheel(0, 2000)
    page.wait_for_timeout(500)  # long enough for the script to scroll back, if it were still running
    expect(heading).not_to_be_in_viewport()


def test_a_link_within_a_lesson_scrolls_to_its_target(notebook):
    page = notebook(3)
    page.set_viewport_size(WINDOW)
    page.locator(".ptc details").evaluate_all("(folds) => folds.forEach((fold) => { fold.open = true; })")
    link = page.locator(".fields a").first
    link.evaluate("(link) => link.scrollIntoView({ block: 'end', behavior: 'instant' })")
    link.click()
    page.wait_for_function("(link) => link.getBoundingClientRect().top < 200", arg=link.element_handle())
    expect(link).to_be_in_viewport()
