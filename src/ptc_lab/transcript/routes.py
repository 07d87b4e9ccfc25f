"""Decides which HTTP requests belong in a transcript. The recorder and the reader of archives both ask here."""

import re
from urllib.parse import urlsplit

from ..wire.formats import format_of_path

_STORED_RESPONSE_PATH = re.compile(r"/responses/[^/]+/?$")
_FINAL_STATUSES = ("completed", "incomplete", "failed", "cancelled")


def is_model_call(method: str, url: str) -> bool:
    """Tell whether a request is a POST to the Responses API or the Chat Completions API."""
    return method.upper() == "POST" and format_of_path(urlsplit(url).path) is not None


def is_response_fetch(method: str, url: str) -> bool:
    """Tell whether a request fetches a stored response, as a client does when it polls a background run."""
    return method.upper() == "GET" and _STORED_RESPONSE_PATH.search(urlsplit(url).path) is not None


def is_finished_response(body: object) -> bool:
    """Tell whether a fetched body is a response that is no longer queued or in progress."""
    return isinstance(body, dict) and "output" in body and body.get("status") in _FINAL_STATUSES
