"""Puts the exchanges of several files in order, where each file holds a part of the same conversations.

That happens when several workers or proxies each record to a file of their own. A request that quotes an id must come
after the response that had it. Apart from that, the files stay in the order in which they were given.
"""

from collections import deque
from collections.abc import Iterator
from itertools import groupby

from .format import Source, Transcript


def interleave(transcript: Transcript) -> None:
    """Reorder a transcript, so that no exchange comes before one in another file that it continues."""
    sources = transcript.sources
    files = [deque(indexes) for _, indexes in groupby(range(len(sources)), key=lambda index: sources[index].file)]
    if len(files) < 2 or any(source.loose for source in sources):
        return  # requests and responses in separate files were put in order when they were paired

    prerequisites = _prerequisites(transcript, sources)
    done: dict[int, None] = {}  # an ordered set
    while files:
        ready = (file for file in files if prerequisites[file[0]] <= done.keys())
        file = next(ready, files[0])
        done[file.popleft()] = None
        if not file:
            files.remove(file)
    transcript[:] = [transcript[index] for index in done]
    transcript.sources = [sources[index] for index in done]


def _prerequisites(transcript: Transcript, sources: list[Source]) -> list[set[int]]:
    """For each exchange, return the exchanges of other files whose ids its request quotes."""
    first_sender: dict[str, int] = {}
    sent_in_file: set[tuple[str, str]] = set()
    for index, exchange in enumerate(transcript):
        for identifier in _ids_in(exchange.get("response"), "id", "output"):
            first_sender.setdefault(identifier, index)
            sent_in_file.add((sources[index].file, identifier))

    prerequisites = []
    for source, exchange in zip(sources, transcript, strict=True):
        quoted = _ids_in(exchange.get("request"), "previous_response_id", "input")
        from_elsewhere = [each for each in quoted if (source.file, each) not in sent_in_file]
        prerequisites.append({first_sender[each] for each in from_elsewhere if each in first_sender})
    return prerequisites


def _ids_in(body: object, id_field: str, items_field: str) -> Iterator[str]:
    """Yield the id of a response, and the ids of a body's items. The body has not been validated yet."""
    if not isinstance(body, dict):
        return
    ids = [body.get(id_field)]
    if isinstance(body.get(items_field), list):
        items = [item for item in body[items_field] if isinstance(item, dict)]
        ids += [item.get(name) for item in items for name in ("id", "call_id")]
    yield from (each for each in ids if isinstance(each, str))
