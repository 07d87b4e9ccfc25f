"""Collect the files that Python needs in a page, have Pyodide compile them, and join them into archives."""

import io
import json
import re
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ... import assets, contents
from ...report.minify import minify_css
from . import downloads, selection
from .zip_files import FileContents, read_zip, write_zip

_THIS_FOLDER = Path(__file__).parent
_PACKAGE_FOLDER = _THIS_FOLDER.parent.parent

_LICENCE_PATH = re.compile(r"\.dist-info/(licenses/|LICENSE)|^quickjs")


@dataclass(frozen=True)
class PackedPython:
    """The three archives that site/python.js unpacks, and the licences of what is in them."""

    engine: bytes
    """The interpreter, as WebAssembly. It is separate so that a browser can compile it while it unpacks the rest."""
    library: bytes
    """The other files that are needed to check a file, in the format of `_join_files`."""
    lessons: bytes
    """The further files that are needed to run a lesson's cells, in the same format."""
    licences: bytes


def collect_library_files() -> FileContents:
    """Return the files of this library that a page needs, sorted, under the paths that they have in the wheel."""
    texts = {}
    for path in [*_PACKAGE_FOLDER.rglob("*.py"), _PACKAGE_FOLDER / "standin/harness.js"]:
        name = f"ptc_lab/{path.relative_to(_PACKAGE_FOLDER).as_posix()}"
        if selection.is_used(name) and not name.startswith("ptc_lab/course/"):
            texts[name] = path.read_text(encoding="utf-8")

    for pattern in ("*.css", "report.html", "figures/*.html"):
        for path in assets.SITE.glob(pattern):
            relative_path = path.relative_to(assets.SITE).as_posix()
            text = path.read_text(encoding="utf-8")
            texts[f"ptc_lab/course/site/{relative_path}"] = minify_css(text) if path.suffix == ".css" else text

    # A report links to lessons by title. That is all it reads from a notebook, so a one-line stub is enough.
    for lesson in contents.lessons():
        texts[f"ptc_lab/course/lessons/{lesson.notebook.name}"] = f'app_title="{lesson.title}"'

    return {name: texts[name].encode() for name in sorted(texts)}


def pack(library_files: FileContents) -> PackedPython:
    """Pack Pyodide, QuickJS, the wheels and `library_files`, downloading whatever is not in the cache."""
    wheel_files = _read_wheels(downloads.WHEEL_PINS)
    lesson_wheel_files = _read_wheels(downloads.LESSON_WHEEL_PINS)
    pyodide_files = _read_npm_package(downloads.PYODIDE)
    stdlib_files = _sorted_by_name(read_zip(io.BytesIO(pyodide_files["python_stdlib.zip"])))

    stdlib, stdlib_for_lessons = _split_by_use(stdlib_files)
    packages, packages_for_lessons = _split_by_use(wheel_files | library_files)
    lesson_packages = stdlib_for_lessons | packages_for_lessons | _used_files(lesson_wheel_files)
    compiled = _compile_in_pyodide(pyodide_files, stdlib=stdlib, packages=packages, lessons=lesson_packages)

    loader_files = {
        "pyodide.mjs": pyodide_files["pyodide.mjs"],
        "pyodide.asm.mjs": pyodide_files["pyodide.asm.mjs"],
        "pyodide-lock.json": _without_package_list(pyodide_files["pyodide-lock.json"]),
    }
    quickjs_files, quickjs_licences = _read_quickjs()
    return PackedPython(
        engine=pyodide_files["pyodide.asm.wasm"],
        library=_join_files(loader_files | compiled["packages"]),
        lessons=_join_files(quickjs_files | compiled["lessons"]),
        licences=_collect_licences(wheel_files | lesson_wheel_files | quickjs_licences),
    )


def _read_wheels(pins: Path) -> FileContents:
    files: FileContents = {}
    for wheel in downloads.get_wheels(pins):
        files |= _sorted_by_name(read_zip(wheel))
    return files


def _read_quickjs() -> tuple[FileContents, FileContents]:
    """Return the files of the JavaScript engine, named as site/python_worker.js expects, and their licences."""
    types = _read_npm_package(downloads.QUICKJS_TYPES)
    core = _read_npm_package(downloads.QUICKJS_CORE)
    engine = _read_npm_package(downloads.QUICKJS_ENGINE)
    files = {
        "quickjs-types.js": types["index.js"],
        "quickjs-core.js": core["index.js"],
        "quickjs-ffi.mjs": engine["ffi.mjs"],
        "quickjs-loader.mjs": engine["emscripten-module.browser.mjs"],
        "quickjs.wasm": engine["emscripten-module.wasm"],
    }
    licences = {"quickjs-emscripten/LICENSE": core["LICENSE"], "quickjs-ng/LICENSE": engine["LICENSE"]}
    return files, licences


def _sorted_by_name(files: FileContents) -> FileContents:
    return dict(sorted(files.items()))


def _read_npm_package(package: downloads.NpmPackage) -> FileContents:
    """Return the files of an npm package, by their names without the folder."""
    files = {}
    with tarfile.open(downloads.get_npm_package(package)) as archive:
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


def _used_files(files: FileContents) -> FileContents:
    return {name: content for name, content in files.items() if selection.is_used(name)}


def _split_by_use(files: FileContents) -> tuple[FileContents, FileContents]:
    """Return the files that are needed to check a file, and those that only a lesson's cells need."""
    for_files = {}
    for_lessons = {}
    for name, content in _used_files(files).items():
        if selection.is_only_for_lessons(name):
            for_lessons[name] = content
        else:
            for_files[name] = content
    return for_files, for_lessons


def _compile_in_pyodide(pyodide_files: FileContents, **modules: FileContents) -> dict[str, FileContents]:
    """Run bytecode.py on the sets of modules, and return the files that it makes for "packages" and "lessons".

    Bytecode belongs to one version of Python, so Pyodide itself must write it. It runs here under Node.js.
    """
    with tempfile.TemporaryDirectory() as folder_name:
        folder = Path(folder_name)
        for name, content in pyodide_files.items():
            (folder / name).write_bytes(content)
        for name, files in modules.items():
            write_zip(folder / f"{name}.zip", files)

        command = [*downloads.get_node().node, _THIS_FOLDER / "bytecode.mjs"]
        downloads.run_command(command, purpose="run Pyodide under Node.js", cwd=folder)
        return {name: read_zip(folder / f"compiled-{name}.zip") for name in ("packages", "lessons")}


def _join_files(files: FileContents) -> bytes:
    """Return an archive that a page can read without a ZIP library.

    Its first line is a JSON list with a `[name, size]` pair for each file. The files' bytes follow, in that order.
    """
    names_and_sizes = [(name, len(content)) for name, content in files.items()]
    first_line = json.dumps(names_and_sizes).encode() + b"\n"
    return b"".join([first_line, *files.values()])


def _collect_licences(wheel_files: FileContents) -> bytes:
    """Return one text with the licences of Pyodide's parts, from licences.txt, and of every other package."""
    pyodide_licences = (_THIS_FOLDER / "licences.txt").read_text(encoding="utf-8")
    sections = [pyodide_licences.encode()]
    for name, content in wheel_files.items():
        if _LICENCE_PATH.search(name):
            heading = f"======== {name}\n\n"
            sections.append(heading.encode() + content)
    return b"\n\n".join(sections)
