"""The checks of lesson 5's first exercise, in which the reader fixes two functions.

`replay(output)` returns the items of a response that go into the next request. `answer(call, value)` returns the tool
output for a call.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from ...report.markup import shorten
from ...wire.json_values import Json, is_json
from ..user_errors import StopUserCode
from .parser_samples import INVENTED_FIELD, INVENTED_TYPE, TOOL_RESULTS

ReplayFunction = Callable[[list[Json]], Any]
AnswerFunction = Callable[[Json, Any], Any]

_TOOL_OUTPUT_FIELDS = ("type", "call_id", "output", "caller", "id", "name", "namespace", "status")
"""The fields that the API defines for a `function_call_output`."""
_MAX_VALUE_LENGTH = 80


def call_replay(replay: ReplayFunction, output: list[Json]) -> list[Json]:
    """Return what `replay` makes of a copy of `output`. Raise StopUserCode if that cannot go into a request."""
    returned = replay(deepcopy(output))
    if not isinstance(returned, list | tuple | Iterator):
        raise StopUserCode(f"replay should return a list, but it returned {_name_type(returned)}.")
    items = list(returned)
    for item in items:
        if not isinstance(item, dict):
            raise StopUserCode(f"Each item that replay returns should be a dict, but one is {_name_type(item)}.")
    _require_json(items, "replay")
    return items


def call_answer(answer: AnswerFunction, call: Json, value: object) -> Json:
    """Return the tool output that `answer` makes. Raise StopUserCode if that cannot go into a request."""
    call_copy = deepcopy(call)
    tool_output = answer(call_copy, deepcopy(value))
    if not isinstance(tool_output, dict):
        raise StopUserCode(f"answer should return a dict, but it returned {_name_type(tool_output)}.")
    if call_copy != call:
        raise StopUserCode("answer changes the call, which has to go back as it came.")
    _require_json(tool_output, "answer")
    return tool_output


def check_replay(replay: ReplayFunction, outputs: list[list[Json]]) -> str:
    """Check that `replay` returns the items of each response unchanged and in order."""
    for output in outputs:
        replayed = call_replay(replay, output)
        if _as_text(replayed) != _as_text(output):
            return _describe_difference(output, replayed)
    return ""


def check_json(answer: AnswerFunction, calls: list[Json]) -> str:
    """Check that each tool output has the right fields, and holds the tool's value as JSON text."""
    for call, value, tool_output in _tool_outputs(answer, calls):
        problem = _check_fields(call, tool_output) or _check_value(value, tool_output["output"])
        if problem:
            return problem
    return ""


def check_caller(answer: AnswerFunction, calls: list[Json]) -> str:
    """Check that each tool output has exactly the `caller` of its call."""
    for call, _value, tool_output in _tool_outputs(answer, calls):
        expected = call.get("caller")
        caller = tool_output.get("caller")
        if caller == expected:
            continue
        if caller is None:
            return "The call has a caller, but your output has none."
        if expected is None:
            return f"A direct call has no caller, but your output has this one: {_show(caller)}"
        return "The output's caller differs from the call's. Copy the whole dict, whatever fields it has."
    return ""


def _tool_outputs(answer: AnswerFunction, calls: list[Json]) -> Iterator[tuple[Json, object, Json]]:
    """Yield each call with each sample value, and the tool output that `answer` makes of the two."""
    for call in calls:
        for value in TOOL_RESULTS:
            yield call, value, call_answer(answer, call, value)


def _check_fields(call: Json, tool_output: Json) -> str:
    if tool_output.get("type") != "function_call_output":
        return 'The item needs "type": "function_call_output".'
    if tool_output.get("call_id") != call["call_id"]:
        return 'The item needs a "call_id" that is the same as the call\'s "call_id".'
    if "output" not in tool_output:
        return 'The item needs an "output".'
    for name in tool_output:
        if name not in _TOOL_OUTPUT_FIELDS:
            return f"A function_call_output has no field named {_show(name)}."
    return ""


def _check_value(value: object, output: object) -> str:
    if not isinstance(output, str):
        return f'The "output" should be a string of JSON, but it is {_name_type(output)}.'
    if not is_json(output):
        return f"For the value {_show(value)}, your output is not JSON: {shorten(output, _MAX_VALUE_LENGTH)}"
    parsed = json.loads(output)
    if _as_text(parsed) != _as_text(value):
        return f"The tool returned {_show(value)}, but a program that parses your output gets {_show(parsed)}"
    return ""


def _describe_difference(output: list[Json], replayed: list[Json]) -> str:
    """Say how the replayed items differ from those of the response. They must differ."""
    missing = _items_not_in(output, replayed)
    extra = _items_not_in(replayed, output)
    if not missing and not extra:
        return "The items go back in another order. Keep the order in which they came."
    if not missing:
        if extra[0] in output:
            return f"{_name_item(extra[0])} goes back more often than it came."
        return "An item goes back that the response does not have."

    lost = missing[0]
    for item in extra:
        if item.get("id") == lost.get("id") or (item.get("type") == lost["type"] and item not in output):
            return f"{_name_item(lost)} {_describe_change(lost, item)}. Send each item back as it came."
    return f"{_name_item(lost)} does not go back. Items in the response: {len(output)}. Returned: {len(replayed)}."


def _items_not_in(items: list[Json], others: list[Json]) -> list[Json]:
    """Return the items that `others` lacks. An item that occurs twice has to occur twice there too."""
    available = Counter(_as_text(other) for other in others)
    lacking = []
    for item in items:
        text = _as_text(item)
        if available[text] > 0:
            available[text] -= 1
        else:
            lacking.append(item)
    return lacking


def _describe_change(original: Json, changed: Json) -> str:
    for name, value in original.items():
        field = f"its {name}"
        if name == INVENTED_FIELD:
            field = "a field that the API may add one day"
        if name not in changed:
            return f"loses {field}"
        if _as_text(changed[name]) != _as_text(value):
            return f"has another value in {field}"
    new_names = [str(name) for name in changed if name not in original]
    return f"gains the field {new_names[0]}"


def _name_item(item: Json) -> str:
    """Return the subject of a sentence about an item. The invented type goes unnamed, since its name is no help."""
    if item["type"] == INVENTED_TYPE:
        return "An item of a type that the API may add one day"
    return f"An item of type {item['type']}"


def _name_type(value: object) -> str:
    if value is None:
        return "None"
    return f"a value of type {type(value).__name__}"


def _show(value: object) -> str:
    return shorten(repr(value), _MAX_VALUE_LENGTH)


def _as_text(value: object) -> str:
    """Return JSON text that is the same for equal values. Unlike `==`, it tells False from 0."""
    return json.dumps(value, sort_keys=True)


def _require_json(value: object, function_name: str) -> None:
    try:
        _as_text(value)
    except (TypeError, ValueError) as error:
        raise StopUserCode(f"What {function_name} returns cannot be sent as JSON: {error}.") from None
