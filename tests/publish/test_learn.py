"""`ptc-lab learn`: what it does to a folder from any release, and where it opens."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from marimo._ast.app import InternalApp
from marimo._ast.load import load_app
from playwright.sync_api import expect
from support.notebooks import marimo_home
from support.paths import DATA
from support.processes import kill_with_children

from ptc_lab import assets, contents
from ptc_lab.publish import learn
from ptc_lab.publish.fingerprint import fingerprint

NAME, BESIDE = "02_the_request.py", "02_the_request.new.py"
NOTEBOOK = "import marimo\napp = marimo.App()\n@app.cell\ndef _():\n    import marimo as mo\n    {}\n    return\n"


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.py")}


def edit(path, line="# mine\n"):
    path.write_bytes(path.read_bytes() + line.encode())
    return path.read_bytes()


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(DATA / "lessons-0.1.0.zip", tmp_path / "mine")
    return tmp_path / "mine"


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A later release, in which every lesson differs from 0.1.0's. Editing a file in it makes another."""
    folder, lessons = shutil.copytree(assets.LESSONS, tmp_path / "course"), contents.lessons
    for path in folder.glob("*.py"):
        edit(path, "# later\n")
    monkeypatch.setattr(contents, "lessons", lambda: lessons(folder))
    return folder


def as_marimo_saves(path):
    path.write_text(InternalApp(load_app(path)).to_py().replace("0.26.1", "0.99.0"), encoding="utf-8")


def with_crlf(path):
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))


@pytest.mark.parametrize("rewrite", [Path.touch, with_crlf, as_marimo_saves])
def test_untouched_lessons_from_0_1_0_are_replaced(old, course, rewrite):
    for path in old.glob("*.py"):
        rewrite(path)
    done = learn.copy_lessons(old)
    assert files(old) == files(course)
    assert {"Removed 08_quiz.py: it is now 05b_quiz.py.", f"Updated {NAME}, which you had not edited."} <= set(done)
    assert learn.copy_lessons(old) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return 1", "return 2"),
        ("def _():", "def _():  # why"),
        ("def _():", "def _():\n    # why"),
        ("  return\n", "  return  # why\n"),
    ],
)
def test_a_comment_or_a_functions_return_is_an_edit(tmp_path, before, after):
    source = NOTEBOOK.format("pass") + "@app.function\ndef f():\n    return 1\n"
    (tmp_path / "a.py").write_text(source)
    (tmp_path / "b.py").write_text(source.replace(before, after))
    assert fingerprint(tmp_path / "a.py") != fingerprint(tmp_path / "b.py")


@pytest.mark.parametrize("mine", [b"# mine", b"", b"def (", b"\xff\x00"])
def test_an_edited_lesson_is_kept_with_the_new_one_beside_it(old, course, cli, mine):
    (old / NAME).write_bytes(mine)
    assert f"Kept your {NAME}, and put the new lesson beside it as {BESIDE}." in cli("learn", old, "--no-open").output
    expected = files(course) | {NAME: mine, BESIDE: files(course)[NAME]}
    assert files(old) == expected
    assert learn.copy_lessons(old) == [f"Kept your {NAME}. The new lesson is {BESIDE}."]
    assert files(old) == expected


def test_an_edited_quiz_takes_the_quizs_new_name(old, course):
    mine = edit(old / "08_quiz.py")
    learn.copy_lessons(old)
    assert files(old) == files(course) | {"05b_quiz.py": mine, "05b_quiz.new.py": files(course)["05b_quiz.py"]}


def test_an_edit_of_the_latest_lesson_needs_nothing_beside_it(tmp_path):
    learn.copy_lessons(tmp_path)
    mine = edit(tmp_path / NAME)
    (tmp_path / "00_start.py").unlink()
    assert learn.copy_lessons(tmp_path) == ["Copied 00_start.py.", f"Kept your {NAME}."]
    assert files(tmp_path) == files(assets.LESSONS) | {NAME: mine}


def test_later_releases_replace_only_what_is_untouched(old, course):
    mine = edit(old / NAME)
    learn.copy_lessons(old)
    edit(course / "00_start.py"), edit(course / NAME, "# third\n"), (course / "01_what_ptc_is.py").unlink()
    learn.copy_lessons(old)
    assert files(old) == files(course) | {NAME: mine, BESIDE: files(course)[NAME]}

    mine_too = edit(old / BESIDE)
    edit(course / NAME, "# fourth\n")
    assert "move one away" in learn.copy_lessons(old)[0]
    assert files(old) == files(course) | {NAME: mine, BESIDE: mine_too}
    (old / BESIDE).replace(old / NAME)
    learn.copy_lessons(old)
    assert files(old) == files(course) | {NAME: mine_too, BESIDE: files(course)[NAME]}
    (old / NAME).unlink()
    learn.copy_lessons(old)
    assert files(old) == files(course)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"version": 1, "lessons": {"a": []}}', "damaged"),
        ('{"version": 2}', "later"),
    ],
)
def test_a_record_that_cannot_be_read_changes_nothing(old, cli, record, cause):
    before = files(old)
    (old / learn.RECORD).write_text(record)
    result = cli("learn", old, "--no-open")
    assert (result.exit_code, cause in result.output, files(old)) == (2, True, before)


def test_the_record_has_a_version(tmp_path):
    learn.copy_lessons(tmp_path)
    record = json.loads((tmp_path / learn.RECORD).read_text())
    assert (record["version"], record["lessons"].keys()) == (1, files(tmp_path).keys())


def test_the_site_shows_an_edit_or_else_says_that_it_used_the_new_lesson(cli, tmp_path):
    cells = {
        "00_start": "mo.md('# Mine')",
        "01_a": "1 / 0",
        "00_start.new": "mo.md('# New')",
        "01_a.new": "mo.md('# New')",
    }
    for name, cell in cells.items():
        (tmp_path / f"{name}.py").write_text(NOTEBOOK.format(cell))
    assert "Using 01_a.new.py instead" in cli("site", "--lessons", tmp_path, "--out", tmp_path / "out").output
    assert "<title>Mine" in (tmp_path / "out" / "index.html").read_text(encoding="utf-8")
    assert "<title>New" in (tmp_path / "out" / "a.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("site")  # it fills the download cache, so this build does not race with another worker's
def test_an_upgraded_folder_builds(old, cli, tmp_path):
    edit(old / "04_the_dropped_item.py"), edit(old / "08_quiz.py")
    cli("learn", old, "--no-open")
    result = cli("site", "--lessons", old, "--out", tmp_path / "out")
    assert result.exit_code == 0 and "quiz.new.py" not in result.output


def test_it_opens_on_the_start_notebook_and_the_others_are_a_link_away(browser, tmp_path):
    script = "import webbrowser, ptc_lab.cli; webbrowser.open = lambda url: print('OPEN', url); ptc_lab.cli.main()"
    command = [sys.executable, "-u", "-c", script, "learn", tmp_path / "my lessons"]
    with subprocess.Popen(
        command, env=os.environ | marimo_home(tmp_path), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            url = next(line for line in process.stdout if line.startswith("OPEN")).split()[1]
            with browser.new_context() as context:
                context.route(lambda each: not each.startswith(url.partition("?")[0]), lambda route: route.abort())
                page = context.new_page()
                page.goto(url)
                expect(page.locator(".ptc h1")).to_be_visible(timeout=60_000)
                assert "file=00_start.py" in page.url
                page.goto(f"{url.partition('?')[0]}?file=05b_quiz.py")
                expect(page.locator(".ptc h1")).to_have_text("Quiz", timeout=60_000)
        finally:
            kill_with_children(process)
