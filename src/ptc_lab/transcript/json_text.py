"""The JSON values in a file: one document, one a line, or several in a row as `jq .` prints them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .bodies import Unreadable, value_of

_DECODER = json.JSONDecoder()
_NEXT_OBJECT = re.compile(r'\n\{(\r?\n[ \t]+| ?)"')
_GAP = re.compile(r"[\s,]*")


def json_values(text: str, place: str) -> Iterator[tuple[Any, str]]:
    """Each value with its place, parsed when it is asked for. A broken one is Unreadable, and the next is read."""
    line, first = 1, True
    for block in _blocks(text):
        value = value_of(block, place, line)
        if not isinstance(value, Unreadable):
            yield value, place if len(block) == len(text) else f"{place}, line {line}"
        elif first and len(block) < len(text) and (whole := _unindented(text, place)) is not None:
            yield whole, place
            return
        else:
            yield from _in_a_row(block, place, line)
        line += block.count("\n")
        first = first and block.isspace()


def _blocks(text: str) -> Iterator[str]:
    """Cut before each line that opens with a bracket, which in lines or indented JSON only a new value does."""
    start = end = 0
    while end := text.find("\n", end) + 1:
        if text.startswith(("{", "["), end):
            yield text[start:end]
            start = end
    yield text[start:]


def _unindented(text: str, place: str) -> Any:
    """The file as one document, whole or broken. None if it is several, of which only the first is broken."""
    value = value_of(text, place)
    several = _NEXT_OBJECT.search(text) and not re.match(r"\s*\[", text)
    return None if several and isinstance(value, Unreadable) else value


def _in_a_row(block: str, place: str, line: int) -> Iterator[tuple[Any, str]]:
    """Values with no line break between them, as `cat` joins files, and whatever is left over."""
    counted = end = 0
    while (gap := _GAP.match(block, end)) and (start := gap.end()) < len(block):
        line += block.count("\n", counted, start)
        counted, end = start, value_end(block, start)
        yield value_of(block[start:end].rstrip(), place, line), f"{place}, line {line}"


def value_end(text: str, start: int) -> int:
    """Where the object or list at `start` ends. Anything else runs to the end of the text."""
    try:
        return _DECODER.raw_decode(text, start)[1] if text.startswith(("{", "["), start) else len(text)
    except (ValueError, RecursionError):
        return len(text)
