"""Lesson 2: a table of the JavaScript globals that a program can and cannot use."""

import json
from collections.abc import Mapping

from ...report.markup import Figure, draw
from ...standin.runtime import SHARED_RUNTIME


def draw_table(purposes: Mapping[str, str]) -> Figure:
    """Draw whether each global exists in the stand-in's runtime. `purposes` says what each name is for."""
    js_types = _find_types(list(purposes))
    rows = []
    for name, purpose in purposes.items():
        availability = "✕ missing" if js_types[name] == "undefined" else "✓ there"
        rows.append([f"`{name}`", purpose, availability])
    return draw("tables.table", ["Global", "For", "In a program"], rows)


def _find_types(names: list[str]) -> dict[str, str]:
    """Run a program that reports the `typeof` of each name."""
    expressions = ", ".join(f"typeof {name}" for name in names)
    report = SHARED_RUNTIME.run(f"text([{expressions}])", {}, [])
    return dict(zip(names, json.loads(report.result), strict=True))
