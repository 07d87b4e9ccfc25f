"""What several test files share. Test files import from here, and never from one another or from conftest.py.

The most used names are available as `from support import ...`. Import the others from their modules.
"""

from .bodies import Arriving, lines, sse
from .clients import scripted
from .items import CALLER, PO, USER, P, R, answer, call, completion, kinds, message

__all__ = [
    "CALLER",
    "PO",
    "USER",
    "Arriving",
    "P",
    "R",
    "answer",
    "call",
    "completion",
    "kinds",
    "lines",
    "message",
    "scripted",
    "sse",
]


def without_times(exchanges):
    """Return exchanges without the times that a recording client adds."""
    times = ("started_at", "ended_at")
    return [{key: value for key, value in exchange.items() if key not in times} for exchange in exchanges]


def sent_at(start, exchange, *, until=None):
    """Return an exchange with these times. By default it takes half a second."""
    return exchange | {"started_at": start, "ended_at": until or start + 0.5}
