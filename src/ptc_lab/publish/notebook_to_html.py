"""Run a lesson's notebook, and turn its cells into the HTML of one page."""

import ast
import runpy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from markupsafe import Markup

from ..contents import Lesson
from ..report.markup import draw
from ..teach import NotebookOnly, code, prose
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
    lesson_number: int | None = None
    part: int | None = None
    """The part of the course that the page belongs to, as a key of `contents.PARTS`."""


def render_lesson(lesson: Lesson) -> SitePage:
    """Run a lesson's notebook and return its page. Raise `BuildError` if a cell fails or cannot be shown."""
    notebook = lesson.notebook
    try:
        outputs = _run_notebook(notebook)
        body = _render_cells(notebook, outputs)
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
        lesson_number=lesson.number,
        part=lesson.part,
    )


def _run_notebook(notebook: Path) -> list[object]:
    """Run every cell, and return the cells' outputs in the order of the file."""
    app = runpy.run_path(str(notebook))["app"]
    outputs, _definitions = app.run()
    return list(outputs)


def _render_cells(notebook: Path, cell_outputs: Sequence[object]) -> Markup:
    """Return the HTML of all cells: for each, its code unless that is hidden, and then its output."""
    outputs = list(cell_outputs)
    sources = visible_cell_sources(notebook)
    setup_cells = len(sources) - len(outputs)  # a setup cell comes first, and has no output
    sources = sources[setup_cells:]

    fragments = []
    for index, source in enumerate(sources):
        if source:
            editor = _editor_for(source, outputs, index + 1)
            if editor is None:
                fragments.append(draw("parts.cell", code(source)).html)
            else:
                outputs[index + 1] = editor
        fragments.append(_render_output(outputs[index], location=f"{notebook}, cell {index + 1}"))
    return Markup("\n".join(fragments))


def _editor_for(source: str, outputs: Sequence[object], index: int) -> object | None:
    """Return `outputs[index]` as a figure that shows `source` in an editor, or None if it has no editor.

    In a notebook, the reader edits one cell and the next cell shows the result. A page has no cells to edit, so an
    exercise or a playground takes over the code of the cell above it.
    """
    if index >= len(outputs):
        return None
    with_source = getattr(outputs[index], "with_source", None)
    if with_source is None:
        return None
    editor: object = with_source(source)
    return editor


def _render_output(output: object, location: str) -> str:
    """Return the HTML for one cell's output. `location` names the cell in an error."""
    if isinstance(output, NotebookOnly):
        output = output.on_site
        if callable(output):
            output = output()

    if output is None:
        return ""
    if hasattr(output, "__html__"):
        return str(output.__html__())
    if hasattr(output, "_repr_markdown_"):
        # The HTML of `mo.md(...)` needs marimo's styles, which a page lacks. So render its Markdown again.
        return prose(output._repr_markdown_()).html
    raise BuildError(
        f"{location}: a page cannot show a value of type {type(output).__name__}. "
        "Use a figure from ptc_lab.teach, or wrap the value in NotebookOnly(...)"
    )


@dataclass(frozen=True)
class _CellInFile:
    """Where a notebook's file holds one cell."""

    declaration: str
    """The expression that makes it a cell, such as `app.cell(hide_code=True)` or `app.setup`."""
    code_lines: slice
    """The cell's code, as a slice of the file's lines."""


def visible_cell_sources(notebook: Path) -> list[str | None]:
    """Return the code of each cell as marimo shows it, or None for a cell whose code is hidden."""
    text = notebook.read_text(encoding="utf-8-sig")
    lines = text.split("\n")

    sources: list[str | None] = []
    for statement in ast.parse(text).body:
        cell = _find_cell(statement, lines)
        if cell is None or not cell.declaration.startswith("app."):
            continue
        if "hide_code=True" in cell.declaration:
            sources.append(None)
        else:
            source = "\n".join(lines[cell.code_lines])
            sources.append(dedent(source).strip("\n"))
    return sources


def _find_cell(statement: ast.stmt, lines: list[str]) -> _CellInFile | None:
    """Return the cell that a top-level statement holds, or None if the statement does not have a cell's form.

    Line numbers start at 1, so a slice that starts at a line's number begins just below that line.
    """
    if isinstance(statement, ast.With):  # `with app.setup:`
        declaration = ast.unparse(statement.items[0])
        return _CellInFile(declaration, slice(statement.lineno, statement.end_lineno))

    if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return None
    if not statement.decorator_list:
        return None
    decorator = statement.decorator_list[0]
    declaration = ast.unparse(decorator)
    if not declaration.startswith("app.cell"):
        # `@app.function` and `@app.class_definition` show the whole definition.
        return _CellInFile(declaration, slice(decorator.lineno, statement.end_lineno))

    # `@app.cell` shows the function's body, without the signature and the `return` that marimo generates.
    signature_end = statement.lineno
    while not lines[signature_end - 1].rstrip().endswith(":"):
        signature_end += 1
    body_end = statement.end_lineno
    if isinstance(statement.body[-1], ast.Return):
        body_end = statement.body[-1].lineno - 1
    return _CellInFile(declaration, slice(signature_end, body_end))
