"""Runs inside Pyodide at build time, so that no reader waits for a module or a template to compile."""

import importlib
import io
import marshal
import sysconfig
import zipfile
from importlib.util import MAGIC_NUMBER, cache_from_source
from pathlib import Path

STDLIB, PACKAGES = (sysconfig.get_path(name) for name in ("stdlib", "purelib"))


def bytecode(source: bytes, path: str, optimize: int) -> bytes:
    """The header says that no source is to be checked, and so holds no date."""
    code = compile(source, path, "exec", dont_inherit=True, optimize=optimize)
    return MAGIC_NUMBER + b"\1\0\0\0" + bytes(8) + marshal.dumps(code)


def main() -> None:
    stdlib = io.BytesIO()
    with zipfile.ZipFile("stdlib.zip") as sources, zipfile.ZipFile(stdlib, "w") as archive:
        for name in sources.namelist():
            archive.writestr(zipfile.ZipInfo(f"{name}c"), bytecode(sources.read(name), f"{STDLIB}/{name}", 2))

    files = {}
    with zipfile.ZipFile("packages.zip") as sources:
        for name in sources.namelist():
            path, content = f"{PACKAGES}/{name}", sources.read(name)
            if not name.endswith(".py") or name.startswith("ptc_lab/course/"):
                files[path] = content
            elif name.startswith("ptc_lab/"):  # the side-by-side shows the parsers' source
                files |= {path: content, cache_from_source(path): bytecode(content, path, 0)}
            else:
                files[f"{path}c"] = bytecode(content, path, 2)
    for path, content in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)

    importlib.invalidate_caches()
    templates = importlib.import_module("ptc_lab.report.markup").TEMPLATES
    for name in templates.list_templates(["html"]):
        templates.get_template(name)
    files |= {str(each): each.read_bytes() for each in sorted(Path(templates.bytecode_cache.directory).iterdir())}

    with zipfile.ZipFile("compiled.zip", "w") as archive:
        for name, content in ({"python_stdlib.zip": stdlib.getvalue()} | files).items():
            archive.writestr(name, content)


if __name__ == "__main__":
    main()
