"""Which of a learner's cells `ptc-lab learn` carries over, shown on a small course that the tests release twice."""

import ast
import json

import pytest
from support.learners import (
    add_cells,
    as_marimo_saves,
    cell,
    cells_in,
    edit,
    files_in,
    hidden,
    learn,
    notebook_of,
    run_notebook,
)

from ptc_lab.cells import read_cells
from ptc_lab.publish.learn import lesson_files
from ptc_lab.publish.learn.changes import TEXT_LABEL
from ptc_lab.publish.learn.manifest import MANIFEST_NAME

NAME = "01_loops.py"
BACKUP = f"backups/{NAME}.1.bak"

LOOP = cell("import json\n\ndef agent():\n    return json.dumps(MODEL)", name="loop")
NEW_LOOP = cell("import json\n\ndef agent():\n    return json.dumps([MODEL])", name="loop")
TEXT = hidden('prose("""\n# Loops\n\nThe old text.\n\n```python\n# a comment\n```\n""")')
CLOSING_LINE = hidden('prose("The end.")')
NAVIGATION = hidden("navigation(__file__)")
FIRST_EDITION = [
    hidden(
        "from ptc_lab.standin import MODEL\n"
        "from ptc_lab.teach import navigation, prose\n"
        "from ptc_lab.teach.experiments import trial"
    ),
    TEXT,
    LOOP,
    hidden("size = 2\narea = size * size\nshape = 'square'\n_factor = 3\nscaled = size * _factor"),
    CLOSING_LINE,
    NAVIGATION,
]
SECOND_EDITION = [
    hidden(
        "import marimo as mo\nfrom ptc_lab.assets import STAND_IN_MODEL as MODEL\n"
        "from ptc_lab.teach import navigation, prose, suggest"
    ),
    hidden('prose("# Loops")'),
    hidden("shape = 'circle'\nradius = max(1, 2)"),
    NEW_LOOP,
    hidden("suggest()"),
    hidden("figure = lambda: agent()"),
    CLOSING_LINE,
    NAVIGATION,
]


class Course:
    """A course of one lesson, and a learner's copy of it."""

    def __init__(self, root):
        self.source = root / "course"
        self.folder = root / "mine"
        self.path = self.folder / NAME
        self.source.mkdir()
        self.release(FIRST_EDITION)

    def release(self, cells=SECOND_EDITION, name=NAME):
        """Publish an edition of a lesson, upgrade the learner's folder, and return what `learn` says."""
        (self.source / name).write_text(notebook_of(*cells), encoding="utf-8")
        return learn(self.folder, course=self.source)

    def codes(self):
        return [each.code for each in cells_in(self.path)]

    def run(self):
        """Run the learner's lesson, and check that the signatures and returns which `learn` wrote are marimo's."""
        if self.path.read_bytes() != (self.source / NAME).read_bytes():
            assert interfaces(self.path.read_text(encoding="utf-8")) == interfaces(as_marimo_saves(self.path))
        return run_notebook(self.path)


def interfaces(text):
    """Return the decorator, the parameters and the returned names of each cell."""
    found = []
    for node in ast.parse(text).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            last = node.body[-1]
            returned = ast.unparse(last) if isinstance(last, ast.Return) else "return"
            found.append((type(node), ast.unparse(node.decorator_list[0]), ast.unparse(node.args), returned))
    return found


@pytest.fixture
def course(tmp_path):
    return Course(tmp_path)


# Edited cells


def test_an_edited_cell_replaces_the_one_of_its_name_in_every_later_release(course):
    mine = edit(course.path, "json.dumps(MODEL)", "json.dumps(MODEL).upper()")
    assert course.release().splitlines() == [
        f"Updated {NAME}.",
        f"  Your old {NAME} is kept whole as {BACKUP}.",
        f"  Carried over: your version of the cell `loop`, from line 28 of {BACKUP}.",
    ]
    assert (course.folder / BACKUP).read_bytes() == mine
    assert course.run()["figure"]() == '"PTC-LAB-SCRIPTED"'

    course.release([*SECOND_EDITION, hidden("third = 3")])
    names = course.run()
    assert (names["figure"](), names["third"]) == ('"PTC-LAB-SCRIPTED"', 3)


