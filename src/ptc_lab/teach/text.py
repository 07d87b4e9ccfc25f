"""A lesson's words: prose, the question before a figure, and the thing to remember."""

import html
import re
from dataclasses import dataclass
from inspect import cleandoc

import markdown

from ..contract import GRADES, RULES
from ..report.markup import Figure, code, draw, grade, term


def prose(source: str) -> Figure:
    """Markdown, by the lesson's author. `[[recorded]]` is a grade, and `[[rule-id]]` that rule's grade."""
    page = markdown.markdown(cleandoc(source), extensions=["fenced_code", "tables", "toc", "smarty"])
    page = re.sub(r"\[\[([a-z-]+)\]\]", lambda m: grade(m[1] if m[1] in GRADES else RULES[m[1]].grade), page)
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
