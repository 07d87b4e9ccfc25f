"""The opening requests from which the probes continue, and the program that they ask the model to run.

The tools are imaginary. Nothing runs on the user's machine, and each tool result is made up.
"""

from dataclasses import dataclass

from ..wire.formats import CHAT, RESPONSES, Format
from ..wire.json_values import Json
from ..wire.tools import HOSTED_TOOL_TYPE

_ONE_PIXEL_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

PROGRAM = f"""\
const stock = await tools.get_stock({{sku: "bolt"}});
if (typeof stock === "string") text("a string");
else if (stock.note === "again") text(await tools.get_stock({{sku: "nut"}}));
else if (stock.note === "throw") throw new Error("on purpose");
else if (stock.note === "lines") {{ text("one"); text("two"); }}
else if (stock.note === "image") image("data:image/png;base64,{_ONE_PIXEL_PNG}");
else if (stock.note === "namespace") text(await tools.shop__get_price({{sku: "bolt"}}));
else text("an object");"""
"""The program that the model is asked to run.

The `note` in the tool's result chooses the branch. So the user pays for one opening request, and many probes use it.
"""


@dataclass(frozen=True, eq=False)
class ProbeSetup:
    """An opening request that a group of probes shares. Setups are compared by identity, so they can be dict keys."""

    name: str
    request: Json
    format: Format = RESPONSES


def _object_schema(**field_types: str) -> Json:
    """Return the JSON Schema of an object that has exactly these fields."""
    properties = {name: {"type": field_type} for name, field_type in field_types.items()}
    return {"type": "object", "properties": properties, "required": list(field_types), "additionalProperties": False}


def _program_request(*tools: Json) -> Json:
    """Return a request that asks the model to run `PROGRAM` with these tools."""
    task = f"This tests the program runtime. Run exactly this program, unchanged, then report its result.\n\n{PROGRAM}"
    return {
        "input": [{"role": "user", "content": task}],
        "tools": [*tools, {"type": HOSTED_TOOL_TYPE}],
        "include": ["reasoning.encrypted_content"],
    }


_STOCK_FUNCTION: Json = {
    "name": "get_stock",
    "description": "Units of an imaginary part.",
    "parameters": _object_schema(sku="string"),
}
_STOCK_TOOL_WITHOUT_SCHEMA: Json = {"type": "function", **_STOCK_FUNCTION, "allowed_callers": ["programmatic"]}
STOCK_TOOL: Json = {
    **_STOCK_TOOL_WITHOUT_SCHEMA,
    "output_schema": _object_schema(sku="string", units="integer", note="string"),
}
_PRICE_TOOL = {**_STOCK_TOOL_WITHOUT_SCHEMA, "name": "get_price", "description": "The price of an imaginary part."}
_SHOP_NAMESPACE = {"type": "namespace", "name": "shop", "description": "An imaginary shop.", "tools": [_PRICE_TOOL]}
_CHAT_REQUEST = {
    "messages": [{"role": "user", "content": "Call get_stock for the sku bolt, and tell me the units."}],
    "tools": [{"type": "function", "function": _STOCK_FUNCTION}],
}

PLAIN = ProbeSetup("plain", _program_request(STOCK_TOOL))
STREAMED = ProbeSetup("streamed", _program_request(STOCK_TOOL) | {"stream": True})
NO_SCHEMA = ProbeSetup("no-schema", _program_request(_STOCK_TOOL_WITHOUT_SCHEMA))
NAMESPACED = ProbeSetup("namespaced", _program_request(STOCK_TOOL, _SHOP_NAMESPACE))
CHAT_COMPLETIONS = ProbeSetup("chat", _CHAT_REQUEST, CHAT)
