"""Finds a token that the client has renewed while a tool ran, and that no request has carried yet.

The loop learns credentials from the requests that it sends. But a tool's result can be stored before the next request:
in the journal, or in the state of a run that pauses or fails. So we first ask the client for its current credentials.
"""

import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ..transcript.secret_values import LONG_SECRET, texts_in

# The characters of a bearer token (RFC 6750), and those that escape them in a URL or in JSON.
_COULD_BE_TOKEN = re.compile(rf"[\w.~+/=%\\-]{{{LONG_SECRET}}}", re.ASCII)


class RenewedTokens:
    """Asks the client for its credentials. `fetch` returns those that the client would send now, and may block."""

    def __init__(self, fetch: Callable[[], set[str]]) -> None:
        self._fetch = fetch
        self._fetched: set[str] = set()
        self._last_fetch_began = 0.0
        self._lock = threading.Lock()

    def that_may_be_in(self, results: object) -> set[str]:
        """Return the client's current credentials, if the results could hold one. Any thread may call this."""
        if not any(_COULD_BE_TOKEN.search(text) for text in texts_in(results)):
            return set()  # most results end here, and cost no fetch
        return self._current_credentials()

    def _current_credentials(self) -> set[str]:
        """Calls that end together share one fetch, since the client may ask a server for each token."""
        asked_at = time.monotonic()
        with self._lock:
            if self._last_fetch_began <= asked_at:
                self._last_fetch_began = time.monotonic()
                with suppress(Exception):  # the result must be kept all the same, and the next request reports this
                    self._fetched |= self._fetch()
            return set(self._fetched)
