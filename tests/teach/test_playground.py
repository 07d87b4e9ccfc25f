"""Lesson 3's playground: its goals, its notebook view, and a page that gives what the stand-in gives."""

import json
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from support.notebooks import says

from ptc_lab.teach.figures import playground
from ptc_lab.teach.figures.playground import MISSES, ONE_PAUSE, STARTER, judge, play, view

PAGE = "one-exchange.html"
NUT = 'await tools.get_stock({sku: "nut"})'
SIX_CALLS = ONE_PAUSE.rpartition("\n")[0]


def without_last_await(program):
    return "".join(program.rsplit("await ", 1))


JUDGED = [
    (STARTER, {"run"}, "pauses"),
    (ONE_PAUSE, {"run", "one-pause"}, None),
    (ONE_PAUSE.replace("stock", "X").replace("demand", "stock").replace("X", "demand").replace(" < ", " > "),
     {"run", "one-pause"}, None),
    ('text(["bolt", "hinge"])', set(), "calls"),
    (ONE_PAUSE.replace("nut", "rivet"), set(), "calls"),
    (SIX_CALLS + 'text(["bolt", "hinge"])', set(), "recount"),
    (ONE_PAUSE.replace("rows[i][1].units", "[52, 90, 10][i]"), set(), "recount"),
    (ONE_PAUSE.replace("rows[i][0].units", "[12, 140, 4][i]"), set(), "recount"),
    (STARTER.replace("await ", "", 1), set(), "result"),
    (without_last_await(STARTER), {"incomplete"}, None),
    (STARTER + "\nconsole.log(1)", {"incomplete"}, None),
]  # fmt: skip
WORDED_ALIKE = [
    *(program for program, _, _ in JUDGED),
    "",
    'text(1); text("a\\n\\n  b"); text(); text(null); text({b: [1]}); image("data:x")',
    'text("\\n<b>é 😀</b> sk-abcdefghijklmnopqrstuvwxyz012345")',
    'text("😀".repeat(2001))',
    '\nthrow new Error("x".repeat(5000))',
    "throw {a: 1}",
    'text("x".repeat(5e6))',
    "text([Date.now(), Math.random(), new Date().toISOString()])",
    "text([typeof fetch, typeof URL, typeof Intl, typeof self, typeof performance, typeof atob, btoa('a')])",
    "\nsetTimeout(() => {}, 1)",
    """for (const input of [undefined, {}, {sku: 1}, {sku: null}, {sku: ["nut"]}, {part: "nut"}, {sku: "nut", x: 1},
      {sku: "Nut"}, {sku: "constructor"}, {sku: "part-9"}, {sku: "part-" + "7".repeat(90)}, {sku: "part-"}])
      text(await Promise.all([tools.get_stock(input), tools.get_demand(input)]))""",
    'await tools.get_stock("nut")',
    '\nawait tools.place_order({sku: "nut", units: 1})',
    "await new Promise(() => {})",
    "text(1)\n}\ntext(2)",
    f"{NUT};\n{NUT};\nwhile (true) {{}}",
    f"for (let i = 0; i < 13; i++) {NUT}",
    f"for (let i = 0; i < 100; i++) {NUT}",
    f"for (;;) {NUT}",
    'text((await Promise.all(Array.from({length: 600}, (_, i) => tools.get_demand({sku: "part-" + i})))).length)',
    "for (;;) tools.get_stock({})",
    'Promise.reject(new Error("unheard")); text(1)',
    "try { await tools.nothing({}) } catch (error) { text(error.message) }",
    "Object.prototype.toJSON = () => 1",
]
WORDED_BY_THE_ENGINE = [
    ("text(1);\nlet a = ;\ntext(2)", "SyntaxError", 2),
    ('\n\ntext("a)\ntext(2)', "SyntaxError", 3),
    ("for (const a of []) {\n  text(a)", "SyntaxError", 2),
    (f"{NUT};\nnull.x", "TypeError", 2),
    ('\nJSON.parse("{")', "SyntaxError", 2),
    (without_last_await(ONE_PAUSE), "TypeError", 4),
]


@pytest.fixture(autouse=True)
def new_kernel():
    playground._GOALS_MET.clear()


def shown(program):
    return view(lambda: program)._display_().html


def run(page, program=None):
    if program is not None:
        page.get_by_label("Your program").fill(program)
    page.get_by_role("button", name="Run").click()
    page.wait_for_selector(".played .result")


def ticks(page):
    return expect(page.locator(".playground .met"))


@pytest.mark.parametrize(("program", "met", "miss"), JUDGED)
def test_a_goal_is_met_only_by_doing_it(program, met, miss):
    assert judge(program, play(program)) == (met, MISSES.get(miss, ""))


