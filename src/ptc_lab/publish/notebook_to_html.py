"""Run a lesson's notebook, and turn its cells into the HTML of one page."""

import re
import runpy
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from ..cells import UNNAMED, Cell, dependents, read_cells
from ..contents import Lesson
from ..page.outputs import UnsupportedOutputError, output_html
from ..report.highlighting import highlight
from ..report.markup import draw
from .errors import BuildError


@dataclass(frozen=True)
class SitePage:
    """The content of one page. The template site/page.html adds the header, the navigation and the footer."""

    file_name: str
    title: str
    summary: str
    """The first paragraph after the title, as plain text. The table of contents and link previews show it."""
    body: Markup
    notebook_name: str = ""
    """The file name of the lesson's notebook. It is empty for the reference page, which has no notebook."""
    notebook_text: str = ""
    """The notebook's file. The page loads it when the reader first runs a cell."""
    lesson_number: int | None = None
    part: int | None = None
    """The part of the course that the page belongs to, as a key of `contents.PART_TITLES`."""

    @property
    def has_cells(self) -> bool:
        """Whether the page has code that the reader can edit. site/figures/cells.html draws that."""
        return "data-cell=" in self.body

    @property
    def has_file_form(self) -> bool:
        """Whether the page takes a file from the reader. site/figures/user_input.html draws that form."""
        return 'class="own"' in self.body

    @property
    def exercises(self) -> list[str]:
        """The names of the page's exercises, which the table of contents ticks off."""
        names = re.findall(r'data-exercise="([\w-]+)"', self.body)
        if 'class="quiz"' in self.body:
            names.append("quiz")
        return list(dict.fromkeys(names))


def render_lesson(lesson: Lesson) -> SitePage:
    """Run a lesson's notebook and return its page. Raise `BuildError` if a cell fails or cannot be shown."""
    notebook = lesson.notebook
    try:
        notebook_text = notebook.read_text(encoding="utf-8-sig")
        body = _render_cells(notebook, read_cells(notebook_text), _run_notebook(notebook))
    except BuildError:
        raise
    except Exception as error:
        raise BuildError(f"{notebook}: {type(error).__name__}: {error}") from error

    if "</h1>" not in body:
        raise BuildError(f"{notebook}: no cell shows a title. Start the notebook's first text with '# Your title'")
    from_title_on = body[body.index("<h1") :]
    title, _, after_title = from_title_on.partition("</h1>")
    first_paragraph, _, _ = after_title.partition("</p>")
    return SitePage(
        file_name=lesson.page,
        title=title.striptags(),
        summary=first_paragraph.striptags(),
        body=body,
        notebook_name=notebook.name,
        notebook_text=notebook_text,
        lesson_number=lesson.number,
        part=lesson.part,
    )


def _run_notebook(notebook: Path) -> list[object]:
    """Run every cell, and return the cells' outputs in the order of the file."""
    app = runpy.run_path(str(notebook))["app"]
    outputs, _definitions = app.run()
    return list(outputs)


def _render_cells(notebook: Path, cells: list[Cell], outputs: list[object]) -> Markup:
    """Return the HTML of all cells: for each, an editor unless its code is hidden, and then its output."""
    if cells and cells[0].is_setup:
        outputs = [None, *outputs]  # marimo gives no output for a setup cell
    redraws = {index: [index, *dependents(cells, index)] for index, cell in enumerate(cells) if _is_editable(cell)}
    replaceable = {index for indexes in redraws.values() for index in indexes}

    fragments = []
    for index, (cell, output) in enumerate(zip(cells, outputs, strict=True)):
        if _is_editable(cell):
            name = f"{index + 1}" if cell.name == UNNAMED else cell.name
            settings = {"name": name, "index": index, "redraws": redraws[index]}
            fragments.append(draw("cells.editor", cell.code, highlight(cell.code, "python"), settings).html)
        try:
            html = output_html(output)
        except UnsupportedOutputError as error:
            raise BuildError(f"{notebook}, cell {index + 1}: {error}") from None
        if index in replaceable:
            html = draw("cells.replaceable_output", index, html).html
        fragments.append(html)
    return Markup("\n".join(fragments))


def _is_editable(cell: Cell) -> bool:
    return bool(cell.code) and not cell.is_hidden and not cell.is_setup