def test_an_edit_of_the_latest_edition_is_left_as_it_is(course):
    mine = edit(course.path, "size = 2", "size = 3")
    assert course.release(FIRST_EDITION) == f"Kept your {NAME}, which you have edited."
    assert files_in(course.folder).keys() == {NAME, MANIFEST_NAME} and course.path.read_bytes() == mine


def test_a_cell_is_recognised_when_it_is_moved_renamed_and_split(course):
    edit(course.path, LOOP, "")
    add_cells(course.path, cell("import json"), cell("def agent():\n    return json.dumps(1)", name="mine"))
    assert "NOT" not in course.release()
    assert course.run()["figure"]() == "1"


def test_an_unfinished_exercise_with_a_typo_is_carried_over(course):
    edit(course.path, "json.dumps(MODEL)", "jsno.dumps(MODEL)")
    assert "NOT" not in course.release()
    with pytest.raises(NameError, match="jsno"):
        course.run()["figure"]()


def test_a_cell_that_marimo_saved_with_a_syntax_error_is_left_out(course):
    edit(course.path, LOOP, 'app._unparsable_cell(\n    r"""\n    def agent(:\n    """,\n    name="_"\n)')
    [left_out] = [line for line in course.release().splitlines() if "NOT" in line]
    assert "your version of the cell `loop`, because it has a syntax error" in left_out
    assert course.run()["figure"]() == '["ptc-lab-scripted"]'


@pytest.mark.parametrize(
    ("definition", "says", "result"),
    [
        ("LIMIT = 10", "Carried over", 1),
        ("LIMIT = 5\nLIMIT *= 2", "the new lesson needs that cell to define `LIMIT`", 2),
    ],
)
def test_the_lesson_keeps_what_its_cell_has_come_to_define(course, definition, says, result):
    edit(course.path, "json.dumps(MODEL)", "1")
    loop = cell(f"{definition}\ndef agent():\n    return 2", name="loop")
    assert says in course.release([loop, hidden("figure = agent(), LIMIT")])
    assert run_notebook(course.path)["figure"] == (result, 10)


def test_an_edit_that_would_make_a_cycle_is_left_out(course):
    edit(course.path, "json.dumps(MODEL)", "area")
    said = course.release([NEW_LOOP, hidden("MODEL = 1\nsize = 2"), hidden("area = size * size\nshown = agent()")])
    assert "it uses `area`, which depends on this cell" in said
    assert run_notebook(course.path)["shown"] == "[1]"


def test_a_top_level_function_becomes_a_cell_if_it_needs_other_cells(course):
    def function(body):
        return f"@app.function\ndef collect():\n    return {body}"

    course.release([function("1"), hidden("found = collect()")])
    edit(course.path, "@app.function", "with app.setup:\n    import math\n\n\n@app.function")
    edit(course.path, "return 1", "return math.floor(2.5)")
    course.release([function("1"), hidden("found = [collect()]")])
    assert course.run()["found"] == [2] and "@app.function" in course.path.read_text()

    course.release([hidden("import math"), function("1"), hidden("found = {collect()}")])
    assert course.run()["found"] == {2} and "@app.function" not in course.path.read_text()


def test_an_edited_text_stays_as_an_extra_cell_without_headings(course):
    edit(course.path, "The old text.", r"My \"\"\" text \\n.")
    assert "Carried over: a text that you edited, as an extra cell" in course.release()
    course.run()
    [call] = ast.parse(course.codes()[-2]).body
    expected = f'\n{TEXT_LABEL}\n\n**Loops**\n\nMy """ text \\n.\n\n```python\n# a comment\n```\n'
    assert call.value.args[0].value == expected

    before = course.codes()
    course.release([*SECOND_EDITION, hidden("third = 3")])
    assert sorted(course.codes()) == sorted([*before, "third = 3"])


def test_an_edited_cell_replaces_its_original_if_the_new_lesson_has_that_unchanged(course):
    edit(course.path, "The end.", "My end.")
    course.release()
    assert 'prose("My end.")' in course.codes() and 'prose("The end.")' not in course.codes()


