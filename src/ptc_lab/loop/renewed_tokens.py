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


def could_hold_token(results: object) -> bool:
    """Tell whether a JSON value has a word that is long enough to be a token."""
    return any(_COULD_BE_TOKEN.search(text) for text in texts_in(results))


class RenewedTokens:
    """Asks the client for its credentials. `fetch` returns those that the client would send now, and may block."""

    def __init__(self, fetch: Callable[[], set[str]]) -> None:
        self._fetch = fetch
        self.fetched: set[str] = set()
        """All that the client has given so far. We replace this set and never change it, so any thread may read it."""
        self._last_fetch_began = 0.0
        self._lock = threading.Lock()

    def that_may_be_in(self, results: object) -> set[str]:
        """Return the client's current credentials, if the results could hold one. Any thread may call this."""
        if not could_hold_token(results):
            return set()  # most results end here, and cost no fetch
        return self._current_credentials()

    def _current_credentials(self) -> set[str]:
        """Calls that end together share one fetch, since the client may ask a server for each token."""
        asked_at = time.monotonic()
        with self._lock:
            if self._last_fetch_began <= asked_at:
                self._last_fetch_began = time.monotonic()
                # The result must be saved even if the fetch fails. If the failure lasts, the next request raises it.
                with suppress(Exception):
                    self.fetched = self.fetched | self._fetch()
            return self.fetched
