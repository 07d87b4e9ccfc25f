"""Parses JSON text, with errors that name the line and the column.

A file may hold one JSON document, one value on each line, or several indented values in a row, as `jq .` prints them.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic_core import from_json

from ..wire.errors import ParseError
from ..wire.stream import DONE
from .limits import MAX_NESTING, LimitError

NOT_UNICODE = "is not Unicode text; save the file as UTF-8"

# The first two choices only consume text that the third must not match.
_SURROGATE_ESCAPE = re.compile(
    r"""
      \\\\                          # an escaped backslash
    | \\ud[89ab]..\\ud[c-f]..       # a whole surrogate pair
    | (?P<half> \\ud[89a-f].. )     # half of a pair
    """,
    re.IGNORECASE | re.VERBOSE,
)
_OBJECT_AT_START_OF_LINE = re.compile(r'\n\{(\r?\n[ \t]+| ?)"')
_START_OF_LIST = re.compile(r"\s*\[")
_START_OF_VALUE = re.compile(r"[^\s,]")
_OPENING_BRACKETS = ("{", "[")
_DECODER = json.JSONDecoder()


class Unreadable(NamedTuple):
    """Takes the place of a value that could not be parsed, so that the values after it can still be read."""

    cause: str
    """The error message, which starts with the location."""
    text: str = ""
    """The text that could not be parsed."""


class LocatedValue(NamedTuple):
    """A value from a file, and where it was found."""

    value: Any
    """A JSON value, DONE or an Unreadable."""
    location: str


# One value


def parse_json(text: str, location: str, first_line: int = 1) -> Any:
    """Parse one JSON value, or raise ParseError. `first_line` is the line of its file on which the text starts."""
    try:
        return from_json(text.encode())
    except UnicodeEncodeError as error:
        line = first_line + text.count("\n", 0, error.start)
        raise ParseError(f"{location}, line {line}: this {NOT_UNICODE}") from None
    except ValueError as error:
        parser_message = str(error)

    # JavaScript can cut a string in the middle of an emoji. That leaves half of a pair, which the parser rejects.
    fixed_text = _SURROGATE_ESCAPE.sub(_replace_half_of_pair, text)
    if fixed_text != text:
        return parse_json(fixed_text, location, first_line)
    raise _syntax_error(parser_message, location, first_line)


def try_parse_json(text: str, location: str, first_line: int = 1) -> Any:
    """Parse one JSON value, or return an Unreadable. Only a LimitError is raised.

    The text "[DONE]", which ends a Chat Completions stream, is not JSON. It is returned as DONE.
    """
    try:
        return parse_json(text, location, first_line)
    except LimitError:
        raise
    except ParseError as error:
        if text.strip() == DONE:
            return DONE
        return Unreadable(str(error), text)


def find_end_of_value(text: str, start: int) -> int:
    """Return the index just after the object or list at `start`. If no whole one is there, return the text's length."""
    if not text.startswith(_OPENING_BRACKETS, start):
        return len(text)
    try:
        _, end = _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return len(text)
    return end


def _replace_half_of_pair(escape: re.Match[str]) -> str:
    if escape["half"]:
        return r"\ufffd"  # Unicode's replacement character
    return escape[0]


def _syntax_error(parser_message: str, location: str, first_line: int) -> ParseError:
    """Make our error from the parser's message, which has the form "<cause> at line 2 column 7"."""
    cause, _, position = parser_message.rpartition(" at line ")
    line_in_text, _, column = position.partition(" column ")
    line_in_file = first_line + int(line_in_text) - 1
    exact_location = f"{location}, line {line_in_file}, column {column}"
    if "recursion" in cause:
        return LimitError(f"{exact_location}: nested deeper than {MAX_NESTING} levels")
    return ParseError(f"{exact_location}: broken JSON: {cause}")


# All the values in a file


def json_values(text: str, file_name: str) -> Iterator[LocatedValue]:
    """Yield the JSON values in a file. A broken value is yielded as an Unreadable, and reading goes on after it.

    Each value is parsed only when it is asked for, so the values of a large transcript need not all be in memory.
    """
    line = 1
    is_first_block = True
    for block in _split_into_blocks(text):
        value = try_parse_json(block, file_name, line)
        is_whole_file = len(block) == len(text)

        if isinstance(value, Unreadable):
            if is_first_block and not is_whole_file:
                # The split may have been wrong: in a document without indentation, any line can start with a bracket.
                document = try_parse_json(text, file_name)
                if not isinstance(document, Unreadable) or not _looks_like_several_values(text):
                    yield LocatedValue(document, file_name)
                    return
            yield from _values_in_block(block, file_name, line)
        elif is_whole_file:
            yield LocatedValue(value, file_name)
        else:
            yield LocatedValue(value, f"{file_name}, line {line}")

        line += block.count("\n")
        if not block.isspace():
            is_first_block = False


def _split_into_blocks(text: str) -> Iterator[str]:
    """Split before each line that starts with a bracket. In JSON Lines and indented JSON, only a new value does."""
    block_start = 0
    newline = text.find("\n")
    while newline != -1:
        line_start = newline + 1
        if text.startswith(_OPENING_BRACKETS, line_start):
            yield text[block_start:line_start]
            block_start = line_start
        newline = text.find("\n", line_start)
    yield text[block_start:]


def _looks_like_several_values(text: str) -> bool:
    """Tell whether a broken file is a series of objects, and not one document. The later ones may then be readable."""
    if _START_OF_LIST.match(text):
        return False
    return _OBJECT_AT_START_OF_LINE.search(text) is not None


def _values_in_block(block: str, file_name: str, first_line: int) -> Iterator[LocatedValue]:
    """Yield the values in a block that is not just one, as when `cat` has joined files that lack a final newline.

    Everything from the first broken value on is yielded as one Unreadable.
    """
    line = first_line
    previous_start = 0
    end = 0
    while next_value := _START_OF_VALUE.search(block, end):
        start = next_value.start()
        end = find_end_of_value(block, start)
        line += block.count("\n", previous_start, start)
        previous_start = start
        value = try_parse_json(block[start:end].rstrip(), file_name, line)
        yield LocatedValue(value, f"{file_name}, line {line}")
