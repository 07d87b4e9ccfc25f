"""Read the whole of a notebook's file, and write one with other cells."""

import ast
import builtins
import inspect
import io
import tokenize
from collections import Counter
from dataclasses import dataclass, field
from importlib.util import decode_source

from ...cells import UNNAMED, Cell, read_cells
from ...wire.errors import PTCError

BUILTINS = frozenset(dir(builtins))

_MAX_LINE_LENGTH = 79
"""marimo puts each name of a longer signature or `return` on a line of its own."""
_INDENT = "    "
_GENERATED_STATEMENTS = ("import marimo", "if __name__ == '__main__':\n    app.run()")


class NotANotebookError(PTCError):
    """A file cannot be read as a marimo notebook. The message completes the sentence "The file ..."."""


@dataclass(frozen=True)
class FileCell(Cell):
    """A cell, with what is needed to write it to a file."""

    options: dict[str, str] = field(default_factory=dict)
    """The arguments of its decorator as source code, such as {"hide_code": "True"}."""
    is_definition: bool = False
    """Whether the file has it as `@app.function` or `@app.class_definition`."""
    line: int = 0
    """The line at which it starts in the file that it was read from."""


@dataclass(frozen=True)
class Notebook:
    """The content of a notebook's file."""

    text: str
    cells: list[FileCell]
    app_options: dict[str, str]
    """The arguments of `marimo.App` as source code, such as {"width": "'medium'"}."""
    outside_cells: list[str]
    """The statements and comments that are in no cell, and that marimo did not generate."""


# Reading


def read_notebook(content: bytes) -> Notebook:
    """Parse a notebook's file, whatever its line endings. Raise `NotANotebookError` if it is not one."""
    try:
        text = decode_source(content)
        statements = ast.parse(text).body
        cells = _with_file_details(read_cells(text), text)
        comments = _comments_outside_cells(text, cells)
    except SyntaxError as error:
        location = f" (line {error.lineno})" if error.lineno else ""
        raise NotANotebookError(f"is not valid Python{location}") from None
    except (ValueError, RecursionError, MemoryError, tokenize.TokenError):
        raise NotANotebookError("is not valid Python") from None
    if not cells:
        raise NotANotebookError("has no marimo cells")

    app_options = {}
    other_statements = []
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name("app")], ast.Call() as call):
                app_options = _keywords(call)
            case ast.Assign([ast.Name("__generated_with")]):
                pass  # the version of marimo that saved the file
            case _ if not _is_in_a_cell(statement, cells) and ast.unparse(statement) not in _GENERATED_STATEMENTS:
                other_statements.append(ast.get_source_segment(text, statement) or "")
    return Notebook(text=text, cells=cells, app_options=app_options, outside_cells=other_statements + comments)


def _with_file_details(cells: list[Cell], text: str) -> list[FileCell]:
    file_cells = []
    offset = 0
    for cell in cells:
        offset = text.index(cell.text, offset)
        declaration = _declaration(cell)
        file_cells.append(
            FileCell(
                name=cell.name,
                code=cell.code,
                is_hidden=cell.is_hidden,
                is_setup=cell.is_setup,
                text=cell.text,
                options=_keywords(declaration),
                is_definition=ast.unparse(declaration).startswith(("app.function", "app.class_definition")),
                line=text.count("\n", 0, offset) + 1,
            )
        )
        offset += len(cell.text)
    return file_cells


def _declaration(cell: Cell) -> ast.AST:
    """Return the part of a cell's text that makes it a cell, such as `app.cell(hide_code=True)`."""
    statement = ast.parse(cell.text).body[0]
    match statement:
        case ast.With() | ast.AsyncWith():
            return statement.items[0].context_expr
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return statement.decorator_list[0]
    return statement


def _keywords(node: ast.AST) -> dict[str, str]:
    if not isinstance(node, ast.Call):
        return {}
    return {keyword.arg: ast.unparse(keyword.value) for keyword in node.keywords if keyword.arg}


def _is_in_a_cell(statement: ast.stmt, cells: list[FileCell]) -> bool:
    return any(cell.line <= statement.lineno <= cell.line + cell.text.count("\n") for cell in cells)


def _comments_outside_cells(text: str, cells: list[FileCell]) -> list[str]:
    comments = _comments(text)
    for cell in cells:
        if cell.compiles:
            comments -= _comments(cell.code)
    return list(comments.elements())


def _comments(source: str) -> Counter[str]:
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    return Counter(token.string for token in tokens if token.type == tokenize.COMMENT)


# Writing


