"""Show the lines of each parser that run for an item.

The lines are read from the parsers' real source, so the figure cannot differ from the code. A line is found by a
snippet of its text. If you edit such a line in `today.py`, `wire/responses.py` or `wire/items.py`, update its snippet.
"""

import inspect
from collections.abc import Callable
from functools import cache
from textwrap import dedent

from .. import today
from ..wire import responses
from ..wire.items import Call, Item
from ..wire.json_values import Json
from .markup import Figure, code, pair

_EXCERPT_LINES = 4

# In `today.parse_output`: the line that handles each type of item, and the one that drops every other type.
_TODAY_HANDLES = {"message": "texts +=", "reasoning": "last one wins", "function_call": "calls.append"}
_TODAY_DROPS = "continue"
# In `responses.parse_output`: the lines that run for every item.
_FIXED_HANDLES = ("KNOWN_TYPES.get", "model.validated")
# In `Call.result`.
_TESTS_FOR_CALLER = "self.caller is"
_COPIES_CALLER = 'fields["caller"]'


def parsing_excerpts(item: Json | None) -> Figure:
    """Return an excerpt of each parser, with the lines that run for the item marked. For None, no line is marked."""
    if item is None:
        return pair(
            _excerpt(today.parse_output, "today.parse_output"),
            _excerpt(responses.parse_output, "parse_output", _FIXED_HANDLES, marked=False),
        )
    todays_snippet = _TODAY_HANDLES.get(item["type"], _TODAY_DROPS)
    model = responses.KNOWN_TYPES.get(item["type"], Item)
    return pair(
        _excerpt(today.parse_output, "today.parse_output", (todays_snippet,)),
        _excerpt(responses.parse_output, f"parse_output, where model is {model.__name__}", _FIXED_HANDLES),
    )


def tool_output_excerpts(tool_output: Json) -> Figure:
    """Return the lines that build a tool output, for each parser.

    Both run `call.result`. The difference is that a call from OpenHands' parser never has a `caller` to copy.
    """
    without_caller = _excerpt(Call.result, "call.result, on a call with no caller", (_TESTS_FOR_CALLER,))
    if not tool_output.get("caller"):
        return pair(without_caller, without_caller)
    with_caller = _excerpt(Call.result, "call.result, on a call with its caller", (_TESTS_FOR_CALLER, _COPIES_CALLER))
    return pair(without_caller, with_caller)


@cache
def _excerpt(
    function: Callable[..., object], title: str, snippets: tuple[str, ...] = (), *, marked: bool = True
) -> Figure:
    """Return a few lines of a function's body. With `marked`, the line of each snippet stands out.

    The excerpt ends at the last snippet's line. If there is none, it is the start of the body.
    """
    _, _, body = inspect.getsource(function).rpartition('"""\n')  # all that follows the docstring
    lines = body.rstrip().split("\n")
    marked_indexes = [_index_of_line(lines, snippet) for snippet in snippets]

    start = 0
    if marked_indexes:
        start = max(marked_indexes[-1] + 1 - _EXCERPT_LINES, 0)
    excerpt = dedent("\n".join(lines[start : start + _EXCERPT_LINES]))
    marked_numbers = [index - start + 1 for index in marked_indexes]
    return code(excerpt, marked_lines=marked_numbers if marked else (), title=title)


def _index_of_line(lines: list[str], snippet: str) -> int:
    for index, line in enumerate(lines):
        if snippet in line:
            return index
    raise LookupError(f"no line of the parser holds {snippet!r}. Update the snippets in {__name__}")
