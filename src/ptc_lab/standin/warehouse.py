"""The small warehouse that the built-in scenarios work on.

Its tools run in the client, as your own tools would. The stand-in itself never calls them.
"""

import threading
from collections.abc import Sequence
from itertools import cycle, islice

from pydantic import BaseModel

from ..wire.decorator import tool
from ..wire.errors import ToolError
from ..wire.tools import FunctionTool

STOCK = {"bolt": 12, "nut": 140, "washer": 75, "hinge": 4, "bracket": 58, "rivet": 310}
DEMAND = {"bolt": 52, "nut": 90, "washer": 60, "hinge": 10, "bracket": 20, "rivet": 45}

_TOOL_NAMES = ("get_stock", "get_demand", "place_order")
_FILLER_SENTENCE = "Counted on the morning round and found dry and labelled."


class NoSuchPartError(ToolError, LookupError):
    """Raised by a tool that is given a SKU that the warehouse does not have."""


# These three classes have no docstrings, because pydantic would add them to the tools' output schemas.
class Stock(BaseModel):
    sku: str
    units: int
    notes: str


class Demand(BaseModel):
    sku: str
    units: int


class Order(BaseModel):
    order_id: str
    sku: str
    units: int


def first_skus(count: int) -> list[str]:
    """Return the SKUs (the names) of the first `count` parts. After the six in `STOCK` come "part-7" and so on."""
    skus = list(STOCK)
    for number in range(len(STOCK) + 1, count + 1):
        skus.append(f"part-{number}")
    return skus[:count]


def filler_text(words: int) -> str:
    """Return a filler text with this many words."""
    endless_words = cycle(_FILLER_SENTENCE.split())
    return " ".join(islice(endless_words, words))


def _look_up_units(table: dict[str, int], sku: str) -> int:
    """Return the units of a part. A numbered part is not in the table, and gets a figure that only looks random."""
    prefix, _, number = sku.partition("-")
    if prefix == "part" and number.isdecimal():
        return 20 + int(number) * 37 % 400
    if sku not in table:
        raise NoSuchPartError("no such part")
    return table[sku]


class Warehouse:
    """A warehouse with two tools that read, and one that places an order.

    `note_words` is how many words of notes each stock record has. Raise it to make the tool outputs larger.
    """

    def __init__(self, note_words: int = 0) -> None:
        self.orders: list[Order] = []
        """Every order that was placed. It shows whether `place_order` ran more often than it should."""
        self._notes = filler_text(note_words)
        self._orders_lock = threading.Lock()

    # The docstrings of these three methods are the tools' descriptions, which are sent to the model.
    def get_stock(self, sku: str) -> Stock:
        """Units of a part on the shelf."""
        return Stock(sku=sku, units=_look_up_units(STOCK, sku), notes=self._notes)

    def get_demand(self, sku: str) -> Demand:
        """Units of a part needed this week."""
        return Demand(sku=sku, units=_look_up_units(DEMAND, sku))

    def place_order(self, sku: str, units: int) -> Order:
        """Buy more of a part. Each call is a new order."""
        with self._orders_lock:
            order = Order(order_id=f"order-{len(self.orders) + 1}", sku=sku, units=units)
            self.orders.append(order)
        return order

    def tools(self, *names: str, callers: Sequence[str] | None = ("direct", "programmatic")) -> list[FunctionTool]:
        """Return the tools with these names, or all three if none is named. `callers` is their `allowed_callers`."""
        if not names:
            names = _TOOL_NAMES
        return [tool(getattr(self, name), allowed_callers=callers) for name in names]
