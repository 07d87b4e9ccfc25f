"""Read and write a whole ZIP archive as a dict."""

import io
import zipfile
from pathlib import Path

FileContents = dict[str, bytes]
"""The content of some files, by name or relative path."""


def read_zip(source: Path | io.BytesIO) -> FileContents:
    """Return the files of an archive, in the archive's order. Entries for folders are left out."""
    files = {}
    with zipfile.ZipFile(source) as archive:
        for name in archive.namelist():
            if not name.endswith("/"):
                files[name] = archive.read(name)
    return files


def write_zip(path: Path, files: FileContents) -> None:
    """Write the files to a new archive, without compression."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
