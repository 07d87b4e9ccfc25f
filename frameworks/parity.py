"""Does ptc_lab.today still send what the real OpenHands SDK sends?"""

import json
from itertools import permutations
from pathlib import Path
from typing import Any

from environments import HERE, execute, succeeded

from ptc_lab import FunctionCall, FunctionTool, today

Json = dict[str, Any]
SHARED = HERE / "../../shared/openhands-1.58.2-replays.jsonl"


def _message(name: str, *texts: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []} for text in texts]
    return {"type": "message", "id": name, "role": "assistant", "status": "completed", "content": content}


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


def outputs() -> list[list[Json]]:
    """Each item alone, each ordered pair, all of them, none; and the shared outputs, where there are any."""
    cases = [list(each) for size in (0, 1, 2) for each in permutations(_ITEMS, size)] + [_ITEMS]
    lines = SHARED.read_text(encoding="utf-8").splitlines() if SHARED.exists() else []
    return cases + [json.loads(line)["output"] for line in lines]


def compare(environment: Path) -> tuple[int, list[str]]:
    """The number of cases, and a description of each that differs."""
    cases = outputs()
    printed = succeeded(execute(environment, HERE / "real_openhands.py", stdin=json.dumps(cases)))
    real = json.loads(printed.splitlines()[-1])
    # How OpenHands derives a schema is not imitated, so ours starts from its result.
    schema = real["tool"]["parameters"]
    tool = FunctionTool(
        name="get_stock",
        description="Units of a part on the shelf.",
        input_schema=schema,
        output_schema=schema,
        allowed_callers=["programmatic"],
        strict=False,
    )
    results = [(case, _replay(case), theirs) for case, theirs in zip(cases, real["replays"], strict=True)]
    results.append(([tool.definition()], today.to_tools([tool]), [real["tool"]]))
    return len(results), [
        f"given     {given}\ntoday     {ours}\nOpenHands {theirs}" for given, ours, theirs in results if ours != theirs
    ]


def _replay(output: list[Json]) -> list[Json]:
    items = today.parse_output(output)
    return today.to_input([*items, *(item.result("done") for item in items if isinstance(item, FunctionCall))])
