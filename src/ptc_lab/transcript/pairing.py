"""Joins requests and responses that were saved separately into exchanges.

Here, a body is a request or a response on its own, or unreadable text among them. A body is *loose* if it has a file to
itself. Loose bodies may have to be sorted first, which `body_order.py` does.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..wire.errors import ParseError
from ..wire.formats import format_of
from ..wire.json_values import Json
from .body_order import ORDER_ADVICE, FileFragment, is_order_deliberate, order_by_name
from .format import Exchange

_ID_FIELDS = ("id", "call_id", "previous_response_id")
_FIELDS_THAT_HOLD_ITEMS = ("input", "output", "messages", "choices", "message", "tool_calls")


class FileExchange(NamedTuple):
    """An exchange, and the file under which it is counted. If it came from two files, that is the request's."""

    exchange: Exchange
    file_name: str
    file_index: int
    is_loose: bool = False


def pair_bodies(bodies: Sequence[FileFragment]) -> list[FileExchange]:
    """Join bodies into exchanges, in the order in which they took place. Raise ParseError if that order is unclear."""
    loose_files = _find_loose_files(bodies)
    all_are_loose = len(loose_files) == len(bodies)
    if not all_are_loose or is_order_deliberate(bodies):
        return _pair_neighbours(bodies, loose_files)

    exchanges = _pair_neighbours(order_by_name(bodies), loose_files)
    _check_order(exchanges)
    return exchanges


def _find_loose_files(bodies: Sequence[FileFragment]) -> set[int]:
    """Return the index of each file that holds just one of the bodies, if that one is readable."""
    if len(bodies) == 1:  # there is nothing to count it together with
        return set()
    bodies_per_file = Counter(body.file_index for body in bodies)
    loose_files = set()
    for body in bodies:
        if bodies_per_file[body.file_index] == 1 and body.fragment.kind != "unreadable":
            loose_files.add(body.file_index)
    return loose_files


def _pair_neighbours(bodies: Sequence[FileFragment], loose_files: set[int]) -> list[FileExchange]:
    """Join each response with the request just before it. Any other body becomes an exchange by itself."""
    exchanges: list[FileExchange] = []
    requests_without_response: list[FileFragment] = []
    previous: FileFragment | None = None
    for body in bodies:
        if previous is not None and _is_response_to(body, previous):
            requests_without_response.pop()
            joined: Exchange = {**body.fragment.exchange, "request": previous.fragment.exchange["request"]}
            exchanges[-1] = exchanges[-1]._replace(exchange=joined)
        elif body.is_response and requests_without_response:
            raise ParseError(
                f"{body.fragment.location}: cannot tell whether this is the response to "
                f"{requests_without_response[0].fragment.location}. {ORDER_ADVICE}"
            )
        else:
            is_loose = body.file_index in loose_files
            exchanges.append(FileExchange(body.fragment.exchange, body.file_name, body.file_index, is_loose=is_loose))
            if body.is_request:
                requests_without_response.append(body)
        previous = body
    return exchanges


def _is_response_to(body: FileFragment, previous: FileFragment) -> bool:
    if not previous.is_request or body.is_request:
        return False
    # Unreadable text that follows a request in the same file is most likely its damaged response.
    return body.is_response or body.file_index == previous.file_index


def _check_order(exchanges: list[FileExchange]) -> None:
    """Raise ParseError if a request continues an exchange that comes after it.

    This catches file names that sort wrongly, such as `first`, `fourth` and `second`. A request continues an exchange
    if it uses an id from that response, or if its history extends the history of that request.
    """
    first_index_by_id: dict[str, int] = {}
    histories = []
    for index, current in enumerate(exchanges):
        histories.append(_history_of(current.exchange["request"]))
        for item_id in _ids_in(current.exchange["response"]):
            first_index_by_id.setdefault(item_id, index)

    for index, current in enumerate(exchanges):
        continued_index = _find_extended_history(histories[index], histories)
        for item_id in _ids_in(current.exchange["request"]):
            continued_index = max(continued_index, first_index_by_id.get(item_id, -1))
        if continued_index > index:
            raise ParseError(
                f"{current.file_name}: this request continues {exchanges[continued_index].file_name}, but the file "
                f"names put it first. {ORDER_ADVICE}"
            )


def _history_of(request: Json | None) -> list[Any]:
    """Return a request's `input` or `messages`, as a list."""
    if request is None:
        return []
    history = request.get(format_of(request).history_key)
    if isinstance(history, str):
        return [{"role": "user", "content": history}]
    if isinstance(history, list):
        return history
    return []


def _find_extended_history(history: list[Any], candidates: list[list[Any]]) -> int:
    """Return the index of the first candidate that `history` starts with and adds to, or -1 if there is none."""
    for index, candidate in enumerate(candidates):
        if 0 < len(candidate) < len(history) and history[: len(candidate)] == candidate:
            return index
    return -1


def _ids_in(value: Any) -> Iterator[str]:
    """Yield the ids of the responses, items and calls that a body holds or refers to."""
    if isinstance(value, list):
        for element in value:
            yield from _ids_in(element)
    elif isinstance(value, dict):
        for name, field in value.items():
            if name in _ID_FIELDS and isinstance(field, str):
                yield field
            elif name in _FIELDS_THAT_HOLD_ITEMS:
                yield from _ids_in(field)
