"""Run a notebook, and turn what its cells show into one page's HTML."""

import ast
import runpy
from collections.abc import Sequence
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from textwrap import dedent

from markupsafe import Markup

from ..contents import Lesson
from ..report.markup import draw
from ..teach import NotebookOnly, code, prose
from ..wire.errors import PTCError


class BuildError(PTCError):
    """The site could not be built. Whatever was there before is untouched."""


@dataclass(frozen=True)
class Page:
    file: str
    title: str
    lede: str
    body: Markup
    notebook: str = ""
    number: int | None = None
    part: int | None = None


def _html(output: object, place: str) -> str:
    if isinstance(output, NotebookOnly):
        output = output.on_site() if callable(output.on_site) else output.on_site
    if output is None:
        return ""
    if hasattr(output, "__html__"):
        return str(output.__html__())
    if hasattr(output, "_repr_markdown_"):  # mo.md: its own HTML needs marimo's styles, so render the source again
        return prose(output._repr_markdown_()).html
    raise BuildError(f"{place}: a page cannot show a {type(output).__name__}. Use ptc_lab.teach, or NotebookOnly(...)")


def visible_sources(notebook: Path) -> list[str | None]:
    """For each cell in the file: its code as marimo shows it, or None if that is hidden."""
    text = notebook.read_text(encoding="utf-8-sig")
    lines, sources = text.split("\n"), list[str | None]()
    for node in ast.parse(text).body:
        if isinstance(node, ast.With):  # the setup cell
            mark, first, last = ast.unparse(node.items[0]), node.lineno, node.end_lineno
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and node.decorator_list:
            mark, first, last = ast.unparse(node.decorator_list[0]), node.decorator_list[0].lineno, node.end_lineno
            if mark.startswith("app.cell"):  # the code is the function's body, less the return that marimo adds
                first = next(n for n in range(node.lineno, len(lines)) if lines[n - 1].rstrip().endswith(":"))
                last = node.body[-1].lineno - 1 if isinstance(node.body[-1], ast.Return) else last
        else:
            continue
        if mark.startswith("app."):
            sources.append(None if "hide_code=True" in mark else dedent("\n".join(lines[first:last])).strip("\n"))
    return sources


def _body(notebook: Path, outputs: Sequence[object]) -> Markup:
    sources = visible_sources(notebook)
    sources = sources[len(sources) - len(outputs) :]  # a setup cell has no output
    parts, outputs = [], list(outputs)
    for number, source in enumerate(sources, 1):
        below = outputs[number] if number < len(outputs) else None
        if source and (editor := getattr(below, "with_source", None)):  # the next figure shows this code itself
            outputs[number] = editor(source)
        elif source:
            parts.append(draw("parts.cell", code(source)).html)
        parts.append(_html(outputs[number - 1], f"{notebook}, cell {number}"))
    return Markup("\n".join(parts))


def render(lesson: Lesson) -> Page:
    notebook = lesson.notebook
    try:
        body = _body(notebook, runpy.run_path(str(notebook))["app"].run()[0])
    except BuildError:
        raise
    except Exception as error:
        raise BuildError(f"{notebook}: {type(error).__name__}: {error}") from error
    if "</h1>" not in body:
        raise BuildError(f"{notebook}: no cell shows a title. Start its first prose with '# '")
    title, _, rest = body[body.index("<h1") :].partition("</h1>")
    lede = rest.partition("</p>")[0].striptags()
    return Page(lesson.page, title.striptags(), lede, body, notebook.name, lesson.number, lesson.part)


class Audit(HTMLParser):
    """Refuses a page that would not work from a folder with no network."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.ids: set[str] = set()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {key: value or "" for key, value in attrs}
        if tag.startswith("marimo-"):
            raise BuildError(f"{self.name}: <{tag}> needs marimo's JavaScript. Wrap it in NotebookOnly(...)")
        if "id" in values:
            if values["id"] in self.ids:
                raise BuildError(f"{self.name}: two elements have the id {values['id']!r}")
            self.ids.add(values["id"])
        for key in ("src", "srcset", "data", "poster", "style", *(() if tag == "a" else ("href",))):
            if "//" in values.get(key, "") and not values[key].startswith("data:"):
                raise BuildError(f"{self.name}: <{tag}> loads {values[key]} from outside the site")
