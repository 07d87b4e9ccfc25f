"""Make the Python that runs inside a page: Pyodide, this library, and the packages that the library imports.

Pyodide is CPython compiled to WebAssembly. It reaches a page in these steps:

1. downloads.py fetches Pyodide, QuickJS and the wheels, and checks their hashes.
2. selection.py chooses the files that a page needs. bytecode.py compiles them, and packing.py puts them in archives.
3. bundle.py cuts the archives into scripts, and caches the result.
4. In the browser, site/python.js loads the scripts and starts Python in a worker.
"""

from .bundle import PythonBundle, get_bundle, text_as_script

__all__ = ["PythonBundle", "get_bundle", "text_as_script"]
