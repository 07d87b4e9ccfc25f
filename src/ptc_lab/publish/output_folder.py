"""Write a site into a folder, without harming the other files in it.

Each build leaves a manifest, which maps the name of every file that it wrote to the file's hash. The next build
replaces or deletes a file only if it still has that hash. So the user's files, such as a CNAME or an edited page, are
safe.
"""

import hashlib
import json
import tempfile
from pathlib import Path

from .errors import BuildError

MANIFEST_NAME = ".ptc-lab-site.json"


def write_site(folder: Path, files: dict[str, bytes]) -> None:
    """Replace the previous build in `folder` with `files`, which maps file names to their content.

    Raise `BuildError`, and change nothing, if that would overwrite a file of the user's.
    """
    old_hashes = _read_manifest(folder / MANIFEST_NAME)
    new_hashes = {name: _hash(content) for name, content in files.items()}
    for name, new_hash in new_hashes.items():
        _check_can_overwrite(folder / name, old_hash=old_hashes.get(name), new_hash=new_hash)

    manifest = json.dumps(new_hashes, indent=1).encode()
    new_files = files | {MANIFEST_NAME: manifest}
    _write_files(folder, new_files)

    for path in folder.iterdir():
        is_obsolete = path.name in old_hashes and path.name not in new_files
        if is_obsolete and _hash_of_file(path) == old_hashes[path.name]:
            path.unlink()


def _read_manifest(path: Path) -> dict[str, str]:
    """Return the hash of each file that the previous build wrote, by name."""
    if not path.exists():
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise BuildError(
            f"{path}: this should list the files of the previous build, but it is damaged. "
            "Choose another folder with --out"
        ) from None


def _check_can_overwrite(path: Path, *, old_hash: str | None, new_hash: str) -> None:
    """Raise `BuildError` if `path` holds anything but the previous build's file or the new one."""
    if not path.exists() and not path.is_symlink():
        return
    current_hash = _hash_of_file(path)
    if current_hash is None or current_hash not in (old_hash, new_hash):
        raise BuildError(
            f"{path}: the build did not make this file, or it was edited afterwards, so it will not be overwritten. "
            "Move it, or choose another folder with --out"
        )


def _write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Write every file to a temporary folder before moving any, so that a full disk leaves the old site whole."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".building-") as staging:
        for name, content in files.items():
            Path(staging, name).write_bytes(content)
        for name in files:
            Path(staging, name).replace(folder / name)


def _hash_of_file(path: Path) -> str | None:
    """Return the hash of a regular file, or None for a link or a folder. A build makes neither."""
    if path.is_symlink() or not path.is_file():
        return None
    return _hash(path.read_bytes())


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
