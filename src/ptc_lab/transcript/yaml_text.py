"""Parses YAML text, in which most cassettes are written, into plain values. No tag in the text can run code."""

from typing import Any, NamedTuple

import yaml

from ..wire.errors import ParseError
from .limits import MAX_BYTES, MAX_MEGABYTES, MAX_NESTING, MAX_YAML_NODES, LimitError

# PyYAML has a parser in C and one in Python, which the site's pages use. They word the same problem differently, so we
# look for a phrase that both use, and give our own message.
_CAUSE_BY_PHRASE = {
    "end of stream": "the file ends inside a quoted string",
    "escape": "a quoted string has an invalid escape",
    "cannot start": "a value starts with a tab, or with another character that cannot start a value",
    "undefined alias": "an alias has no anchor",
    "duplicate anchor": "two anchors have the same name",
    "not allowed": "a colon or a dash is out of place",
    "expected": "a bracket, colon, comma or indent is missing or out of place",
}

_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _CassetteLoader(_SafeLoader):  # type: ignore[misc]
    """A safe loader that keeps a date as text, and ignores a tag that names a Ruby or Python class."""

    def construct_ignoring_tag(self, node: yaml.Node) -> Any:
        """Build a node with an unknown tag as a plain dict, list or string."""
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node)
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node)
        return node.value


_CassetteLoader.add_constructor("tag:yaml.org,2002:timestamp", _SafeLoader.construct_yaml_str)
_CassetteLoader.add_constructor("!binary", _SafeLoader.construct_yaml_binary)  # Ruby writes this for !!binary
_CassetteLoader.add_constructor(None, _CassetteLoader.construct_ignoring_tag)


def yaml_documents(text: str, file_name: str) -> list[Any]:
    """Return the documents in a YAML file, without the empty ones. Raise ParseError if the YAML is broken."""
    try:
        _check_limits(text, file_name)
        documents = yaml.load_all(text, _CassetteLoader)
        return [document for document in documents if document is not None]
    except LimitError:
        raise
    except yaml.YAMLError as error:
        location = _location_of(error, text, file_name)
        raise ParseError(f"{location}: broken YAML: {_cause_of(error)}") from None
    except (ValueError, LookupError):
        raise ParseError(f"{file_name}: broken YAML: a value does not fit its type") from None


def _location_of(error: yaml.YAMLError, text: str, file_name: str) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return file_name
    # The parser may point past the last line. Its lines are counted from 0.
    last_line = text.rstrip().count("\n") + 1
    return f"{file_name}, line {min(mark.line + 1, last_line)}"


def _cause_of(error: yaml.YAMLError) -> str:
    # Only the error about a character that YAML forbids has no `problem`.
    problem = getattr(error, "problem", "special characters")
    for phrase, cause in _CAUSE_BY_PHRASE.items():
        if phrase in problem:
            return cause
    return problem


def _check_limits(text: str, file_name: str) -> None:
    """Raise LimitError if the YAML is nested too deeply, or is too large once its aliases are expanded.

    This runs before any value is built, because a few lines of aliases can stand for billions of values.
    """
    counter = _YamlSizeCounter()
    for event in yaml.parse(text, _CassetteLoader):
        counter.add(event)
        if len(counter.open_collections) > MAX_NESTING:
            raise LimitError(f"{file_name}, line {_line_of(event)}: nested deeper than {MAX_NESTING} levels")
        if counter.nodes > MAX_YAML_NODES or counter.characters > MAX_BYTES:
            raise LimitError(
                f"{file_name}, line {_line_of(event)}: with its aliases expanded, the YAML exceeds the limit of "
                f"{MAX_YAML_NODES:,} values or {MAX_MEGABYTES} MB"
            )


def _line_of(event: yaml.Event) -> int:
    if event.start_mark is None:
        return 1
    return event.start_mark.line + 1


class _YamlSize(NamedTuple):
    nodes: int
    characters: int


class _OpenCollection(NamedTuple):
    """A list or mapping whose end has not been reached, and the totals before its start."""

    anchor: str | None
    nodes_before: int
    characters_before: int


class _YamlSizeCounter:
    """Adds up the size of a YAML text. An alias counts as much as the value that it refers to."""

    def __init__(self) -> None:
        self.nodes = 0
        self.characters = 0
        self.open_collections: list[_OpenCollection] = []
        self._size_by_anchor: dict[str | None, _YamlSize] = {}

    def add(self, event: yaml.Event) -> None:
        """Count the parser's next event."""
        if isinstance(event, yaml.ScalarEvent):
            self.nodes += 1
            self.characters += len(event.value)
            if event.anchor:
                self._size_by_anchor[event.anchor] = _YamlSize(nodes=1, characters=len(event.value))
        elif isinstance(event, yaml.CollectionStartEvent):
            self.open_collections.append(_OpenCollection(event.anchor, self.nodes, self.characters))
            self._size_by_anchor.pop(event.anchor, None)
            self.nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            collection = self.open_collections.pop()
            if collection.anchor:
                self._size_by_anchor[collection.anchor] = _YamlSize(
                    nodes=self.nodes - collection.nodes_before,
                    characters=self.characters - collection.characters_before,
                )
        elif isinstance(event, yaml.AliasEvent):
            # An alias inside the collection that it refers to has no size yet, and would expand without end.
            endless = _YamlSize(nodes=MAX_YAML_NODES, characters=0)
            size = self._size_by_anchor.get(event.anchor, endless)
            self.nodes += size.nodes
            self.characters += size.characters
