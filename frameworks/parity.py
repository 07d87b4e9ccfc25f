"""Check that `ptc_lab.today`, our imitation of the OpenHands parser, sends what the real OpenHands SDK sends.

Both parsers get the same response outputs. Each parses an output, adds a tool output for every call, and serializes
the items for the next request. `real_openhands.py` does this with the real SDK, in that SDK's own environment.
"""

import json
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

from environments import HERE, require_success, run_once

from ptc_lab import FunctionCall, FunctionTool, today

Json = dict[str, Any]
SHARED_OUTPUTS = HERE / "../../shared/openhands-1.58.2-replays.jsonl"
"""More outputs to compare. The file is not part of this repository, so it may be missing."""


class ParityResult(NamedTuple):
    """How many inputs were compared, and a description of each one on which the two parsers differ."""

    case_count: int
    differences: list[str]


def _message(item_id: str, *texts: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []} for text in texts]
    return {"type": "message", "id": item_id, "role": "assistant", "status": "completed", "content": content}


_CALL = {"type": "function_call", "name": "get_stock", "arguments": '{"sku": "bolt"}'}
_ITEMS: list[Json] = [
    {"type": "reasoning", "id": "rs_1", "summary": [], "content": [], "encrypted_content": "sealed"},
    {"type": "reasoning", "id": "rs_2", "summary": [{"type": "summary_text", "text": "Count."}], "status": "completed"},
    {"type": "program", "id": "cm_1", "call_id": "call_p", "code": "text(1);", "fingerprint": "opaque"},
    {"type": "program_output", "id": "cmo_1", "call_id": "call_p", "result": "1", "status": "completed"},
    {**_CALL, "id": "fc_1", "call_id": "call_1", "caller": {"type": "program", "caller_id": "call_p"}},
    {**_CALL, "id": "fc_2", "call_id": "call_2", "namespace": "warehouse", "status": "completed"},
    {**_CALL, "call_id": "call_3"},
    {"type": "custom_tool_call", "id": "ctc_1", "call_id": "call_4", "name": "note", "input": "low"},
    _message("msg_1", " Counting. ", "", "One moment.\n") | {"phase": "commentary"},
    _message("msg_2", "Twelve.") | {"phase": "final_answer"},
]


def sample_outputs() -> list[list[Json]]:
    """Return the outputs to compare: no item, each item alone, each ordered pair, all items, and the shared outputs."""
    outputs = []
    for length in (0, 1, 2):
        for items in permutations(_ITEMS, length):
            outputs.append(list(items))
    outputs.append(_ITEMS)
    if SHARED_OUTPUTS.exists():
        for line in SHARED_OUTPUTS.read_text(encoding="utf-8").splitlines():
            outputs.append(json.loads(line)["output"])
    return outputs


def compare(environment: Path) -> ParityResult:
    """Compare the two parsers on every sample output, and the two serializers on one tool."""
    outputs = sample_outputs()
    process = run_once(environment, HERE / "real_openhands.py", stdin=json.dumps(outputs))
    last_line = require_success(process).splitlines()[-1]  # the SDK may log before it
    openhands = json.loads(last_line)

    differences = []
    for output, theirs in zip(outputs, openhands["replays"], strict=True):
        ours = _replay(output)
        if ours != theirs:
            differences.append(_describe_difference(output, ours=ours, theirs=theirs))

    # We do not imitate how OpenHands derives a tool's schema, so our tool starts from the schema that it derived.
    tool = _stock_tool(openhands["tool"]["parameters"])
    our_tools = today.to_tools([tool])
    their_tools = [openhands["tool"]]
    if our_tools != their_tools:
        differences.append(_describe_difference([tool.definition()], ours=our_tools, theirs=their_tools))
    return ParityResult(case_count=len(outputs) + 1, differences=differences)


def _replay(output: list[Json]) -> list[Json]:
    """Return the input items that `ptc_lab.today` sends after a response."""
    items = today.parse_output(output)
    tool_outputs = [item.result("done") for item in items if isinstance(item, FunctionCall)]
    return today.to_input([*items, *tool_outputs])


def _stock_tool(schema: Json) -> FunctionTool:
    """Return the tool of `real_openhands.py`, with the PTC fields that OpenHands has no place for."""
    return FunctionTool(
        name="get_stock",
        description="Units of a part on the shelf.",
        input_schema=schema,
        output_schema=schema,
        allowed_callers=["programmatic"],
        strict=False,
    )


def _describe_difference(source: list[Json], *, ours: list[Json], theirs: list[Json]) -> str:
    return f"input     {source}\ntoday     {ours}\nOpenHands {theirs}"
