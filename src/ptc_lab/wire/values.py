"""JSON text to Python values and back, with no digit lost."""

import json
from decimal import Decimal
from typing import Any, NoReturn

from pydantic_core import to_jsonable_python

Json = dict[str, Any]

# Each kind of content part, and the fields of which it needs one.
_PARTS = {
    "input_text": ("text",),
    "input_image": ("image_url", "file_id"),
    "input_file": ("file_id", "file_data", "file_url"),
}


def _number(text: str) -> float | Decimal:
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


def _refuse(text: str) -> NoReturn:
    raise ValueError(f"{text} is not JSON")


_DECODER = json.JSONDecoder(parse_float=_number, parse_constant=_refuse)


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


def dumps(value: object) -> str:
    """Compact JSON. A Decimal is written as a number; models, dates and the like as pydantic writes them."""
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    if isinstance(value, dict):
        pairs = (f"{dumps(str(to_jsonable_python(key)))}:{dumps(each)}" for key, each in value.items())
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    text = json.dumps(value, default=to_jsonable_python, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace").decode()  # half a surrogate pair can only travel as an escape


def _is_part(row: object) -> bool:
    return isinstance(row, dict) and any(isinstance(row.get(key), str) for key in _PARTS.get(str(row.get("type")), ()))


def encode_result(value: object, output_schema: Json | None) -> str | list[Json]:
    """A tool's return value as the `output` of an output item."""
    if output_schema is not None:
        # A tool that already serialized the object that its schema promises must not be quoted a second time.
        opener = {"object": "{", "array": "["}.get(str(output_schema.get("type")))
        ready = isinstance(value, str) and value.lstrip()[:1] == opener and is_json(value)
        return str(value) if ready else dumps(value)
    if isinstance(value, str) or (isinstance(value, list) and value and all(map(_is_part, value))):
        return value
    return dumps(value)
