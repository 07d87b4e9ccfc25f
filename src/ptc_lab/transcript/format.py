"""A transcript is JSON Lines, one exchange a line, bodies only. Users store these, so the format lasts."""

import json
import os
import threading
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict, cast

from ..wire.json_values import Json
from .secret_values import hide_secrets, hide_secrets_in_deltas
from .secrets import FieldCleaner

_APPENDING = threading.RLock()  # an abandoned stream is written when it is collected, which may be during a write


class Exchange(TypedDict):
    """One request and what came of it."""

    request: Json | None
    """None for a response on its own, such as the fetched result of a background run."""
    response: Json | None
    """For a stream, the response as it would have come unstreamed."""
    status: NotRequired[int]
    """The HTTP status, where it is not 200."""
    events: NotRequired[list[Json]]
    damage: NotRequired[str]
    """Why the record of this exchange is not whole: a cut stream, a missing body, a half-written line."""


class Source(NamedTuple):
    """Where an exchange was read."""

    file: str
    number: int
    """Counted from 1 within the file."""
    loose: bool = False
    """Bodies that each have a file of their own are counted together, under the name of the request's file."""


class Transcript(list[Exchange]):
    def __init__(self, exchanges: Iterable[Exchange] = (), sources: Iterable[Source] = ()) -> None:
        super().__init__(exchanges)
        self.sources = list(sources)
        """One for each exchange, if they were read from files."""
        self.notes: list[str] = []
        """Sentences that say how many entries of a cassette or HAR file were passed over, and why."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Append to a file, so that nothing already in it is lost."""
        append(path, *self)


def exchange(
    request: Any,
    response: Any,
    status: int = 200,
    events: list[Json] | None = None,
    damage: str | None = None,
    *,
    secrets: Collection[str] = (),
) -> Exchange:
    """Make one line of a transcript, without credentials.

    `secrets` are the credentials in the request's headers and URL. Those in its body are found here.
    """
    line: Exchange = {"request": request, "response": response}
    if status != 200:
        line["status"] = status
    if events is not None:
        line["events"] = events
    if damage:
        line["damage"] = damage

    cleaner = FieldCleaner(clean_errors=True)
    line["request"] = cleaner.body(request)
    # Hide the known values before errors are cleaned. That may take a part of one, and the rest would not be found.
    known = {*secrets, *cleaner.found}
    line = cast(Exchange, hide_secrets(line, known))

    if status < 300:
        line["response"] = cleaner.body(line["response"])
    else:
        line["response"] = cleaner.error(line["response"])
    if events is not None:
        cleaned = [cleaner.event(event) for event in line["events"]]
        line["events"] = hide_secrets_in_deltas(cleaned, known)
    if damage:
        line["damage"] = cleaner.error(line["damage"])

    if found_in_reply := cleaner.found - known:
        line = cast(Exchange, hide_secrets(line, found_in_reply))
    return line


def prepare(path: str | os.PathLike[str]) -> Path:
    """The path to append to from now on, wherever the process moves. An unwritable one fails here, before a request."""
    fixed = Path(path).absolute()
    append(fixed)
    return fixed


def append(path: str | os.PathLike[str], *exchanges: Exchange) -> None:
    """Add to a file. A new one is readable by its owner only, since it holds prompts and tool results."""
    lines = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in exchanges)
    with _APPENDING, open(path, "a+b", opener=partial(os.open, mode=0o600)) as file:
        file.seek(max(file.tell() - 1, 0))
        gap = b"" if file.read(1) in (b"", b"\n") else b"\n"  # an editor may have trimmed the last newline
        file.write(gap + lines.encode())
