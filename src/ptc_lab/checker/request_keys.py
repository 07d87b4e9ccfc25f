"""Tell which requests repeat each other. The checker needs two answers, one loose and one strict.

- Requests from the same *point* try to get past the same place in a conversation. If one succeeds, the failure of an
  earlier one did no harm. The client may have changed the model in between, or refreshed a message with the time.
- *Attempts at one request* are requests that the `openai` package may have sent as retries of each other. Only those
  can show that a response was lost.
"""

from ..contract import Replay
from ..wire.json_values import Json
from ..wire.kinds import CALL_OUTPUT_TYPES, CALL_TYPES, final_messages, pending_call_id, pending_items, text_of
from .records import ExchangeRecord


def point_key(record: ExchangeRecord, replay: Replay) -> object:
    """Return a value that is equal for all requests from the same point of a conversation."""
    parent = record.parent
    if parent is None:
        return str(record.end_user), _question(replay)
    if parent.output and not final_messages(parent.output):
        return parent.response  # the turn is not over, so any request that continues it has the same aim
    return parent.response, _question(replay)


def attempt_key(record: ExchangeRecord, replay: Replay) -> object:
    """Return a value that is equal for all attempts at one request.

    A first request is identified by its whole body. A later one is identified by its place in its conversation.
    """
    if replay.parent is None:
        return hash(repr(replay.request))
    answered_calls = tuple(map(pending_call_id, pending_items(replay.parent.output)))
    return record.conversation, replay.parent.depth, answered_calls or replay.last_client_item


def hash_of_last_outputs(items: list[Json]) -> int:
    """Hash the tool outputs that follow the last call of a history."""
    outputs = []
    for item in reversed(items):
        if item.get("type") in CALL_TYPES:
            break
        if item.get("type") in CALL_OUTPUT_TYPES:
            outputs.append(str(item.get("output")))
    return hash(frozenset(outputs))


def _question(replay: Replay) -> str | None:
    """Return what identifies the client's last item. If context follows the user's message, return that message."""
    for item in reversed(replay.items):
        if item.get("role") == "user":
            return text_of(item.get("content"))
        if item.get("role") not in ("system", "developer"):
            break
    return replay.last_client_item
