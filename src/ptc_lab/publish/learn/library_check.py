"""Find out, without running a cell, whether it uses a part of `ptc_lab` that this release lacks.

This imports modules of `ptc_lab` to look at them. It never imports anything else that a cell names.
"""

import ast
import dataclasses
import inspect
import pkgutil

from ...cells import Cell
from .statements import ImportStatement, definition_of, import_targets

_PACKAGE = "ptc_lab"


class _OutdatedUse(Exception):
    """The code cannot work with this release. The message says why."""


@dataclasses.dataclass(frozen=True)
class _Instance:
    """Stands for a value of which only the class is known."""

    of: type


def find_outdated_use(cell: Cell, definers: dict[str, Cell]) -> str | None:
    """Return why a cell cannot work with this release's library, or None if nothing shows that.

    `definers` has the cell that defines each name of the notebook.
    """
    tree = ast.parse(cell.code)
    own_definers = dict.fromkeys(cell.defines, cell)
    lookup = _Lookup(definers | own_definers)
    try:
        for node in ast.walk(tree):
            if isinstance(node, ImportStatement):
                for path in _imported_paths(node):
                    _find_in_library(path)
        for statement in tree.body:
            lookup.check(statement)
    except _OutdatedUse as error:
        return str(error)
    return None


def is_same_import(path: str, other_path: str) -> bool:
    """Tell whether two dotted paths lead to the same thing. The library offers some names in several modules."""
    if path == other_path:
        return True
    try:
        found = _find_in_library(path)
        return found is not None and found is _find_in_library(other_path)
    except _OutdatedUse:
        return False


def _imported_paths(statement: ImportStatement) -> list[str]:
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    return list(import_targets(statement).values())


def _find_in_library(path: str) -> object | None:
    """Return the object at a dotted path, or None if the path is outside the library."""
    if path.partition(".")[0] != _PACKAGE:
        return None
    try:
        found: object = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError):
        raise _OutdatedUse(f"`{path}` does not exist in this release") from None
    return found


class _Lookup:
    """Works out which object of the library an expression stands for. None means that it is not known."""

    def __init__(self, definers: dict[str, Cell]) -> None:
        self._definers = definers

    def check(self, statement: ast.stmt) -> None:
        """Raise `_OutdatedUse` if the statement reads an attribute that is gone, or makes a call that does not fit."""
        lookup = self._without(_names_bound_inside(statement))
        for node in ast.walk(statement):
            if isinstance(node, ast.Attribute | ast.Call):
                lookup._evaluate(node)

    def _without(self, names: set[str]) -> "_Lookup":
        return _Lookup({name: cell for name, cell in self._definers.items() if name not in names})

    def _evaluate(self, node: ast.expr) -> object | None:
        match node:
            case ast.Name(name):
                return self._evaluate_name(name)
            case ast.Attribute(owner, attribute, ast.Load()):
                return _get_attribute(self._evaluate(owner), attribute, written=ast.unparse(node))
            case ast.Call(function):
                return _get_result(self._evaluate(function), node)
        return None

    def _evaluate_name(self, name: str) -> object | None:
        definer = self._definers.get(name)
        definition = definition_of(name, definer) if definer else None
        if definition is None:
            return None
        match ast.parse(definition).body[0]:
            case ast.Import() | ast.ImportFrom() as statement:
                return _find_in_library(import_targets(statement)[name])
            case ast.Assign([ast.Name()], value):
                return self._without({name})._evaluate(value)
        return None


def _names_bound_inside(statement: ast.stmt) -> set[str]:
    """Return the variables of a statement, such as parameters. They may hide a name of the notebook."""
    names = set()
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.Import() | ast.ImportFrom():
                names.update(import_targets(node))
    return names


def _get_attribute(owner: object | None, attribute: str, *, written: str) -> object | None:
    if inspect.ismodule(owner):
        return _find_in_library(f"{owner.__name__}.{attribute}")
    if isinstance(owner, _Instance) and attribute not in [*dir(owner.of), *_field_names(owner.of)]:
        raise _OutdatedUse(f"`{written}` does not exist in this release")
    return None


def _get_result(function: object | None, call: ast.Call) -> _Instance | None:
    """Check a call's arguments. Return its result if that has a class whose attributes are all declared."""
    if not inspect.isfunction(function) and not _is_plain_dataclass(function):
        return None
    assert callable(function)
    signature = inspect.signature(function)
    keywords = {keyword.arg: None for keyword in call.keywords if keyword.arg}
    unpacks = len(keywords) < len(call.keywords) or any(isinstance(each, ast.Starred) for each in call.args)
    try:
        if not unpacks:
            signature.bind(*call.args, **keywords)
    except TypeError as error:
        raise _OutdatedUse(f"its call of `{ast.unparse(call.func)}` does not fit this release: {error}") from None

    result_class = function if inspect.isclass(function) else signature.return_annotation
    if _is_plain_dataclass(result_class):
        return _Instance(result_class)
    return None


def _is_plain_dataclass(value: object) -> bool:
    """Tell whether a value is a dataclass that has no code to add attributes."""
    if not inspect.isclass(value) or not dataclasses.is_dataclass(value):
        return False
    return not hasattr(value, "__post_init__") and not hasattr(value, "__getattr__")


def _field_names(dataclass: type) -> list[str]:
    return [field.name for field in dataclasses.fields(dataclass)]
