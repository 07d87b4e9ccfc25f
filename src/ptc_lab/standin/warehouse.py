"""The small warehouse that every scenario works on. These tools run on the client's side, as yours would."""

import threading
from collections.abc import Sequence
from itertools import cycle, islice

from pydantic import BaseModel

from ..wire.decorator import tool
from ..wire.errors import ToolError
from ..wire.tools import FunctionTool

STOCK = {"bolt": 12, "nut": 140, "washer": 75, "hinge": 4, "bracket": 58, "rivet": 310}
DEMAND = {"bolt": 52, "nut": 90, "washer": 60, "hinge": 10, "bracket": 20, "rivet": 45}
_NOTE = "Counted on the morning round and found dry and labelled."  # ten words


class NoSuchPartError(ToolError, LookupError):
    pass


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


def skus(count: int) -> list[str]:
    """The named parts, then as many numbered ones as it takes."""
    return [*STOCK, *(f"part-{number}" for number in range(len(STOCK) + 1, count + 1))][:count]


def notes(words: int) -> str:
    return " ".join(islice(cycle(_NOTE.split()), words))


def _units(table: dict[str, int], sku: str) -> int:
    if sku.startswith("part-") and sku[5:].isdecimal():
        return 20 + int(sku[5:]) * 37 % 400
    if sku not in table:
        raise NoSuchPartError("no such part")
    return table[sku]


class Warehouse:
    """`orders` grows each time that place_order runs. `note_words` sets the size of a stock record."""

    def __init__(self, note_words: int = 0) -> None:
        self.orders: list[Order] = []
        self._notes = notes(note_words)
        self._ordering = threading.Lock()

    def get_stock(self, sku: str) -> Stock:
        """Units of a part on the shelf."""
        return Stock(sku=sku, units=_units(STOCK, sku), notes=self._notes)

    def get_demand(self, sku: str) -> Demand:
        """Units of a part needed this week."""
        return Demand(sku=sku, units=_units(DEMAND, sku))

    def place_order(self, sku: str, units: int) -> Order:
        """Buy more of a part. Each call is a new order."""
        with self._ordering:
            self.orders.append(Order(order_id=f"order-{len(self.orders) + 1}", sku=sku, units=units))
            return self.orders[-1]

    def tools(self, *names: str, callers: Sequence[str] | None = ("direct", "programmatic")) -> list[FunctionTool]:
        """The named tools, or all three."""
        chosen = names or ("get_stock", "get_demand", "place_order")
        return [tool(getattr(self, name), allowed_callers=callers) for name in chosen]
