"""Make the Python that runs inside a page: Pyodide, this library, and the packages that the library imports.

Pyodide is CPython compiled to WebAssembly. It reaches a page in these steps:

1. downloads.py fetches Pyodide and the wheels, and checks their hashes.
2. packing.py chooses the files that a page needs, and puts them in two archives. On the way, bytecode.py compiles them.
3. bundle.py cuts the archives into scripts, and caches the result.
4. In the browser, site/python.js loads the scripts and starts Python in a worker.
"""

from .bundle import PythonBundle, get_bundle

__all__ = ["PythonBundle", "get_bundle"]
