"""One owner's records in a store."""

from collections.abc import Collection, Iterable

from ..store import Entry, Store
from .encoding import decode, encode
from .history import History
from .records import Record, ended_program_ids, key_of_item, waiting_program_ids

UNKNOWN_CONTEXT = ""
"""The context of a migrated record, since version 1 kept none."""


class Memory:
    """Reads and writes the records of one owner, for the length of one request. Its methods block.

    Records that were migrated from a state file of version 1 belong to `migrated_owner`. They are only ever read.
    """

    def __init__(self, store: Store, *, owner: str, migrated_owner: str) -> None:
        self._store = store
        self._owner = owner
        self._migrated_owner = migrated_owner
        self._records: dict[bytes, Record] = {}
        """The records that were read so far. Each is parsed once, and is the same object each time it is found."""

    def find(self, key: str) -> list[Record]:
        """Return the records under one key, oldest first."""
        found = self._read(self._owner, {0: key}) or self._read(self._migrated_owner, {0: key})
        return found.get(0, [])

    def find_sources(self, history: History, indexes: Iterable[int]) -> dict[int, list[Record]]:
        """Return, for each of these items of a history, the records that it may have come from."""
        keys: dict[int, str] = {}
        for index in indexes:
            if key := key_of_item(history.items[index], history.contexts[index]):
                keys[index] = key
        found = self._read(self._owner, keys)

        migrated_keys: dict[int, str] = {}
        for index in keys.keys() - found.keys():
            if key := key_of_item(history.items[index], UNKNOWN_CONTEXT):
                migrated_keys[index] = key
        return found | self._read(self._migrated_owner, migrated_keys)

    def save(self, record: Record, keys: Collection[str]) -> None:
        self._store.add(make_entry(record, keys, owner=self._owner))

    def _read(self, owner: str, keys: dict[int, str]) -> dict[int, list[Record]]:
        """Look up numbered keys in one query. Return the records of each number that has any."""
        values = self._store.find({f"{owner}:{key}" for key in keys.values()})
        found: dict[int, list[Record]] = {}
        for number, key in keys.items():
            for value in values.get(f"{owner}:{key}", []):
                found.setdefault(number, []).append(self._parse(value))
        return found

    def _parse(self, value: bytes) -> Record:
        if value not in self._records:
            self._records[value] = Record(**decode(value))
        return self._records[value]


def make_entry(record: Record, keys: Collection[str], *, owner: str) -> Entry:
    """Make the store's entry for a record. It stays pinned for as long as its program waits."""
    waiting = waiting_program_ids(record.output)
    return Entry(
        value=encode(vars(record)),
        keys=[f"{owner}:{key}" for key in keys],
        pin=f"{owner}:{min(waiting)!a}" if waiting else None,
        unpin=[f"{owner}:{program!a}" for program in ended_program_ids(record.output)],
    )