def write_notebook(lesson: Notebook, cells: list[FileCell], app_options: dict[str, str]) -> str:
    """Return the text of `lesson` with other cells and options, and with signatures and returns that fit them."""
    if cells == lesson.cells and app_options == lesson.app_options:
        return lesson.text

    lines = lesson.text.split("\n")
    first_cell, last_cell = lesson.cells[0], lesson.cells[-1]
    header = "\n".join(lines[: first_cell.line - 1])
    footer = "\n".join(lines[last_cell.line + last_cell.text.count("\n") :])
    if app_options != lesson.app_options:
        header = _with_app_options(header, app_options)

    top_level_cells = _top_level_cells(cells)
    parameter_names = {name for cell in cells if cell not in top_level_cells for name in cell.defines}
    used_names = {name for cell in cells for name in cell.uses}
    blocks = []
    for cell in cells:
        if cell in top_level_cells:
            blocks.append(_write_top_level_cell(cell))
        else:
            parameters = (cell.uses - BUILTINS - _names_defined_by(top_level_cells)) | (cell.uses & parameter_names)
            blocks.append(_write_cell(cell, sorted(parameters), sorted(cell.defines & used_names)))
    return "\n".join([header, "\n\n\n".join(blocks), footer])


def is_valid_cell(cell: FileCell) -> bool:
    """Tell whether marimo can load the cell. It compiles the code both alone and as the body of a function."""
    try:
        compile(_write_cell(cell, [], []), "<cell>", "exec")
    except (SyntaxError, ValueError, RecursionError):
        return False
    return cell.compiles


def _with_app_options(header: str, options: dict[str, str]) -> str:
    for statement in ast.parse(header).body:
        match statement:
            case ast.Assign([ast.Name("app")]):
                new_statement = f"app = marimo.App({_format_keywords(options)})"
                return header.replace(ast.get_source_segment(header, statement) or "", new_statement)
    return header


def _top_level_cells(cells: list[FileCell]) -> list[FileCell]:
    """Return the cells to write as the setup block, as `@app.function` or as `@app.class_definition`.

    Python runs those when it imports the file, so they may only use names from each other.
    """
    found: list[FileCell] = []
    for index, cell in enumerate(cells):
        has_top_level_form = cell.is_definition or (cell.is_setup and index == 0 and not _is_async(cell))
        if has_top_level_form and cell.uses <= BUILTINS | _names_defined_by(found):
            found.append(cell)
    return found


def _names_defined_by(cells: list[FileCell]) -> set[str]:
    return {name for cell in cells for name in cell.defines}


def _write_top_level_cell(cell: FileCell) -> str:
    if cell.is_setup:
        return f"with {_format_declaration('setup', cell)}:\n{_indent(cell.code)}"
    is_class = isinstance(ast.parse(cell.code).body[0], ast.ClassDef)
    declaration = _format_declaration("class_definition" if is_class else "function", cell)
    return f"@{declaration}\n{cell.code}"


def _write_cell(cell: FileCell, parameters: list[str], returned: list[str]) -> str:
    name = UNNAMED if cell.is_setup or cell.is_definition else cell.name
    keyword = "async def" if _is_async(cell) else "def"
    lines = [f"@{_format_declaration('cell', cell)}"]
    lines.append(_fit(f"{keyword} {name}({', '.join(parameters)}):", f"{keyword} {name}(", parameters, "):"))
    lines.append(_indent(cell.code))
    if cell.code.rpartition("\n")[2].startswith(_INDENT):
        lines.append("")  # a blank line sets the `return` apart from the block above it
    lines.append(_indent(_format_return(returned)))
    return "\n".join(lines)


def _format_return(names: list[str]) -> str:
    if not names:
        return "return"
    if len(names) == 1:
        return f"return ({names[0]},)"
    return _fit(f"return {', '.join(names)}", "return (", names, ")")


def _fit(one_line: str, opening: str, names: list[str], closing: str) -> str:
    """Return `one_line` if it is short enough, or else the same with one name on each line."""
    if len(one_line) <= _MAX_LINE_LENGTH:
        return one_line
    return "\n".join([opening, *(f"{_INDENT}{name}," for name in names), closing])


def _format_declaration(kind: str, cell: FileCell) -> str:
    if not cell.options:
        return f"app.{kind}"
    return f"app.{kind}({_format_keywords(cell.options)})"


def _format_keywords(keywords: dict[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in keywords.items())


def _indent(code: str) -> str:
    # `textwrap.indent` would also break at characters such as U+2028, and so change a string that holds one.
    return "\n".join(_INDENT + line if line else "" for line in code.split("\n"))


def _is_async(cell: Cell) -> bool:
    code = compile(cell.code, "<cell>", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    return bool(code.co_flags & inspect.CO_COROUTINE)
