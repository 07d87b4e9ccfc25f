"""The agent loop: one conversation, driven over a blocking or an async client."""

from .drivers import aresume, arun, resume, run
from .endpoints import Endpoint
from .results import Pending, Result, Usage

__all__ = ["Endpoint", "Pending", "Result", "Usage", "aresume", "arun", "resume", "run"]
