"""Tries what PTC Lab only assumes on an endpoint that the user names."""

from .catalog import PROBES, UNPROBED
from .endpoint import Endpoint
from .scenarios import PROGRAM
from .session import MOST_REQUESTS, Session

__all__ = ["MOST_REQUESTS", "PROBES", "PROGRAM", "UNPROBED", "Endpoint", "Session"]
