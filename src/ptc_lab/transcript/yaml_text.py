"""The YAML documents in a file, as plain values and within stated limits."""

from typing import Any

import yaml

from ..wire.errors import ParseError
from .bodies import MAX_BYTES, MAX_NESTING, LimitError

MAX_YAML_NODES = 1_000_000
# PyYAML's parser in C and the one in Python, which a page uses, word the same fault differently.
_CAUSES = {
    "end of stream": "the file ends inside a quoted text",
    "escape": "a quoted text has a bad escape",
    "cannot start": "a value starts with a tab or another character that none may start with",
    "undefined alias": "an alias has no anchor",
    "duplicate anchor": "two anchors have one name",
    "not allowed": "a colon or a dash is out of place",
    "expected": "a bracket, colon, comma or indent is missing or out of place",
}

_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _CassetteLoader(_Loader):  # type: ignore[misc]
    """A date stays the text that it was, and a tag that names a Ruby or Python class is ignored."""

    def construct_untagged(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node)
        return self.construct_sequence(node) if isinstance(node, yaml.SequenceNode) else node.value


_CassetteLoader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)
_CassetteLoader.add_constructor("!binary", _Loader.construct_yaml_binary)  # Ruby's spelling
_CassetteLoader.add_constructor(None, _CassetteLoader.construct_untagged)


def yaml_documents(text: str, place: str) -> list[Any]:
    try:
        _measure(text, place)
        return [each for each in yaml.load_all(text, _CassetteLoader) if each is not None]
    except LimitError:
        raise
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = min(mark.line, text.rstrip().count("\n")) + 1 if mark else None
        problem = getattr(error, "problem", "special characters")
        cause = next((cause for sign, cause in _CAUSES.items() if sign in problem), problem)
        raise ParseError(f"{place}{f', line {line}' if line else ''}: broken YAML: {cause}") from None
    except (ValueError, LookupError):
        raise ParseError(f"{place}: broken YAML: a value does not fit its type") from None


def _measure(text: str, place: str) -> None:
    """Refuse, before building anything, what would be too deep or too large with its aliases written out."""
    nodes = size = 0
    opened: list[tuple[str | None, int, int]] = []
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, _CassetteLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes, size))
            anchors.pop(event.anchor, None)
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, nodes_before, size_before = opened.pop()
            anchors[anchor] = nodes - nodes_before, size - size_before
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = 1, len(event.value)
            nodes, size = nodes + 1, size + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            more_nodes, more_size = anchors.get(event.anchor, (MAX_YAML_NODES, 0))  # one inside itself never ends
            nodes, size = nodes + more_nodes, size + more_size
        line = event.start_mark.line + 1 if event.start_mark else 1
        if len(opened) > MAX_NESTING:
            raise LimitError(f"{place}, line {line}: nested deeper than {MAX_NESTING} levels")
        if nodes > MAX_YAML_NODES or size > MAX_BYTES:
            limit = f"{MAX_YAML_NODES:,} values or {MAX_BYTES >> 20} MB"
            raise LimitError(f"{place}, line {line}: with its aliases, past the limit of {limit}")
