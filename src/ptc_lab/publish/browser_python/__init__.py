"""The Python that a page runs: Pyodide, the library and what that needs, as scripts that load even from file://."""

import base64
import gzip
import hashlib
import json
import os
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...wire.json_values import Json
from . import packing
from .downloads import HERE, MissingError, cache

__all__ = ["MissingError", "Runtime", "runtime"]

PIECE_BYTES = 450_000
KEPT = 3
"""How many packed runtimes the cache holds. Each change to the library makes another."""


class Runtime(NamedTuple):
    listing: Json
    """For site/python.js."""
    files: dict[str, bytes]


def runtime(say: Callable[[str], None]) -> Runtime:
    """From the cache, or else downloaded and packed."""
    ours = packing.our_files()
    recipe = [path.read_bytes() for path in sorted(HERE.iterdir()) if path.is_file()]
    key = hashlib.sha256(repr((recipe, ours)).encode()).hexdigest()[:16]
    try:
        path = cache() / f"runtime-{key}.zip"
        with suppress(FileNotFoundError, zipfile.BadZipFile):
            return _read(path)
        say(f"Packing Python for the pages. This happens once, and is kept in {path.parent}")
        _write(path, _scripts(*packing.pack(ours)))
        return _read(path)
    except OSError as error:
        raise MissingError(f"{error}. PTC_LAB_CACHE can name another folder for the cache") from None


def _scripts(archives: list[bytes], licences: bytes) -> dict[str, bytes]:
    """A script's name is a hash of its bytes, so a browser never pairs an old one with a new one."""
    files, names, size = {"python-licences.txt": licences}, [], 0
    for archive in archives:
        packed, pieces = gzip.compress(archive, mtime=0), {}
        for start in range(0, len(packed), PIECE_BYTES):
            script = b'document.currentScript.bytes="%s"' % base64.b64encode(packed[start : start + PIECE_BYTES])
            pieces[f"python-{hashlib.sha256(script).hexdigest()[:12]}.js"] = script
            size += len(gzip.compress(script, 6))
        names.append(list(pieces))
        files |= pieces
    return files | {"listing": json.dumps({"archives": names, "megabytes": round(size / 1e6, 1)}).encode()}


def _read(path: Path) -> Runtime:
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return Runtime(json.loads(files.pop("listing")), files)


def _write(path: Path, files: dict[str, bytes]) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:  # another build may be reading
        with zipfile.ZipFile(Path(folder, path.name), "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        Path(folder, path.name).replace(path)
    for old in sorted(path.parent.glob("runtime-*.zip"), key=os.path.getmtime)[:-KEPT]:
        old.unlink(missing_ok=True)
