"""Find the calls for which an agent sent more than one output. This reads the requests before any repair."""

from typing import NamedTuple

from ..wire.json_values import Json, same_json
from ..wire.kinds import CALL_OUTPUT_TYPES, format_call, may_end_turn, text_of
from .traffic import input_of


class Repeat(NamedTuple):
    """A call that the agent may have run twice."""

    call: str
    is_certain: bool
    """True if one request had two outputs for it. False if its output changed, which may be only an edit."""


def find_repeats(requests: list[Json], calls: dict[str, Json]) -> list[Repeat]:
    """Return one entry for each of `calls` that got two outputs.

    An output that is replayed unchanged in a later request, or in a retry of the same one, counts once.
    """
    repeats: dict[str, Repeat] = {}
    first_outputs: dict[str, str] = {}
    for request in requests:
        items = input_of(request)
        running_from = _end_of_finished_work(items)
        answered = set()
        for index, item in enumerate(items):
            call_id = str(item.get("call_id"))
            if str(item.get("type")) not in CALL_OUTPUT_TYPES or call_id not in calls:
                continue
            call = format_call(calls[call_id])
            output = text_of(item.get("output"))
            first_output = first_outputs.setdefault(call_id, output)
            if call_id in answered:
                repeats.setdefault(call_id, Repeat(call, is_certain=True))
            elif index >= running_from and not same_json(output, first_output):
                repeats.setdefault(call_id, Repeat(call, is_certain=False))
            answered.add(call_id)
    return list(repeats.values())


def _end_of_finished_work(items: list[Json]) -> int:
    """Return the index after the last ended program. An agent may shorten the outputs before it, to save tokens."""
    end = 0
    for index, item in enumerate(items):
        if item.get("type") == "program_output" or may_end_turn(item):
            end = index + 1
    return end
