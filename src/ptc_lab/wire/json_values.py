"""JSON text to Python values and back, with no digit lost."""

import json
from decimal import Decimal
from typing import Any, NoReturn

from pydantic_core import to_jsonable_python

Json = dict[str, Any]


def _number(text: str) -> float | Decimal:
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


def _refuse(text: str) -> NoReturn:
    raise ValueError(f"{text} is not JSON")


_DECODER = json.JSONDecoder(parse_float=_number, parse_constant=_refuse)
_ENCODER = json.JSONEncoder(allow_nan=False, ensure_ascii=False, separators=(",", ":"))


def loads(text: str) -> Any:
    """Parse JSON. A number that a float would round becomes a Decimal."""
    try:
        return _DECODER.decode(text)
    except (RecursionError, ArithmeticError):
        raise ValueError("nested too deeply, or a number is out of range") from None


def is_json(text: str) -> bool:
    try:
        loads(text)
    except ValueError:
        return False
    return True


def same_json(one: str, other: str) -> bool:
    """Whether two texts differ in nothing but spacing and key order."""
    return one == other or (is_json(one) and is_json(other) and loads(one) == loads(other))


def sendable(text: str) -> str:
    """Half a surrogate pair has no UTF-8, and can only travel as an escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def dumps(value: object) -> str:
    """Compact JSON. A Decimal is written as a number; models, dates and the like as pydantic writes them."""
    try:
        return sendable(_ENCODER.encode(value))
    except TypeError:
        return _dumps_by_part(value)


def _dumps_by_part(value: object) -> str:
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(_key(key))}:{dumps(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    return dumps(to_jsonable_python(value))


def _key(key: object) -> str:
    written = to_jsonable_python(key)
    return written if isinstance(written, str) else dumps(written)
