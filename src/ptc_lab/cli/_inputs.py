"""Read the files and the options that several commands take."""

import json
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import click

from ..wire.errors import PTCError
from ..wire.json_values import Json

PATH = click.Path(path_type=Path)
PORT = click.IntRange(0, 65535)
_STANDARD_INPUT = "-"
_TOOL_NAME = re.compile(r"[\w.-]+")


class InputFile(NamedTuple):
    """The content of a file that the user named."""

    name: str
    """What messages call the file."""
    content: bytes


class ProgrammaticOptions(NamedTuple):
    """What the `--programmatic` options of one command say."""

    schemas: dict[str, Json | None]
    """The schema of each tool's result, or None for a tool that was named without one."""
    schema_files: dict[str, str]
    """The path of each schema, as the user typed it."""


def display_name(path: str) -> str:
    """Return what messages call a file."""
    if path == _STANDARD_INPUT:
        return "standard input"
    return path


def read_file(path: str) -> InputFile:
    """Read a file, or standard input if the path is `-`."""
    from ..transcript.limits import MAX_BYTES
    from ..transcript.read import load_file

    if path == _STANDARD_INPUT:
        # One byte more than the limit lets the parser see that the input is too large.
        content = sys.stdin.buffer.read(MAX_BYTES + 1)
    else:
        content = load_file(path)
    return InputFile(display_name(path), content)


def read_text(path: str) -> str:
    """Read a file, or standard input, and decode it."""
    from ..transcript.bodies import decode_text

    return decode_text(read_file(path).content, path)


def read_programmatic_options(options: Iterable[str]) -> ProgrammaticOptions:
    """Parse each `NAME` or `NAME=SCHEMA.json`, and read the schema files."""
    schemas: dict[str, Json | None] = {}
    schema_files: dict[str, str] = {}
    for option in options:
        name, equals_sign, path = option.partition("=")
        lacks_path = bool(equals_sign) and not path
        if lacks_path or not _TOOL_NAME.fullmatch(name):
            raise PTCError(f"--programmatic {option}: expected NAME or NAME=SCHEMA.json. Repeat it for each tool")
        if path:
            schemas[name] = _read_schema_file(path)
            schema_files[name] = path
        else:
            schemas.setdefault(name, None)
    return ProgrammaticOptions(schemas, schema_files)


def _read_schema_file(path: str) -> Json:
    from ..repair.enable_ptc import read_json_schema

    # A shell does not expand a ~ that follows "=". Path.expanduser would raise for a user that does not exist.
    text = read_text(os.path.expanduser(path))  # noqa: PTH111
    try:
        schema = json.loads(text)
        if not isinstance(schema, dict):
            raise ValueError('expected a JSON Schema, such as {"type": "object"}')
        return read_json_schema(schema, "schema")
    except (ValueError, RecursionError) as error:
        raise PTCError(f"{path}: {error}") from None
