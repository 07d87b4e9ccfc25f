"""Match a request's items with their originals in the cases where a look-up by id is not enough.

An item's original is that item as the API sent it. Each function changes `originals`, which holds the original of each
item of the request, or None where none is known.
"""

from ..wire.json_values import Json
from ..wire.kinds import agent_name, is_assistant_message
from .ledger import Ledger, SentItem


def match_reused_call_ids(originals: list[SentItem | None], ledger: Ledger) -> None:
    """Give each of the calls that share a call id its own original.

    The ledger finds the latest call for all of them. That is right for the last one in the request. The one before it
    gets the call that was sent before that, and so on.
    """
    next_original: dict[int, SentItem] = {}  # by the `id()` of the latest call
    for index in reversed(range(len(originals))):
        latest = originals[index]
        if latest is None:
            continue
        original = next_original.get(id(latest.item), latest)
        originals[index] = original
        next_original[id(latest.item)] = ledger.earlier_with_same_call_id.get(id(original.item), original)


def match_by_both_ids(items: list[Json], originals: list[SentItem | None], ledger: Ledger) -> None:
    """Where several items have one call id, as in two conversations that each have a `call_0`, go by the `id` too."""
    for index, (item, sent) in enumerate(zip(items, originals, strict=True)):
        if sent is None or sent.item.get("id") == item.get("id"):
            continue
        found = ledger.find_by_both_ids(item)
        copies = ledger.repeated_items.get(id(sent.item), [])  # `match_repeated_items` chooses among these
        if found is not None and found not in copies:
            originals[index] = found


def match_repeated_items(items: list[Json], originals: list[SentItem | None], ledger: Ledger) -> None:
    """If the API sent a call or a `program_output` in several responses, choose the one that the client kept.

    That happens after a retry or a fork. We prefer a copy whose response, or the response after it, has another item in
    this request. Next we prefer a copy with the same `id`, and then the latest. We go backwards, because each choice
    shows which response came before it.
    """
    repeated = {index: sent for index, sent in enumerate(originals) if sent and id(sent.item) in ledger.repeated_items}
    if not repeated:
        return
    kept_responses = {sent.response for index, sent in enumerate(originals) if sent and index not in repeated}
    kept_responses |= {response.parent or response for response in kept_responses}
    for index, latest in reversed(repeated.items()):
        copies = ledger.repeated_items[id(latest.item)]
        in_kept_response = [copy for copy in copies if copy.response in kept_responses]
        with_same_id = [copy for copy in copies if copy.item.get("id") == items[index].get("id")]
        originals[index] = chosen = (in_kept_response or with_same_id or copies)[-1]
        kept_responses |= {chosen.response, chosen.response.parent or chosen.response}


def match_by_position(items: list[Json], originals: list[SentItem | None], unidentified_indexes: list[int]) -> None:
    """Find the original of each item without an id, by looking just before the original of the next item.

    If a stream's events were not kept, an item with an unknown id is matched in the same way. Its id may be the one
    from `output_item.done`, which is not in the ledger.
    """
    matched_ids = {id(sent.item) for sent in originals if sent}
    for index in reversed(unidentified_indexes):
        if index + 1 == len(items):
            continue
        following = originals[index + 1]
        if following is None:
            continue
        all_ids_are_known = following.response.done_items is not None
        if items[index].get("id") and all_ids_are_known:
            continue

        original = _find_before(following, items[index], matched_ids)
        if original:
            originals[index] = original
            matched_ids.add(id(original.item))


def _find_before(following: SentItem, item: Json, matched_ids: set[int]) -> SentItem | None:
    """Return the nearest item of the same type that was sent before `following`. Stop at one that is matched."""
    response = following.response
    for output_index in reversed(range(following.output_index)):
        candidate = response.output[output_index]
        if "agent" in item and agent_name(candidate) != agent_name(item):
            continue
        if id(candidate) in matched_ids:
            return None
        both_are_messages = is_assistant_message(candidate) and is_assistant_message(item)  # `type` may be left out
        if both_are_messages or candidate.get("type") == item.get("type"):
            return SentItem(response, output_index, candidate)
    return None
