"""Pair requests and responses that were saved apart. What neither order nor names make certain is refused."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from ..wire.errors import ParseError
from ..wire.formats import format_of
from ..wire.json_values import Json
from .classify import Piece
from .format import Exchange

_ADVICE = "Give one response for each request, in the order they were sent: request, response, request, response..."
_WORD = re.compile(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
# These say which side of an exchange a file holds, and the rest of its name says which exchange.
_SIDE = re.compile(r"(req|request|res|resp|response|error|in|input|out|output|chunk|event)s?|reply|stream(ing|ed)?|sse")


class Found(NamedTuple):
    """A piece in its file. One that is only a request or only a response is a half."""

    piece: Piece
    file: str
    position: int
    """Of the file, among those given. Two may have the same name."""

    @property
    def asks(self) -> bool:
        return self.piece.kind == "request"


Label = tuple[tuple[int, str], ...]
Pair = tuple[Found, Exchange]
"""An exchange, and the half whose file it is counted under."""


def paired(halves: Sequence[Found]) -> list[tuple[Found, Exchange, bool]]:
    """Halves that stood side by side, as exchanges in the order they took place, and whether each is loose."""
    held = Counter(half.position for half in halves)
    loose = {half.position for half in halves if held[half.position] == 1 and half.piece.kind != "unreadable"}
    if len(halves) == 1:
        loose = set()
    if len(loose) < len(halves) or _is_deliberate(halves):
        pairs = _in_turn(halves)
    else:
        pairs = _in_turn(_arranged(halves))
        _require_order(pairs)
    return [(half, each, half.position in loose) for half, each in pairs]


def _is_deliberate(halves: Sequence[Found]) -> bool:
    """Whether the files are in an order that makes sense, and that no shell gave them."""
    sensible = _alternate(halves) or len({half.asks for half in halves}) == 1
    return sensible and not _in_name_order([half.file for half in halves])


def _in_turn(halves: Sequence[Found]) -> list[Pair]:
    """Each response goes with the request just before it."""
    pairs: list[Pair] = []
    waiting: list[Found] = []
    for before, half in zip([None, *halves], halves, strict=False):
        found = half.piece.exchange
        if half.asks:
            waiting.append(half)
        elif before and before.asks and (half.piece.kind == "response" or before.position == half.position):
            waiting.pop()
            pairs[-1] = before, {**found, "request": before.piece.exchange["request"]}
            continue
        elif waiting and half.piece.kind == "response":
            raise ParseError(
                f"{half.piece.place}: cannot tell whether this answers {waiting[0].piece.place}. {_ADVICE}"
            )
        pairs.append((half, found))
    return pairs


def _alternate(halves: Sequence[Found]) -> bool:
    return all(half.asks == (index % 2 == 0) for index, half in enumerate(halves))


def _in_name_order(names: list[str]) -> bool:
    """Whether a shell may have sorted them, by bytes or in a locale that ignores case and punctuation."""
    folded = [re.sub(r"[\W_]", "", name).casefold() for name in names]
    return any(each == sorted(each) for each in (names, [name.casefold() for name in names], folded))


def _label(half: Found) -> Label:
    """What a file's name says of its exchange, in a form that sorts 2 before 10."""
    path = PurePath(half.file)
    words = _WORD.findall(str(path.parent / path.stem) if path.suffix[1:].isalpha() else half.file)
    kept = (word.casefold() for word in words if not _SIDE.fullmatch(word.casefold()))
    return tuple((int(word), "") if word.isdecimal() else (-1, word) for word in kept)


def _arranged(halves: Sequence[Found]) -> Sequence[Found]:
    """By their names, each request followed by its response."""
    ordered = sorted(halves, key=lambda half: (_label(half), not half.asks))
    if len({half.asks for half in halves}) == 1:
        return ordered
    groups: dict[Label, list[Found]] = {}
    for half in ordered:
        groups.setdefault(_label(half), []).append(half)
    if all(group[0].asks and not any(half.asks for half in group[1:]) for group in groups.values()):
        _require_one_each(list(groups.values()))
        return ordered
    numbered = len({tuple(word for _, word in label) for label in groups}) == 1  # as 1, 2, 3, 4, or by the time
    if numbered and _alternate(ordered):
        return ordered
    if _alternate(halves):
        return halves
    stray = next(half for index, half in enumerate(halves) if half.asks != (index % 2 == 0))
    raise ParseError(f"{stray.file}: neither order nor names say which response answers which request. {_ADVICE}")


def _require_one_each(groups: list[list[Found]]) -> None:
    """Each group is a request and the responses that are named like it. Only the last may have none."""
    last = groups[-1][-1]
    for request, *responses in groups:
        names = ", ".join(each.file for each in responses)
        if len(responses) > 1:
            raise ParseError(f"{request.file}: by name it has {len(responses)} responses ({names}). {_ADVICE}")
        if not responses and request is not last:
            raise ParseError(f"{request.file}: by name it has no response, yet it is not the last. {_ADVICE}")
        if responses and last.asks and PurePath(names).stem.casefold() == "error":  # whichever request failed
            raise ParseError(f"{names}: cannot tell whether this answers {request.file} or {last.file}. {_ADVICE}")


def _require_order(pairs: list[Pair]) -> None:
    """Names such as `first` and `fourth` sort wrongly. That shows where a request builds on a later exchange."""
    maker: dict[str, int] = {}
    for index, (_, each) in enumerate(pairs):
        for made in _ids(each["response"]):
            maker.setdefault(made, index)
    histories = [_history(each["request"]) for _, each in pairs]
    for index, (half, each) in enumerate(pairs):
        quoted = max((maker.get(quote, -1) for quote in _ids(each["request"])), default=-1)
        extended = next((other for other, start in enumerate(histories) if _extends(histories[index], start)), -1)
        if (later := max(quoted, extended)) > index:
            raise ParseError(f"{half.file}: this continues {pairs[later][0].file}, which comes after it. {_ADVICE}")


def _history(request: Json | None) -> list[Any]:
    history = (request or {}).get(format_of(request).history_key)
    if isinstance(history, str):
        return [{"role": "user", "content": history}]
    return history if isinstance(history, list) else []


def _extends(history: list[Any], start: list[Any]) -> bool:
    return 0 < len(start) < len(history) and history[: len(start)] == start


def _ids(value: Any) -> Iterator[str]:
    """The ids of responses, items and calls that a body makes or quotes."""
    if isinstance(value, list):
        for each in value:
            yield from _ids(each)
    elif isinstance(value, dict):
        for key, each in value.items():
            if key in ("id", "call_id", "previous_response_id") and isinstance(each, str):
                yield each
            elif key in ("input", "output", "messages", "choices", "message", "tool_calls"):
                yield from _ids(each)
