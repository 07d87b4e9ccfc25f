"""Works out the order of requests and responses that were each saved in a separate file.

A shell's `*.json` gives `request1 request10 request2 ... response1`, so the order of the arguments cannot always be
trusted. The file names are then used instead. If they leave any doubt, we raise ParseError and do not guess, because
a wrong pairing would make the checker report mistakes that the agent never made.
"""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from ..wire.errors import ParseError
from .classify import Fragment

ORDER_ADVICE = (
    "Give one response for each request, in the order they were sent: request, response, request, response..."
)

# A number or a word in a file's name. "turn2Request" has three.
_WORD = re.compile(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
# These words say whether a file holds a request or a response. The rest of its name says which exchange it belongs to.
_DIRECTION_WORD = re.compile(
    r"(req|request|res|resp|response|error|in|input|out|output|chunk|event)s?|reply|stream(ing|ed)?|sse"
)


class FileFragment(NamedTuple):
    """A fragment, and the file in which it was found."""

    fragment: Fragment
    file_name: str
    file_index: int
    """The file's index among all the files that are read. Two files may have the same name."""

    @property
    def is_request(self) -> bool:
        """Whether this is a request on its own."""
        return self.fragment.kind == "request"

    @property
    def is_response(self) -> bool:
        """Whether this is a response on its own."""
        return self.fragment.kind == "response"


class _NamePart(NamedTuple):
    """A number or a word in a file's name. Numbers sort by value, so that 2 comes before 10. Words sort before them."""

    number: int = -1
    word: str = ""


_ExchangeName = tuple[_NamePart, ...]
"""What a file's name says about its exchange. "2-request.json" and "2-response.json" give the same."""


def is_order_deliberate(bodies: Sequence[FileFragment]) -> bool:
    """Tell whether the user chose the order of these files: it makes sense, and it is not how a shell sorts them."""
    if not _alternate(bodies) and not _are_all_one_kind(bodies):
        return False
    return not _may_be_sorted_by_shell([body.file_name for body in bodies])


def order_by_name(bodies: Sequence[FileFragment]) -> Sequence[FileFragment]:
    """Return the bodies in the order that their file names imply, with each request followed by its response."""
    ordered = sorted(bodies, key=_sort_key)
    if _are_all_one_kind(bodies):
        return ordered

    groups: dict[_ExchangeName, list[FileFragment]] = {}
    for body in ordered:
        groups.setdefault(_exchange_name(body), []).append(body)

    # A request and its response share a name, as request1 and response1 do.
    if all(map(_has_exactly_one_request, groups.values())):
        _check_one_response_each(list(groups.values()))
        return ordered

    # All the files are numbered in one series, such as 1, 2, 3, 4, or by a timestamp.
    if _differ_only_in_numbers(list(groups)) and _alternate(ordered):
        return ordered

    # The names say nothing, so only the given order is left.
    misplaced = _first_out_of_alternation(bodies)
    if misplaced is not None:
        raise ParseError(
            f"{misplaced.file_name}: neither the order nor the names of the files show which response belongs to "
            f"which request. {ORDER_ADVICE}"
        )
    return bodies


def _alternate(bodies: Sequence[FileFragment]) -> bool:
    """Tell whether the bodies are in the order request, response, request, and so on."""
    return _first_out_of_alternation(bodies) is None


def _first_out_of_alternation(bodies: Sequence[FileFragment]) -> FileFragment | None:
    for index, body in enumerate(bodies):
        should_be_request = index % 2 == 0
        if body.is_request != should_be_request:
            return body
    return None


def _are_all_one_kind(bodies: Sequence[FileFragment]) -> bool:
    """Tell whether there are only requests, or only responses."""
    return len({body.is_request for body in bodies}) == 1


def _may_be_sorted_by_shell(names: list[str]) -> bool:
    """Tell whether names are sorted by bytes, or as in a locale that ignores case, or case and punctuation."""
    for sort_key in (str, str.casefold, _without_case_and_punctuation):
        keys = list(map(sort_key, names))
        if keys == sorted(keys):
            return True
    return False


def _without_case_and_punctuation(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _sort_key(body: FileFragment) -> tuple[_ExchangeName, bool]:
    """Sort by exchange, and put the request first within one."""
    return _exchange_name(body), not body.is_request


def _exchange_name(body: FileFragment) -> _ExchangeName:
    parts = []
    for word in _WORD.findall(_without_extension(body.file_name)):
        word = word.casefold()
        if word.isdecimal():
            parts.append(_NamePart(number=int(word)))
        elif not _DIRECTION_WORD.fullmatch(word):
            parts.append(_NamePart(word=word))
    return tuple(parts)


def _without_extension(file_name: str) -> str:
    """Remove an extension such as ".json". Keep one such as ".2", which may be the exchange's number."""
    path = PurePath(file_name)
    if path.suffix.removeprefix(".").isalpha():
        return str(path.parent / path.stem)
    return file_name


def _differ_only_in_numbers(names: list[_ExchangeName]) -> bool:
    word_sequences = set()
    for name in names:
        word_sequences.add(tuple(part.word for part in name))
    return len(word_sequences) == 1


def _has_exactly_one_request(group: list[FileFragment]) -> bool:
    return sum(body.is_request for body in group) == 1


def _check_one_response_each(groups: list[list[FileFragment]]) -> None:
    """Raise ParseError unless each request has one response. The last request may have none.

    Each group is a request, followed by the responses that share its name.
    """
    last_body = groups[-1][-1]
    for request, *responses in groups:
        if len(responses) > 1:
            names = ", ".join(response.file_name for response in responses)
            raise ParseError(
                f"{request.file_name}: judging by the file names, this request has {len(responses)} responses "
                f"({names}). {ORDER_ADVICE}"
            )
        if not responses and request is not last_body:
            raise ParseError(
                f"{request.file_name}: judging by the file names, this request has no response, but it is not the "
                f"last request. {ORDER_ADVICE}"
            )
        # A file that is just called "error" belongs to whichever request failed. That may be the last one.
        if responses and last_body.is_request and _is_called_error(responses[0]):
            raise ParseError(
                f"{responses[0].file_name}: cannot tell whether this is the response to {request.file_name} or to "
                f"{last_body.file_name}. {ORDER_ADVICE}"
            )


def _is_called_error(body: FileFragment) -> bool:
    return PurePath(body.file_name).stem.casefold() == "error"
