"""Limits on what is read, so that a huge or malicious file cannot use up the memory. docs/files.md lists them."""

from ..wire.errors import ParseError

MAX_MEGABYTES = 256
MAX_BYTES = MAX_MEGABYTES * 2**20
MAX_NESTING = 200
"""This is the limit of pydantic's JSON parser, which cannot be changed. YAML gets the same."""
MAX_YAML_NODES = 1_000_000


class LimitError(ParseError):
    """The input exceeds a limit. This stops the whole file, whereas most problems only damage one exchange."""
