"""The building blocks of every HTML figure, in the marimo notebooks, on the site and in the reports.

A figure is drawn by a Jinja macro in `site/figures/`. Jinja escapes every value, so a user's text never becomes HTML.
"""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from .. import assets, contents
from ..contract import GRADES
from ..transcript.secrets import hide_keys
from .citations import GUIDE_URL, parse_citations
from .highlighting import TERM_CLASSES, highlight, with_break_points
from .minify import minify_css

_GRADES_URL = "reference.html#grades"
_ROOM_FOR_A_KEY = 200


@dataclass(frozen=True)
class Figure:
    """A piece of finished HTML. Jinja inserts it without escaping, and marimo displays it."""

    html: str
    """The HTML. Any text of the user's in it has been escaped."""

    def __html__(self) -> str:
        return self.html

    def _mime_(self) -> tuple[str, str]:
        """Return the MIME type and the content that marimo displays."""
        return "text/html", f'<div class="ptc">{_with_notebook_links(self.html)}</div>'


Panes = Mapping[str, Figure | str]
"""The parts of an interactive figure in one of its states, by name. A string is text, in which backticks mark code."""


def _with_notebook_links(html: str) -> str:
    """Return the HTML with its links changed so that they work in marimo, where the site's pages do not exist."""
    if ".html" in html:  # listing the lessons reads every notebook, so do it only if there may be a link to one
        for lesson in contents.lessons():
            html = html.replace(f'href="{lesson.page}', f'href="?file={lesson.notebook.name}')
    html = re.sub(r'<a href="reference\.html[^"]*"', "<a", html)  # the reference page has no notebook
    return html.replace('<a href="http', '<a target="_blank" href="http')


# Text


def shorten(text: object, limit: int = 2000) -> str:
    """Return the text with its API keys hidden, and cut to `limit` characters."""
    # Search a little past the limit, so that a key which lies across it is still recognised.
    safe_text = hide_keys(str(text)[: limit + _ROOM_FOR_A_KEY])
    if len(safe_text) <= limit:
        return safe_text
    return safe_text[: limit - 1] + "…"


def with_terms(text: str) -> Markup:
    """Return plain text as HTML, with each part in `backticks` set as code.

    This is for PTC Lab's own texts. A user's text has to be shown as it is, backticks included.
    """
    html = Markup()
    for index, part in enumerate(text.split("`")):
        is_code = index % 2 == 1
        if is_code:
            html += term(part)
        else:
            html += part
    return html


def term(word: str) -> Markup:
    """Return a word set as code. A PTC term, such as `caller`, also gets its colour and shape."""
    if word in TERM_CLASSES:
        return Markup('<code class="term {}">{}</code>').format(TERM_CLASSES[word], word)
    return Markup("<code>{}</code>").format(word)


def _item_class(item_type: str) -> str:
    """Return the CSS class that gives an item of this type its colour and shape."""
    return TERM_CLASSES.get(item_type, "other")


def grade_badge(name: Any, source: str = "") -> Markup:
    """Return the badge for a grade, such as "recorded". It links to the evidence that `source` cites."""
    if name == "assumed":
        source = ""  # an assumption has no evidence to show
    tooltip = GRADES[name]
    if source:
        tooltip += f" Source: {source}."
    badge = Markup('<a href="{url}" class="grade {name}" title="{tooltip}">{name}</a>')
    return badge.format(url=_evidence_url(name, source), name=name, tooltip=tooltip)


def _evidence_url(grade_name: str, source: str) -> str:
    """Return the URL of the first source that has one. If none has, return a page that explains the grade."""
    for citation in parse_citations(source):
        if citation.url:
            return citation.url
    if grade_name == "documented":
        return GUIDE_URL
    return _GRADES_URL


# JSON


def format_json(value: object, width: int = 46, indent: str = "") -> str:
    """Return a value as indented JSON. A list or an object that fits in `width` characters stays on one line."""
    one_line = json.dumps(value, ensure_ascii=False)
    if len(indent) + len(one_line) <= width or not isinstance(value, dict | list):
        return one_line

    inner_indent = indent + "  "
    lines = []
    if isinstance(value, list):
        opening, closing = "[]"
        for element in value:
            lines.append(inner_indent + format_json(element, width, inner_indent))
    else:
        opening, closing = "{}"
        for key, member in value.items():
            lines.append(f"{inner_indent}{json.dumps(key)}: {format_json(member, width, inner_indent)}")
    body = ",\n".join(lines)
    return f"{opening}\n{body}\n{indent}{closing}"


def inline_json(value: object, limit: int = 90, abbreviate: Callable[[str], str] = str) -> Markup:
    """Return a value as one line of highlighted JSON, cut to `limit` characters. `abbreviate` may shorten its ids."""
    text = abbreviate(json.dumps(value, ensure_ascii=False))
    return _highlight_json_line(shorten(text, limit))


@lru_cache(maxsize=1024)  # highlighting is slow, and a figure shows the same values many times
def _highlight_json_line(text: str) -> Markup:
    return with_break_points(highlight(text, "json")[0], text)


# Templates


def stylesheet(*, page: bool) -> Markup:
    """Return all the CSS in `site/` as one text, without its comments.

    `page` adds the files page*.css, which style what surrounds a lesson. In a notebook, marimo does that job.
    """
    sheets = []
    for path in sorted(assets.SITE.glob("*.css")):
        if page or not path.name.startswith("page"):
            sheets.append(path.read_text(encoding="utf-8"))
    return Markup("".join(map(minify_css, sheets)))


TEMPLATES = Environment(
    loader=FileSystemLoader(assets.SITE),
    bytecode_cache=FileSystemBytecodeCache(),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    cited=parse_citations,
    grade=grade_badge,
    json=inline_json,
    lesson_title=contents.title_of,
    look=_item_class,
    short=shorten,
    term=term,
    terms=with_terms,
)
TEMPLATES.globals.update(stylesheet=stylesheet)


def draw(name: str, /, *args: object, **values: object) -> Figure:
    """Call a macro with these arguments, and return its HTML. "parts.fold" is `fold` in site/figures/parts.html."""
    template_name, macro_name = name.split(".")
    template = TEMPLATES.get_template(f"figures/{template_name}.html")
    macro = getattr(template.module, macro_name)
    return Figure(str(macro(*args, **values)))


# Small figures


class _CodeLine(NamedTuple):
    html: Markup
    indent: int
    """How many spaces the line starts with. If it has to wrap, it goes on below its first word."""


def code(
    source: str, language: str = "python", *, marked_lines: Collection[int] = (), note: str = "", title: str = ""
) -> Figure:
    """Return a block of highlighted code.

    `marked_lines` are the numbers of the lines to emphasise, counted from 1. `note` labels the last of those lines.
    """
    source_lines = source.strip("\n").split("\n")  # Pygments strips the same newlines
    lines = []
    for html, text in zip(highlight(source, language), source_lines, strict=False):
        indent = len(text) - len(text.lstrip(" "))
        lines.append(_CodeLine(with_break_points(html, text), indent))
    return draw("parts.code", lines=lines, marked=marked_lines, note=note, title=title)


def note(text: object) -> Figure:
    """Return an error message, to show in place of a figure that could not be drawn."""
    return draw("parts.problem", shorten(text))


def pair(left: Figure, right: Figure) -> Figure:
    """Return two figures side by side. On a narrow screen, one goes above the other."""
    return draw("parts.pair", left, right)


def fold(summary: str, *content: Figure) -> Figure:
    """Return figures that are hidden until the reader clicks on `summary`."""
    return draw("parts.fold", summary, content)
