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
