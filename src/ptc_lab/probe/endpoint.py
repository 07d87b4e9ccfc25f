"""One request at a time to the user's endpoint: never retried, never redirected, and limited in time and size."""

import re
import time
from typing import Any

import httpx2

from ..transcript import Exchange, exchange
from ..transcript.bodies import http_exchange
from ..wire.errors import PTCError
from ..wire.formats import Format
from ..wire.json_values import Json
from .redaction import api_key, essentials, hidden

MAX_OUTPUT_TOKENS = 2000
MAX_BODY = 8 * 2**20
_HOST = re.compile(rb"([\w:-]{1,63}\.)*[\w:-]{1,63}\.?")
_ACCOUNT_HEADERS = ("openai-organization", "openai-project")


def _address(base_url: str) -> httpx2.URL:
    """No error quotes the URL, which may hold a credential."""
    try:
        url = httpx2.URL(base_url)
        usable = url.scheme in ("http", "https") and _HOST.fullmatch(url.raw_host) and 0 <= (url.port or 0) <= 65535
    except (httpx2.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise PTCError("--base-url: expected an http or https URL, such as https://api.openai.com/v1")
    if url.userinfo or url.query or url.fragment:
        raise PTCError("--base-url: leave out the user, password, query and fragment. The key goes in OPENAI_API_KEY")
    return url


class Endpoint:
    def __init__(self, base_url: str, model: str, seconds: float = 120) -> None:
        self._url, self.model, self.seconds = _address(base_url), model, seconds
        if not model.strip() or not model.isprintable():
            raise PTCError("--model: expected a model's name")
        self._key = api_key()
        self._secrets = {self._key, *(part for part in self._url.path.split("/") if len(part) >= 12)}
        self._accounts: set[str] = set()
        self.host = self._url.netloc.decode()
        self.exposed = self._url.scheme == "http" and self._url.host not in ("127.0.0.1", "localhost", "::1")

    def send(self, wire: Format, body: Json) -> Exchange:
        request = {"model": self.model, **body, "store": False, wire.token_limit_key: MAX_OUTPUT_TOKENS}
        try:
            status, text = self._post(wire.path, request)
        except httpx2.TimeoutException:
            return exchange(request, None, damage=f"no whole answer within {self.seconds:g} s")
        except httpx2.HTTPError as error:
            return exchange(request, None, damage=f"the connection failed: {error}")
        # An error page is cut short, and half a key could no longer be found.
        return http_exchange(request, text if status < 300 else self.hide(text), status, "the response")

    def _post(self, path: str, request: Json) -> tuple[int, str]:
        url, headers = f"{str(self._url).rstrip('/?#')}/{path.lstrip('/')}", {"authorization": f"Bearer {self._key}"}
        deadline, body = time.monotonic() + self.seconds, bytearray()
        with httpx2.stream("POST", url, json=request, headers=headers, timeout=self.seconds) as reply:
            self._accounts.update(reply.headers.get(name, "") for name in _ACCOUNT_HEADERS)
            for chunk in reply.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("the body never ends")
                if len(body) > MAX_BODY:
                    raise httpx2.ReadError(f"the response is over {MAX_BODY >> 20} MB")
        return reply.status_code, body.decode(errors="replace")

    def hide(self, value: Any) -> Any:
        return hidden(value, self._secrets, self._accounts)

    def shareable(self, line: Exchange) -> Any:
        kept: Json = {**line, "response": essentials(line["response"])}
        if events := line.get("events"):
            kept["events"] = [
                {**each, "response": essentials(each["response"])} if "response" in each else each for each in events
            ]
        return self.hide(kept)
