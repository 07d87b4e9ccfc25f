"""Read a marimo notebook's cells from its text, without running it and without marimo.

The site's build, the Python in a page and `ptc-lab learn` all need to know a notebook's cells, and how they depend on
each other.
"""

import ast
import symtable
from dataclasses import dataclass
from functools import cached_property
from textwrap import dedent

UNNAMED = "_"
"""The name of a cell that its author did not name."""


@dataclass(frozen=True)
class Cell:
    """One cell of a notebook."""

    name: str
    code: str
    """The code as marimo shows it, without the function that wraps it in the file."""
    is_hidden: bool = False
    """Whether the reader sees only the cell's output."""
    is_setup: bool = False
    """Whether this is the `with app.setup:` block, which has no output."""
    text: str = ""
    """The cell as it stands in the file, with its decorator."""

    @cached_property
    def defines(self) -> frozenset[str]:
        """The names that the cell gives to other cells. A name that starts with an underscore is private."""
        if self._scope is None:
            return frozenset()
        names = set()
        for symbol in self._scope.get_symbols():
            if symbol.is_assigned() or symbol.is_imported():
                names.add(symbol.get_name())
        return frozenset(name for name in names if not name.startswith("_"))

    @cached_property
    def uses(self) -> frozenset[str]:
        """The names that the cell needs from elsewhere: from other cells, or from the builtins."""
        if self._scope is None:
            return frozenset()
        names = set()
        scopes = [self._scope]
        while scopes:
            scope = scopes.pop()
            scopes += scope.get_children()
            for symbol in scope.get_symbols():
                if symbol.is_global() and symbol.is_referenced():
                    names.add(symbol.get_name())
        return frozenset(name for name in names - self.defines if not name.startswith("_"))

    @property
    def compiles(self) -> bool:
        """Whether Python can read the code. If it cannot, the cell defines and uses nothing."""
        return self._scope is not None

    @cached_property
    def _scope(self) -> symtable.SymbolTable | None:
        """The symbols of the code, or None if it does not compile."""
        try:
            statements = _PrepareForSymbolTable().visit(ast.parse(self.code)).body
            # A cell may use `await`, which Python's symbol table allows only in a function.
            function = ast.parse("async def cell(): pass").body[0]
            assert isinstance(function, ast.AsyncFunctionDef)
            function.body += statements
            module = symtable.symtable(ast.unparse(function), self.name, "exec")
        except (SyntaxError, ValueError, RecursionError):
            return None
        return module.lookup("cell").get_namespace()


class _PrepareForSymbolTable(ast.NodeTransformer):
    """Rewrites a cell's code so that, as the body of a function, its local variables are the cell's definitions."""

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        """Remove the imports that a function may not contain."""
        if node.module == "__future__" or node.names[0].name == "*":
            return ast.Pass()
        return node

    # Since Python 3.12, a comprehension's variables are listed in the scope around it. A generator's are not.
    def visit_ListComp(self, node: ast.ListComp | ast.SetComp) -> ast.AST:
        return self.generic_visit(ast.GeneratorExp(node.elt, node.generators))

    def visit_SetComp(self, node: ast.SetComp) -> ast.AST:
        return self.visit_ListComp(node)

    def visit_DictComp(self, node: ast.DictComp) -> ast.AST:
        return self.generic_visit(ast.GeneratorExp(ast.Tuple([node.key, node.value]), node.generators))

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        """Make the `error` of `except ... as error` private. Python deletes it at the end of the block."""
        if node.name is not None:
            for child in ast.walk(node):
                if isinstance(child, ast.Name) and child.id == node.name:
                    child.id = f"_{node.name}"
            node.name = f"_{node.name}"
        return self.generic_visit(node)


def read_cells(notebook_text: str) -> list[Cell]:
    """Return a notebook's cells, in the order of the file. Raise SyntaxError if the file is not Python."""
    lines = notebook_text.split("\n")
    cells = []
    for statement in ast.parse(notebook_text).body:
        cell = _read_cell(statement, lines)
        if cell is not None:
            cells.append(cell)
    return cells


