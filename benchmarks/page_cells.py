"""How long the site takes to run an edited cell: the first time, and from then on. It is part of the suite `page`."""

import ast
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Page

from ptc_lab import contents
from ptc_lab.cells import Cell, read_cells
from ptc_lab.teach.suggestions import Edit
from tests.support.notebooks import marimo_editor

from .stopwatch import QUIET_MS, TIMEOUT_MS, Stopwatch
from .timing import Row

FIRST_RUN_ROUNDS = 3
EDIT_ROUNDS = 5
VIEWPORT = {"width": 1280, "height": 900}

BUSY_ON_SITE = "[aria-busy=true]"
BUSY_IN_MARIMO = "[data-status=queued], [data-status=running]"


@dataclass(frozen=True)
class EditedCell:
    """A visible cell of a lesson, with one edit to it."""

    lesson: contents.Lesson
    index: int
    """The cell's index in the notebook."""
    cell: Cell
    edited_code: str

    @property
    def label(self) -> str:
        return f"lesson {self.lesson.number}, {self.cell.name}"


def first_runs(browser: Browser, site: Path, *, time_first_check: Callable[[], float]) -> Iterator[Row]:
    """Compare the first run of each cell with the first check of a file. Each has a new page, and must load Python."""
    check_times = []
    run_times: dict[EditedCell, list[float]] = {edited: [] for edited in find_edited_cells()}
    for _ in range(FIRST_RUN_ROUNDS):
        check_times.append(time_first_check())
        for edited, times in run_times.items():
            times.append(time_first_run(browser, site, edited))

    for edited, times in run_times.items():
        yield Row(f"first run of {edited.label} / first check of a file", min(times), min(check_times), target=2.5)


def against_marimo(browser: Browser, site: Path) -> Iterator[Row]:
    """Compare each edit on the site with the same edit in `marimo edit`, from the key press to the redrawn figures."""
    with tempfile.TemporaryDirectory() as folder, marimo_editor(Path(folder), {"OPENAI_API_KEY": ""}) as marimo_url:
        for edited in find_edited_cells():
            with browser.new_page(viewport=VIEWPORT) as page, browser.new_page(viewport=VIEWPORT) as notebook:
                page.goto((site / edited.lesson.page).as_uri())
                open_in_marimo(notebook, marimo_url, edited.lesson)
                times = time_edit(edited, page=page, notebook=notebook)
            yield Row(f"key press to figure in {edited.label} / the same in marimo edit", *times, target=2)


# The edits


def find_edited_cells() -> Iterator[EditedCell]:
    """Yield every visible cell of the course, with its first suggested edit. If it has none, it gets a comment."""
    for lesson in contents.lessons():
        cells = read_cells(lesson.notebook.read_text(encoding="utf-8"))
        for index, cell in enumerate(cells):
            if cell.is_hidden or cell.is_setup or not cell.code:
                continue
            edit = first_suggestion(cells[index + 1 :])
            if edit is None:
                edited_code = f"{cell.code}\n# An edit"
            else:
                assert edit.old in cell.code, f"{lesson.notebook.name}: the cell {cell.name} lacks {edit.old!r}"
                edited_code = cell.code.replace(edit.old, edit.new)
            yield EditedCell(lesson=lesson, index=index, cell=cell, edited_code=edited_code)


def first_suggestion(cells_below: list[Cell]) -> Edit | None:
    """Return the first edit that these cells suggest. One below the next visible cell would belong to that cell."""
    for cell in cells_below:
        if not cell.is_hidden:
            break
        for node in ast.walk(ast.parse(cell.code)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "suggest":
                return eval(ast.unparse(node.args[0]), {"Edit": Edit})
    return None


# The times


def time_first_run(browser: Browser, site: Path, edited: EditedCell) -> float:
    """Return the seconds from the first touch of a cell, which starts to load Python, to the redrawn figures."""
    with browser.new_page(viewport=VIEWPORT) as page:
        page.goto((site / edited.lesson.page).as_uri())
        stopwatch = Stopwatch(page, starts_at="focusin", busy=BUSY_ON_SITE)
        type_on_site(page, edited, edited.edited_code)
        page.keyboard.press("Control+Enter")
        seconds = stopwatch.seconds()
        assert_no_error(page, ".cell .problem", edited)
        return seconds


def time_edit(edited: EditedCell, *, page: Page, notebook: Page) -> tuple[float, float]:
    """Return the shortest time of an edit on the site, and in marimo. The two take turns."""
    site_times = []
    marimo_times = []
    for _ in range(EDIT_ROUNDS):
        # The original code runs first, so that each timed run has a change to draw.
        run_on_site(page, edited, edited.cell.code)
        site_times.append(run_on_site(page, edited, edited.edited_code))
        run_in_marimo(notebook, edited, edited.cell.code)
        marimo_times.append(run_in_marimo(notebook, edited, edited.edited_code))
    return min(site_times), min(marimo_times)


def time_ctrl_enter(page: Page, *, busy: str, outputs: str | None = None) -> float:
    """Press Ctrl+Enter, and return the seconds from the press of Enter until the page has drawn the result."""
    page.keyboard.down("Control")
    stopwatch = Stopwatch(page, starts_at="keydown", busy=busy, outputs=outputs)
    page.keyboard.press("Enter")
    page.keyboard.up("Control")
    return stopwatch.seconds()


def assert_no_error(page: Page, selector: str, edited: EditedCell) -> None:
    """Fail if a cell shows an error. Such a run draws no figure, so its time would mean nothing."""
    errors = page.locator(selector).all_inner_texts()
    assert not errors, f"{edited.label}: {errors}"


# The site


def type_on_site(page: Page, edited: EditedCell, code: str) -> None:
    page.fill(f"""[data-cell*='"index": {edited.index},'] textarea""", code)


def run_on_site(page: Page, edited: EditedCell, code: str) -> float:
    """Put code in the cell and run it. Return the seconds from the key press."""
    type_on_site(page, edited, code)
    seconds = time_ctrl_enter(page, busy=BUSY_ON_SITE)
    assert_no_error(page, ".cell .problem", edited)
    return seconds


# marimo


def open_in_marimo(page: Page, marimo_url: str, lesson: contents.Lesson) -> None:
    """Open a lesson's notebook, and wait until its cells have run."""
    page.set_default_timeout(TIMEOUT_MS)
    page.route(lambda url: not url.startswith(marimo_url), lambda route: route.abort())
    page.goto(f"{marimo_url}/?file={lesson.notebook.name}")
    page.wait_for_selector(".ptc h1")
    page.wait_for_function("(busy) => !document.querySelector(busy)", arg=BUSY_IN_MARIMO)


def run_in_marimo(page: Page, edited: EditedCell, code: str) -> float:
    """Put code in the cell and run it. Return the seconds from the key press."""
    cell = page.locator(".marimo-cell").nth(edited.index)
    cell.scroll_into_view_if_needed()  # marimo makes a cell's editor only when it comes into view
    cell.locator(".cm-content").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(code)
    # marimo has work to do after an edit. A reader would not press the keys before it is done.
    page.wait_for_timeout(QUIET_MS)
    # After a very short run, marimo may show the new output and never show that it was busy.
    seconds = time_ctrl_enter(page, busy=BUSY_IN_MARIMO, outputs=".output-area")
    assert_no_error(page, ".marimo-cell.has-error", edited)
    return seconds
