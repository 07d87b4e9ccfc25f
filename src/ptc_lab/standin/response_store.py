"""Stored responses, for `previous_response_id` and item references. The oldest go first."""

import threading
from collections import OrderedDict

from ..contract import RULES, Violation
from ..contract.losses import Invalid
from ..wire.json_values import Json
from ..wire.kinds import input_items, is_reference
from . import limits
from .errors import Refusal, refuse


def _unknown(rule: str, param: str, name: str) -> Refusal:
    item = {"type": "reference", "id": name}
    loss = Invalid(item=item, at=0, field="id", why="names nothing that is stored", facts={"param": param})
    return refuse(Violation(RULES[rule], loss))


class Store:
    def __init__(self) -> None:
        # Each entry holds its whole conversation, sharing the items with earlier ones, and what it added in bytes.
        self._responses: OrderedDict[str, tuple[list[Json], list[Json], int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def resolve(self, request: Json) -> tuple[list[Json], Json]:
        """The conversation that a request continues, and the request with each reference replaced by its item."""
        held: list[Json] = []
        if previous := request.get("previous_response_id"):
            if (entry := self._responses.get(previous)) is None:
                raise _unknown("unknown-previous-response", "previous_response_id", previous)
            held = entry[0] + entry[1]
        given = input_items(request.get("input") or [])
        named = [self._referenced(item["id"]) if is_reference(item) and item.get("id") else item for item in given]
        return held, {**request, "input": named}

    def _referenced(self, item_id: str) -> Json:
        with self._lock:
            for _, output, _ in reversed(self._responses.values()):
                for item in output:
                    if item["id"] == item_id:
                        return item
        raise _unknown("item-not-stored", "input", item_id)

    def keep(self, response: Json, history: list[Json], size: int) -> None:
        size += 8 * len(history)
        with self._lock:
            self._bytes += size - self._responses.pop(response["id"], ([], [], 0))[2]
            self._responses[response["id"]] = history, response["output"], size
            while len(self._responses) > limits.STORED_RESPONSES or self._bytes > limits.STORED_BYTES:
                self._bytes -= self._responses.popitem(last=False)[1][2]