def dependents(cells: list[Cell], index: int) -> list[int]:
    """Return the indexes of the cells that use what a cell defines, directly or through other cells."""
    found = {index}
    pending = [index]
    while pending:
        defined = cells[pending.pop()].defines
        for other_index, other in enumerate(cells):
            if other_index not in found and other.uses & defined:
                found.add(other_index)
                pending.append(other_index)
    return sorted(found - {index})


def _read_cell(statement: ast.stmt, lines: list[str]) -> Cell | None:
    """Return the cell that a top-level statement holds, or None if it holds none.

    Line numbers start at 1, so a slice that starts at a line's number begins just below that line.
    """
    last_line = _last_line(statement, lines)
    match statement:
        case ast.With() | ast.AsyncWith():
            name = "setup"
            declaration = statement.items[0].context_expr
            code = _read_body(statement.body, lines[:last_line])
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if statement.decorator_list:
            name = statement.name
            declaration = statement.decorator_list[0]
            if ast.unparse(declaration).startswith("app.cell"):
                code = _read_body(statement.body, lines[:last_line])
            else:  # `@app.function` and `@app.class_definition` show the whole definition
                code = "\n".join(lines[declaration.end_lineno : last_line])
        case ast.Expr(ast.Call(ast.Attribute(attr="_unparsable_cell"), [ast.Constant(str(source))]) as declaration):
            # This is how marimo saves a cell that has a syntax error.
            options = {keyword.arg: keyword.value for keyword in declaration.keywords}
            name = ast.literal_eval(options["name"]) if "name" in options else UNNAMED
            code = dedent(source)
        case _:
            return None

    declaration_text = ast.unparse(declaration)
    if not declaration_text.startswith("app."):
        return None
    return Cell(
        name=name,
        code=code.strip("\n"),
        is_hidden="hide_code=True" in declaration_text,
        is_setup=isinstance(statement, ast.With | ast.AsyncWith),
        text="\n".join(lines[declaration.lineno - 1 : last_line]),
    )


def _last_line(statement: ast.stmt, lines: list[str]) -> int:
    """Return the number of a statement's last line. Indented comments below its code belong to it."""
    last_line = statement.end_lineno or statement.lineno
    for number, line in enumerate(lines[last_line:], start=last_line + 1):
        if line.startswith((" ", "\t")) and line.strip():
            last_line = number
        elif line.strip():
            break
    return last_line


def _read_body(body: list[ast.stmt], lines: list[str]) -> str:
    """Return the code of a block that ends where `lines` end, without the `return` that marimo generates."""
    first = body[0]
    first_line = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])])
    indent = _text_before(first, lines)
    if indent.strip():  # the block is on the same line as its `def`
        return "\n".join(ast.unparse(statement) for statement in body if not isinstance(statement, ast.Return))

    # The comments above the first statement belong to the block.
    while not lines[first_line - 2].strip() or lines[first_line - 2].lstrip().startswith("#"):
        first_line -= 1
    if isinstance(body[-1], ast.Return):
        lines = [*lines[: body[-1].lineno - 1], _text_before(body[-1], lines).rstrip("; \t")]

    kept_numbers = _lines_of_unindented_strings(body, lines, indent)
    code_lines = []
    for number, line in enumerate(lines[first_line - 1 :], start=first_line):
        if not line.strip():
            line = ""
        elif number not in kept_numbers:
            line = line.removeprefix(indent)
        code_lines.append(line)
    return "\n".join(code_lines)


def _text_before(statement: ast.stmt, lines: list[str]) -> str:
    """Return what stands before a statement on its line. The syntax tree counts columns in bytes."""
    return lines[statement.lineno - 1].encode()[: statement.col_offset].decode()


def _lines_of_unindented_strings(body: list[ast.stmt], lines: list[str], indent: str) -> set[int]:
    """Return the line numbers of each string that is indented less than the code. marimo keeps those as they are."""
    numbers: set[int] = set()
    for node in ast.walk(ast.Module(body, type_ignores=[])):
        if isinstance(node, ast.Constant | ast.JoinedStr):
            later_lines = lines[node.lineno : node.end_lineno]
            if any(line.strip() and not line.startswith(indent) for line in later_lines):
                numbers.update(range(node.lineno + 1, node.lineno + 1 + len(later_lines)))
    return numbers
