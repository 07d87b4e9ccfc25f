"""Puts the exchanges of several files in order, where each file holds a part of the same conversations.

That happens when several workers or proxies each record to a file of their own. A request that sends an id back must
come after the response that returned that id, and a retry should come after the attempt that failed. Where that leaves
a choice, the shorter history comes first. Files that are in a possible order already are left as they are.
"""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import groupby, pairwise

from .format import Exchange, Transcript


def interleave(transcript: Transcript) -> None:
    """Reorder a transcript in place, so that each exchange follows the exchanges that it continues."""
    sources = transcript.sources
    files = [deque(indexes) for _, indexes in groupby(range(len(sources)), key=lambda index: sources[index].file)]
    if len(files) < 2 or any(source.loose for source in sources):
        return  # requests and responses in separate files were put in order when they were paired

    continued = _exchanges_continued(transcript)
    attempts = _earlier_attempts(transcript)
    if all(earlier < index for index in range(len(sources)) for earlier in continued[index] | attempts[index]):
        return  # the given order is right

    placed: dict[int, None] = {}  # the exchanges in their new order, as a set

    def reasons_to_wait(file: deque[int]) -> tuple[bool, bool, int]:
        index = file[0]
        lacks_response = not continued[index] <= placed.keys()
        lacks_attempt = not attempts[index] <= placed.keys()
        return lacks_response, lacks_attempt, _length_of(transcript[index])

    while files:
        file = min(files, key=reasons_to_wait)
        placed[file.popleft()] = None
        if not file:
            files.remove(file)
    transcript[:] = [transcript[index] for index in placed]
    transcript.sources = [sources[index] for index in placed]


def _exchanges_continued(transcript: Transcript) -> list[set[int]]:
    """For each exchange, return the exchanges of other files whose ids its request sends back."""
    senders: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by id and file, the first exchange that sent it
    for index, exchange in enumerate(transcript):
        for identifier in _ids_sent(exchange):
            senders[identifier].setdefault(transcript.sources[index].file, index)

    continued: list[set[int]] = []
    for index, exchange in enumerate(transcript):
        own_file = transcript.sources[index].file
        continued.append(set())
        for identifier in _ids_quoted(exchange):
            if senders[identifier].get(own_file, index) >= index:  # its own file has not sent the id by then
                in_other_files = [sender for file, sender in senders[identifier].items() if file != own_file]
                continued[index].update(in_other_files[:1])
    return continued


def _earlier_attempts(transcript: Transcript) -> list[set[int]]:
    """For each exchange, return the attempt at the same request in another file that seems to precede it."""
    all_quoted = {identifier for exchange in transcript for identifier in _ids_quoted(exchange)}
    by_request: defaultdict[int, list[int]] = defaultdict(list)
    for index, exchange in enumerate(transcript):
        by_request[hash(json.dumps(exchange.get("request")))].append(index)

    def progress(index: int) -> int:
        """Return 0 for a failure, 1 for a response that was not continued, and 2 for one that was."""
        ids = set(_ids_sent(transcript[index]))
        return bool(ids) + (not all_quoted.isdisjoint(ids))

    attempts: list[set[int]] = [set() for _ in transcript]
    for indexes in by_request.values():
        for earlier, later in pairwise(sorted(indexes, key=progress)):
            if transcript.sources[earlier].file != transcript.sources[later].file:
                attempts[later].add(earlier)
    return attempts


def _length_of(exchange: Exchange) -> int:
    """Return the number of items in a request's history."""
    match exchange.get("request"):
        case {"input": list(items)}:
            return len(items)
    return 0


def _ids_sent(exchange: Exchange) -> Iterator[str]:
    return _ids_in(exchange.get("response"), "id", "output")


def _ids_quoted(exchange: Exchange) -> Iterator[str]:
    return _ids_in(exchange.get("request"), "previous_response_id", "input")


def _ids_in(body: object, id_field: str, items_field: str) -> Iterator[str]:
    """Yield the id of a response, and the ids of a body's items. The body has not been validated yet."""
    if not isinstance(body, dict):
        return
    ids = [body.get(id_field)]
    if isinstance(body.get(items_field), list):
        items = [item for item in body[items_field] if isinstance(item, dict)]
        ids += [item.get(name) for item in items for name in ("id", "call_id")]
    yield from (each for each in ids if isinstance(each, str))
