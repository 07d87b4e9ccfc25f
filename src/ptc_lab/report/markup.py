"""HTML for both homes of a lesson, marimo and the site. All of it goes through Jinja, which escapes every value."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from pygments.lexers import get_lexer_by_name
from pygments.token import Token, is_token_subtype

from .. import assets, contents
from ..contract import GRADES
from ..contract.rule import one_line
from ..transcript.secrets import hide_keys
from .citations import GUIDE, cited

# Each word has one colour and one shape, in prose, JSON and diagrams alike. figures.css draws them.
LOOKS = {
    "reasoning": "reasoning",
    "reasoning_details": "reasoning",
    "program": "program",
    "program_output": "result",
    "function_call": "call",
    "custom_tool_call": "call",
    "function_call_output": "answer",
    "custom_tool_call_output": "answer",
    "message": "message",
    "caller": "caller",
    "caller_id": "caller",
}
_TOKENS = {Token.Comment: "c", Token.Name.Tag: "", Token.String: "s", Token.Number: "n", Token.Keyword: "k"}


@dataclass(frozen=True)
class Figure:
    """Finished HTML."""

    html: str

    def __html__(self) -> str:
        return self.html

    def _mime_(self) -> tuple[str, str]:
        """How marimo shows it."""
        html = self.html
        for lesson in contents.lessons() if ".html" in html else ():  # a link to a page becomes one to its notebook
            html = html.replace(f'href="{lesson.page}', f'href="?file={lesson.notebook.name}')
        html = re.sub(r'<a href="reference\.html[^"]*"', "<a", html).replace(
            '<a href="http', '<a target="_blank" href="http'
        )
        return "text/html", f'<div class="ptc">{html}</div>'


Panes = Mapping[str, Figure | str]
"""The named parts of one state of a figure."""


def stylesheet(*, page: bool) -> Markup:
    """Every sheet in site/. page.css is for what surrounds a lesson, which in a notebook is marimo's."""
    sheets = [each for each in sorted(assets.SITE.glob("*.css")) if page or not each.name.startswith("page")]
    return Markup("\n".join(each.read_text(encoding="utf-8") for each in sheets))


def shorten(text: object, limit: int = 2000) -> str:
    """Text cut to a limit, with no key in it."""
    short = hide_keys(str(text)[: limit + 200])
    return short if len(short) <= limit else short[: limit - 1] + "…"


def as_json(value: object, width: int = 46, indent: str = "") -> str:
    """JSON in which whatever fits on a line stays on it."""
    flat = json.dumps(value, ensure_ascii=False)
    if len(flat) + len(indent) <= width or not isinstance(value, dict | list):
        return flat
    inner = indent + "  "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + as_json(each, width, inner) for each in value) + f"\n{indent}]"
    rows = (f"{inner}{json.dumps(key)}: {as_json(each, width, inner)}" for key, each in value.items())
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


def highlight(source: str, language: str) -> list[Markup]:
    lines = [Markup()]
    for token, text in get_lexer_by_name(language).get_tokens(source):
        kind = next((name for parent, name in _TOKENS.items() if is_token_subtype(token, parent)), "")
        if language == "json" and text.strip('"') in LOOKS:
            kind = f"term {LOOKS[text.strip(chr(34))]}"
        for index, piece in enumerate(text.split("\n")):
            if index:
                lines.append(Markup())
            lines[-1] += Markup('<span class="{}">{}</span>').format(kind, piece) if kind and piece.strip() else piece
    return lines[:-1]


def inline_json(value: object, limit: int = 90, abbreviate: Callable[[str], str] = str) -> Markup:
    return _json_line(shorten(abbreviate(json.dumps(value, ensure_ascii=False)), limit))


@lru_cache(1024)  # a figure shows most values twice, and many far more often
def _json_line(text: str) -> Markup:
    return highlight(text, "json")[0]


def with_terms(text: str) -> Markup:
    """Plain text in which `backticks` mark code."""
    pieces = enumerate(text.split("`"))
    return Markup().join(term(piece) if index % 2 else piece for index, piece in pieces)


def term(word: str) -> Markup:
    if word in LOOKS:
        return Markup('<code class="term {}">{}</code>').format(LOOKS[word], word)
    return Markup("<code>{}</code>").format(word)


def grade(name: Any, source: str = "") -> Markup:
    """A badge that leads to its evidence: the first source with an address, or else the page that explains grades."""
    addresses = [address for _, address in cited(source) if address and name != "assumed"]
    link = addresses[0] if addresses else GUIDE if name == "documented" else "reference.html#grades"
    title = f"{GRADES[name]} Source: {source}." if source and name != "assumed" else GRADES[name]
    return Markup('<a href="{2}" class="grade {0}" title="{1}">{0}</a>').format(name, title, link)


TEMPLATES = Environment(
    loader=FileSystemLoader(assets.SITE),
    bytecode_cache=FileSystemBytecodeCache(),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(short=shorten, json=inline_json, terms=with_terms, term=term, grade=grade, cited=cited)
TEMPLATES.filters["lesson_title"] = contents.title_of
TEMPLATES.filters["look"] = lambda kind: LOOKS.get(kind, "other")
TEMPLATES.globals.update(stylesheet=stylesheet, str=str, one_line=one_line)


def draw(name: str, /, *args: object, **values: object) -> Figure:
    """Call a macro: "flow.panel" is `panel` in site/figures/flow.html."""
    file, macro = name.split(".")
    return Figure(str(getattr(TEMPLATES.get_template(f"figures/{file}.html").module, macro)(*args, **values)))


def code(
    source: str, language: str = "python", *, mark: Collection[int] = (), note: str = "", title: str = ""
) -> Figure:
    """Highlighted code. `mark` holds line numbers, counted from 1, and `note` labels the last of them."""
    indents = [len(line) - len(line.lstrip(" ")) for line in source.strip("\n").split("\n")]
    return draw("parts.code", list(zip(highlight(source, language), indents, strict=False)), mark, note, title)


def note(text: object) -> Figure:
    """What went wrong, in place of a figure."""
    return draw("parts.problem", shorten(text))


def pair(left: Figure, right: Figure) -> Figure:
    """Side by side, or one above the other where there is no room."""
    return draw("parts.pair", left, right)


def fold(summary: str, *content: Figure) -> Figure:
    return draw("parts.fold", summary, content)
