"""What a run's WebSocket remembers, and whether a request that failed on it is sent again. This does no I/O.

None of it is in the State. A socket's memory ends with the socket, so a saved run goes on just as it would over HTTP.
"""

from typing import NamedTuple

import openai

from ..wire.websocket import CONNECTION_LIMIT_REACHED, PREVIOUS_RESPONSE_NOT_FOUND
from .socket_errors import SocketDroppedError

MAX_REPLAYS = 3
"""How often one request is sent again because the socket closed, or forgot the previous response."""
_FIRST_DELAY_SECONDS = 0.5
_LONGEST_DELAY_SECONDS = 8.0
_TEMPORARY_CLIENT_ERRORS = (408, 409, 429)


class Continuation(NamedTuple):
    """What the endpoint holds already, so that a request need not carry it."""

    response_id: str | None
    """The `previous_response_id` to send, if any."""
    item_count: int
    """How many of the history's items to leave out."""


_WHOLE_HISTORY = Continuation(None, 0)


class SocketRecovery:
    """Follows the responses and failures of one call to `run` or `resume`."""

    def __init__(self) -> None:
        self.delay = 0.0
        """The seconds to wait before the next request."""
        self._on_socket: Continuation | None = None
        self._last_used = _WHOLE_HISTORY
        self._replays = 0
        self._retries = 0

    def continuation(self, stored: Continuation) -> Continuation:
        """Return what the next request continues. `stored` is what it would continue over HTTP."""
        self._last_used = self._on_socket or stored
        return self._last_used

    def note_response(self, on_socket: Continuation | None) -> None:
        """Note that a response has been accepted, and what the socket holds because of it."""
        self._on_socket = on_socket
        self._reset_attempts()

    def note_failure(self, error: Exception, *, max_retries: int) -> bool:
        """Note that a request has failed. Return whether sending it again may help, and is within the limits."""
        self._on_socket = None  # an error evicts the previous response, and a new socket has none
        code = getattr(error, "code", None)
        is_miss = code == PREVIOUS_RESPONSE_NOT_FOUND and self._last_used.response_id is not None
        if is_miss:
            self._on_socket = _WHOLE_HISTORY  # the id is not in the endpoint's storage either

        needs_replay = is_miss or code == CONNECTION_LIMIT_REACHED or isinstance(error, SocketDroppedError)
        if needs_replay and self._replays < MAX_REPLAYS:
            self._replays += 1
            self.delay = 0.0
            return True
        if not needs_replay and _is_temporary(error) and self._retries < max_retries:
            self.delay = min(_FIRST_DELAY_SECONDS * 2**self._retries, _LONGEST_DELAY_SECONDS)
            self._retries += 1
            return True
        self._reset_attempts()  # for the next endpoint, if there is one
        return False

    def _reset_attempts(self) -> None:
        self._replays = self._retries = 0
        self.delay = 0.0


def _is_temporary(error: Exception) -> bool:
    """Tell whether the `openai` package would retry this over HTTP. A timeout is the exception: it ends the request."""
    if isinstance(error, openai.APIStatusError):
        return error.status_code >= 500 or error.status_code in _TEMPORARY_CLIENT_ERRORS
    return isinstance(error, openai.APIConnectionError) and not isinstance(error, openai.APITimeoutError)
