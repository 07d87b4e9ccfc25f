"""Reads the exchanges in an archive of HTTP traffic: a cassette or a HAR file.

An archive holds all kinds of traffic. Each entry is read as an exchange, becomes a damaged exchange, or is counted as
skipped, so that no model call goes missing unnoticed. Headers and URLs are never copied into an exchange.
"""

import re
from collections import Counter

from ..wire.errors import ParseError
from ..wire.formats import format_of_path
from ..wire.json_values import Json
from . import unsupported
from .archive_entry import ArchiveEntry, DecompressionBudget
from .archive_layouts import ArchiveLayout, value_at
from .bodies import exchange_within_limits
from .format import Exchange, make_exchange, retry_count_of, with_retry_count
from .limits import MAX_BYTES, LimitError
from .routes import is_finished_response, is_model_call, is_response_fetch

_ANTHROPIC_ROUTE = "/v1/messages"
# The routes of Gemini, Vertex AI, Bedrock and OpenAI's legacy Completions API.
_OTHER_MODEL_API_ROUTE = re.compile(
    r"(:(stream)?generateContent|:(stream)?rawPredict|/model/.+/(converse|invoke)[\w-]*|/v1/completions)/?$",
    re.IGNORECASE,
)
# A request to one of these routes can look like a model call, but is no part of a conversation.
_AUXILIARY_ROUTE = re.compile(r"/(embed(dings)?|moderations|speech|\w*token\w*|compact|traces|ingest|threads)/?$")

# The reasons for skipping an entry. Each completes the sentence "skipped 2 entries ...".
_OTHER_ROUTE = "for routes other than Responses and Chat Completions"
_UNFINISHED_POLL = "that fetched a stored response but did not get a finished one"
_FOLLOWED_REDIRECT = "with a redirect that was followed"


class ArchiveReader:
    """Reads one archive, and counts the entries that it skips."""

    def __init__(self, layout: ArchiveLayout, location: str) -> None:
        self._layout = layout
        self._location = location
        self._skipped: Counter[str] = Counter()
        """The number of skipped entries, for each reason."""

    def read(self, document: Json) -> list[Exchange]:
        """Return the archive's exchanges. An entry that cannot be read gives a damaged one."""
        budget = DecompressionBudget(MAX_BYTES)
        exchanges = []
        for number, data in enumerate(value_at(document, self._layout.entries), 1):
            entry = ArchiveEntry(data, layout=self._layout, location=f"{self._location}, entry {number}", budget=budget)
            try:
                result = self._read_entry(entry)
            except LimitError:
                raise
            except ParseError as error:
                result = make_exchange(None, None, damage=str(error))
            if result is not None:
                exchanges.append(result)
        return self._without_followed_redirects(exchanges)

    def notes(self) -> list[str]:
        """Return sentences that say how many entries `read` has skipped, and why."""
        notes = []
        for reason, count in self._skipped.items():
            noun = "entry" if count == 1 else "entries"
            notes.append(f"{self._location}: skipped {count} {noun} {reason}.")
        return notes

    def _read_entry(self, entry: ArchiveEntry) -> Exchange | None:
        """Return an entry's exchange, or None if the entry is skipped."""
        method = entry.method()
        url = entry.url()
        path = entry.url_path()
        if is_model_call(method, url):
            return _read_model_call(entry)
        if is_response_fetch(method, url):
            return self._read_response_fetch(entry, path)
        if method == "GET" and format_of_path(path) and entry.is_websocket():
            raise ParseError(f"{entry.location}: this is {unsupported.WEBSOCKET}")
        if method == "POST":
            _reject_other_model_apis(entry, path)
            if not _AUXILIARY_ROUTE.search(path) and _has_body_of_model_call(entry):
                return _read_gateway_call(entry)
        self._skipped[_OTHER_ROUTE] += 1
        return None

    def _read_response_fetch(self, entry: ArchiveEntry, path: str) -> Exchange | None:
        """Read a request for a stored response. Return None if it did not get a finished response."""
        fetch = _read_reply(entry, request=None)
        if is_finished_response(fetch["response"]):
            return fetch
        # An unreadable reply may have been the finished response. The id's prefix shows that this is OpenAI's route.
        if "damage" in fetch and "/responses/resp" in path:
            return fetch
        self._skipped[_UNFINISHED_POLL] += 1
        return None

    def _without_followed_redirects(self, exchanges: list[Exchange]) -> list[Exchange]:
        """Leave out each redirect after which the same request was sent again."""
        kept = []
        for index, current in enumerate(exchanges):
            is_redirect = 300 <= current.get("status", 200) < 400
            if is_redirect and _has_request(exchanges[index + 1 :], current["request"]):
                self._skipped[_FOLLOWED_REDIRECT] += 1
            else:
                kept.append(current)
        return kept


def _has_request(exchanges: list[Exchange], request: Json | None) -> bool:
    return any(candidate["request"] == request for candidate in exchanges)


def _read_model_call(entry: ArchiveEntry) -> Exchange:
    """Read a model call. If only its reply is unreadable, the damaged exchange keeps the request."""
    request = entry.request()
    try:
        return _read_reply(entry, request)
    except LimitError:
        raise
    except ParseError as error:
        return make_exchange(request, None, damage=str(error), secrets=entry.credentials())


def _read_reply(entry: ArchiveEntry, request: Json | None) -> Exchange:
    """Read an entry's reply, and return it as an exchange with this request."""
    status = entry.status()
    body = entry.response_body()
    exchange = exchange_within_limits(
        request, body, status=status, location=entry.response_location, secrets=entry.credentials()
    )
    return with_retry_count(exchange, retry_count_of(entry.request_headers()))


def _reject_other_model_apis(entry: ArchiveEntry, path: str) -> None:
    """Raise ParseError if the route belongs to a model API that we cannot read."""
    if path.endswith(_ANTHROPIC_ROUTE):
        raise ParseError(f"{entry.location}: this is {unsupported.ANTHROPIC}")
    if _OTHER_MODEL_API_ROUTE.search(path):
        raise ParseError(f"{entry.location}: this looks like {unsupported.OTHER_API}")


def _has_body_of_model_call(entry: ArchiveEntry) -> bool:
    try:
        request = entry.request()
    except ParseError:  # a form, an upload or telemetry
        return False
    match request:
        case {"messages": [{"role": _}, *_]} | {"model": _, "input": _}:
            return True
    return False


def _read_gateway_call(entry: ArchiveEntry) -> Exchange:
    """Read a model call to a route that we do not know. Raise ParseError if the response is in neither format."""
    call = _read_model_call(entry)
    match call["response"]:
        case {"output": list()} | {"choices": list()}:
            return call
    raise ParseError(f"{entry.location}: this looks like {unsupported.OTHER_API}")
