"""The benchmarks: `python dev.py bench [NAME...]`. docs/benchmarks.md has the results.

Each suite is a module with a function `measure()`, which yields one `Row` for each ratio.
"""
