"""The repair's memory: one SQLite file, which several processes may share. Users keep it, so the format lasts."""

import hashlib
import json
import logging
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path

from ..repair import Remembered
from ..repair.frames import decoded, encoded
from ..transcript.secrets import clean_body
from ..wire.errors import PTCError

VERSION = 1
MAX_DAYS, MAX_BYTES = 30, 256 * 2**20
_APPLICATION = int.from_bytes(b"PTCr")
_SCHEMA = (
    "CREATE TABLE turns (id INTEGER PRIMARY KEY, made REAL NOT NULL, waiting TEXT, body BLOB NOT NULL)",
    "CREATE INDEX turns_made ON turns (made)",
    "CREATE INDEX turns_waiting ON turns (waiting)",
    "CREATE TABLE keys (key TEXT PRIMARY KEY, mark TEXT, turn INT REFERENCES turns ON DELETE CASCADE) WITHOUT ROWID",
    "CREATE INDEX keys_turn ON keys (turn)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {VERSION}",
)
_FIND = "SELECT value, turn FROM json_each(?) CROSS JOIN keys ON keys.key = ? || value WHERE mark IS NOT NULL"
_BIND = """INSERT INTO keys VALUES (?, ?, ?) ON CONFLICT (key)
    DO UPDATE SET turn = excluded.turn, mark = CASE WHEN mark = excluded.mark THEN mark END"""

log = logging.getLogger("ptc_lab.repair")


class Store:
    """With no path, the database is SQLite's own temporary one, which goes with the process."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = None if path is None else Path(path).absolute()
        self._lock = threading.Lock()
        self._connections: dict[int, sqlite3.Connection] = {}
        """By process, since a fork must not use its parent's."""
        self._unswept = 0
        try:
            self._sweep(self._database())
        except sqlite3.Error as error:
            raise PTCError(f"{self.path}: this cannot hold the repair's state: {error}") from None

    def _database(self) -> sqlite3.Connection:
        if database := self._connections.get(os.getpid()):
            return database
        if self.path and not self.path.exists():
            self.path.touch(0o600)
        database = sqlite3.connect(self.path or "", timeout=30, check_same_thread=False, isolation_level=None)
        weakref.finalize(self, database.close)
        with database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    database.execute(statement)
        if _pragma(database, "application_id") != _APPLICATION:
            raise PTCError(f"{self.path}: this is some other database, so it is left alone. Name another file")
        if (version := _pragma(database, "user_version")) != VERSION:
            raise PTCError(f"{self.path}: it has version {version}, and this ptc-lab reads {VERSION}. Upgrade")
        if self.path:
            self.path.chmod(0o600)
            with suppress(sqlite3.OperationalError):  # another process is doing the same
                database.execute("PRAGMA journal_mode = WAL")
        database.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL")
        self._connections[os.getpid()] = database
        return database

    def find(self, scope: str, keys: Collection[str], turns: dict[int, Remembered]) -> dict[str, Remembered]:
        """`turns` holds the rows that are read already, and gets the others."""
        if not keys:
            return {}
        try:
            with self._lock:
                database = self._database()
                found = database.execute(_FIND, (json.dumps([*keys]), scope)).fetchall()
                rows = database.execute(
                    "SELECT turns.id, body FROM json_each(?) CROSS JOIN turns ON turns.id = value WHERE made > ?",
                    (json.dumps([*{turn for _, turn in found} - turns.keys()]), _oldest()),
                ).fetchall()
        except sqlite3.Error as error:
            raise PTCError(f"PTC Lab repair: its state cannot be read: {error}") from None
        turns |= {number: Remembered(**decoded(body)) for number, body in rows}
        return {key: turns[number] for key, number in found if number in turns}

    def keep(self, scope: str, turn: Remembered) -> None:
        body = encoded(clean_body({each.name: getattr(turn, each.name) for each in fields(turn)}))
        ended = turn.programs("program_output")
        waiting = min(turn.programs() - ended, default=None)
        marks = [
            (scope + key, hashlib.sha256(ascii(mark).encode()).hexdigest()[:12]) for key, mark in turn.marks().items()
        ]
        try:
            with self._lock, self._database() as database:
                database.execute("BEGIN IMMEDIATE")
                row = (time.time(), waiting and scope + waiting, body)
                number = database.execute("INSERT INTO turns VALUES (NULL, ?, ?, ?)", row).lastrowid
                database.executemany(_BIND, [(key, mark, number) for key, mark in marks])
                for program in ended:
                    database.execute("UPDATE turns SET waiting = NULL WHERE waiting = ?", [scope + program])
                self._unswept += len(body)
                if self._unswept > MAX_BYTES / 100:
                    self._sweep(database)
        except (
            sqlite3.Error,
            UnicodeError,
        ) as error:  # the response is paid for, and a later request is refused if need be
            log.error("A response was not kept in the repair's state: %s", error)

    def _sweep(self, database: sqlite3.Connection) -> None:
        """The oldest go first, and the responses of a waiting program last."""
        self._unswept = 0
        database.execute("DELETE FROM turns WHERE made <= ?", [_oldest()])
        for which in ("WHERE waiting IS NULL", ""):
            oldest = f"DELETE FROM turns WHERE id IN (SELECT id FROM turns {which} ORDER BY id LIMIT 20)"
            while _size(database) > MAX_BYTES and database.execute(oldest).rowcount:
                pass


@dataclass(frozen=True)
class Scoped:
    """A store as one request sees it, with its credential."""

    store: Store
    scope: str
    _read: dict[int, Remembered] = field(default_factory=dict)

    def find(self, keys: Collection[str]) -> dict[str, Remembered]:
        return self.store.find(self.scope, keys, self._read)

    def keep(self, turn: Remembered) -> None:
        self.store.keep(self.scope, turn)


def _oldest() -> float:
    return time.time() - MAX_DAYS * 86400


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])


def _size(database: sqlite3.Connection) -> int:
    return (_pragma(database, "page_count") - _pragma(database, "freelist_count")) * _pragma(database, "page_size")