def test_a_notebook_keeps_its_ticks_and_notes_a_missing_program():
    assert shown(ONE_PAUSE).count(": done") == 2
    assert shown("\n    text(1);\n    oops").count(": done") == 3
    assert "(line 3)" in shown("\n    text(1);\n    oops")
    assert "Make it a string" in shown(None)
    assert "completed" in shown("text('\ud800')")
    assert "No cell defines" in view(lambda: PROGRAM)._display_().html  # noqa: F821
    assert ": done" not in view(lambda: STARTER).__html__()


def test_what_is_cut_says_so():
    assert "and 1 more pause<" in shown(f"for (let i = 0; i < 13; i++) {NUT}")
    assert "and 8 more calls" in shown("await Promise.all(Array.from({length: 20}, () => tools.get_stock()))")
    assert "and 1000 more characters" in shown('text("x".repeat(3000))')
    assert "x… (line 1)" in shown('throw new Error("x".repeat(5000))')
    assert "after 100 pauses:" in shown(f"for (;;) {NUT}")


def test_the_page_shows_what_the_notebook_shows(visit):
    page = visit(PAGE)
    read = """(root) => [...root.querySelectorAll(".played :is(li, p, samp), .goals li")].map((each) =>
        each.matches("samp") ? each.textContent : each.textContent.replace(/\\s+/g, " ").trim())"""
    for program in WORDED_ALIKE:
        playground._GOALS_MET.clear()
        page.get_by_role("button", name="Start again").click()
        run(page, program)
        drawn = page.evaluate_handle("(html) => new DOMParser().parseFromString(html, 'text/html')", shown(program))
        assert page.locator(".playground").evaluate(read) == drawn.evaluate(read), program


def test_an_error_has_the_same_kind_and_line_in_both_engines(visit):
    page = visit(PAGE)
    for program, kind, line in WORDED_BY_THE_ENGINE:
        run(page, program)
        for result in (page.locator(".played samp").text_content(), play(program)["result"]):
            assert re.fullmatch(rf"{kind}: .* \(line {line}\)", result), program
        expect(page.locator(".at-fault")).to_have_text(program.split("\n")[line - 1])


def test_work_survives_a_reload_and_starting_again_can_be_undone(visit):
    page = visit(PAGE)
    box, undo = page.get_by_label("Your program"), page.get_by_role("button", name="Undo")
    expect(box).to_have_value(STARTER)
    box.fill(ONE_PAUSE)
    box.press("Control+Enter")
    ticks(page).to_have_count(2)
    page.reload()
    ticks(page).to_have_count(2)
    page.get_by_role("button", name="Start again").dblclick()
    page.reload()
    expect(box).to_have_value(STARTER)
    ticks(page).to_have_count(0)
    box.fill("text(1)")
    undo.click()
    expect(box).to_have_value(ONE_PAUSE)
    ticks(page).to_have_count(2)
    undo.click()
    expect(box).to_have_value("text(1)")


def test_starting_again_abandons_a_run(visit):
    page = visit(PAGE)
    page.get_by_label("Your program").fill("while (true) {}")
    page.get_by_role("button", name="Run").click()
    page.get_by_role("button", name="Start again").click()
    expect(page.locator("iframe")).to_have_count(0)
    ticks(page).to_have_count(0)


def test_a_program_saved_by_0_1_0_opens(visit):
    page = visit(PAGE)
    page.evaluate("(saved) => localStorage.setItem('ptc-lab.program', saved)", json.dumps("\ntext('old')"))
    page.reload()
    run(page)
    expect(page.locator(".played samp")).to_have_text("old")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_the_editor_numbers_wrapped_lines_and_a_run_is_accessible(visit, scheme, width):
    page = visit(PAGE, width, color_scheme=scheme)
    run(page, f"{ONE_PAUSE}\n\n// {'long' * 60}\n" + 'throw new Error("a\\n".repeat(40))')
    assert page.get_by_label("Your program").evaluate("(box) => box.scrollHeight == box.clientHeight")
    expect(page.locator(".editor div div")).to_have_count(7)
    results = Axe().run(page, context=".playground")
    assert results.violations_count == 0, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_without_javascript_the_page_says_which_run_it_shows(visit):
    page = visit(PAGE, java_script_enabled=False)
    expect(page.locator(".playground noscript p")).to_be_visible()
    expect(page.locator(".played")).to_contain_text("after 6 pauses")
    expect(page.locator("#playground-code")).not_to_be_editable()


def test_in_marimo_the_program_is_a_cell(notebook):
    page = notebook(3)
    says(page, "after 6 pauses")
    page.locator(".cm-content", has_text="const scarce").click()
    for source, text in (
        (f'PROGRAM = """{ONE_PAUSE}"""', "after 1 pause"),
        ('PROGRAM = r"""\ntext(1);\noops\n"""', "(line 3)"),
        ('CODE = ""', "No cell defines"),
    ):
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(source)
        page.keyboard.press("ControlOrMeta+Enter")
        says(page, text)
    expect(page.locator("[data-goal].met")).to_have_count(3)
