"""Finds a credential in a tool's result although this call to `run` or `resume` has not sent it yet.

The loop learns credentials from the requests that it sends. But a result can be stored before the next request: in the
journal, or in the state of a run that pauses or fails. It may then quote one of two credentials that we have not seen:

- A token that was renewed while the tool ran. We ask the client for its current credentials.
- One that only an earlier part of the run has sent, such as a key that `before_request` adds. The state has a
  fingerprint of each, and we compare those with the words of the result.
"""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from ..repair.encoding import digest, encode
from ..transcript.markers import long_words_in
from ..transcript.secret_values import LONG_SECRET


def fingerprints_of(secrets: Collection[str]) -> set[str]:
    """Return a hash of each secret. A short one gets none, since it could be guessed from its hash."""
    return {_fingerprint(secret) for secret in secrets if len(secret) >= LONG_SECRET}


class UnseenSecrets:
    """Searches results for such credentials. `fetch` returns those that the client would send now, and may block."""

    def __init__(self, fingerprints: Collection[str], fetch: Callable[[], set[str]]) -> None:
        self._fingerprints = frozenset(fingerprints)
        self._fetch = fetch
        self._fetched: set[str] = set()
        self._last_fetch_began = 0.0
        self._lock = threading.Lock()

    def that_may_be_in(self, results: object) -> set[str]:
        """Return the credentials to hide in these results, beside the known ones. Any thread may call this."""
        words = long_words_in(encode(results).decode())
        if not words:
            return set()  # most results end here, and cost no fetch
        recognized = {word for word in words if _fingerprint(word) in self._fingerprints}
        return recognized | self._current_credentials()

    def _current_credentials(self) -> set[str]:
        """Calls that end together share one fetch, since the client may ask a server for each token."""
        asked_at = time.monotonic()
        with self._lock:
            if self._last_fetch_began <= asked_at:
                self._last_fetch_began = time.monotonic()
                with suppress(Exception):  # the result must be kept all the same, and the next request reports this
                    self._fetched |= self._fetch()
            return set(self._fetched)


def _fingerprint(secret: str) -> str:
    return digest("credential", secret)[:12]
