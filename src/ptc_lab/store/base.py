"""The interface that every store has."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

LIFETIME_SECONDS = 30 * 24 * 60 * 60
"""How long an entry can be found after it was added."""


@dataclass(frozen=True)
class Entry:
    """A value, and the keys under which it can be found."""

    value: bytes
    keys: Sequence[str]
    pin: str | None = None
    """A label that marks the entry as still needed. A full SQLite file drops pinned entries last."""
    unpin: Sequence[str] = ()
    """The labels of earlier entries that are no longer needed, now that this one exists."""
    is_durable: bool = False
    """Whether SQLite must copy the entry from its write-ahead log into the main file before `add` returns. The entry
    then survives a power cut. It also survives if the process crashes and someone moves the file without its log."""

    @property
    def digest(self) -> str:
        """A hash that is the same for two entries with the same value and keys."""
        content = ascii(list(self.keys)).encode() + self.value
        return hashlib.sha256(content).hexdigest()[:32]


class Store(Protocol):
    """Maps each key to all the values that were added under it.

    Nothing is ever overwritten, so a caller can see that two different values share a key. Both methods block, may be
    called from any thread, and raise StoreError if the store does not answer.
    """

    def find(self, keys: Collection[str]) -> dict[str, list[bytes]]:
        """Return the values of each key, oldest first. A key that has no value is left out."""

    def add(self, entry: Entry) -> None:
        """Add an entry, whole or not at all. Adding the same entry again only renews its lifetime."""
