"""An estimate of `usage`: roughly the tokens of what the model would read and write."""

import json
import re
from collections.abc import Iterable

from ..contract.deferred_tools import loaded, up_front
from ..wire.json_values import Json
from ..wire.kinds import calling_program, is_resume, text_of

_PIECE = re.compile(r" ?[^\W\d_]{1,8}|\d{1,3}|[^\w\s]{1,3}|\n\s*")
_SUMMARY = ("name", "description", "server_label", "server_description")
_READ = ("name", "arguments", "input", "code", "output", "result", "content")


def _tokens(texts: Iterable[str]) -> int:
    return sum(len(_PIECE.findall(text)) for text in texts)


def _visible(items: list[Json]) -> Iterable[str]:
    """A program's calls and their outputs pass the model by. That is the point of PTC."""
    return (text_of(item.get(key)) for item in items if not calling_program(item) for key in _READ if key in item)


def _at_first(tool: Json) -> Json:
    """Until it is loaded, the model sees only the name and description of what is deferred."""
    (shown,) = up_front([tool]) or [{key: tool[key] for key in _SUMMARY if key in tool}]
    return shown


def estimate(request: Json, history: list[Json], output: list[Json]) -> Json:
    read = written = 0
    if not is_resume(output):
        shown = [*map(_at_first, request.get("tools") or ()), *loaded(history + output)]
        tools = (json.dumps(each, separators=(",", ":")) for each in shown)
        results = [item for item in output if item["type"] == "program_output"]
        read = _tokens([request.get("instructions") or "", *tools, *_visible(history + results)])
        written = _tokens(_visible([item for item in output if item["type"] != "program_output"]))
    return {
        "input_tokens": read,
        "input_tokens_details": {"cache_write_tokens": 0, "cached_tokens": 0},
        "output_tokens": written,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": read + written,
    }
