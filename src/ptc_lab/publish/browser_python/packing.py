"""Choose the files that Python needs in a page, have Pyodide compile them, and join them into archives."""

import io
import json
import re
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ... import assets, contents
from . import downloads
from .zip_files import FileContents, read_zip, write_zip

_THIS_FOLDER = Path(__file__).parent
_PACKAGE_FOLDER = _THIS_FOLDER.parent.parent

_LIBRARY_PARTS = (
    "__init__.py",
    "assets.py",
    "contents.py",
    "today.py",
    "checker",
    "contract",
    "report",
    "transcript",
    "user_input",
    "wire",
)
"""The modules and packages of `ptc_lab` that a page runs."""

_UNUSED_IN_STDLIB = r"""
    _pydatetime _pyio _pyrepl antigravity argparse asyncio/windows_ bdb cProfile cmd compileall
    concurrent/futures/(process|interpreter) concurrent/interpreters configparser ctypes dbm doctest filecmp
    fileinput ftplib getopt getpass gettext gzip html/parser http imaplib email/(mime|_header_value|headerregistry)
    logging/(config|handlers) mailbox mimetypes modulefinder multiprocessing netrc optparse pdb pickletools platform
    plistlib poplib profile pstats pty py_compile pyclbr pydoc runpy sched shelve smtplib socketserver sqlite3 symtable
    tabnanny tarfile tomllib trace\.py tracemalloc tty unittest urllib/r wave wsgiref xml zipapp
    encodings/(?!__init__|aliases|ascii|cp437|latin_1|raw_|unicode_|utf_)
"""
"""Files to leave out, so that the download is smaller. Each word is a regular expression for the start of a path.

What remains is what Pyodide and the library import, and what a reader might import in an exercise on lists and dicts.
"""
_UNUSED_IN_WHEELS = r"""
    jinja2/(ext|sandbox|nativetypes)
    pydantic/(v1/|mypy|color|deprecated/|experimental/|networks)
    pygments/(formatter|styles/|cmdline|sphinxext)
    pygments/lexers/(?!(__init__|_mapping|data|python)\.py)
"""
"""The same for the wheels."""
_UNUSED_PATH = re.compile("|".join(_UNUSED_IN_STDLIB.split() + _UNUSED_IN_WHEELS.split()))

_LICENCE_PATH = re.compile(r"\.dist-info/(licenses/|LICENSE)")


@dataclass(frozen=True)
class PackedPython:
    """The two archives that site/python.js unpacks, and the licences of what is in them."""

    engine: bytes
    """The interpreter, as WebAssembly. It is separate so that a browser can compile it while it unpacks the rest."""
    library: bytes
    """Every other file, in the format of `_join_files`."""
    licences: bytes


def collect_library_files() -> FileContents:
    """Return the files of this library that a page needs, sorted, under the paths that they have in the wheel."""
    texts = {}
    for path in _library_modules():
        relative_path = path.relative_to(_PACKAGE_FOLDER).as_posix()
        texts[f"ptc_lab/{relative_path}"] = path.read_text(encoding="utf-8")

    for pattern in ("*.css", "report.html", "figures/*.html"):
        for path in assets.SITE.glob(pattern):
            relative_path = path.relative_to(assets.SITE).as_posix()
            texts[f"ptc_lab/course/site/{relative_path}"] = path.read_text(encoding="utf-8")

    # A report links to lessons by title. That is all it reads from a notebook, so a one-line stub is enough.
    for lesson in contents.lessons():
        texts[f"ptc_lab/course/lessons/{lesson.notebook.name}"] = f'app_title="{lesson.title}"'

    return {name: texts[name].encode() for name in sorted(texts)}


def _library_modules() -> list[Path]:
    modules = []
    for name in _LIBRARY_PARTS:
        path = _PACKAGE_FOLDER / name
        if path.is_file():
            modules.append(path)
        else:
            modules.extend(path.rglob("*.py"))
    return modules


