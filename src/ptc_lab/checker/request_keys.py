"""Two ways to group the requests that repeat each other.

- `point_key` groups the requests that take the same step in a conversation, such as answering the same call. If one
  succeeds, the failure of an earlier one did no harm. The client may have changed the model in between.
- `attempt_key` groups the requests that may be automatic retries of each other. Only those can show that a response
  was lost. A group can also hold the branches of a fork, so compare their `outputs_hash` too.
"""

from ..contract import Replay
from ..wire.json_values import Json
from ..wire.kinds import CALL_OUTPUT_TYPES, CALL_TYPES, final_messages, pending_call_id, pending_items, text_of
from .records import ExchangeRecord


def point_key(record: ExchangeRecord, replay: Replay) -> object:
    """Return a value that is equal for all requests from the same point of a conversation."""
    parent = record.parent
    if parent is None or parent.response is None:
        return record.end_user, _new_input_key(replay)
    if parent.output and not final_messages(parent.output):
        # The turn is not over, so any request that continues it has the same aim. We compare the parent's item ids,
        # because a request that timed out and its retry may both have recorded the same response.
        parent_ids = tuple((item.get("id"), item.get("call_id")) for item in parent.output)
        return record.conversation, parent.response.depth, parent_ids
    if _is_found_by_text(parent, replay):
        # Many conversations have the same greeting, so `parent` may be another one's. We compare its text instead.
        parent_text = "".join(text_of(item.get("content")) for item in final_messages(parent.output))
        return parent_text, record.end_user, _new_input_key(replay)
    return parent.response, record.end_user, _new_input_key(replay)


def attempt_key(record: ExchangeRecord, replay: Replay) -> object:
    """Return a value that is equal for all attempts at one request.

    A request that starts a turn is identified by its whole body. Any other is identified by its place in the turn.
    """
    if replay.parent is None or final_messages(replay.parent.output):
        return hash(repr(replay.request))
    place = record.conversation, replay.parent.depth
    if parent_calls := pending_items(replay.parent.output):
        return place, tuple(map(pending_call_id, parent_calls))
    return place, _new_input_key(replay)


def _is_found_by_text(parent: ExchangeRecord, replay: Replay) -> bool:
    """Tell whether the parent was matched by its text alone, because the request has the whole history but no ids."""
    if not parent.output or not replay.has_full_history:
        return False
    return not any(item.get("id") or item.get("call_id") for item in replay.items)


def hash_of_last_outputs(items: list[Json]) -> int:
    """Hash the tool outputs that follow the last call of a history."""
    outputs = []
    for item in reversed(items):
        if item.get("type") in CALL_TYPES:
            break
        if item.get("type") in CALL_OUTPUT_TYPES:
            outputs.append((item.get("call_id"), str(item.get("output"))))
    return hash(frozenset(outputs))


def _new_input_key(replay: Replay) -> object:
    """Return a hash of the user's messages at the end of a request, files and images included.

    System and developer messages do not count. Without a user's message there, return `replay.last_client_item`.
    """
    messages = set()
    for item in reversed(replay.items):
        if item.get("role") == "user":
            messages.add(_text_and_attachments(item.get("content")))
        elif item.get("role") not in ("system", "developer"):
            break
    return hash(frozenset(messages)) if messages else replay.last_client_item


def _text_and_attachments(content: object) -> tuple[str, str]:
    parts = content if isinstance(content, list) else []
    attachments = [part for part in parts if isinstance(part, dict) and "text" not in part]
    return text_of(content), repr(attachments)
