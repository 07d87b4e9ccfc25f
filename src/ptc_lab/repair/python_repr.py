"""Turns the text that Python prints for a value into JSON, where the two mean exactly the same.

Many frameworks send `str(result)`, such as `{'paid': True}`, which a program's `JSON.parse` rejects. The text is
translated token by token and never evaluated. The JSON parser then judges the result, so anything that is merely
similar to data, such as `[1,000]` or `['a' 'b']`, is refused.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from ..wire.json_values import dumps

_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})"""
# Each token is matched where the last one ended, and no pattern backtracks, so the time is linear.
_TOKEN = re.compile(
    rf"""\s*+(?:
        (?P<string> '(?:[^'\\\n]++|{_ESCAPE})*+' | "(?:[^"\\\n]++|{_ESCAPE})*+" )
      | (?P<number> -?\d[\d.e+-]*+ )
      | (?P<field>  [^\W\d]\w*+ ) =
      | (?P<object> [^\W\d]\w*+ \( ) (?=\w++=)
      | (?P<word>   True | False | None )
      | (?P<mark>   ,\) | [][{{}}():,] )
    )""",
    re.VERBOSE,
)
_WORDS = {"True": "true", "False": "false", "None": "null"}


@dataclass
class _Bracket:
    """A bracket that is open."""

    kind: str
    """The bracket itself, or "object" for the one in `Order(id=1)`."""
    has_comma: bool = False


def repr_to_json(text: str, *, objects: bool = False) -> str | None:
    """Return the JSON for a printed Python value, or None if the text is not exactly such a value.

    With `objects`, a printed dataclass (`Order(id=1)`) or pydantic model (`id=1 sku='a'`) becomes an object too.
    """
    try:
        translated = _translate(text.strip(), objects=objects)
        if translated.startswith('"'):
            return None  # str() of a string has no quotes, so these are part of the text
        json.loads(translated, object_pairs_hook=_refuse_repeated_keys, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None
    return translated


def _translate(text: str, *, objects: bool) -> str:
    """Write each token as JSON. Raise ValueError at one that JSON has no equal for."""
    parts: list[str] = []
    brackets: list[_Bracket] = []
    is_pydantic_model = False
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None or token.lastgroup is None:
            raise ValueError("not a token")
        kind, written = token.lastgroup, token[token.lastgroup]
        if kind in ("field", "object") and not objects:
            raise ValueError("not a literal")

        if kind == "string":
            parts.append(dumps(_read_string(written)))
        elif kind == "number":
            # Its digits are copied, so none is rounded. The space keeps "1 2" from becoming 12.
            parts.append(f" {written}" if parts and parts[-1][-1].isalnum() else written)
        elif kind == "word":
            parts.append(_WORDS[written])
        elif kind == "object":
            if written.endswith(("Error(", "Exception(")):
                raise ValueError("without its name, an error would look like a result")
            brackets.append(_Bracket("object"))
            parts.append("{")
        elif kind == "field":
            if not brackets:  # pydantic prints a model's fields with no brackets and no commas
                parts.append("," if is_pydantic_model else "{")
                is_pydantic_model = True
            parts.append(f"{dumps(written)}:")
        else:
            parts.append(_translate_mark(written, brackets, previous=parts[-1] if parts else ""))
        position = token.end()
    return "".join(parts) + ("}" if is_pydantic_model else "")


def _translate_mark(mark: str, brackets: list[_Bracket], *, previous: str) -> str:
    """Translate a bracket, comma or colon, and keep track of the open brackets."""
    if mark in ("(", "[", "{"):
        brackets.append(_Bracket(mark))
        return "[" if mark == "(" else mark
    if not brackets:
        raise ValueError("punctuation outside brackets")
    if mark in (",", ":"):
        brackets[-1].has_comma |= mark == ","
        return mark

    bracket = brackets.pop()
    if (bracket.kind, mark) in (("[", "]"), ("{", "}")):
        return mark
    if (bracket.kind, mark) == ("object", ")"):
        return "}"
    is_tuple = bracket.has_comma or mark == ",)" or previous == "["  # (1) is only a number in brackets
    if bracket.kind == "(" and mark.endswith(")") and is_tuple:
        return "]"
    raise ValueError("the brackets do not pair up")


def _read_string(literal: str) -> str:
    content = literal[1:-1]
    if "\\" not in content:
        return content
    return content.encode("latin-1", "backslashreplace").decode("unicode_escape")


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