def pack(library_files: FileContents) -> PackedPython:
    """Pack Pyodide, the wheels and `library_files`, downloading whatever is not in the cache."""
    wheel_files: FileContents = {}
    for wheel in downloads.get_wheels():
        wheel_files |= _sorted_by_name(read_zip(wheel))
    pyodide_files = _read_npm_package(downloads.get_pyodide())
    stdlib_files = _sorted_by_name(read_zip(io.BytesIO(pyodide_files["python_stdlib.zip"])))

    loader_files = {
        "pyodide.mjs": pyodide_files["pyodide.mjs"],
        "pyodide.asm.mjs": pyodide_files["pyodide.asm.mjs"],
        "pyodide-lock.json": _without_package_list(pyodide_files["pyodide-lock.json"]),
    }
    compiled_files = _compile_in_pyodide(
        pyodide_files,
        stdlib=_needed_modules(stdlib_files),
        packages=_needed_modules(wheel_files) | library_files,
    )
    return PackedPython(
        engine=pyodide_files["pyodide.asm.wasm"],
        library=_join_files(loader_files | compiled_files),
        licences=_collect_licences(wheel_files),
    )


def _sorted_by_name(files: FileContents) -> FileContents:
    return dict(sorted(files.items()))


def _read_npm_package(path: Path) -> FileContents:
    """Return the files of an npm package, by their names without the folder."""
    files = {}
    with tarfile.open(path) as archive:
        for member in archive:
            file = archive.extractfile(member)
            if file is not None:
                files[Path(member.name).name] = file.read()
    return files


def _without_package_list(lock_file: bytes) -> bytes:
    """Empty the list of packages in Pyodide's lock file. Pyodide needs the file, but a page installs no package."""
    lock = json.loads(lock_file)
    lock["packages"] = {}
    return json.dumps(lock).encode()


def _needed_modules(files: FileContents) -> FileContents:
    """Return the Python modules, and the extensions built for Pyodide, that are not listed as unused."""
    modules = {}
    for name, content in files.items():
        is_module = name.endswith((".py", "emscripten.so"))
        if is_module and not _UNUSED_PATH.match(name):
            modules[name] = content
    return modules


def _compile_in_pyodide(pyodide_files: FileContents, *, stdlib: FileContents, packages: FileContents) -> FileContents:
    """Run bytecode.py on the modules, and return the files that it makes.

    Bytecode belongs to one version of Python, so Pyodide itself must write it. It runs here under Node.js.
    """
    with tempfile.TemporaryDirectory() as folder_name:
        folder = Path(folder_name)
        for name, content in pyodide_files.items():
            (folder / name).write_bytes(content)
        write_zip(folder / "stdlib.zip", stdlib)
        write_zip(folder / "packages.zip", packages)

        command = [*downloads.get_node().node, _THIS_FOLDER / "bytecode.mjs"]
        downloads.run_command(command, purpose="run Pyodide under Node.js", cwd=folder)
        return read_zip(folder / "compiled.zip")


def _join_files(files: FileContents) -> bytes:
    """Return an archive that a page can read without a ZIP library.

    Its first line is a JSON list with a `[name, size]` pair for each file. The files' bytes follow, in that order.
    """
    names_and_sizes = [(name, len(content)) for name, content in files.items()]
    first_line = json.dumps(names_and_sizes).encode() + b"\n"
    return b"".join([first_line, *files.values()])


def _collect_licences(wheel_files: FileContents) -> bytes:
    """Return one text with the licences of Pyodide's parts, from licences.txt, and of every wheel."""
    pyodide_licences = (_THIS_FOLDER / "licences.txt").read_text(encoding="utf-8")
    sections = [pyodide_licences.encode()]
    for name, content in wheel_files.items():
        if _LICENCE_PATH.search(name):
            heading = f"======== {name}\n\n"
            sections.append(heading.encode() + content)
    return b"\n\n".join(sections)
