"""What each part of the package may import: only the layers below it, and no heavy package that it does not need."""

import ast
from collections import Counter
from pathlib import Path

from support.processes import modules_loaded_by

import ptc_lab

LAYERS = [
    {"cli"}, {"publish"}, {"page"}, {"teach"}, {"conformance_suite", "probe", "user_input"},
    {"standin", "report"}, {"loop", "http"},
    {"checker", "repair"}, {"contract", "store"}, {"transcript", "today"}, {"wire", "contents", "recipes"},
    {"assets", "cells"},
]  # fmt: skip


def test_each_layer_imports_only_from_those_below_it():
    package = Path(ptc_lab.__file__).parent
    depth = {name: number for number, names in enumerate(LAYERS) for name in names}
    for path in package.rglob("*.py"):
        parts = path.relative_to(package).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts) and parts != ("__init__",):
                for name in [node.module.split(".")[0]] if node.module else [each.name for each in node.names]:
                    assert depth[name] > depth[parts[0]], f"{path} imports {name}"


def test_importing_loads_nothing_heavy():
    loaded = modules_loaded_by("import ptc_lab")
    assert not {"openai", "marimo", "httpx2", "jsonschema", "yaml", "rich", "jinja2"} & loaded


def test_reading_json_imports_nothing_heavy():
    code = """from ptc_lab.transcript.read import read_bytes
read_bytes([("in", b'{"interactions": []}{"input": "x"}')])"""
    assert not {"yaml", "httpx2", "openai", "marimo"} & modules_loaded_by(code)


def test_reports_need_neither_marimo_nor_openai():
    loaded = modules_loaded_by("import ptc_lab.cli, ptc_lab.report.html_reports")
    assert not {"marimo", "openai", "httpx2", "ptc_lab.standin"} & loaded


def test_a_class_name_is_used_once():
    counts = Counter()
    for path in Path(ptc_lab.__file__).parent.rglob("*.py"):
        statements = ast.parse(path.read_text(encoding="utf-8")).body
        counts.update(statement.name for statement in statements if isinstance(statement, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []
