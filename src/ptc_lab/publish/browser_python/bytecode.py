"""Compile the modules and templates when the site is built, so that a reader does not wait for that in the browser.

This script runs inside Pyodide, started by bytecode.mjs, so it can import only the standard library at first. It reads
stdlib.zip, packages.zip and lessons.zip from the working folder, and writes compiled-packages.zip and
compiled-lessons.zip there.
"""

import importlib
import io
import marshal
import sysconfig
import zipfile
from importlib.util import MAGIC_NUMBER, cache_from_source
from pathlib import Path

STDLIB_FOLDER = sysconfig.get_path("stdlib")
PACKAGES_FOLDER = sysconfig.get_path("purelib")

# The header of a .pyc file, from PEP 552. The flags mean "hash-based, unchecked": Python uses the bytecode without
# looking at a source file. Such a header holds no date, so every build gives the same bytes.
PYC_FLAGS = b"\1\0\0\0"
UNUSED_SOURCE_HASH = bytes(8)
PYC_HEADER = MAGIC_NUMBER + PYC_FLAGS + UNUSED_SOURCE_HASH

# Values for the `optimize` argument of `compile`.
KEEP_EVERYTHING = 0
DROP_DOCSTRINGS_AND_ASSERTS = 2

MODULES_WITH_SOURCE = (
    "ptc_lab/today.py",
    "ptc_lab/wire/responses.py",
    "ptc_lab/wire/items.py",
    "anyio/__init__.py",
    "anyio/abc/__init__.py",
)
"""The side-by-side figure shows the code of the two parsers, and anyio reads its own source to import lazily."""


def main() -> None:
    """Write the two archives. The standard library is one file, and the rest have their paths in Pyodide."""
    packages = compile_packages("packages.zip", our_optimize=DROP_DOCSTRINGS_AND_ASSERTS)
    install(packages)
    write_archive("compiled-packages.zip", {"python_stdlib.zip": compile_stdlib()} | packages | compile_templates())
    # The docstring of a tool is its description, so the lessons' part of this library keeps its docstrings.
    write_archive("compiled-lessons.zip", compile_packages("lessons.zip", our_optimize=KEEP_EVERYTHING))


def write_archive(name: str, files: dict[str, bytes]) -> None:
    """Write the files to a new ZIP archive."""
    with zipfile.ZipFile(name, "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content)


def compile_stdlib() -> bytes:
    """Return a ZIP archive of the standard library's bytecode, with no source."""
    buffer = io.BytesIO()
    with zipfile.ZipFile("stdlib.zip") as sources, zipfile.ZipFile(buffer, "w") as archive:
        for name in sources.namelist():
            bytecode = compile_module(sources.read(name), f"{STDLIB_FOLDER}/{name}", DROP_DOCSTRINGS_AND_ASSERTS)
            entry = zipfile.ZipInfo(f"{name}c")  # its date is fixed, where a plain name would get today's
            archive.writestr(entry, bytecode)
    return buffer.getvalue()


def compile_packages(archive_name: str, *, our_optimize: int) -> dict[str, bytes]:
    """Return the files of an archive by absolute path, with each module compiled. `our_optimize` is for `ptc_lab`."""
    files = {}
    with zipfile.ZipFile(archive_name) as sources:
        for name in sources.namelist():
            path = f"{PACKAGES_FOLDER}/{name}"
            content = sources.read(name)
            is_module = name.endswith(".py") and not name.startswith("ptc_lab/course/")
            if not is_module:
                files[path] = content
            elif name in MODULES_WITH_SOURCE:
                files[path] = content
                files[cache_from_source(path)] = compile_module(content, path, KEEP_EVERYTHING)
            elif name.startswith("ptc_lab/"):
                files[f"{path}c"] = compile_module(content, path, our_optimize)
            else:
                files[f"{path}c"] = compile_module(content, path, DROP_DOCSTRINGS_AND_ASSERTS)
    return files


def compile_module(source: bytes, path: str, optimize: int) -> bytes:
    """Return the content of the .pyc file for a module. Tracebacks will show `path`."""
    code = compile(source, path, "exec", dont_inherit=True, optimize=optimize)
    return PYC_HEADER + marshal.dumps(code)


def install(files: dict[str, bytes]) -> None:
    """Write the files into Pyodide's file system, so that this script can import them."""
    for path, content in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)
    importlib.invalidate_caches()


def compile_templates() -> dict[str, bytes]:
    """Load every Jinja template, and return the files that this leaves in Jinja's bytecode cache, by absolute path."""
    environment = importlib.import_module("ptc_lab.report.markup").TEMPLATES
    for name in environment.list_templates(["html"]):
        environment.get_template(name)

    cache_folder = Path(environment.bytecode_cache.directory)
    return {str(path): path.read_bytes() for path in sorted(cache_folder.iterdir())}


if __name__ == "__main__":
    main()
