"""The transcript format, and how a transcript is written.

A transcript is a JSON Lines file with one exchange on each line. It holds bodies only, never headers. Users keep these
files, so every later release must be able to read them.
"""

import json
import os
import re
import threading
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, NotRequired, TypedDict, cast

from ..wire.json_values import Json
from .jwts import versions_in
from .secret_values import hide_secrets, hide_secrets_in_deltas
from .secrets import FieldCleaner

# The lock is reentrant because an abandoned stream is recorded when it is garbage collected. That can happen while the
# same thread is in the middle of another write.
_append_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # Windows has no fork
    # A fork waits for a running write. Otherwise the child would inherit a lock that nothing releases.
    os.register_at_fork(
        before=_append_lock.acquire, after_in_parent=_append_lock.release, after_in_child=_append_lock.release
    )


class Exchange(TypedDict):
    """A request with its response. This is one line of a transcript."""

    request: Json | None
    """The request's body. It is None for a response on its own, such as the fetched result of a background run."""
    response: Json | None
    """The response's body. For a stream, this is the response as it would have come without streaming."""
    status: NotRequired[int]
    """The HTTP status, if it is not 200."""
    events: NotRequired[list[Json]]
    """The events of a streamed response."""
    damage: NotRequired[str]
    """Why this record is incomplete, for example because a stream was cut off or a line was only half written."""
    retry_count: NotRequired[int]
    """1 if the `openai` package sent this request as its first retry of an earlier one, 2 for its second, and so on."""
    started_at: NotRequired[float]
    """The Unix time at which the request was sent, by the clock of the machine that recorded it."""
    ended_at: NotRequired[float]
    """The Unix time at which the response ended."""
    withheld_response_id: NotRequired[str]
    """If the repair could not store a response, and gave the agent this 503 instead, the id of that response."""


class Source(NamedTuple):
    """Where an exchange was read from."""

    file: str
    number: int
    """Which exchange of the file this is, counted from 1."""
    loose: bool = False
    """True if the request and the response each had a file of their own. Then `file` is the request's file, and
    `number` counts all such exchanges together."""


class Transcript(list[Exchange]):
    """A list of exchanges, in the order in which they took place."""

    def __init__(self, exchanges: Iterable[Exchange] = (), sources: Iterable[Source] = ()) -> None:
        super().__init__(exchanges)
        self.sources = list(sources)
        """The source of each exchange. The list is empty if they were not read from files."""
        self.notes: list[str] = []
        """Sentences that say what was skipped, and why: entries of a cassette or HAR file, or an empty transcript."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Append the exchanges to a file. Whatever the file already holds is kept."""
        append_exchanges(path, *self)


def make_exchange(
    request: Any,
    response: Any,
    status: int = 200,
    events: list[Json] | None = None,
    damage: str | None = None,
    *,
    secrets: Collection[str] = (),
) -> Exchange:
    """Make an exchange that holds no credentials, and so is safe to store.

    `secrets` are the credentials in the request's headers and URL. Those in its body are found here.
    """
    result: Exchange = {"request": request, "response": response}
    if status != 200:
        result["status"] = status
    if events is not None:
        result["events"] = events
    if damage:
        result["damage"] = damage

    cleaner = FieldCleaner(clean_errors=True, known_secrets=secrets)
    result["request"] = cleaner.body(request)
    # Hide the known secrets first. Cleaning an error may remove a part of one, and the rest could then not be found.
    request_secrets = {*secrets, *cleaner.found}
    request_secrets |= versions_in([request, response], of_secrets=request_secrets)  # such as an expired token
    result = cast(Exchange, hide_secrets(result, request_secrets))

    if status < 300:
        result["response"] = cleaner.body(result["response"])
    else:
        result["response"] = cleaner.error(result["response"])
    if events is not None:
        cleaned_events = [cleaner.event(event) for event in result["events"]]
        result["events"] = hide_secrets_in_deltas(cleaned_events, request_secrets)
    if damage:
        result["damage"] = cleaner.error(result["damage"])

    response_secrets = cleaner.found - request_secrets
    if response_secrets:
        result = cast(Exchange, hide_secrets(result, response_secrets))
    return result


def retry_count_of(headers: Iterable[tuple[str, str]]) -> int:
    """Return which of the `openai` package's own retries a request is. Return 0 for any other request."""
    for name, value in headers:
        if name.lower() == "x-stainless-retry-count" and re.fullmatch("[0-9]{1,3}", value):
            return int(value)
    return 0


def with_retry_count(exchange: Exchange, retry_count: int) -> Exchange:
    """Return an exchange that has this `retry_count`. A first attempt gets no such key."""
    return {**exchange, "retry_count": retry_count} if retry_count else exchange


def prepare_transcript_file(path: str | os.PathLike[str]) -> Path:
    """Create a transcript's file if it is missing, and return its absolute path.

    Call this before the first request. An unwritable path then fails early, and a later `chdir` does not matter.
    """
    absolute_path = Path(path).absolute()
    append_exchanges(absolute_path)
    return absolute_path


def append_exchanges(path: str | os.PathLike[str], *exchanges: Exchange) -> None:
    """Add exchanges to a file. Only its owner can read a new file, since it holds prompts and tool results."""
    text = "".join(map(_to_line, exchanges))
    with _append_lock, open(path, "a+b", opener=_open_for_owner_only) as file:
        if _lacks_final_newline(file):  # an editor may have removed it
            text = "\n" + text
        file.write(text.encode())


def _to_line(exchange: Exchange) -> str:
    return json.dumps(exchange, separators=(",", ":")) + "\n"


def _open_for_owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, mode=0o600)


def _lacks_final_newline(file: BinaryIO) -> bool:
    size = file.tell()  # a file that is opened for appending starts at its end
    file.seek(max(size - 1, 0))
    return file.read(1) not in (b"", b"\n")
