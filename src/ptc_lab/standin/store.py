"""Stored responses, for `previous_response_id` and item references. The oldest go first."""

import threading
from collections import OrderedDict

from ..contract import Violation
from ..wire.kinds import input_items, is_reference
from ..wire.values import Json
from . import limits
from .refusals import ours, refuse


class Store:
    def __init__(self) -> None:
        # Each entry holds its whole conversation, sharing the items with earlier ones, and what it added in bytes.
        self._responses: OrderedDict[str, tuple[list[Json], list[Json], int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def history(self, request: Json) -> list[Json]:
        """The whole conversation that a request stands for."""
        earlier: list[Json] = []
        if previous := request.get("previous_response_id"):
            if (entry := self._responses.get(previous)) is None:
                raise refuse(Violation("unknown-previous-response", f"continues {previous}", {"id": previous}))
            earlier = entry[0] + entry[1]
        given = input_items(request.get("input") or [])
        return earlier + [self._referenced(item["id"]) if is_reference(item) else item for item in given]

    def _referenced(self, item_id: str) -> Json:
        with self._lock:
            for _, output, _ in reversed(self._responses.values()):
                for item in output:
                    if item["id"] == item_id:
                        return item
        raise ours(f"no stored item has the id {item_id}", param="input")

    def keep(self, response: Json, history: list[Json], size: int) -> None:
        size += 8 * len(history)
        with self._lock:
            self._bytes += size - self._responses.pop(response["id"], ([], [], 0))[2]
            self._responses[response["id"]] = history, response["output"], size
            while len(self._responses) > limits.STORED_RESPONSES or self._bytes > limits.STORED_BYTES:
                self._bytes -= self._responses.popitem(last=False)[1][2]
