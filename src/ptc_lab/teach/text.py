"""The text of a lesson: its prose, the question that comes before a figure, and the closing line to remember."""

import html
import re
from dataclasses import dataclass
from inspect import cleandoc
from xml.etree.ElementTree import Element

import markdown
from markdown.extensions.fenced_code import FencedCodeExtension
from markdown.extensions.smarty import SmartyExtension
from markdown.extensions.tables import TableExtension
from markdown.extensions.toc import TocExtension
from markdown.treeprocessors import Treeprocessor

from ..checker.findings import UNGRADED_RULES
from ..contract import RULES
from ..report.markup import Figure, code, draw, grade_badge, term

# These patterns are applied to the HTML that Markdown produces.
_GRADE_MARK = re.compile(r"\[\[(?P<name>[a-z-]+)\s*(?P<source>.*?)\]\]", re.DOTALL)
_INLINE_CODE_WORD = re.compile(r"<code>(?P<word>\w+)</code>")
_CODE_BLOCK = re.compile(r'<pre><code(?: class="language-(?P<language>\w+)")?>(?P<source>.*?)</code></pre>', re.DOTALL)


def prose(source: str) -> Figure:
    """Render Markdown, with grade badges, coloured item types and highlighted code blocks.

    `[[recorded vercel/ai at ed857f50]]` becomes a grade that links to its source, and `[[rule-id]]` becomes the grade
    of that rule. HTML in the text is not escaped, so pass only what the lesson's author wrote.
    """
    extensions = [FencedCodeExtension(), TableExtension(), TocExtension(), SmartyExtension()]
    converter = markdown.Markdown(extensions=extensions)
    converter.treeprocessors.register(_ColumnLabels(converter), "column_labels", priority=1)  # a low one runs late
    body = converter.convert(cleandoc(source))
    body = _GRADE_MARK.sub(_render_grade, body)
    body = _INLINE_CODE_WORD.sub(_render_term, body)
    body = _CODE_BLOCK.sub(_render_code_block, body)
    return Figure(f'<div class="text">{body}</div>')


class _ColumnLabels(Treeprocessor):
    """Gives each cell of a table the heading of its column. On a phone, a wide table shows that beside the cell."""

    def run(self, root: Element) -> None:
        for table in root.iter("table"):
            headings = ["".join(heading.itertext()) for heading in table.iter("th")]
            for row in table.iter("tr"):
                for cell, heading in zip(row.iter("td"), headings, strict=False):
                    cell.set("data-label", html.unescape(heading))


def _render_grade(match: re.Match[str]) -> str:
    rule = RULES.get(match["name"])
    if rule is not None and rule.id in UNGRADED_RULES:
        return ""  # the passage is about this rule, but makes no claim about the real API
    if rule is not None:
        return grade_badge(rule.grade, rule.source)

    # Markdown has curled the apostrophes of the source's name, and the name may span two lines.
    source = html.unescape(match["source"]).replace("’", "'")
    source = " ".join(source.split())
    return grade_badge(match["name"], source)


def _render_term(match: re.Match[str]) -> str:
    return term(match["word"])


def _render_code_block(match: re.Match[str]) -> str:
    source = html.unescape(match["source"])
    language = match["language"] or "text"
    return code(source, language).html


@dataclass(frozen=True)
class Guess:
    """One of the answers that the reader can pick in a prediction."""

    text: str
    """The answer as the reader sees it. Backticks mark code."""
    right: bool
    """Compute this by running the library, so that the lesson cannot go out of date unnoticed."""
    why: str = ""
    """The explanation that appears once the reader has picked."""


def predict(name: str, question: str, guesses: list[Guess], *, several: bool = False) -> Figure:
    """Draw a question that the reader answers before seeing the result. `name` must be unique in the lesson.

    Exactly one guess must be right, unless `several` is true. The figure is plain HTML and CSS, so it works in a
    notebook and on a page without JavaScript.
    """
    right_count = sum(guess.right for guess in guesses)
    if not several and right_count != 1:
        raise ValueError(
            f"the prediction {name!r} has {right_count} right answers; the lesson no longer matches the library"
        )
    return draw("parts.predict", name, question, guesses, several)


def remember(text: str) -> Figure:
    """Draw the closing line of a lesson: the one thing to remember from it."""
    return draw("parts.remember", text)