def test_an_edit_of_hidden_code_that_the_lesson_has_rewritten_is_left_out(course):
    edit(course.path, "size = 2", "size = 3")
    assert "NOT carried over: your edit of a cell with hidden code" in course.release()
    assert course.codes() == [each.code for each in read_cells(notebook_of(*SECOND_EDITION))]


def test_an_import_that_was_added_to_a_hidden_cell_is_brought_along(course):
    edit(course.path, "from ptc_lab.standin", "import os.path\n    from ptc_lab.standin")
    add_cells(course.path, cell("mine = os.path.basename('a/b')"))
    course.release()
    assert course.run()["mine"] == "b"


def test_an_edited_cell_follows_its_name_to_another_lesson(course):
    edit(course.path, "json.dumps(MODEL)", "json.dumps(MODEL).upper()")
    (course.source / NAME).write_text(notebook_of(TEXT))
    assert "NOT" not in course.release(name="02_more.py")
    assert run_notebook(course.folder / "02_more.py")["figure"]() == '"PTC-LAB-SCRIPTED"'
    assert len(course.codes()) == 1 and files_in(course.folder / "backups").keys() == {f"{NAME}.1.bak"}


# Added cells


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("mine = agent()", '["ptc-lab-scripted"]'),
        ("mine = area", 4),
        ("mine = trial('order').diagram is not None", True),
        ("import marimo as mo, math\nmine = mo.__name__, math.floor(1.5)", ("marimo", 1)),
        ("import marimo as mo; mine = 'é'", "é"),
        ("mine = [radius for radius in (1, 2)]", [1, 2]),
        ("import asyncio\nmine = await asyncio.sleep(0, 5)", 5),
        ("mine = [trial.upper() for trial in 'a']", ["A"]),
        ("mine = 'a\u2028b'", None),
    ],
)
def test_an_added_cell_is_carried_over_with_what_it_needs(course, code, value):
    text = cell("CODE").replace("CODE", code.replace("\n", "\n    "))
    add_cells(course.path, text.replace("def _", "async def _") if "await" in code else text)
    assert "NOT" not in course.release()
    assert course.run()["mine"] == (value or "a\u2028b")


@pytest.mark.parametrize(
    ("code", "because"),
    [
        ("radius = 5", "another cell already defines `radius`"),
        ("import math as mo", "another cell already defines `mo`"),
        ("max = 5", "it defines `max`, and the lesson needs Python's own"),
        ("shape.upper()", "it uses `shape`, which is something else in the new lesson"),
        ("scaled + 1", "it uses `scaled`, from a cell that was not carried over"),
        ("nowhere + 1", "it uses `nowhere`, which no cell defines"),
        ("from ptc_lab.teach import yours", "`ptc_lab.teach.yours` does not exist in this release"),
        ("import ptc_lab.teach.probes", "`ptc_lab.teach.probes` does not exist in this release"),
        ("def f():\n    from ptc_lab.gone import a", "`ptc_lab.gone.a` does not exist in this release"),
        ("import ptc_lab\nptc_lab.standin.gone()", "`ptc_lab.standin.gone` does not exist in this release"),
        ("ran = trial('order')\nran.orders", "`ran.orders` does not exist in this release"),
        ("prose()", "its call of `prose` does not fit this release: missing a required argument: 'source'"),
        ("from math import *", "it has a syntax error"),
    ],
)
def test_an_added_cell_that_would_break_the_notebook_is_left_out(course, code, because):
    add_cells(course.path, cell(code), cell("mine = 1"))
    note = f"NOT carried over: a cell that you added, because {because}. It is at line 59 of {BACKUP}."
    assert note in course.release()
    assert course.run()["mine"] == 1 and code not in course.codes()


def test_a_cell_that_needs_one_that_was_left_out_is_left_out_too(course):
    add_cells(course.path, cell("doubled = mine * 2"), cell("import math\nradius = mine = 5"), cell("pi = math.pi"))
    assert course.release().count("NOT carried over") == 2
    names = course.run()
    assert "doubled" not in names and names["pi"] > 3


