"""Lesson 3's playground: its goals, and what it says about a program."""

import pytest
from playwright.sync_api import expect
from support.notebooks import says
from support.reader_cells import cell_code, edit, in_hidden_cell, run_cell, words

from ptc_lab.teach.figures.playground import MISSES, ONE_PAUSE, judge, play, view

CELL = cell_code(3, "program")
STARTER = run_cell(CELL)["PROGRAM"]
NUT = 'await tools.get_stock({sku: "nut"})'
SIX_CALLS = ONE_PAUSE.rpartition("\n")[0]


def without_last_await(program):
    return "".join(program.rsplit("await ", 1))


def with_washer(program):
    return edit(program, '"hinge"]', '"hinge", "washer"]')


def shown(program, goals_met=None):
    return words(view(lambda: program, set() if goals_met is None else goals_met))


def shown_for_cell(*changes):
    names = run_cell(edit(CELL, *changes))
    return words(view(in_hidden_cell("lambda: PROGRAM", names), set()))


@pytest.mark.parametrize(
    ("program", "met", "miss"),
    [
        (STARTER, set(), "pauses"),
        (with_washer(STARTER), {"run"}, "pauses"),
        (edit(STARTER, '"hinge"]', '"hinge", "screw"]'), {"run"}, "pauses"),
        (edit(STARTER, '"hinge"]', '"hinge", "bolt"]'), set(), "calls"),
        (ONE_PAUSE, {"one-pause"}, None),
        (with_washer(ONE_PAUSE), {"run", "one-pause"}, None),
        (edit(ONE_PAUSE, '"bolt", "nut", "hinge"', '"hinge", "nut", "bolt"'), {"one-pause"}, None),
        (edit(ONE_PAUSE, "stock", "X", "demand", "stock", "X", "demand", " < ", " > "), {"one-pause"}, None),
        ('text(["bolt", "hinge"])', set(), "calls"),
        (edit(ONE_PAUSE, "nut", "rivet"), set(), "calls"),
        (SIX_CALLS + 'text(["bolt", "hinge"])', set(), "recount"),
        (edit(ONE_PAUSE, "rows[i][1].units", "[52, 90, 10][i]"), set(), "recount"),
        (edit(ONE_PAUSE, "rows[i][0].units", "[12, 140, 4][i]"), set(), "recount"),
        (edit(with_washer(ONE_PAUSE), "(_, i) =>", "(_, i) => i < 3 &&"), set(), "recount"),
        (edit(STARTER, "await ", ""), set(), "result"),
        (without_last_await(STARTER), {"incomplete"}, None),
        (STARTER + "\nconsole.log(1)", {"incomplete"}, None),
        (f"for (;;) {NUT}", set(), None),
    ],
)
def test_a_goal_is_met_only_by_doing_it(program, met, miss):
    assert judge(program, play(program)) == (met, MISSES.get(miss, ""))


def test_a_goal_stays_ticked_once_it_is_met():
    goals_met = set()
    assert shown(STARTER, goals_met).count(": done") == 0
    assert shown(with_washer(ONE_PAUSE), goals_met).count(": done") == 2
    assert shown("oops", goals_met).count(": done") == 3
    assert shown(None, goals_met).count(": done") == 3
    assert view(lambda: STARTER, goals_met).html.count('class="met"') == 3


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        (("have = await", "have ="), "Is an await missing? See line 6: if (have.units < need.units)"),
        (("need = await", "need ="), "Is an await missing? (line 5)"),
        (("text(scarce)", "return scarce"), "reads only what the program passes to text()"),
        (('"hinge"]', '"hinge", "screw"]'), 'get_stock({"sku":"screw"}) returned {"error":"no such part"}'),
        (("({sku})", "({name: sku})"), "sku: this field is missing"),
        (("\n}\n", "\n"), "Is a closing bracket missing?"),
        (("PROGRAM", "CODE"), "No cell defines PROGRAM"),
        (('r"""', 'b"""'), "Make it a string"),
    ],
)
def test_a_slip_gets_a_hint(changes, says):
    assert says in shown_for_cell(*changes)


@pytest.mark.parametrize(
    "changes",
    [
        ("have.units", "have.unit"),
        ("have = await tools", "promise = tools", "  if", "  const have = await promise;\n  if", "<", ">"),
        ("push", "append"),
    ],
)
def test_a_wrong_program_that_awaits_everything_is_not_told_of_a_missing_await(changes):
    assert "await missing" not in shown_for_cell(*changes)


@pytest.mark.parametrize(
    ("changes", "line"),
    [
        ((), 8),
        (("PROGRAM =", "# My program\n\nPROGRAM ="), 10),
        (('r"""\n', '"""\\\n'), 8),
        (('r"""\n', 'r"""'), 7),
        (('r"""', '(\n    r"""', ';\n"""', ';\n"""\n)'), 9),
    ],
)
def test_an_error_has_the_line_number_of_the_cell(changes, line):
    assert f"(line {line}) See line {line}: oops;" in shown_for_cell("text(scarce)", "oops", *changes)


@pytest.mark.parametrize(
    ("program", "says"),
    [
        ("", "with no text"),
        ("text('\ud800')", "completed"),
        ('text("<b>`bold`</b>")', "<b>`bold`</b>"),
        ("Object.prototype.toJSON = () => 1", "incomplete"),
        ("await tools.get_stock({sku: ['nut']})", "does not make the same calls"),
    ],
)
def test_an_odd_program_is_shown_like_any_other(program, says):
    assert says in shown(program)


def test_what_is_cut_says_so():
    assert "and 1 more pause " in shown(f"for (let i = 0; i < 13; i++) {NUT}")
    assert "and 8 more calls" in shown("await Promise.all(Array.from({length: 20}, () => tools.get_stock()))")
    assert "and 1000 more characters" in shown('text("x".repeat(3000))')
    assert "x… (line 1)" in shown('throw new Error("x".repeat(5000))')
    assert "stopped after 100 pauses:" in shown(f"for (;;) {NUT}")


def test_in_marimo_the_program_is_a_cell(notebook):
    page = notebook(3)
    says(page, "after 6 pauses")
    expect(page.locator("[data-goal].met")).to_have_count(0)
    editor = page.locator(".cm-content", has_text="const scarce").element_handle()
    for source, text in (
        (f'PROGRAM = """{with_washer(ONE_PAUSE)}"""', "after 1 pause"),
        ('# Mine\nPROGRAM = r"""\ntext(1);\noops\n"""', "(line 4)"),
        ('CODE = ""', "No cell defines"),
    ):
        editor.focus()  # a run may have moved the focus
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(source)
        page.keyboard.press("ControlOrMeta+Enter")
        says(page, text)
    expect(page.locator("[data-goal].met")).to_have_count(3)
