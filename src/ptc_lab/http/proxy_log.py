"""The proxy's log, in which each line has a time and the id of the request that it is about."""

import logging
import secrets
from contextvars import ContextVar

from ..repair.errors import log

REQUEST_ID_HEADER = b"x-ptc-lab-request-id"
"""Each reply has this header, so that an agent's error can be found in the log."""

_request_id: ContextVar[str] = ContextVar("request_id", default="-")


def start_request() -> str:
    """Make an id for the request that this task is serving, and return it."""
    request_id = secrets.token_hex(4)
    _request_id.set(request_id)
    return request_id


def log_to_stderr() -> None:
    """Print every repair and every warning of this process."""
    handler = logging.StreamHandler()
    handler.addFilter(_add_request_id)
    handler.setFormatter(logging.Formatter("%(asctime)s [%(request_id)s] %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logging.basicConfig(handlers=[handler])
    log.setLevel(logging.INFO)
    logging.getLogger("uvicorn.error").addFilter(_is_not_about_a_cut_reply)


def _add_request_id(record: logging.LogRecord) -> bool:
    record.request_id = _request_id.get()
    return True


def _is_not_about_a_cut_reply(record: logging.LogRecord) -> bool:
    """Filter out uvicorn's line about a reply that was cut off. The proxy logs that itself, with the cause."""
    return "without completing response" not in record.getMessage()
