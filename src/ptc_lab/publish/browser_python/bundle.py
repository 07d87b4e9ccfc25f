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
    """What site/python.js reads: for each archive, its `scripts` and its download size in `megabytes`."""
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
    archives = {"engine": packed.engine, "library": packed.library, "lessons": packed.lessons}
    files = {"python-licences.txt": packed.licences}
    manifest = {}
    for name, archive in archives.items():
        scripts = _split_into_scripts(archive)
        files |= scripts
        download_bytes = sum(len(gzip.compress(script, _SERVER_GZIP_LEVEL)) for script in scripts.values())
        manifest[name] = {"scripts": list(scripts), "megabytes": round(download_bytes / 1e6, 2)}
    return PythonBundle(manifest, files)


def text_as_script(text: str, *, prefix: str) -> tuple[str, bytes]:
    """Return the name and the content of a script that carries a text, for `python.loadText` in site/python.js."""
    return _make_script(json.dumps(text).encode(), prefix=prefix)


def _make_script(javascript_string: bytes, *, prefix: str) -> tuple[str, bytes]:
    """Return a script that leaves a string on its own element, and a name that holds the script's hash.

    With such names, a browser's cache can never mix the files of two builds.
    """
    script = b"document.currentScript.payload=" + javascript_string
    digest = hashlib.sha256(script).hexdigest()[:12]
    return f"{prefix}-{digest}.js", script


def _split_into_scripts(archive: bytes) -> FileContents:
    """Return the scripts that carry an archive, in order."""
    compressed = gzip.compress(archive, mtime=0)  # with no date in it, every build gives the same bytes
    scripts = {}
    for start in range(0, len(compressed), _CHUNK_BYTES):
        chunk = compressed[start : start + _CHUNK_BYTES]
        name, script = _make_script(b'"%s"' % base64.b64encode(chunk), prefix="python")
        scripts[name] = script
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
