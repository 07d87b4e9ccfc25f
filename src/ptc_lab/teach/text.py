"""A lesson's words: prose, the question before a figure, and the thing to remember."""

import html
import re
from dataclasses import dataclass
from inspect import cleandoc

import markdown
from markdown.extensions.fenced_code import FencedCodeExtension
from markdown.extensions.smarty import SmartyExtension
from markdown.extensions.tables import TableExtension
from markdown.extensions.toc import TocExtension

from ..contract import RULES
from ..report.markup import Figure, code, draw, grade, term


def _badge(found: re.Match[str]) -> str:
    if rule := RULES.get(found[1]):
        return grade(rule.grade, rule.source)
    return grade(found[1], " ".join(html.unescape(found[2]).replace("’", "'").split()))


def prose(source: str) -> Figure:
    """Markdown, by the lesson's author. `[[recorded vercel/ai at ed857f50]]` is a grade with its source, and
    `[[rule-id]]` that rule's grade."""
    page = markdown.markdown(
        cleandoc(source), extensions=[FencedCodeExtension(), TableExtension(), TocExtension(), SmartyExtension()]
    )
    page = re.sub(r"\[\[([a-z-]+)\s*(.*?)\]\]", _badge, page, flags=re.DOTALL)
    page = re.sub(r"<code>(\w+)</code>", lambda m: term(m[1]), page)
    fenced = r'<pre><code(?: class="language-(\w+)")?>(.*?)</code></pre>'
    page = re.sub(fenced, lambda m: code(html.unescape(m[2]), m[1] or "text").html, page, flags=re.DOTALL)
    return Figure(f'<div class="text">{page}</div>')


@dataclass(frozen=True)
class Guess:
    """An answer that the reader may pick. Compute `right` by running the library."""

    text: str
    right: bool
    why: str = ""


def predict(name: str, question: str, guesses: list[Guess], *, several: bool = False) -> Figure:
    """Ask before showing. It is plain HTML and CSS, so it works in marimo and with JavaScript off."""
    rights = sum(guess.right for guess in guesses)
    if not several and rights != 1:
        raise ValueError(
            f"the prediction {name!r} has {rights} right answers; the lesson no longer matches the library"
        )
    return draw("parts.predict", name, question, guesses, several)


def remember(text: str) -> Figure:
    return draw("parts.remember", text)
