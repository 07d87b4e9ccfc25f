"""Texts and helpers that the rules of several modules share."""

from ...wire.kinds import owning_program_id
from ..losses import ChangedField
from ..replay import Replay

# Reactions

REJECTED = "The API rejects the request with HTTP 400."
THE_STAND_IN = "PTC Lab's stand-in (a local imitation of the API)"
REACTION_UNKNOWN = (
    "OpenAI's guide forbids this, but nobody has published what the API does. "
    f"{THE_STAND_IN} rejects the request with HTTP 400."
)

# Sources

GUIDE_STATES_RULE = "OpenAI's guide states the rule"
NUMES_GATEWAY = "The Numes gateway's documentation, not OpenAI's"

# Fixes

REPLAY_EVERY_ITEM = (
    "When a response is complete, append every item of its output to the input of the next request, unchanged and in "
    "order. Keep the item types and fields that your code does not know."
)
COPY_CALLER = (
    "Keep the caller field of each call, and copy it unchanged to the output item that answers the call. It tells the "
    "API which program to resume."
)


def absent_field(replay: Replay, index: int, field: str) -> ChangedField:
    """Return the loss for an item that lacks a field. `index` is an index into `replay.items`."""
    item = replay.original(index)
    return ChangedField(
        item=item,
        index=replay.request_index(index),
        field=field,
        expected=item.get(field),
        absent=True,
        program_id=owning_program_id(item),
        response=replay.response_of(index),
    )
