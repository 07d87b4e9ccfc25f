"""A store in one SQLite file, which the processes of one machine can share.

Users keep this file, so a change of its tables needs a new VERSION and a migration.
"""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from ..wire.errors import StoreError
from . import base
from .base import Entry
from .connections import LOCK_TIMEOUT_SECONDS, Connections, FileConnections, TemporaryConnection

VERSION = 2
MAX_BYTES = 256 * 2**20

Upgrade = Callable[[sqlite3.Connection], Iterable[tuple[float, Entry]]]
"""Reads the tables of version 1, and gives each entry with the time at which it was added."""

_BYTES_PER_ROW = 200
"""Roughly what an entry takes beside its value."""
_CHECKPOINT_POLL_SECONDS = 0.005
_APPLICATION_ID = int.from_bytes(b"PTCr")
_CREATE_TABLES = (
    """CREATE TABLE entries (
        id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, added REAL NOT NULL, pin TEXT, value BLOB NOT NULL
    )""",
    "CREATE INDEX entries_by_age ON entries (added)",
    "CREATE INDEX entries_by_pin ON entries (pin)",
    """CREATE TABLE entry_keys (
        key TEXT, entry INTEGER REFERENCES entries ON DELETE CASCADE, PRIMARY KEY (key, entry)
    ) WITHOUT ROWID""",
    "CREATE INDEX entry_keys_by_entry ON entry_keys (entry)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
# CROSS JOIN makes SQLite start from the list that we give it, and not from a whole table.
_FIND_KEYS = """
    SELECT entry_keys.key, entry FROM json_each(?) AS wanted CROSS JOIN entry_keys ON entry_keys.key = wanted.value
    ORDER BY entry
"""
_FIND_VALUES = """
    SELECT entries.id, entries.value FROM json_each(?) AS wanted CROSS JOIN entries ON entries.id = wanted.value
    WHERE added > ?
"""
_INSERT_ENTRY = """
    INSERT INTO entries (digest, added, pin, value) VALUES (?, ?, ?, ?)
    ON CONFLICT (digest) DO UPDATE SET added = excluded.added
"""
_UNPINNED_BYTES = f"SELECT total(length(value) + {_BYTES_PER_ROW}) FROM entries WHERE pin IS NULL"
_DELETE_OLDEST = "DELETE FROM entries WHERE id IN (SELECT id FROM entries ORDER BY id LIMIT 10)"
_DELETE_OLDEST_UNPINNED = (
    "DELETE FROM entries WHERE id IN (SELECT id FROM entries WHERE pin IS NULL ORDER BY id LIMIT 10)"
)


class SqliteStore:
    """See `Store`. Make one with `in_file`, `temporary` or `in_memory`."""

    def __init__(self, connections: Connections, *, name: str, max_bytes: int, upgrade: Upgrade | None = None) -> None:
        self._connections = connections
        self._name = name
        self._max_bytes = max_bytes
        self._bytes_since_cleanup = 0
        self._checkpoint_lock = threading.Lock()
        self._last_checkpoint_began = 0.0
        with self._transaction() as database:
            self._prepare_tables(database, upgrade)
            _delete_expired_and_oldest(database, max_bytes)

    @classmethod
    def in_file(cls, path: str, *, upgrade: Upgrade) -> Self:
        """Open a file that the processes of one machine can share, or create it."""
        store = cls(FileConnections(_create_private_file(path)), name=path, max_bytes=MAX_BYTES, upgrade=upgrade)
        store._make_private_and_shareable(path)
        return store

    @classmethod
    def temporary(cls) -> Self:
        """Make a store whose file has no name, and ends with the process."""
        return cls(TemporaryConnection(""), name="the temporary file", max_bytes=MAX_BYTES)

    @classmethod
    def in_memory(cls, max_bytes: int) -> Self:
        """Make a store that never touches the disk."""
        return cls(TemporaryConnection(":memory:"), name="this process's memory", max_bytes=max_bytes)

    def find(self, keys: Collection[str]) -> dict[str, list[bytes]]:
        """Return the values of each key, oldest first. A key that has no unexpired value is left out."""
        if not keys:
            return {}
        with self._connection() as database, database:
            database.execute("BEGIN")  # both queries must see the same rows, since SQLite reuses the id of a row
            matches = database.execute(_FIND_KEYS, [json.dumps(list(keys))]).fetchall()
            row_ids = list({row_id for _key, row_id in matches})
            values = dict(database.execute(_FIND_VALUES, [json.dumps(row_ids), _expiry_time()]))

        found: dict[str, list[bytes]] = {}
        for key, row_id in matches:
            if row_id in values:
                found.setdefault(key, []).append(values[row_id])
        return found

    def add(self, entry: Entry) -> None:
        """Add an entry in one transaction. From time to time, also delete what has expired or does not fit."""
        with self._transaction() as database:
            _insert(database, entry, added=time.time())
            self._bytes_since_cleanup += len(entry.value) + _BYTES_PER_ROW
            if self._bytes_since_cleanup > self._max_bytes / 1000:
                self._bytes_since_cleanup = 0
                _delete_expired_and_oldest(database, self._max_bytes)
        if entry.is_durable:
            self._copy_log_into_file()

    def _copy_log_into_file(self) -> None:
        """Run a checkpoint. Skip it if another thread has completed one that started after our write."""
        asked_at = time.monotonic()
        while time.monotonic() < asked_at + LOCK_TIMEOUT_SECONDS:
            with self._connection() as database, self._checkpoint_lock:
                if self._last_checkpoint_began > asked_at:
                    return
                now = time.monotonic()
                is_busy, _, _ = database.execute("PRAGMA wal_checkpoint(FULL)").fetchone()
                if not is_busy:
                    self._last_checkpoint_began = now
                    return
            time.sleep(_CHECKPOINT_POLL_SECONDS)  # SQLite does not wait for the checkpoint of another process
        raise StoreError(f"{self._name}: it stayed locked for {LOCK_TIMEOUT_SECONDS} seconds")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._connections.borrow() as database:
                yield database
        except sqlite3.Error as error:
            raise StoreError(f"{self._name}: this cannot be used as a store: {error}") from None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Hold the file's write lock, and commit at the end unless there was an error."""
        with self._connection() as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def _prepare_tables(self, database: sqlite3.Connection, upgrade: Upgrade | None) -> None:
        """Create the tables in a new file, or bring those of an old one up to date."""
        is_empty = database.execute("SELECT 1 FROM sqlite_master").fetchone() is None
        if is_empty:
            _create_tables(database)
            return
        if _pragma(database, "application_id") != _APPLICATION_ID:
            raise StoreError(f"{self._name}: this is some other database, so it is left alone. Name another file")

        version = _pragma(database, "user_version")
        if version == 1 and upgrade is not None:
            _create_tables(database)
            for added, entry in upgrade(database):
                _insert(database, entry, added=added)
            database.execute("DROP TABLE keys")
            database.execute("DROP TABLE turns")
        elif version != VERSION:
            raise StoreError(f"{self._name}: it has version {version}, and this ptc-lab reads {VERSION}. Upgrade it")

    def _make_private_and_shareable(self, path: str) -> None:
        """Call this only once the file is known to be ours."""
        try:
            Path(path).chmod(0o600)
        except OSError as error:
            raise StoreError(f"{path}: it cannot be made private to its owner: {error.strerror}") from None
        # In WAL mode a writer does not block readers. The switch fails only if another process is making it too.
        with self._connection() as database, suppress(sqlite3.OperationalError):
            database.execute("PRAGMA journal_mode = WAL")


def _create_private_file(path: str) -> Path:
    """Create the file unless it exists, and return its absolute path."""
    file = Path(path).absolute()
    try:
        if not file.exists():
            file.touch(0o600)
    except OSError as error:
        raise StoreError(f"{path}: this cannot be used as a store: {error.strerror}") from None
    return file


def _create_tables(database: sqlite3.Connection) -> None:
    for statement in _CREATE_TABLES:
        database.execute(statement)


def _insert(database: sqlite3.Connection, entry: Entry, *, added: float) -> None:
    digest = entry.digest
    database.execute(_INSERT_ENTRY, [digest, added, entry.pin, entry.value])
    (row_id,) = database.execute("SELECT id FROM entries WHERE digest = ?", [digest]).fetchone()
    database.executemany("INSERT OR IGNORE INTO entry_keys VALUES (?, ?)", [(key, row_id) for key in entry.keys])
    for label in entry.unpin:
        database.execute("UPDATE entries SET pin = NULL WHERE pin = ?", [label])


def _delete_expired_and_oldest(database: sqlite3.Connection, max_bytes: int) -> None:
    """Delete what has expired. If the file is still too large, delete the oldest entries, pinned ones last.

    A quarter of the store is kept for unpinned entries. Otherwise old pinned ones could fill it, and each new entry
    would be deleted at once.
    """
    database.execute("DELETE FROM entries WHERE added <= ?", [_expiry_time()])
    if _bytes_in_use(database) <= max_bytes:
        return
    (unpinned_bytes,) = database.execute(_UNPINNED_BYTES).fetchone()
    statements = [_DELETE_OLDEST_UNPINNED, _DELETE_OLDEST] if unpinned_bytes > max_bytes / 4 else [_DELETE_OLDEST]
    for statement in statements:
        while _bytes_in_use(database) > max_bytes:
            if database.execute(statement).rowcount == 0:
                break


def _expiry_time() -> float:
    """Return the time before which an entry must have been added to be expired now."""
    return time.time() - base.LIFETIME_SECONDS


def _bytes_in_use(database: sqlite3.Connection) -> int:
    pages = _pragma(database, "page_count") - _pragma(database, "freelist_count")
    return pages * _pragma(database, "page_size")


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])
