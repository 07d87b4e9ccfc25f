"""A tool's output that is not JSON, made into JSON: the value that Python printed, if it is one, or else an error."""

import ast
import re

from ..wire.kinds import text_of
from ..wire.values import Json, dumps, is_json

MAX_PRINTED = 100_000
_STRING_OR_GAP = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|(?<!,) (?=\w+=)""")


def as_json(output: object, schema: Json) -> str | None:
    """None for content that is more than text."""
    if isinstance(output, list) and not all(isinstance(part, dict) and "text" in part for part in output):
        return None
    text = text_of(output) if isinstance(output, list | str) else dumps(output)
    if is_json(text):
        return text
    if schema.get("type") == "string":
        return dumps(text)
    try:
        return dumps(_printed(text.strip()))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return dumps({"error": text})


def _printed(text: str) -> object:
    """From str() of a dict, a list, a dataclass or a pydantic model, which writes `a=1 b='x'`."""
    if len(text) > MAX_PRINTED:
        raise ValueError
    if re.match(r"\w+=", text):
        text = f"_({_STRING_OR_GAP.sub(lambda found: found[1] or ', ', text)})"
    return _value(ast.parse(text, mode="eval").body)


def _value(node: ast.expr | None) -> object:
    match node:
        case ast.Call(args=[], keywords=[_, *_] as fields):
            return {each.arg: _value(each.value) for each in fields}
        case ast.Dict(keys=keys, values=values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [*map(_value, items)]
    return ast.literal_eval(node)  # type: ignore[arg-type]
