"""One owner's records in a store."""

from collections.abc import Collection, Iterable
from dataclasses import fields

from ..store import Entry, Store
from .credentials import RequestCredentials
from .encoding import decode, encode
from .history import History
from .identity import Trait
from .records import Record, ended_program_ids, key_of_final_message, key_of_item, waiting_program_ids

UNKNOWN_PREFIX_HASH = ""
"""The prefix hash of a migrated record, since version 1 kept none."""


class Memory:
    """Reads and writes the records of one owner, for the length of one request. Its methods block.

    Records that were migrated from a state file of version 1 belong to `migrated_owner`. They are only ever read.
    It is None for a store that can have no such records.
    """

    def __init__(
        self, store: Store, *, owner: str, migrated_owner: str | None, credentials: RequestCredentials
    ) -> None:
        self.credentials = credentials
        self._store = store
        self._owner = owner
        self._migrated_owner = migrated_owner
        self._records: dict[bytes, Record] = {}
        """The records that were read so far. Each is parsed once, and is the same object each time it is found."""

    def find(self, key: str) -> list[Record]:
        """Return the records under one key, oldest first."""
        found = self._read(self._owner, [key]) or self._read(self._migrated_owner, [key])
        return found.get(key, [])

    def find_sources(self, history: History, indexes: Iterable[int]) -> dict[int, list[Record]]:
        """Return, for each of these items of a history, the records that it may have come from."""
        keys = {index: key_of_item(history.items[index], history.prefix_hashes[index]) for index in indexes}
        sources = self._read_by_index(self._owner, keys)

        not_found = [index for index, key in keys.items() if key and index not in sources]
        migrated_keys = {index: key_of_item(history.items[index], UNKNOWN_PREFIX_HASH) for index in not_found}
        return sources | self._read_by_index(self._migrated_owner, migrated_keys)

    def save(self, record: Record, keys: Collection[str]) -> None:
        self._store.add(make_entry(record, keys, owner=self._owner, credentials=self.credentials))

    def save_final_message(self, first_record: Record, traits: Iterable[Trait]) -> None:
        """Save that the model gave a final message with these traits, after the run that a record starts."""
        self._store.add(Entry(value=b"final message", keys=self._keys_of_final_message(first_record, traits)))

    def has_final_message(self, first_record: Record, traits: Iterable[Trait]) -> bool:
        """Tell whether `save_final_message` was given any of these traits."""
        return bool(self._store.find(self._keys_of_final_message(first_record, traits)))

    def _keys_of_final_message(self, first_record: Record, traits: Iterable[Trait]) -> list[str]:
        return sorted(f"{self._owner}:{key_of_final_message(first_record, trait)}" for trait in traits)

    def _read_by_index(self, owner: str | None, keys: dict[int, str | None]) -> dict[int, list[Record]]:
        found = self._read(owner, filter(None, keys.values()))
        return {index: found[key] for index, key in keys.items() if key in found}

    def _read(self, owner: str | None, keys: Iterable[str]) -> dict[str, list[Record]]:
        """Return the records of each key that has any. This is one query."""
        found: dict[str, list[Record]] = {}
        if owner is None:
            return found
        for stored_key, values in self._store.find({f"{owner}:{key}" for key in keys}).items():
            key = stored_key.removeprefix(f"{owner}:")
            found[key] = [self._parse(value) for value in values]
        return found

    def _parse(self, value: bytes) -> Record:
        if value not in self._records:
            self._records[value] = Record(**self.credentials.put_back_into(decode(value)))
        return self._records[value]


def make_entry(
    record: Record, keys: Collection[str], *, owner: str, credentials: RequestCredentials | None = None
) -> Entry:
    """Make the store's entry for a record. It stays pinned for as long as its program waits."""
    waiting = waiting_program_ids(record.items)
    stored = {field.name: getattr(record, field.name) for field in fields(record)}
    if credentials is not None:
        stored = credentials.take_out_of(stored)
    return Entry(
        value=encode(stored),
        keys=[f"{owner}:{key}" for key in keys],
        pin=f"{owner}:{min(waiting)!a}" if waiting else None,
        unpin=[f"{owner}:{program!a}" for program in ended_program_ids(record.items)],
    )
