"""Write docs/api.md from the signatures and docstrings of the public API.

    python docs/make_api_reference.py

`public_api.py` finds the names. Annotations and defaults are copied as they are written in the source, so the page is
the same on every Python version.
"""

import ast
import re
import textwrap
from itertools import chain
from pathlib import Path

from public_api import (
    TOPICS,
    Definition,
    FunctionNode,
    Module,
    decorators_of,
    definitions_by_topic,
    definitions_in,
    find,
    is_public,
    is_public_name,
    is_set_on_self,
    members_of,
)

PAGE = Path(__file__).resolve().parent / "api.md"
SIGNATURE_WIDTH = 100
LONGEST_SHOWN_VALUE = 60
OTHER_TYPES = "Other types in the signatures"

INTRODUCTION = """\
# API reference

This page lists every public name of `ptc_lab`, with its signature and docstring. For examples, start with
[the library](library.md). [The glossary](glossary.md) explains the terms.

The page is generated. To change it, edit the docstring and run `python docs/make_api_reference.py`.

<!-- fmt:off -->"""  # the last line keeps ruff from formatting the page's code blocks


class PageWriter:
    """Writes the entries, and notes which of our other types their signatures mention."""

    def __init__(self) -> None:
        self.mentioned_types: list[Definition] = []

    def entry(self, definition: Definition) -> list[str]:
        """Return the paragraphs for one name."""
        if isinstance(definition.node, ast.Module):
            return [f"The module `ptc_lab.{definition.name}`:", to_markdown(definition.docstring)]
        paragraphs = [f"### `{definition.name}`", self.code_block(definition), to_markdown(definition.docstring)]

        fields = []
        methods = []
        for member in members_of(definition).values():
            if is_method(member.node):
                heading = f"#### `{definition.name}.{member.name}`"
                methods += [heading, self.code_block(member), to_markdown(member.docstring)]
            else:
                fields.append(list_item(self.field(member), member.docstring))
        if fields:
            paragraphs += ["Fields:", "\n".join(fields)]
        return paragraphs + methods

    def code_block(self, definition: Definition) -> str:
        node = definition.node
        if isinstance(node, ast.ClassDef):
            lines = self.class_header(definition)
        elif isinstance(node, FunctionNode):
            lines = []
            for function in definition.overloads or [node]:
                lines += [f"@{name}" for name in decorators_of(function)]
                keyword = "async def" if isinstance(function, ast.AsyncFunctionDef) else "def"
                lines.append(self.signature(f"{keyword} {function.name}", function, definition.module))
        elif isinstance(node, ast.Assign) and not node.targets[0].id.isupper():  # a type alias
            lines = [f"{definition.name} = {self.annotation(node.value, definition.module)}"]
        else:
            lines = [self.field(definition)]
        # The tests run every block that is marked `python`, and these cannot run.
        return "\n".join(["```py", *lines, "```"])

    def class_header(self, definition: Definition) -> list[str]:
        """Return a class's name with its bases, and the signature of its `__init__` if it has one."""
        node = definition.node
        header = f"class {node.name}"
        if node.bases:
            header += f"({', '.join(map(definition.module.text_of, node.bases))})"
        constructor = definitions_in(definition.module, node.body).get("__init__")
        if constructor is None or not is_public(definition):
            return [header]
        signature = self.signature(node.name, constructor.node, definition.module)
        return [header, "", signature.removesuffix(" -> None")]

    def signature(self, start: str, function: FunctionNode, module: Module) -> str:
        """Return a function's signature, with one line for each parameter if it is long."""
        parameters = self.parameters(function.args, module)
        end = ""
        if function.returns:
            end = f" -> {self.annotation(function.returns, module)}"
        one_line = f"{start}({', '.join(parameters)}){end}"
        if len(one_line) <= SIGNATURE_WIDTH:
            return one_line
        lines = "".join(f"    {parameter},\n" for parameter in parameters)
        return f"{start}(\n{lines}){end}"

    def parameters(self, arguments: ast.arguments, module: Module) -> list[str]:
        positional = [*arguments.posonlyargs, *arguments.args]
        defaults = dict(zip(reversed(positional), reversed(arguments.defaults), strict=False))
        defaults.update(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))

        def parameter(argument: ast.arg) -> str:
            text = argument.arg
            if argument.annotation:
                text += f": {self.annotation(argument.annotation, module)}"
            if defaults.get(argument):
                text += f" = {module.text_of(defaults[argument])}"
            return text

        parameters = [parameter(argument) for argument in positional]
        if arguments.posonlyargs:
            parameters.insert(len(arguments.posonlyargs), "/")
        if arguments.vararg:
            parameters.append("*" + parameter(arguments.vararg))
        elif arguments.kwonlyargs:
            parameters.append("*")
        parameters += [parameter(argument) for argument in arguments.kwonlyargs]
        if arguments.kwarg:
            parameters.append("**" + parameter(arguments.kwarg))
        return [text for text in parameters if text not in ("self", "cls")]

    def field(self, definition: Definition) -> str:
        """Return a field, a property or a constant as `name: type = default`, with the parts that it has."""
        node = definition.node
        text = definition.name
        annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
        if annotation:
            text += f": {self.annotation(annotation, definition.module)}"
        default = default_of(node)
        if default and len(definition.module.text_of(default)) <= LONGEST_SHOWN_VALUE:
            text += f" = {definition.module.text_of(default)}"
        return text

    def annotation(self, node: ast.expr, module: Module) -> str:
        """Return a type as text, and note which of our types it mentions."""
        match node:
            case ast.Constant(str(quoted_type)):
                return quoted_type
            case ast.Subscript(ast.Name("Annotated"), ast.Tuple([bare_type, *_])):
                node = bare_type
        for part in ast.walk(node):
            if isinstance(part, ast.Name) and is_public_name(part.id):
                definition = find(module.name, part.id)
                if definition and is_type(definition.node) and not is_public(definition):
                    self.mentioned_types.append(definition)
        return module.text_of(node)


