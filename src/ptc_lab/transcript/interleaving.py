"""Puts the exchanges of several files in order, where each file holds a part of the same conversations.

That happens when several workers or proxies each record to a file of their own. A request that sends an id back must
come after the response that returned that id. Where that leaves a choice, the exchange that ended first comes first.

If any exchange has no time, the shorter history comes first instead. That is only a guess, so such files are left as
they are if every request already comes after the responses that it refers to.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import groupby, pairwise

from ..wire.json_values import Json
from ..wire.kinds import is_assistant_message
from .format import Exchange, Transcript


def interleave(transcript: Transcript) -> None:
    """Reorder a transcript in place, so that each exchange follows the exchanges that it continues."""
    sources = transcript.sources
    files = [deque(indexes) for _, indexes in groupby(range(len(sources)), key=lambda index: sources[index].file)]
    if len(files) < 2 or any(source.loose for source in sources):
        return  # one file needs no reordering, and `pairing.py` has ordered the files that hold a single body

    provided = [_ids_provided(exchange) for exchange in transcript]
    needed = _ids_needed_from_other_files(transcript, provided)
    has_times = all(isinstance(exchange.get("ended_at"), int | float) for exchange in transcript)
    if not has_times and _is_in_order(provided, needed):
        return
    are_self_contained = all(_is_in_order([provided[i] for i in file], [needed[i] for i in file]) for file in files)
    if are_self_contained and any(needed):
        return  # the files share ids only by chance, as runs with the same seed do. Merging would mix them up

    history_lengths = [len(_items_in(exchange.get("request"), "input")) for exchange in transcript]
    order: list[int] = []
    known_ids: set[str] = set()

    def sort_key(file: deque[int]) -> tuple[bool, float]:
        index = file[0]
        is_blocked = not needed[index].issubset(known_ids)  # False sorts first
        exchange = transcript[index]
        return is_blocked, exchange["ended_at"] if has_times else history_lengths[index]

    while files:
        file = min(files, key=sort_key)
        index = file.popleft()
        order.append(index)
        known_ids |= provided[index]
        if not file:
            files.remove(file)
    transcript[:] = [transcript[index] for index in order]
    transcript.sources = [sources[index] for index in order]


def _is_in_order(provided: list[set[str]], needed: list[set[str]]) -> bool:
    known_ids: set[str] = set()
    for provided_ids, needed_ids in zip(provided, needed, strict=True):
        if not needed_ids.issubset(known_ids):
            return False
        known_ids |= provided_ids
    return True


def _ids_needed_from_other_files(transcript: Transcript, provided: list[set[str]]) -> list[set[str]]:
    """For each exchange, return its request's ids that another file provides, even if its own file does too."""
    files_by_id: defaultdict[str, set[str]] = defaultdict(set)
    for source, ids in zip(transcript.sources, provided, strict=True):
        for identifier in ids:
            files_by_id[identifier].add(source.file)

    needed = []
    for source, exchange in zip(transcript.sources, transcript, strict=True):
        referenced_ids = [*_ids_in_request(exchange), *_synthetic_message_ids(exchange)]
        this_file = {source.file}
        needed.append({identifier for identifier in referenced_ids if files_by_id[identifier] - this_file})
    return needed


def _ids_provided(exchange: Exchange) -> set[str]:
    """Return a response's ids. If it has an assistant message, add a synthetic id for that."""
    ids = set(_ids_in_response(exchange))
    request_items = _items_in(exchange.get("request"), "input")
    if request_items and any(map(is_assistant_message, _items_in(exchange.get("response"), "output"))):
        ids.add(_id_of_message_after(request_items[-1]))
    return ids


def _synthetic_message_ids(exchange: Exchange) -> Iterator[str]:
    """Yield a synthetic id for each assistant message in a request that follows a tool's or a program's output."""
    for item, following in pairwise(_items_in(exchange.get("request"), "input")):
        if item.get("call_id") and is_assistant_message(following) and not following.get("id"):
            yield _id_of_message_after(item)


def _id_of_message_after(item: Json) -> str:
    """Many agents drop the id of a message, so we name it after the item that comes before it."""
    return f"message after {item.get('type')} {item.get('call_id')}"


def _ids_in_response(exchange: Exchange) -> Iterator[str]:
    return _ids_in(exchange.get("response"), "id", "output")


def _ids_in_request(exchange: Exchange) -> Iterator[str]:
    return _ids_in(exchange.get("request"), "previous_response_id", "input")


def _ids_in(body: object, id_field: str, items_field: str) -> Iterator[str]:
    """Yield a body's `id_field`, and the `id` and `call_id` of its items."""
    ids = [body.get(id_field)] if isinstance(body, dict) else []
    for item in _items_in(body, items_field):
        ids.append(item.get("id"))
        if item.get("type") != "program_output":  # its call_id comes from the program, in an earlier response
            ids.append(item.get("call_id"))
    yield from (each for each in ids if isinstance(each, str))


def _items_in(body: object, items_field: str) -> list[Json]:
    """Return the items of a body, which has not been validated yet."""
    items = body.get(items_field) if isinstance(body, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
