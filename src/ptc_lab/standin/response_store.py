"""Keeps responses in memory, so that a request can use `previous_response_id` or refer to an item by its id."""

import threading
from collections import OrderedDict
from typing import NamedTuple

from ..contract import RULES, Violation
from ..contract.losses import InvalidValue
from ..wire.json_values import Json
from ..wire.kinds import input_items, is_item_reference
from . import limits
from .errors import Refusal, refusal_for

_POINTER_BYTES = 8


class _StoredResponse(NamedTuple):
    history: list[Json]
    """All items that came before the response. Earlier responses of the conversation share the same item objects."""
    output: list[Json]
    size: int
    """About how many bytes this response added to the store."""


class ResponseStore:
    """The responses that were stored. When the store is full, it forgets the oldest ones. Threads may share it."""

    def __init__(self) -> None:
        self._responses: OrderedDict[str, _StoredResponse] = OrderedDict()
        self._total_size = 0
        self._lock = threading.Lock()

    def previous_items(self, request: Json) -> list[Json]:
        """Return the conversation that a request continues with `previous_response_id`, or an empty list.

        Raise a Refusal if that response is not stored.
        """
        response_id = request.get("previous_response_id")
        if not response_id:
            return []
        stored = self._responses.get(response_id)
        if stored is None:
            raise _not_stored(response_id, rule_id="unknown-previous-response", param="previous_response_id")
        return stored.history + stored.output

    def expand_references(self, request: Json) -> Json:
        """Return a copy of a request in which each item reference is replaced by the item that it names.

        Raise a Refusal if such an item is not stored.
        """
        items = input_items(request.get("input") or [])
        for index, item in enumerate(items):
            if is_item_reference(item) and item.get("id"):
                items[index] = self._find_item(item["id"])
        return {**request, "input": items}

    def add(self, response: Json, history: list[Json], size: int) -> None:
        """Store a response with the items that came before it. `size` is the bytes of its request and its output."""
        # The items of the history are shared or already counted, so only the list that points to them is new.
        size += _POINTER_BYTES * len(history)
        with self._lock:
            # With a seed, a request that is sent twice gets the same response id twice.
            replaced = self._responses.pop(response["id"], None)
            if replaced is not None:
                self._total_size -= replaced.size
            self._responses[response["id"]] = _StoredResponse(history, response["output"], size)
            self._total_size += size

            while len(self._responses) > limits.STORED_RESPONSES or self._total_size > limits.STORED_BYTES:
                _, oldest = self._responses.popitem(last=False)
                self._total_size -= oldest.size

    def _find_item(self, item_id: str) -> Json:
        with self._lock:
            for stored in reversed(self._responses.values()):
                for item in stored.output:
                    if item["id"] == item_id:
                        return item
        raise _not_stored(item_id, rule_id="item-not-stored", param="input")


def _not_stored(unknown_id: str, *, rule_id: str, param: str) -> Refusal:
    """Return the Refusal for a request that names a response or an item that the store does not have."""
    item = {"type": "reference", "id": unknown_id}
    loss = InvalidValue(
        item=item, index=0, field="id", problem="names nothing that is stored", message_values={"param": param}
    )
    return refusal_for(Violation(RULES[rule_id], loss))
