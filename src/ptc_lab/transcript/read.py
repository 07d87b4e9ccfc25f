"""Reads files of recorded traffic into one transcript. A file's kind is recognized by its content, not by its name.

A problem in one part of a file gives a damaged exchange, and the rest is still read. ParseError is raised if a file has
nothing readable, exceeds a limit, or is of a kind that we do not read.
"""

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
from .archive_layouts import looks_like_yaml_archive, merge_httpmock_documents
from .bodies import decode_text
from .body_order import FileFragment
from .classify import EXPECTED_FILES, Fragment, find_fragments
from .format import Exchange, Source, Transcript
from .interleaving import interleave
from .json_text import LocatedValue, json_values
from .limits import MAX_BYTES
from .pairing import FileExchange, pair_bodies
from .secrets import hide_keys
from .sse_text import sse_values
from .unsupported import describe_binary, describe_log

# What `print` shows for a dict or an object, such as {'output': []} or Response(id='resp_1').
_START_OF_PYTHON_REPR = re.compile(r"\s*\[?(\{'|[A-Z][\w\[\]]*\(\w+=)")
# An object or a list. A log line such as "[INFO] started" does not match.
_START_OF_JSON = re.compile(r"\s*(\{|\[\s*([\[\]{\"]|$))")


def read(*paths: str | os.PathLike[str]) -> Transcript:
    """Read files into one transcript, in order. Raise ParseError if one of them cannot be used.

    A file may be a transcript, a cassette, a HAR file, a stream's events, or a request or response body.
    """
    return read_bytes((str(path), load_file(path)) for path in paths)


def load_file(path: str | os.PathLike[str]) -> bytes:
    """Return a file's content, or raise ParseError. Of a file that is too large, read only enough to show that."""
    try:
        if Path(path).is_dir():
            raise ParseError(f"{path}: this is a folder; name the files in it, as in {Path(path, '*.json')}")
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ParseError(f"{path}: {error.strerror}") from None


def read_bytes(files: Iterable[tuple[str, bytes]]) -> Transcript:
    """Read files that are already in memory, as `read` does. Each is a pair of its name and its content."""
    transcript = Transcript()
    for source, exchange in iter_exchanges(files, transcript.notes):
        transcript.append(exchange)
        transcript.sources.append(source)
    interleave(transcript)
    return transcript


def iter_exchanges(
    files: Iterable[tuple[str, bytes]], notes: list[str] | None = None
) -> Iterator[tuple[Source, Exchange]]:
    """Yield the source of each exchange, and the exchange. A transcript's lines are parsed one at a time.

    Sentences about the skipped entries of a cassette or HAR file are added to `notes`.
    """
    if notes is None:
        notes = []
    count_by_file: Counter[int] = Counter()
    loose_count = 0
    for found in _exchanges_in_files(files, notes):
        if found.is_loose:
            loose_count += 1
            source = Source(found.file_name, loose_count, loose=True)
        else:
            count_by_file[found.file_index] += 1
            source = Source(found.file_name, count_by_file[found.file_index])
        yield source, found.exchange


def read_response(name: str, data: bytes, notes: list[str] | None = None) -> Any:
    """Return one Responses API response from a file: the first that holds a program, or else the first of all.

    Raise ParseError if there is none, or if that one is damaged, an error or in the Chat Completions format.
    """
    exchanges = []
    for _, exchange in iter_exchanges([(name, data)], notes):
        if exchange["response"] is not None or "damage" in exchange:
            exchanges.append(exchange)
    if not exchanges:
        raise ParseError(f"{name}: this is a request, not a response")

    chosen = next(filter(_response_has_program, exchanges), exchanges[0])
    if damage := chosen.get("damage"):
        raise _error_in_file(name, damage)
    response = chosen["response"]
    if message := error_message(response):
        raise ParseError(f"{name}: this is an error, not a response: {hide_keys(message)}")
    response_format = format_of(response)
    if not response_format.has_items:
        raise ParseError(f"{name}: this is a {response_format.title} response, which has no items to compare")
    return response


def _response_has_program(exchange: Exchange) -> bool:
    match exchange["response"]:
        case {"output": list(output)}:
            return has_program(item for item in output if isinstance(item, dict))
    return False


