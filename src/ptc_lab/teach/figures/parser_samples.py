"""The data that lesson 5's checks give to the reader's parser.

A parser that passes must not depend on the type, number, order or fields of the items. So the samples differ in each.
"""

import random
import string
from functools import cache

from ...wire.json_values import Json
from ...wire.kinds import CALL_OUTPUT_TYPES, CALL_TYPES
from ...wire.responses import KNOWN_TYPES
from ..experiments import trial

TOOL_RESULTS: list[object] = [
    {"sku": "bolt", "ok": True, "note": None},
    {"name": "O'Neil", "rows": [1.5, {"size": '2"'}], "notes": "Größe\nTrue or None"},
    {"error": "no such part"},
    "Error: no such part",
    [3, 1, 1],
    12,
    *({}, [], "", 0, False, None),
    {"rows": list(range(200)), "notes": "long " * 5000},
]

_OTHER_API_TYPES = (
    *sorted((CALL_TYPES | CALL_OUTPUT_TYPES) - KNOWN_TYPES.keys()),
    "code_interpreter_call",
    "compaction",
    "file_search_call",
    "image_generation_call",
    "mcp_approval_request",
    "mcp_call",
    "mcp_list_tools",
    "tool_search_call",
    "tool_search_output",
    "web_search_call",
)
_LONG_RESPONSE_ITEMS = 1100


def _invent_name() -> str:
    return "".join(random.choices(string.ascii_lowercase, k=12)).title()


# These differ in each process, so that no list of types or fields in a parser can hold them.
INVENTED_TYPE = _invent_name()
INVENTED_FIELD = _invent_name()


@cache
def _order_outputs() -> list[list[Json]]:
    """Return the responses of the order task: the program starts, it makes its second call, and it ends."""
    return trial("order").outputs


def first_response() -> list[Json]:
    """Return a response that holds a `reasoning`, a `program` and the program's first call."""
    return _order_outputs()[0]


@cache
def other_responses() -> list[list[Json]]:
    """Return more responses, with the ordinary ones first, so that a failure is as easy to understand as it can be."""
    start, second_call, ending = _order_outputs()
    reasoning, program, call = start
    program_output, message = ending
    batch = trial("lowest").outputs[0]
    direct_call = _direct_call()

    commentary = message | {"id": "msg_2", "phase": "commentary"}
    failed_program = program_output | {"status": "incomplete", "result": ""}
    custom_call = {"type": "custom_tool_call", "call_id": "call_2", "name": "search", "input": "bolt"}
    long_program = program | {"code": program["code"] * 200}
    mixed = [commentary, reasoning, direct_call, failed_program, custom_call, *batch, *ending, long_program, call]

    invented_item: Json = {"type": INVENTED_TYPE}
    invented_values: list[object] = [1, None, False, "", [], {"rows": [None, "Größe"]}]
    return [
        second_call,
        ending,
        batch,
        [reasoning, direct_call],
        [program_output],
        [message],
        [],
        mixed,
        [reasoning, invented_item | {"id": "new_1"}, program, call],
        [invented_item, invented_item],
        [{"type": item_type, "id": item_type} for item_type in _OTHER_API_TYPES],
        [item | {INVENTED_FIELD: 1} for item in mixed],
        [call | {INVENTED_FIELD: value} for value in invented_values],
        [direct_call | {"caller": None}, call | {"caller": call["caller"] | {INVENTED_FIELD: 1}}],
        [{"type": "reasoning", "id": f"rs_{number}"} for number in range(_LONG_RESPONSE_ITEMS)],
    ]


@cache
def _direct_call() -> Json:
    return trial("order", callers=None).calls[0]


def calls() -> list[Json]:
    """Return calls of two programs, and direct calls in each form that they can have."""
    first_call = first_response()[-1]
    second_call = _order_outputs()[1][-1]
    other_caller = {"type": "program", "caller_id": "call_2", INVENTED_FIELD: 1}
    return [
        first_call,
        _direct_call(),
        second_call | {"call_id": "call_N6SD2fsvOf2oBZ1Ab9xQw7Lp", "caller": other_caller, "status": "completed"},
        _direct_call() | {"caller": None},
        _direct_call() | {"caller": {"type": "direct"}},
    ]
