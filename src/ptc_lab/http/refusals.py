"""The repair's own errors, as replies for the agent and as lines of a transcript."""

import time
from pathlib import Path

import httpx2

from ..repair.errors import ERROR_CODE, error_type_of, log, message_for_agent, report_refusal, status_of
from ..transcript.format import append_exchanges, make_exchange
from ..transcript.secrets import find_credentials
from ..wire.errors import PTCError, StoreError
from ..wire.json_values import Json


def error_response(message: str, status: int) -> httpx2.Response:
    """Make a reply in the shape of the API's own errors."""
    return httpx2.Response(status, json=_error_body(message, status))


def refusal_response(error: PTCError) -> httpx2.Response:
    """Log why the repair cannot go on, and make the reply that tells the agent."""
    return error_response(report_refusal(error), status_of(error))


def record_refusal(path: Path, request: httpx2.Request, error: PTCError, *, withheld_response_id: str | None) -> None:
    """Append a refusal to a transcript, so that the checker does not pass a run which the repair has stopped.

    The line has no request. The agent's own request lacks what the repair would have put back, and the checker would
    report those losses in place of the refusal.
    """
    if isinstance(error, StoreError) and withheld_response_id is None:
        return  # without a request or a response id, the checker could not match this to a retry that succeeds

    status = status_of(error)
    secrets = find_credentials(request.headers.multi_items(), str(request.url))
    exchange = make_exchange(None, _error_body(message_for_agent(error), status), status, secrets=secrets)
    if withheld_response_id is not None:
        exchange["withheld_response_id"] = withheld_response_id
    exchange["started_at"] = exchange["ended_at"] = round(time.time(), 6)
    try:
        append_exchanges(path, exchange)
    except OSError as cause:
        log.error("a refusal was not recorded in %s: %s", path, cause.strerror)


def _error_body(message: str, status: int) -> Json:
    return {"error": {"message": message, "type": error_type_of(status), "param": None, "code": ERROR_CODE}}
