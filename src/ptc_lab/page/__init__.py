"""Runs a lesson's own cells inside a page of the site, on Pyodide.

A page shows the figures that were drawn when the site was built. When the reader runs an edited cell, site/cells.js
sends the code to `tasks.respond`, and `lesson_runner.py` runs that cell and the cells that depend on it, as marimo
would. marimo itself is far too large for a page, so `marimo_stub.py` takes its place.
"""