def test_an_added_cell_stays_below_its_neighbour_or_else_goes_to_the_end(course):
    edit(course.path, TEXT, f"{TEXT}\n\n\n{cell('below_text = 1')}")
    edit(course.path, LOOP, f"{LOOP}\n\n\n{cell('below_loop = 1')}\n\n\n{cell('next_one = 1', name='loop')}")
    course.release()
    codes = course.codes()
    assert codes[4:7] == ["suggest()", "below_loop = 1", "next_one = 1"]
    assert codes[-2:] == ["below_text = 1", "navigation(__file__)"]
    assert [each.name for each in cells_in(course.path)].count("loop") == 1


def test_the_learners_code_is_never_run_and_a_disabled_cell_stays_disabled(course, tmp_path, monkeypatch):
    marker = tmp_path / "it ran"
    touch = f"open({str(marker)!r}, 'w').close()"
    (course.folder / "my_module.py").write_text(touch)
    monkeypatch.syspath_prepend(course.folder)
    edit(course.path, TEXT, f"{touch}\n\n{TEXT}")
    add_cells(course.path, cell(f"import my_module\nmy_module.go()\n{touch}", options="disabled=True"))
    assert "Carried over: a cell that you added" in course.release()
    course.run()
    assert not marker.exists()


# Other edits


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import marimo\n", "# mine\nimport marimo\n"),
        ("def loop():", "def loop():  # mine"),
        ("    return\n", "    return  # mine\n"),
        (TEXT, f"mine = 1\n\n{TEXT}"),
    ],
)
def test_text_outside_the_cells_stays_in_the_backup(course, old, new):
    mine = edit(course.path, old, new)
    assert f"NOT carried over: what you wrote outside the cells. It is in {BACKUP}." in course.release()
    assert (course.folder / BACKUP).read_bytes() == mine
    assert course.run()["figure"]() == '["ptc-lab-scripted"]'


def test_a_deleted_cell_comes_back(course):
    edit(course.path, CLOSING_LINE, "")
    assert "NOT carried over: your deletion of cells" in course.release()
    assert 'prose("The end.")' in course.codes()


def test_the_notebooks_settings_are_carried_over(course):
    edit(course.path, 'width="medium"', 'width="full"')
    course.release()
    assert "app = marimo.App(width='full')" in course.path.read_text()


# Lessons that come and go


def test_a_new_lesson_does_not_take_the_name_of_the_learners_file(course):
    mine = notebook_of(NAVIGATION, cell("mine = 1"))
    (course.folder / "02_more.py").write_text(mine)
    for _ in range(2):
        assert "a file of your own has that name" in course.release(name="02_more.py")
    assert (course.folder / "02_more.py").read_text() == mine


def test_a_retired_lesson_is_removed_unless_it_was_edited(course):
    course.release(name="02_more.py")
    mine = edit(course.path, "size = 2", "size = 3")
    for path in course.source.iterdir():
        path.unlink()
    assert learn(course.folder, course=course.source).splitlines() == [
        f"Kept your {NAME}. The course no longer has that lesson, so it may not run.",
        "Removed 02_more.py: the course no longer has it.",
    ]
    assert files_in(course.folder, "*.py") == {NAME: mine}


def test_a_renamed_lesson_keeps_its_edits(course, monkeypatch):
    monkeypatch.setitem(lesson_files.RENAMED_LESSONS, NAME, "02_more.py")
    add_cells(course.path, cell("mine = 1"))
    (course.source / NAME).unlink()
    course.release(name="02_more.py")
    assert run_notebook(course.folder / "02_more.py")["mine"] == 1 and not course.path.exists()


def test_format_3_stays_as_it_is(course):
    """Learners' folders store this, so later releases must read it and compute the same hashes."""
    course.release([LOOP])
    assert json.loads((course.folder / MANIFEST_NAME).read_bytes()) == {
        "lessons": {
            "01_loops.py": {
                "app_options": {"width": "'medium'"},
                "cells": [
                    {
                        "defines": ["agent", "json"],
                        "hash": "2840280fc454b093",
                        "length": 54,
                        "name": "loop",
                        "uses": ["MODEL"],
                        "visible": True,
                    }
                ],
                "fingerprint": "246b8a56025e9b3c",
                "outside_cells": "4f53cda18c2baa0c",
            }
        },
        "version": 3,
    }
