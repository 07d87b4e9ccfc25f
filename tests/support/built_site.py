"""Build the site once for a whole run, however many xdist workers need it."""

import sqlite3
from contextlib import closing, contextmanager

from ptc_lab.publish import build

PREFIX = "any/prefix"
"""The site's folder within the folder that is served. A site must work under any URL prefix."""


def build_once(folder, *, wait_seconds):
    """Build the site under `folder`, unless another worker has, and return the site's folder.

    A worker that comes second waits for the first. Two builds at once would both download into the user's cache, and
    the one that installs Node.js second would fail and make a site without Python.
    """
    site = folder / PREFIX
    finished = folder / "finished"
    folder.mkdir(exist_ok=True)
    with _file_lock(folder / "lock", wait_seconds):
        if not finished.exists():
            build(site)
            finished.touch()
    return site


@contextmanager
def _file_lock(path, wait_seconds):
    """Hold a lock among processes. SQLite's works on every platform, and is released if its holder dies."""
    with closing(sqlite3.connect(path, timeout=wait_seconds)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield
