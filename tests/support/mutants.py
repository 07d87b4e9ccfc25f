"""Make every small change to a piece of Python, one at a time."""

import ast
from copy import deepcopy

_WRAPPERS = (
    "str(X)", "X[1:]", "X[:-1]", "X[:2]", "X[-7:]", "X[:100]", "X[:1000]", "X[::-1]", "X * 2", "X or None", "[X]",
    "sorted(X, key=str)", "X.lower()", "not X", "None", "True",
)  # fmt: skip
"""Expressions that replace an expression X."""
_STRINGS = ("", "id", "type", "caller", "call_id", "program", "function_call")
_OTHER_COMPARISON = {ast.Is: ast.IsNot, ast.IsNot: ast.Is, ast.In: ast.NotIn, ast.NotIn: ast.In, ast.Eq: ast.NotEq}


def mutants(source):
    """Return the different sources that result from changing one node in the body of one function."""
    tree = ast.parse(source)
    found = set()
    for function in tree.body:
        if not isinstance(function, ast.FunctionDef):
            continue
        parameters = [parameter.arg for parameter in function.args.args]
        for statement in function.body:
            for node in ast.walk(statement):
                for replacement in _replacements(node, parameters):
                    # `deepcopy` looks in its memo first, so this copies the tree with one node replaced.
                    found.add(ast.unparse(deepcopy(tree, {id(node): replacement})))
    return sorted(found - {ast.unparse(tree)})


def _replacements(node, parameters):
    if isinstance(node, ast.stmt):
        yield ast.Pass()
    if isinstance(node, ast.For):
        yield ast.For(node.target, node.iter, [*node.body, ast.Break()], [], lineno=1)
    if isinstance(node, ast.Constant):
        yield from map(ast.Constant, _STRINGS)
    elif isinstance(node, ast.Dict):
        for index in range(len(node.keys)):
            yield ast.Dict(node.keys[:index] + node.keys[index + 1 :], node.values[:index] + node.values[index + 1 :])
    elif isinstance(node, ast.Compare):
        yield ast.Compare(node.left, [_OTHER_COMPARISON[type(node.ops[0])]()], node.comparators)
    elif isinstance(node, ast.Call):
        yield from node.args

    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    is_value = isinstance(node, ast.expr) and not isinstance(node, ast.Attribute | ast.Constant)
    if is_value and is_read and not _names_a_function_or_module(node):
        text = f"({ast.unparse(node)})"
        for wrapper in _WRAPPERS:
            yield ast.parse(wrapper.replace("X", text), mode="eval").body
        if isinstance(node, ast.Name) and node.id in parameters:
            yield from map(ast.Name, parameters)


def _names_a_function_or_module(node):
    return isinstance(node, ast.Name) and node.id in ("json", "list", "dict")
