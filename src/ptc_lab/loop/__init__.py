"""The agent loop: one conversation, driven over a blocking or an async client."""

from .conversation import Result
from .drivers import arun, run

__all__ = ["Result", "arun", "run"]
