"""SQLite connections that are safe to use with threads and with fork().

A connection to a file must not cross a fork. The child does not inherit the file's locks, so when the parent exits it
believes that it is the last user, and deletes the log that the child still writes to. We therefore let running
queries finish before a fork, and close every connection.
"""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

LOCK_TIMEOUT_SECONDS = 10


def _connect(database: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        database, uri=True, timeout=LOCK_TIMEOUT_SECONDS, check_same_thread=False, isolation_level=None
    )
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


def _close_all(connections: list[sqlite3.Connection]) -> None:
    while connections:
        connections.pop().close()


class FileConnections:
    """A pool of connections to one file. Each thread gets its own, so one that waits for a lock delays no other."""

    def __init__(self, path: Path) -> None:
        self._uri = f"{path.as_uri()}?mode=rw"  # if someone deletes the file, fail rather than make an empty one
        self._idle: list[sqlite3.Connection] = []
        weakref.finalize(self, _close_all, self._idle)
        _fork_guard.watch(self)

    @contextmanager
    def borrow(self) -> Iterator[sqlite3.Connection]:
        """Lend an idle connection, or a new one, until the block ends."""
        with _fork_guard.query():
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = _connect(self._uri)
            try:
                yield connection
            finally:
                self._idle.append(connection)

    def before_fork(self) -> None:
        """Close the idle connections, because a child process must not use its parent's."""
        _close_all(self._idle)

    def after_fork(self, *, in_child: bool) -> None:
        """Do nothing: both processes open new connections when they need them."""


class TemporaryConnection:
    """The one connection to a database that ends with the process. `database` is ":memory:", or "" for a file.

    Closing it would lose the data, so the child of a fork gets a copy of the database instead.
    """

    def __init__(self, database: str) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._connections = [_connect(database)]
        """The last is in use. Any before it belongs to a parent process."""
        self._copy: sqlite3.Connection | None = None
        weakref.finalize(self, _close_all, self._connections)
        _fork_guard.watch(self)

    @contextmanager
    def borrow(self) -> Iterator[sqlite3.Connection]:
        """Lend the one connection until the block ends. Other threads wait for it."""
        with _fork_guard.query(), self._lock:
            yield self._connections[-1]

    def before_fork(self) -> None:
        """Copy the database into memory, for the child process to start from."""
        self._copy = _connect(":memory:")
        self._connections[-1].backup(self._copy)

    def after_fork(self, *, in_child: bool) -> None:
        """In the child, fill a new database from the copy. In both processes, close the copy."""
        if self._copy is None:
            return
        with closing(self._copy) as copy:
            self._copy = None
            if in_child:
                self._connections.append(_connect(self._database))
                copy.backup(self._connections[-1])


Connections = FileConnections | TemporaryConnection


class _ForkGuard:
    """Keeps queries and forks apart. Any number of queries may run at once."""

    def __init__(self) -> None:
        self._watched: weakref.WeakSet[Connections] = weakref.WeakSet()
        self._gate = threading.Lock()
        """Held throughout a fork, so that no query starts."""
        self._count_changed = threading.Condition()
        self._running_queries = 0

    def watch(self, connections: Connections) -> None:
        with self._gate:
            self._watched.add(connections)

    @contextmanager
    def query(self) -> Iterator[None]:
        with self._gate, self._count_changed:
            self._running_queries += 1
        try:
            yield
        finally:
            with self._count_changed:
                self._running_queries -= 1
                self._count_changed.notify_all()

    def before_fork(self) -> None:
        self._gate.acquire()
        with self._count_changed:
            self._count_changed.wait_for(lambda: self._running_queries == 0)
        for connections in self._watched:
            connections.before_fork()

    def after_fork(self, *, in_child: bool) -> None:
        try:
            for connections in self._watched:
                connections.after_fork(in_child=in_child)
        finally:
            self._gate.release()


_fork_guard = _ForkGuard()
if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(
        before=_fork_guard.before_fork,
        after_in_parent=lambda: _fork_guard.after_fork(in_child=False),
        after_in_child=lambda: _fork_guard.after_fork(in_child=True),
    )
