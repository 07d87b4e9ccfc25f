"""Send the probes' requests to the user's endpoint.

A request may cost money and carries the user's key. So it is never retried, and a redirect is never followed.
"""

import re
import time
from typing import Any, NamedTuple

import httpx2

from ..transcript import Exchange, make_exchange
from ..transcript.bodies import exchange_from_http
from ..wire.errors import PTCError
from ..wire.formats import Format
from ..wire.json_values import Json
from .redaction import read_api_key, redact_value, trim_response

MAX_OUTPUT_TOKENS = 2000
MAX_RESPONSE_MEGABYTES = 8

_HOST_NAME = re.compile(rb"([\w:-]{1,63}\.)*[\w:-]{1,63}\.?")
_LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")
_ACCOUNT_HEADERS = ("openai-organization", "openai-project")
_MIN_SECRET_LENGTH = 12


class _StatusAndText(NamedTuple):
    status: int
    text: str


class ProbedEndpoint:
    """The API and the model that the user named. It also knows what must be hidden in their responses."""

    def __init__(self, base_url: str, model: str, *, timeout: float = 120) -> None:
        self._url = _parse_base_url(base_url)
        if not model.strip() or not model.isprintable():
            raise PTCError("--model: expected the name of a model")
        self.model = model
        self.timeout = timeout
        self._key = read_api_key()

        self._secrets = {self._key}
        for segment in self._url.path.split("/"):
            if len(segment) >= _MIN_SECRET_LENGTH:  # a gateway may have a token or an account id in its path
                self._secrets.add(segment)
        self._account_names: set[str] = set()

    @property
    def host(self) -> str:
        """The host and port. Unlike the whole URL, these are safe to print."""
        return self._url.netloc.decode()

    @property
    def exposes_key(self) -> bool:
        """Whether the key would leave this machine unencrypted."""
        return self._url.scheme == "http" and self._url.host not in _LOCAL_HOSTS

    def send(self, api_format: Format, body: Json) -> Exchange:
        """Send one request, and return the exchange. After a timeout or a failed connection, it has no response."""
        request = {"model": self.model, **body, "store": False, api_format.token_limit_key: MAX_OUTPUT_TOKENS}
        try:
            reply = self._post(api_format.path, request)
        except httpx2.TimeoutException:
            return make_exchange(request, None, damage=f"no complete response arrived within {self.timeout:g} s")
        except httpx2.HTTPError as error:
            return make_exchange(request, None, damage=f"the connection failed: {error}")

        text = reply.text
        if reply.status >= 300:
            # `exchange_from_http` shortens an error page. If that cut the key in two, we could not find the
            # key afterwards.
            text = self.redact(text)
        return exchange_from_http(request, text, reply.status, "the response")

    def redact(self, value: Any) -> Any:
        """Return a copy of a JSON value without the key, and without anything that identifies the account."""
        return redact_value(value, self._secrets, self._account_names)

    def redact_exchange(self, original: Exchange) -> Any:
        """Return a copy of an exchange for the transcript, which the user may want to share."""
        trimmed: Json = {**original, "response": trim_response(original["response"])}
        events = original.get("events")
        if events:
            trimmed["events"] = [_trim_event(event) for event in events]
        return self.redact(trimmed)

    def _post(self, path: str, request: Json) -> _StatusAndText:
        base_url = str(self._url).rstrip("/?#")
        url = f"{base_url}/{path.lstrip('/')}"
        headers = {"authorization": f"Bearer {self._key}"}
        deadline = time.monotonic() + self.timeout
        with httpx2.stream("POST", url, json=request, headers=headers, timeout=self.timeout) as reply:
            for header in _ACCOUNT_HEADERS:
                self._account_names.add(reply.headers.get(header, ""))
            text = _read_body(reply, deadline)
        return _StatusAndText(reply.status_code, text)


def _read_body(reply: httpx2.Response, deadline: float) -> str:
    """Read a reply's body, within limits on its time and size.

    The client's own timeout applies to each chunk, so it would not stop a body that never ends.
    """
    body = bytearray()
    for chunk in reply.iter_bytes():
        body += chunk
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout("the body did not end in time")
        if len(body) > MAX_RESPONSE_MEGABYTES * 2**20:
            raise httpx2.ReadError(f"the response is over {MAX_RESPONSE_MEGABYTES} MB")
    return body.decode(errors="replace")


def _trim_event(event: Json) -> Json:
    if "response" not in event:
        return event
    return {**event, "response": trim_response(event["response"])}


def _parse_base_url(base_url: str) -> httpx2.URL:
    """Parse and check the user's URL. The errors never quote it, because it may hold a credential."""
    try:
        url = httpx2.URL(base_url)
        is_valid = _is_http_url(url)
    except (httpx2.InvalidURL, ValueError):
        is_valid = False
    if not is_valid:
        raise PTCError("--base-url: expected an http or https URL, such as https://api.openai.com/v1")
    if url.userinfo or url.query or url.fragment:
        raise PTCError("--base-url: leave out the user, password, query and fragment. The key goes in OPENAI_API_KEY")
    return url


def _is_http_url(url: httpx2.URL) -> bool:
    if url.scheme not in ("http", "https") or not _HOST_NAME.fullmatch(url.raw_host):
        return False
    return url.port is None or 0 <= url.port <= 65535
