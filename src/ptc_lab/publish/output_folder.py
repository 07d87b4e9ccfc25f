"""Write a site into a folder that may hold other things. A manifest of hashes says which files are ours."""

import hashlib
import json
import tempfile
from pathlib import Path

from .notebook_to_html import BuildError

MANIFEST = ".ptc-lab-site.json"


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _found(path: Path) -> str | None:
    return _hash(path.read_bytes()) if path.is_file() and not path.is_symlink() else None


def replace_contents(out: Path, files: dict[str, bytes]) -> None:
    manifest = out / MANIFEST
    try:
        ours = dict(json.loads(manifest.read_bytes())) if manifest.exists() else {}
    except (ValueError, TypeError):
        raise BuildError(f"{manifest}: this is not the list of files that a build leaves. Build elsewhere") from None
    hashes = {name: _hash(content) for name, content in files.items()}
    for name in files:
        path = out / name
        if (path.exists() or path.is_symlink()) and _found(path) not in (ours.get(name, ""), hashes[name]):
            raise BuildError(
                f"{path}: the build did not make this, or it was edited since. Move it, or use another --out"
            )

    out.mkdir(parents=True, exist_ok=True)
    files = files | {MANIFEST: json.dumps(hashes, indent=1).encode()}
    with tempfile.TemporaryDirectory(dir=out, prefix=".building-") as staging:  # a full disk fails here, harmlessly
        for name, content in files.items():
            Path(staging, name).write_bytes(content)
        for name in files:
            Path(staging, name).replace(out / name)
    for path in out.iterdir():
        if path.name in ours and path.name not in files and _found(path) == ours[path.name]:
            path.unlink()
