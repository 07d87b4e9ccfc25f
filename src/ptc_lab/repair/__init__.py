"""The two-sided fix, applied from outside: from the contract's losses to edits. No I/O."""

from .memory import Memory, Remembered
from .mend import ForgottenError
from .passage import Passage, Repair
from .relay import Relay

__all__ = ["ForgottenError", "Memory", "Passage", "Relay", "Remembered", "Repair"]
