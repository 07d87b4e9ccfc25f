"""Write to a learner's folder so that an interruption or a full disk loses nothing."""

import itertools
import os
import shutil
import tempfile
from pathlib import Path

BACKUP_FOLDER = "backups"


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that it has either its old content or all of the new. It keeps its permissions."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".copying-") as staging:
        staged = Path(staging, "content")
        _create(staged, content, permissions_of=path)
        staged.replace(path)


def back_up(path: Path, content: bytes) -> Path:
    """Store a file's content under a name that is still free, and return the backup's path.

    The name does not end in `.py`, so marimo does not list the backup as a notebook.
    """
    folder = path.parent / BACKUP_FOLDER
    folder.mkdir(exist_ok=True)
    for number in itertools.count(1):
        backup = folder / f"{path.name}.{number}.bak"
        try:
            _create(backup, content, permissions_of=path)
        except FileExistsError:
            if not _has_content(backup, content):  # if it has, an interrupted run made this very backup
                continue
        break
    return backup


def _create(path: Path, content: bytes, *, permissions_of: Path) -> None:
    """Create a file that does not exist yet, and wait until it is on the disk."""
    file = path.open("xb")
    try:
        with file:
            if permissions_of.exists():
                shutil.copymode(permissions_of, path)  # a private notebook may hold a key
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        path.unlink()
        raise


def _has_content(path: Path, content: bytes) -> bool:
    try:
        return not path.is_symlink() and path.read_bytes() == content
    except OSError:
        return False
