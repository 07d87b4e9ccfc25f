"""Keeps responses in memory, so that a request can use `previous_response_id` or refer to an item by its id.

HTTP requests use the `ResponseStore`. A request on a socket uses a `LaneStore`, which looks first in the memory of its
connection.
"""

import threading
from collections import OrderedDict
from typing import NamedTuple, Protocol

from pydantic_core import to_json

from ..contract import RULES, Violation
from ..contract.losses import InvalidValue
from ..wire.json_values import Json
from ..wire.kinds import input_items, is_item_reference
from . import limits
from .errors import Refusal, refusal_for

_POINTER_BYTES = 8


class ResponseMemory(Protocol):
    """Where one request looks up earlier responses, and where its own response is kept."""

    def previous_items(self, request: Json) -> list[Json]:
        """Return the conversation that the request continues with `previous_response_id`, or raise a Refusal."""

    def expand_references(self, request: Json) -> Json:
        """Return the request with each item reference replaced by its item, or raise a Refusal."""

    def add(self, response: Json, history: list[Json], request_size: int) -> None:
        """Keep a response with the items that came before it, if this store keeps such a response."""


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
            raise _unknown_response(response_id)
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

    def add(self, response: Json, history: list[Json], request_size: int) -> None:
        """Store a response with the items that came before it, unless its request had `store: false`."""
        if not response["store"]:
            return
        # The items of the history are shared or already counted, so only the list that points to them is new.
        size = request_size + len(to_json(response["output"])) + _POINTER_BYTES * len(history)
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


class _LatestResponse(NamedTuple):
    id: str
    items: list[Json]
    """The whole conversation, up to and including the response's output."""


class ConnectionMemory:
    """The latest response of each lane of one socket, whether it is stored or not. Threads may share it."""

    def __init__(self) -> None:
        self._latest_by_lane: dict[str | None, _LatestResponse] = {}
        self._lock = threading.Lock()

    def find(self, response_id: str) -> list[Json] | None:
        """Return the conversation that ends with a response, or None. Any lane may continue another lane's response."""
        with self._lock:
            for latest in self._latest_by_lane.values():
                if latest.id == response_id:
                    return latest.items
        return None

    def remember(self, lane: str | None, response: Json, history: list[Json]) -> None:
        """Keep a response in place of the lane's previous one."""
        with self._lock:
            self._latest_by_lane[lane] = _LatestResponse(response["id"], history + response["output"])

    def evict(self, lane: str | None, response_id: object) -> None:
        """Forget the response that a failed request continued, unless that response belongs to another lane."""
        with self._lock:
            latest = self._latest_by_lane.get(lane)
            if latest is not None and latest.id == response_id:
                del self._latest_by_lane[lane]


class LaneStore:
    """The store for a request on one lane of a socket: the connection's memory, with the stored responses behind it."""

    def __init__(self, memory: ConnectionMemory, lane: str | None, stored: ResponseStore) -> None:
        self._memory = memory
        self._lane = lane
        self._stored = stored

    def previous_items(self, request: Json) -> list[Json]:
        """Return the conversation that a request continues. With `store: false`, only the memory counts."""
        response_id = request.get("previous_response_id")
        if not response_id:
            return []
        items = self._memory.find(response_id)
        if items is not None:
            return items
        if request.get("store") is False:
            raise _unknown_response(response_id)
        return self._stored.previous_items(request)

    def expand_references(self, request: Json) -> Json:
        """Replace each item reference, as over HTTP."""
        return self._stored.expand_references(request)

    def add(self, response: Json, history: list[Json], request_size: int) -> None:
        """Keep a response as the lane's latest, and store it as over HTTP."""
        self._memory.remember(self._lane, response, history)
        self._stored.add(response, history, request_size)


def _unknown_response(response_id: str) -> Refusal:
    return _not_stored(response_id, rule_id="unknown-previous-response", param="previous_response_id")


def _not_stored(unknown_id: str, *, rule_id: str, param: str) -> Refusal:
    """Return the Refusal for a request that names a response or an item that the store does not have."""
    item = {"type": "reference", "id": unknown_id}
    loss = InvalidValue(
        item=item, index=0, field="id", problem="names nothing that is stored", message_values={"param": param}
    )
    return refusal_for(Violation(RULES[rule_id], loss))
