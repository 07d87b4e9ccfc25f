"""Run a notebook, and turn what its cells show into one page's HTML."""

import runpy
from dataclasses import dataclass
from html.parser import HTMLParser

from markupsafe import Markup

from ..contents import Lesson
from ..teach import NotebookOnly, prose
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
        output = output.on_site
    if output is None:
        return ""
    if hasattr(output, "__html__"):
        return str(output.__html__())
    if hasattr(output, "_repr_markdown_"):  # mo.md: its own HTML needs marimo's styles, so render the source again
        return prose(output._repr_markdown_()).html
    raise BuildError(f"{place}: a page cannot show a {type(output).__name__}. Use ptc_lab.teach, or NotebookOnly(...)")


def render(lesson: Lesson) -> Page:
    notebook = lesson.notebook
    try:
        outputs, _ = runpy.run_path(str(notebook))["app"].run()
        body = Markup("\n".join(_html(each, f"{notebook}, cell {n}") for n, each in enumerate(outputs, 1)))
    except BuildError:
        raise
    except Exception as error:
        raise BuildError(f"{notebook}: {type(error).__name__}: {error}") from error
    if "</h1>" not in body:
        raise BuildError(f"{notebook}: no cell shows a title. Start its first prose with '# '")
    title, _, rest = body.partition("</h1>")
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
