"""Prepares the Python in a page for running lessons. site/python_worker.js calls `start` once."""

import sys
from collections.abc import Callable

from ..user_input.files import UploadedFile
from . import marimo_stub, no_network


def start() -> Callable[[list[UploadedFile]], str]:
    """Replace the two packages that a page cannot have, and return the function that runs a lesson's tasks."""
    sys.modules["marimo"] = marimo_stub
    sys.modules["httpx2_jsfetch"] = no_network
    from .tasks import respond  # it imports both packages

    return respond