def is_method(node: ast.AST) -> bool:
    return isinstance(node, FunctionNode) and {"property", "cached_property"}.isdisjoint(decorators_of(node))


def is_type(node: ast.AST) -> bool:
    """Tell whether a definition is a class or a type alias. A type variable, which is made by a call, is neither."""
    if isinstance(node, ast.Assign):
        return not isinstance(node.value, ast.Call)
    return isinstance(node, ast.ClassDef)


def default_of(node: ast.AST) -> ast.expr | None:
    """Return a field's default or a constant's value. What `__init__` assigns to an attribute is not a default."""
    if not isinstance(node, ast.Assign | ast.AnnAssign) or is_set_on_self(node):
        return None
    match node.value:
        case ast.Call(ast.Name("Field" | "field"), [default, *_]):
            return default
        case ast.Call(ast.Name("Field" | "field"), keywords=keywords):
            return {keyword.arg: keyword.value for keyword in keywords}.get("default")
    return node.value


def list_item(term: str, text: str) -> str:
    if not text:
        return f"- `{term}`"
    return f"- `{term}`: {' '.join(text.split())}"


def to_markdown(docstring: str) -> str:
    """Return a docstring as Markdown. The entries of a section such as `Args:` become a list."""
    paragraphs = []
    for paragraph in docstring.replace("```python", "```py").split("\n\n"):
        title, _, body = paragraph.partition("\n")
        if title not in ("Args:", "Attributes:", "Raises:"):
            paragraphs.append(paragraph)
            continue
        items = []
        for entry in re.split(r"\n(?=\S)", textwrap.dedent(body)):
            term, _, text = entry.partition(":")
            items.append(list_item(term, text))
        paragraphs += [title, "\n".join(items)]
    return "\n\n".join(paragraphs)


def other_types(mentioned_types: list[Definition]) -> list[str]:
    """Return the entries for the types that public signatures mention, in alphabetical order.

    The types in an alias or a TypedDict get entries too. Those in another class do not, or the list would not end.
    """
    writer = PageWriter()
    writer.mentioned_types = list(mentioned_types)
    entries: dict[tuple[str, str], list[str]] = {}
    while writer.mentioned_types:
        definition = writer.mentioned_types.pop()
        key = (definition.name, definition.module.name)
        if key in entries:
            continue
        if isinstance(definition.node, ast.Assign) or is_typed_dict(definition):
            entries[key] = writer.entry(definition)
        else:
            entries[key] = PageWriter().entry(definition)
    return list(chain.from_iterable(entries[key] for key in sorted(entries)))


def is_typed_dict(definition: Definition) -> bool:
    node = definition.node
    has_total = any(keyword.arg == "total" for keyword in node.keywords)
    return has_total or "TypedDict" in map(ast.unparse, node.bases)


def make_page() -> str:
    """Return the text of the page."""
    links = []
    for title in [*TOPICS, OTHER_TYPES]:
        links.append(f"- [{title}](#{title.lower().replace(' ', '-')})")
    paragraphs = [INTRODUCTION, "\n".join(links)]

    writer = PageWriter()
    for topic, definitions in definitions_by_topic().items():
        paragraphs.append(f"## {topic}")
        for definition in definitions:
            paragraphs += writer.entry(definition)

    paragraphs.append(f"## {OTHER_TYPES}")
    paragraphs.append("The signatures above mention these types. You do not need to import them, and they may move.")
    paragraphs += other_types(writer.mentioned_types)
    return "\n\n".join(filter(None, paragraphs)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(make_page(), encoding="utf-8", newline="\n")
