"""A hash of a notebook that changes when a reader edits it, and not when marimo or git merely rewrites it."""

import ast
import hashlib
from pathlib import Path


def fingerprint(notebook: Path) -> str | None:
    """None for what cannot be a lesson as we copied it: a link, a folder, or a file that is not Python."""
    if notebook.is_symlink() or not notebook.is_file():
        return None
    try:
        source = notebook.read_text(encoding="utf-8-sig")
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None
    lines = source.split("\n")

    def rewrite(first: int, last: int, text: str = "") -> None:
        if not any("#" in line for line in lines[first - 1 : last]):  # a comment is the reader's
            lines[first - 1 : last] = [text] + [""] * (last - first)

    # marimo writes its version, the layout of the app's options, and each cell's parameters and return.
    for node in tree.body:
        match node:
            case ast.Assign(targets=[ast.Name("__generated_with")], end_lineno=int(last)):
                rewrite(node.lineno, last)
            case ast.Assign(targets=[ast.Name("app")], end_lineno=int(last)):
                rewrite(node.lineno, last, ast.unparse(node))
            case ast.FunctionDef(decorator_list=[decorator]) if ast.unparse(decorator).startswith("app.cell"):
                head = range(node.lineno, node.body[0].lineno)
                if colon := next((at for at in head if lines[at - 1].endswith("):")), None):
                    rewrite(node.lineno, colon, node.name)
                if isinstance(end := node.body[-1], ast.Return) and not lines[end.lineno - 1][: end.col_offset].strip():
                    rewrite(end.lineno, end.end_lineno or end.lineno)
    return hashlib.sha256("\n".join(line for line in lines if line.strip()).encode()).hexdigest()[:32]
