"""Compare what the API sent with what the client sent back. Not named `check`, which is the function's name."""

from .diagnose import check
from .findings import Finding, Findings

__all__ = ["Finding", "Findings", "check"]
