"""The two small functions of lesson 3's loop, for the later lessons that use them. A test keeps them the same."""

import json
from collections.abc import Callable

from ...wire.json_values import Json


def run_tool(call: Json, functions: dict[str, Callable[..., object]]) -> object:
    """Run the tool that a call names, and return its result or its error."""
    arguments = json.loads(call["arguments"])
    try:
        return functions[call["name"]](**arguments)
    except Exception as error:
        return {"error": str(error)}


def answer(call: Json, value: object) -> Json:
    """Return the tool output that answers a call."""
    item = {
        "type": "function_call_output",
        "call_id": call["call_id"],
        "output": json.dumps(value),
    }
    if call.get("caller"):
        item["caller"] = call["caller"]
    return item
