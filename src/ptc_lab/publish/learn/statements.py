"""Find and change single statements in a cell's code."""

import ast
from collections.abc import Set

from ...cells import Cell

ImportStatement = ast.Import | ast.ImportFrom


def imports_of(cell: Cell) -> dict[str, str]:
    """Return what each import at the top level of a cell refers to, such as {"mo": "marimo"}."""
    targets: dict[str, str] = {}
    for statement in _statements(cell):
        if isinstance(statement, ImportStatement):
            targets |= import_targets(statement)
    return targets


def import_targets(statement: ImportStatement) -> dict[str, str]:
    """Return the dotted path behind each name that an import statement binds."""
    targets = {}
    for alias in statement.names:
        name = _bound_name(alias)
        if isinstance(statement, ast.ImportFrom):
            targets[name] = f"{'.' * statement.level}{statement.module}.{alias.name}"
        elif alias.asname:
            targets[name] = alias.name
        else:
            targets[name] = name  # `import a.b` binds `a`
    return targets


def without_imports(cell: Cell, names: Set[str]) -> str:
    """Return a cell's code without its imports of these names."""
    code = cell.code
    for statement in reversed(_statements(cell)):  # from the end, so that the earlier positions stay valid
        if not isinstance(statement, ImportStatement):
            continue
        kept = [alias for alias in statement.names if _bound_name(alias) not in names]
        if len(kept) < len(statement.names):
            statement.names = kept
            code = replace_node(code, statement, ast.unparse(statement) if kept else "")
    return code.strip("\n")


def definition_of(name: str, cell: Cell) -> str | None:
    """Return code that defines a name as the cell does: an import, an assignment, a function or a class.

    Return None if no single statement does that, or if the statement needs one of the cell's private variables.
    """
    if name in imports_of(cell):
        return _import_of(name, cell)

    definitions = [each for each in _statements(cell) if name in Cell(cell.name, ast.unparse(each)).defines]
    if len(definitions) != 1:
        return None
    statement = definitions[0]
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.FunctionDef | ast.ClassDef):
        return None
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id.startswith("_"):
            return None
    return ast.unparse(statement)


def replace_node(code: str, node: ast.stmt | ast.expr, replacement: str) -> str:
    """Return the code with other text in place of one node of its syntax tree."""
    lines = code.encode().split(b"\n")  # the syntax tree counts columns in bytes
    last_line = node.end_lineno or node.lineno
    before = lines[node.lineno - 1][: node.col_offset]
    after = lines[last_line - 1][node.end_col_offset :]
    if not replacement:
        after = after.lstrip(b"; ")
    line = before + replacement.encode() + after
    lines[node.lineno - 1 : last_line] = [line] if line else []
    return b"\n".join(lines).decode()


def _import_of(name: str, cell: Cell) -> str:
    """Return the cell's imports of one name. There are several in `import a.b, a.c`."""
    lines = []
    for statement in _statements(cell):
        if isinstance(statement, ImportStatement):
            statement.names = [alias for alias in statement.names if _bound_name(alias) == name]
            if statement.names:
                lines.append(ast.unparse(statement))
    return "\n".join(lines)


def _bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _statements(cell: Cell) -> list[ast.stmt]:
    if not cell.compiles:
        return []
    return ast.parse(cell.code).body
