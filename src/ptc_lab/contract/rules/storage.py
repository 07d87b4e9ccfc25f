"""Rules about requests that refer to a response or an item which the server has not stored."""

from collections.abc import Iterator
from dataclasses import replace

from ...wire.websocket import is_socket_request
from ..differences import Differences
from ..losses import InvalidValue, Loss
from ..replay import Replay
from ..rule import Rule
from .common import REJECTED, absent_field


@Rule(
    id="unknown-previous-response",
    mistake="previous_response_id names a response that is not stored",
    reaction=f"{REJECTED} The exception is a WebSocket connection, which can continue its latest response even if "
    "that is not stored.",
    grade="reported",
    source="Accounts of live runs",
    fixes=(
        "Set store to true in each request whose response you will continue with previous_response_id. Or leave out "
        "previous_response_id, and send the whole conversation in input.",
    ),
    lesson_section="one-exchange#letting-the-api-keep-the-history",
    api_message="Previous response with id '{id}' not found.",
    code="previous_response_not_found",
)
def unknown_previous_response(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report a `previous_response_id` that names a response whose request had `store: false`.

    An id that the ledger does not know is not reported. It may name a response from before the recording. Nor is a
    request on a WebSocket, which may remember the response. If it does not, the endpoint's own error shows that.
    """
    response_id = replay.request.get("previous_response_id")
    if not response_id or is_socket_request(replay.request):
        return
    response = replay.ledger.responses.get(response_id)
    if response and not response.stored:
        yield InvalidValue(
            item={"type": "previous_response_id", "id": response_id},
            index=0,
            field="response",
            problem="was not stored",
            message_values={"param": "previous_response_id"},
        )


@Rule(
    id="item-not-stored",
    mistake="With store set to false, an item is sent back as an id without its content",
    reaction="The API looks the item up by its id, finds nothing, and rejects the request with HTTP 404. This has been "
    "seen for reasoning items without encrypted_content.",
    grade="reported",
    source="vercel/ai 7543; earendil-works/pi 3369",
    fixes=(
        'Add "reasoning.encrypted_content" to the include list of each request. Send each item back with all its '
        "fields, not only its id.",
    ),
    lesson_section="one-exchange#letting-the-api-keep-the-history",
    api_message="Item with id '{id}' not found. Items are not persisted when `store` is set to false.",
    status=404,
)
def item_not_stored(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report references to items that were not stored, and reasoning that has an id but no content."""
    for index in replay.reference_indexes:
        sent = replay.originals[index]
        if sent and not sent.response.stored:
            yield InvalidValue(
                item=sent.item,
                index=replay.request_index(index),
                field="id",
                problem="is sent alone, although the server has not stored the item",
            )

    if replay.request.get("store") is not False:
        return
    for index, reasoning in replay.items_of_type("reasoning"):
        if index < replay.stored_count or index in replay.reference_indexes:
            continue
        if reasoning.get("id") and not reasoning.get("encrypted_content"):
            loss = absent_field(replay, index, "encrypted_content")
            if not loss.expected:
                loss = replace(loss, response=None)  # the response had no such field, so do not say that it sent one
            yield loss