def _error_in_file(file_name: str, message: str) -> ParseError:
    """Make an error that starts with the file's name. The message may start with it already."""
    if message.startswith(file_name):
        return ParseError(message)
    return ParseError(f"{file_name}: {message}")


def _exchanges_in_files(files: Iterable[tuple[str, bytes]], notes: list[str]) -> Iterator[FileExchange]:
    """Yield whole exchanges as they are found. Collect the separate bodies between them, and pair those."""
    fragments = _fragments_in_files(files, notes)
    for are_exchanges, group in groupby(fragments, key=_is_whole_exchange):
        if are_exchanges:
            for found in group:
                yield FileExchange(found.fragment.exchange, found.file_name, found.file_index)
        else:
            yield from pair_bodies(list(group))


def _is_whole_exchange(found: FileFragment) -> bool:
    return found.fragment.kind == "exchange"


def _fragments_in_files(files: Iterable[tuple[str, bytes]], notes: list[str]) -> Iterator[FileFragment]:
    empty_transcripts = []
    has_read_a_file = False
    for file_index, (file_name, data) in enumerate(files):
        if not data and file_name.endswith(".jsonl"):  # a worker creates its transcript before it gets a request
            empty_transcripts.append(file_name)
            continue
        has_read_a_file = True
        notes_of_file: list[str] = []
        for fragment in _fragments_in_file(file_name, data, notes_of_file):
            yield FileFragment(fragment, file_name, file_index)
        notes.extend(notes_of_file)

    if empty_transcripts and not has_read_a_file:
        raise ParseError(f"{empty_transcripts[0]}: the file is empty")
    notes.extend(f"{file_name}: skipped, since the file is empty." for file_name in empty_transcripts)


def _fragments_in_file(file_name: str, data: bytes, notes: list[str]) -> Iterator[Fragment]:
    """Yield a file's fragments. Raise ParseError if none of them has anything readable."""
    fragments = find_fragments(_values_in_file(file_name, data), notes)

    # Yield nothing until it is certain that the file has something readable.
    first_fragments: list[Fragment] = []
    for fragment in fragments:
        first_fragments.append(fragment)
        if _has_readable_content(fragment.exchange):
            yield from first_fragments
            yield from fragments
            return

    for fragment in first_fragments:
        if damage := fragment.exchange.get("damage"):
            raise _error_in_file(file_name, damage)
    sentences = ["the file holds no Responses or Chat Completions traffic.", *notes]
    raise ParseError(f"{file_name}: {' '.join(sentences)}")


def _has_readable_content(exchange: Exchange) -> bool:
    return exchange["request"] is not None or exchange["response"] is not None or "events" in exchange


def _values_in_file(file_name: str, data: bytes) -> Iterable[LocatedValue]:
    """Recognize whether a file is JSON, server-sent events or YAML, and parse it. Raise ParseError for any other."""
    if description := describe_binary(data):
        raise ParseError(f"{file_name}: this is {description}")

    # Keep undecodable bytes, so that a line that was cut in the middle of a character damages only its own exchange.
    text = decode_text(data, file_name, errors="surrogateescape")
    text = sse.without_leading_comments(text)
    if not text or text.isspace():
        raise ParseError(f"{file_name}: the file is empty")
    if _START_OF_PYTHON_REPR.match(text):
        raise ParseError(
            f"{file_name}: this is what Python prints, not JSON. Save response.to_json(), or json.dumps() of a dict"
        )

    if _START_OF_JSON.match(text):
        return json_values(text, file_name)
    if sse.looks_like_stream(text):
        return sse_values(text, file_name)
    if '\n{"request"' in text:  # a transcript whose beginning is missing
        return json_values(text, file_name)
    if looks_like_yaml_archive(text):
        return _yaml_values(file_name, data)

    if description := describe_log(text):
        raise ParseError(f"{file_name}: this is {description}")
    raise ParseError(f"{file_name}, line 1: not JSON, and not another format that PTC Lab reads. {EXPECTED_FILES}")


def _yaml_values(file_name: str, data: bytes) -> list[LocatedValue]:
    from .yaml_text import yaml_documents  # PyYAML is slow to import, and most files do not need it

    text = decode_text(data, file_name)  # decoded strictly, since YAML cannot be read in part
    documents = merge_httpmock_documents(yaml_documents(text, file_name))
    return [LocatedValue(document, file_name) for document in documents]
