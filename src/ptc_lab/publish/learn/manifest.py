"""The manifest: the file in a learner's folder that records the edition of each lesson that the folder was given.

| Folder format | Written by | Its manifest |
|---|---|---|
| 1 | 0.1.0 | There is none |
| 2 | 0.2.0 | `{"version": 1, ...}`, with one hash for each file. That says nothing about cells, so it is not used |
| 3 | 0.3.0 and later | `{"version": 3, "lessons": {file name: Edition}}` |
"""

import json
from pathlib import Path

from pydantic import TypeAdapter

from ...wire.errors import PTCError
from .editions import Edition
from .files import write_atomically

MANIFEST_NAME = ".ptc-lab-lessons.json"
VERSION = 3

_EDITIONS = TypeAdapter(dict[str, Edition])


def read_manifest(folder: Path) -> dict[str, Edition]:
    """Return the edition of each lesson, by file name. The result is empty for a folder of format 1 or 2."""
    path = folder / MANIFEST_NAME
    if not path.exists():
        return {}
    try:
        match json.loads(path.read_bytes()):
            case {"version": 1, "lessons": dict()}:
                return {}
            case {"version": version, "lessons": lessons} if version == VERSION:
                return _EDITIONS.validate_python(lessons)
            case {"version": int(version)} if version > VERSION:
                raise PTCError(f"{path}: a later ptc-lab made this folder. Upgrade, or name another folder")
    except (ValueError, RecursionError):
        pass
    raise PTCError(
        f"{path}: this record of the copied lessons is damaged. Delete it and run again; your edits are safe"
    )


def write_manifest(folder: Path, editions: dict[str, Edition]) -> None:
    """Record the edition of each lesson."""
    manifest = {"version": VERSION, "lessons": _EDITIONS.dump_python(editions, exclude_defaults=True)}
    write_atomically(folder / MANIFEST_NAME, json.dumps(manifest, sort_keys=True).encode() + b"\n")
