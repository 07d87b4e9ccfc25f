"""Turn the packed Python into files of the site, and cache them between builds.

A page that is opened from disk (file://) may not fetch a file, but it may load a script. So each archive is compressed,
cut into chunks, and wrapped in scripts that hold one chunk each, as base64.
"""

import base64
import gzip
import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

from ...wire.json_values import Json
from ..errors import PythonUnavailableError
from . import downloads, packing
from .zip_files import FileContents, read_zip, write_zip

_CHUNK_BYTES = 450_000
_SERVER_GZIP_LEVEL = 6
"""The usual compression level of a web server. The download size that a page states assumes it."""

_MAX_CACHED_BUNDLES = 3
"""Every change to the library makes a new bundle of about 10 MB, so the cache keeps only the latest few."""
_MANIFEST_ENTRY = "manifest.json"
"""The name of the manifest inside a cached bundle."""


@dataclass(frozen=True)
class PythonBundle:
    """Everything that the site needs to run Python in a page."""

    manifest: Json
    """What site/python.js reads: `archives` lists each archive's scripts, and `megabytes` is the download size."""
    files: FileContents
    """The scripts and the licence text, to be written into the site."""


def get_bundle(log: Callable[[str], None]) -> PythonBundle:
    """Return the bundle from the cache. If it is missing or damaged, make it first, and tell `log`.

    Raise `PythonUnavailableError` if a download fails or the cache cannot be written.
    """
    library_files = packing.collect_library_files()
    key = _cache_key(library_files)
    try:
        path = downloads.cache_folder() / f"runtime-{key}.zip"
        with suppress(FileNotFoundError, BadZipFile):
            return _load_bundle(path)

        log(f"Packing Python for the pages. Later builds will reuse it from {path.parent}")
        bundle = _make_bundle(packing.pack(library_files))
        _save_bundle(bundle, path)
        _delete_old_bundles(path.parent)
        return bundle
    except OSError as error:
        raise PythonUnavailableError(f"{error}. To use another folder for the cache, set PTC_LAB_CACHE") from None


def _cache_key(library_files: FileContents) -> str:
    """Return a hash of all that decides a bundle's content: the library, and this folder's code and pinned versions."""
    packing_inputs = []
    for path in sorted(Path(__file__).parent.iterdir()):
        if path.is_file():
            packing_inputs.append(path.read_bytes())
    all_inputs = repr((packing_inputs, library_files))
    return hashlib.sha256(all_inputs.encode()).hexdigest()[:16]


def _make_bundle(packed: packing.PackedPython) -> PythonBundle:
    engine_scripts = _split_into_scripts(packed.engine)
    library_scripts = _split_into_scripts(packed.library)
    scripts = engine_scripts | library_scripts

    download_bytes = 0
    for script in scripts.values():
        download_bytes += len(gzip.compress(script, _SERVER_GZIP_LEVEL))

    manifest = {
        "archives": [list(engine_scripts), list(library_scripts)],
        "megabytes": round(download_bytes / 1e6, 1),
    }
    return PythonBundle(manifest, files={"python-licences.txt": packed.licences} | scripts)


def _split_into_scripts(archive: bytes) -> FileContents:
    """Return the scripts that carry an archive, in order.

    Each script is named by its hash, so a browser's cache can never mix chunks from two builds.
    """
    compressed = gzip.compress(archive, mtime=0)  # with no date in it, every build gives the same bytes
    scripts = {}
    for start in range(0, len(compressed), _CHUNK_BYTES):
        chunk = compressed[start : start + _CHUNK_BYTES]
        script = b'document.currentScript.bytes="%s"' % base64.b64encode(chunk)
        digest = hashlib.sha256(script).hexdigest()[:12]
        scripts[f"python-{digest}.js"] = script
    return scripts


def _load_bundle(path: Path) -> PythonBundle:
    files = read_zip(path)
    manifest = json.loads(files.pop(_MANIFEST_ENTRY))
    return PythonBundle(manifest, files)


def _save_bundle(bundle: PythonBundle, path: Path) -> None:
    """Write the bundle elsewhere and then move it to `path`, so that another build never reads half of it."""
    entries = bundle.files | {_MANIFEST_ENTRY: json.dumps(bundle.manifest).encode()}
    with tempfile.TemporaryDirectory(dir=path.parent) as staging:
        staged_path = Path(staging, path.name)
        write_zip(staged_path, entries)
        staged_path.replace(path)


def _delete_old_bundles(cache_folder: Path) -> None:
    oldest_first = sorted(cache_folder.glob("runtime-*.zip"), key=os.path.getmtime)
    for path in oldest_first[:-_MAX_CACHED_BUNDLES]:
        path.unlink(missing_ok=True)
