"""Estimates the `usage` of a response: about how many tokens a real model would read and write."""

import json
import re
from collections.abc import Iterable

from ..contract.deferred_tools import loaded_tools, without_deferred_tools
from ..wire.json_values import Json
from ..wire.kinds import calling_program_id, only_resumes_program, text_of

_TOKEN = re.compile(r" ?[^\W\d_]{1,8}|\d{1,3}|[^\w\s]{1,3}|\n\s*")
"""What counts as one token: up to 8 letters, up to 3 digits, up to 3 signs, or a line break with its indentation."""

_TEXT_FIELDS = ("name", "arguments", "input", "code", "output", "result", "content")
"""The fields of an item that the model reads or writes."""

_SUMMARY_FIELDS = ("name", "description", "server_label", "server_description")
"""The fields of a deferred tool that the model sees before the tool is loaded."""


def estimate_usage(request: Json, history: list[Json], output: list[Json]) -> Json:
    """Return the `usage` of a response. One that only resumes a program uses no tokens, since the model is not run."""
    input_tokens = 0
    output_tokens = 0
    if not only_resumes_program(output):
        # The model does not write a program_output. It reads it, although that item is in the response's output.
        program_outputs = []
        model_output = []
        for item in output:
            if item["type"] == "program_output":
                program_outputs.append(item)
            else:
                model_output.append(item)

        input_tokens += _count_tokens(request.get("instructions") or "")
        input_tokens += _count_tool_tokens(request.get("tools") or [], history + output)
        input_tokens += _count_item_tokens(history + program_outputs)
        output_tokens = _count_item_tokens(model_output)

    return {
        "input_tokens": input_tokens,
        "input_tokens_details": {"cache_write_tokens": 0, "cached_tokens": 0},
        "output_tokens": output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": input_tokens + output_tokens,
    }


def _count_tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


def _count_item_tokens(items: Iterable[Json]) -> int:
    """Count the tokens in the items that the model sees.

    It never sees a program's calls or their outputs. That is how PTC saves tokens.
    """
    count = 0
    for item in items:
        if calling_program_id(item):
            continue
        for field in _TEXT_FIELDS:
            if field in item:
                count += _count_tokens(text_of(item[field]))
    return count


def _count_tool_tokens(declared_tools: list[Json], items: list[Json]) -> int:
    """Count the tokens in the tools that the request declares, and in those that the items load."""
    visible_tools = [_visible_part(tool) for tool in declared_tools]
    visible_tools += loaded_tools(items)
    count = 0
    for tool in visible_tools:
        count += _count_tokens(json.dumps(tool, separators=(",", ":")))
    return count


def _visible_part(tool: Json) -> Json:
    """Return what the model sees of a declared tool before any tool search."""
    not_deferred = without_deferred_tools([tool])
    if not_deferred:
        return not_deferred[0]
    return {field: tool[field] for field in _SUMMARY_FIELDS if field in tool}
