"""Tell data that a program cannot parse from JSON, and from plain text that was never meant to be parsed."""

import re

from ..wire.values import is_json, loads

_START_LENGTH = 2000
_NAME = r"[A-Za-z_][\w.<>]*"
_STRING = r"""b?(?:'(?:[^'\\]|\\.)*(?:'|\\?$)|"(?:[^"\\]|\\.)*(?:"|\\?$))"""  # it may be cut off
_SCALAR = rf"(?:{_STRING}|-?\d[\d.eE+]*|True|False|None|true|false|null|NaN|nan)"
_CONTAINER = rf"""(?:[\[{{(]|<{_NAME}|{_NAME}\((?:\w+=|[\[{{'"\d]))"""

_STARTS_LIKE_DATA = re.compile(
    rf"""
      \{{ \s* (?: ["'] | \w+ \s* : | {_SCALAR} \s* [,:}}] | {_CONTAINER} | $ )  # a dict, a set or cut-off JSON
    | \[ \s* (?: {_CONTAINER} | {_STRING} \s* \] | {_SCALAR} \s* (?: , | $ ) | $ )  # a list
    | \[ (?: True | False | None | NaN | nan ) \] $
    | \[object\ Object\]                                      # String(value) in JavaScript
    | \( \s* (?: {_SCALAR} \s* , | [\[{{] ) .* \) $           # a tuple
    | \w+ = (?: {_CONTAINER} | {_SCALAR} (?: \ \w+= | $ ) )   # str() of a pydantic model
    | <{_NAME}\ object\ (?:\S+\ )?at\ 0x                      # an object with no repr of its own
    """,
    re.VERBOSE | re.DOTALL,
)
_REPR = re.compile(rf"""({_NAME})\((?:\w+=|[\[{{<]|['"\d-].*\)$)""", re.DOTALL)


def is_unparsable_data(text: str) -> bool:
    """Return whether a tool's result looks like data but is not JSON, even if it is quoted as a JSON string."""
    while is_json(text):
        value = loads(text)
        if not isinstance(value, str):
            return False
        text = value

    start = text.strip()
    if len(start) > _START_LENGTH:
        start = start[:_START_LENGTH] + start[-1]  # the last character shows whether a bracket is closed
    if start.startswith(('"{', '"[')):  # a JSON string that holds data, and was itself cut off
        start = start[1:].replace('\\"', '"')
    if _STARTS_LIKE_DATA.match(start):
        return True
    printed = _REPR.match(start)
    if printed is None:
        return False
    return not printed[1].endswith(("Error", "Exception"))  # a printed exception is an error message
