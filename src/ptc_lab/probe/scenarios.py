"""The openings from which the probes go on. The tools are imaginary: nothing runs, and each result is made up."""

from dataclasses import dataclass

from ..wire.formats import CHAT, RESPONSES, Format
from ..wire.json_values import Json
from ..wire.tools import HOSTED

_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

PROGRAM = f"""\
const stock = await tools.get_stock({{sku: "bolt"}});
if (typeof stock === "string") text("a string");
else if (stock.note === "again") text(await tools.get_stock({{sku: "nut"}}));
else if (stock.note === "throw") throw new Error("on purpose");
else if (stock.note === "lines") {{ text("one"); text("two"); }}
else if (stock.note === "image") image("data:image/png;base64,{_PIXEL}");
else if (stock.note === "namespace") text(await tools.shop__get_price({{sku: "bolt"}}));
else text("an object");"""
"""The tool's result picks the branch, so one paid opening serves many probes."""


def _object(**types: str) -> Json:
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": list(types), "additionalProperties": False}


_FUNCTION: Json = {
    "name": "get_stock",
    "description": "Units of an imaginary part.",
    "parameters": _object(sku="string"),
}
_BARE: Json = {"type": "function", **_FUNCTION, "allowed_callers": ["programmatic"]}
STOCK: Json = {**_BARE, "output_schema": _object(sku="string", units="integer", note="string")}
_PRICE = {**_BARE, "name": "get_price", "description": "The price of an imaginary part."}
_SHOP = {"type": "namespace", "name": "shop", "description": "An imaginary shop.", "tools": [_PRICE]}
_TASK = f"This tests the program runtime. Run exactly this program, unchanged, then report its result.\n\n{PROGRAM}"
_QUESTION = {"role": "user", "content": "Call get_stock for the sku bolt, and tell me the units."}


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    request: Json
    wire: Format = RESPONSES


def _asking(*tools: Json) -> Json:
    return {
        "input": [{"role": "user", "content": _TASK}],
        "tools": [*tools, {"type": HOSTED}],
        "include": ["reasoning.encrypted_content"],
    }


PLAIN = Scene("plain", _asking(STOCK))
STREAMED = Scene("streamed", _asking(STOCK) | {"stream": True})
NO_SCHEMA = Scene("no-schema", _asking(_BARE))
NAMESPACED = Scene("namespaced", _asking(STOCK, _SHOP))
CHATTING = Scene("chat", {"messages": [_QUESTION], "tools": [{"type": "function", "function": _FUNCTION}]}, CHAT)
