"""Colour source code as HTML. The CSS classes are defined in site/figures.css."""

import re

from markupsafe import Markup
from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType, is_token_subtype

TERM_CLASSES = {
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
"""The CSS class of each PTC term. It gives the term the same colour and shape in prose, JSON and diagrams."""

_TOKEN_CLASSES = {
    Token.Comment: "c",
    Token.String: "s",
    Token.Number: "n",
    Token.Keyword: "k",
}

_LONG_RUN_WITHOUT_SPACES = re.compile(r"\S{24}")
# A tag is matched only so that the punctuation inside it is skipped. "&" starts an escaped quotation mark.
_TAG_OR_BREAK_POINT = re.compile(r"<[^>]*>|(?P<punctuation>[.,:=(\[{])(?=[A-Za-z_<&\\])")


def highlight(source: str, language: str) -> list[Markup]:
    """Return each line of the source as HTML. `language` is a name that Pygments knows."""
    lines = [Markup()]
    for token_type, text in get_lexer_by_name(language).get_tokens(source):
        css_class = _css_class(token_type, text, language)
        # A token, such as a docstring, may cover several lines. Each line gets a span of its own.
        first, *rest = text.split("\n")
        lines[-1] += _span(first, css_class)
        for line in rest:
            lines.append(_span(line, css_class))
    return lines[:-1]  # Pygments ends every source with a newline


def with_break_points(line: Markup, text: str) -> Markup:
    """Let a highlighted line wrap after punctuation, as in `client.responses.create(`. `text` is its source.

    On a phone, a long run without spaces does not fit, and would otherwise wrap in the middle of a name.
    """
    if not _LONG_RUN_WITHOUT_SPACES.search(text):
        return line
    return Markup(_TAG_OR_BREAK_POINT.sub(_add_break_point, str(line)))


def _add_break_point(match: re.Match[str]) -> str:
    if match["punctuation"]:
        return f"{match[0]}<wbr>"
    return match[0]


def _css_class(token_type: _TokenType, text: str, language: str) -> str:
    """Return the CSS class of a token, or an empty string if it is not coloured."""
    word = text.strip('"')
    if language == "json" and word in TERM_CLASSES:
        return f"term {TERM_CLASSES[word]}"
    for parent_type, css_class in _TOKEN_CLASSES.items():
        if is_token_subtype(token_type, parent_type):
            return css_class
    return ""


def _span(text: str, css_class: str) -> Markup:
    if css_class and text.strip():
        return Markup('<span class="{}">{}</span>').format(css_class, text)
    return Markup.escape(text)
