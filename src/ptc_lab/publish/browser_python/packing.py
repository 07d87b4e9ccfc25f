"""Choose the files that a page's Python needs, and have Pyodide compile them."""

import io
import json
import re
import tarfile
import tempfile
import zipfile
from pathlib import Path

from ... import assets, contents
from . import downloads
from .downloads import HERE

Files = dict[str, bytes]

_PACKAGE = HERE.parent.parent
_OURS = "__init__.py assets.py contents.py today.py checker contract user_input report transcript wire"
# What is left is what Pyodide and the library import, and what an exercise on lists and dicts might.
_UNUSED_IN_STDLIB = """
    _pydatetime _pyio _pyrepl antigravity argparse asyncio/windows_ bdb cProfile cmd compileall
    concurrent/futures/(process|interpreter) concurrent/interpreters configparser ctypes dbm doctest filecmp
    fileinput ftplib getopt getpass gettext gzip html/parser http imaplib email/(mime|_header_value|headerregistry)
    logging/(config|handlers) mailbox mimetypes modulefinder multiprocessing netrc optparse pdb pickletools platform
    plistlib poplib profile pstats pty py_compile pyclbr pydoc runpy sched shelve smtplib socketserver sqlite3 symtable
    tabnanny tarfile tomllib trace\\.py tracemalloc tty unittest urllib/r wave wsgiref xml zipapp
"""
_UNUSED = re.compile(
    rf"""{"|".join(_UNUSED_IN_STDLIB.split())}
    | encodings/(?!__init__|aliases|ascii|cp437|latin_1|raw_|unicode_|utf_)
    | jinja2/(ext|sandbox|nativetypes)
    | pydantic/(v1/|mypy|color|deprecated/|experimental/|networks)
    | pygments/(formatter|styles/|cmdline|sphinxext|lexers/(?!(__init__|_mapping|data|python)\.py))
    """,
    re.VERBOSE,
)


def our_files() -> Files:
    """Laid out as in a wheel. Of a lesson, a report needs only the title."""
    code = [path for name in _OURS.split() for path in [_PACKAGE / name, *(_PACKAGE / name).rglob("*.py")]]
    site = [*assets.SITE.glob("*.css"), assets.SITE / "report.html", *assets.SITE.glob("figures/*.html")]
    files = {f"ptc_lab/{path.relative_to(_PACKAGE).as_posix()}": path for path in code if path.is_file()}
    files |= {f"ptc_lab/course/site/{path.relative_to(assets.SITE).as_posix()}": path for path in site}
    texts = {name: path.read_text(encoding="utf-8") for name, path in files.items()}
    texts |= {
        f"ptc_lab/course/lessons/{each.notebook.name}": f'app_title="{each.title}"' for each in contents.lessons()
    }
    return {name: text.encode() for name, text in sorted(texts.items())}


def _unzipped(source: Path | io.BytesIO) -> Files:
    with zipfile.ZipFile(source) as archive:
        return {name: archive.read(name) for name in sorted(archive.namelist()) if not name.endswith("/")}


def _used(files: Files) -> Files:
    wanted = (".py", "emscripten.so")
    return {name: content for name, content in files.items() if name.endswith(wanted) and not _UNUSED.match(name)}


def pack(ours: Files) -> tuple[list[bytes], bytes]:
    """The engine and the library, as site/python.js takes them, and their licences."""
    wheels = {name: content for path in downloads.wheels() for name, content in _unzipped(path).items()}
    with tarfile.open(downloads.pyodide()) as archive:
        members = ((Path(each.name).name, archive.extractfile(each)) for each in archive)
        pyodide = {name: file.read() for name, file in members if file}
    stdlib = _unzipped(io.BytesIO(pyodide["python_stdlib.zip"]))
    library = {name: pyodide[name] for name in ("pyodide.mjs", "pyodide.asm.mjs")}
    library["pyodide-lock.json"] = json.dumps(json.loads(pyodide["pyodide-lock.json"]) | {"packages": {}}).encode()
    library |= _compiled(pyodide, _used(stdlib), _used(wheels) | ours)
    listing = json.dumps([(name, len(content)) for name, content in library.items()]).encode()

    licences = [(HERE / "licences.txt").read_text(encoding="utf-8").encode()]
    for name, content in wheels.items():
        if re.search(r"\.dist-info/(licenses/|LICENSE)", name):
            licences.append(b"======== %s\n\n%s" % (name.encode(), content))
    return [pyodide["pyodide.asm.wasm"], b"".join([listing, b"\n", *library.values()])], b"\n\n".join(licences)


def _compiled(pyodide: Files, stdlib: Files, packages: Files) -> Files:
    """Only its own Python can write bytecode for Pyodide, so that runs once here, under Node."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, content in pyodide.items():
            (folder / file).write_bytes(content)
        for file, files in {"stdlib.zip": stdlib, "packages.zip": packages}.items():
            with zipfile.ZipFile(folder / file, "w") as archive:
                for each in files.items():
                    archive.writestr(*each)
        downloads.run("run Pyodide under Node.js", [*downloads.node_and_npm()[0], HERE / "bytecode.mjs"], folder)
        with zipfile.ZipFile(folder / "compiled.zip") as archive:
            return {each: archive.read(each) for each in archive.namelist()}
