"""Read whatever people have into one transcript. A file is known by what it holds, not by its name."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from ..wire import sse
from ..wire.errors import ParseError
from ..wire.formats import format_of
from ..wire.kinds import has_program
from ..wire.sdk_objects import error_message
from .bodies import MAX_BYTES, sse_values, text_of
from .classify import EXPECTED, Piece, pieces
from .format import Exchange, Source, Transcript
from .http_archives import YAML_ARCHIVE, gathered
from .json_text import json_values
from .pairing import Found, paired
from .secrets import hide_keys
from .unsupported import describe_binary, describe_log

_PRINTED = re.compile(r"\s*\[?(\{'|[A-Z][\w\[\]]*\(\w+=)")


def read(*paths: str | os.PathLike[str]) -> Transcript:
    """The exchanges in some files, in order."""
    return read_bytes((str(path), load(path)) for path in paths)


def load(path: str | os.PathLike[str]) -> bytes:
    try:
        if Path(path).is_dir():
            raise ParseError(f"{path}: this is a folder; name the files in it, as in {Path(path, '*.json')}")
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ParseError(f"{path}: {error.strerror}") from None


def read_bytes(files: Iterable[tuple[str, bytes]]) -> Transcript:
    """The same for (name, content) pairs."""
    notes: list[str] = []
    transcript = Transcript()
    for source, each in entries(files, notes):
        transcript.append(each)
        transcript.sources.append(source)
    transcript.notes = notes
    return transcript


def entries(files: Iterable[tuple[str, bytes]], notes: list[str] | None = None) -> Iterator[tuple[Source, Exchange]]:
    """Yield each exchange, and where it was read. A transcript's lines are parsed as they are asked for.

    Sentences about the entries that a cassette or HAR file passes over are added to `notes`.
    """
    everything = _pieces_of_files(files, [] if notes is None else notes)
    counts: Counter[int | None] = Counter()  # for each file, and under None for those that hold one body each
    for whole, run in groupby(everything, lambda found: found.piece.kind == "exchange"):
        for found, each, loose in ((one, one.piece.exchange, False) for one in run) if whole else paired(list(run)):
            counted = None if loose else found.position
            counts[counted] += 1
            yield Source(found.file, counts[counted], loose), each


def read_response(name: str, data: bytes, notes: list[str] | None = None) -> Any:
    """The response in a file. Of several, the first that holds a program, or else the first."""
    found = entries([(name, data)], notes)
    answered = [each for _, each in found if each["response"] is not None or "damage" in each]
    if not answered:
        raise ParseError(f"{name}: this is a request, not a response")
    chosen = next(filter(_has_program, answered), answered[0])
    if damage := chosen.get("damage"):
        raise ParseError(damage if damage.startswith(name) else f"{name}: {damage}")
    if cause := error_message(chosen["response"]):
        raise ParseError(f"{name}: this is an error, not a response: {hide_keys(cause)}")
    response_format = format_of(chosen["response"])
    if not response_format.has_items:
        raise ParseError(f"{name}: this is a {response_format.title} response, which has no items to compare")
    return chosen["response"]


def _has_program(each: Exchange) -> bool:
    output = (each["response"] or {}).get("output")
    return isinstance(output, list) and has_program(item for item in output if isinstance(item, dict))


def _pieces_of_files(files: Iterable[tuple[str, bytes]], notes: list[str]) -> Iterator[Found]:
    for position, (name, data) in enumerate(files):
        notes_of_file: list[str] = []
        for piece in _pieces(name, data, notes_of_file):
            yield Found(piece, name, position)
        notes.extend(notes_of_file)


def _pieces(name: str, data: bytes, notes: list[str]) -> Iterator[Piece]:
    """Damage costs one exchange, unless the file holds nothing else."""
    found = pieces(_values(name, data), notes)
    held: list[Piece] = []
    for piece in found:
        held.append(piece)
        if any(piece.exchange.get(part) is not None for part in ("request", "response", "events")):
            yield from held
            yield from found
            return
    causes = (cause for piece in held if (cause := piece.exchange.get("damage")))
    cause = next(causes, " ".join(["holds no Responses or Chat Completions traffic.", *notes]))
    raise ParseError(cause if cause.startswith(name) else f"{name}: {cause}")


def _values(name: str, data: bytes) -> Iterable[tuple[Any, str]]:
    if description := describe_binary(data):
        raise ParseError(f"{name}: this is {description}")
    text = text_of(data, name, "surrogateescape")  # a line that is cut in mid-character spoils only itself
    text = sse.without_leading_comments(text)
    if not text or text.isspace():
        raise ParseError(f"{name}: the file is empty")
    if _PRINTED.match(text):
        raise ParseError(
            f"{name}: this is what Python prints, not JSON. Use response.to_json(), or json.dumps of a dict"
        )
    if re.match(r"\s*(\{|\[\s*([\[\]{\"]|$))", text):
        return json_values(text, name)
    if sse.looks_like_stream(text):
        return sse_values(text, name)
    if '\n{"request"' in text:  # a transcript that has lost its start
        return json_values(text, name)
    if YAML_ARCHIVE.search(text):
        from .yaml_text import yaml_documents  # slow to import, and most files do not need it

        return [(each, name) for each in gathered(yaml_documents(text_of(data, name), name))]
    if description := describe_log(text):
        raise ParseError(f"{name}: this is {description}")
    raise ParseError(f"{name}, line 1: not JSON, and not {EXPECTED}")
