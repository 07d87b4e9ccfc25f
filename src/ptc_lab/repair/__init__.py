"""The two-sided fix, applied from outside: from the contract's losses to edits. No I/O."""

from .memory import Memory, Remembered
from .mend import ForgottenError
from .passage import Passage, Repair

__all__ = ["ForgottenError", "Memory", "Passage", "Remembered", "Repair"]
