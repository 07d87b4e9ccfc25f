"""JSON to and from bytes, and hashes of JSON values."""

import hashlib
import json
from typing import Any

from pydantic_core import from_json, to_json

# pydantic_core is several times faster than json, but only json handles half of a surrogate pair. JavaScript agents
# send those when they cut a text in the middle of an emoji.


def decode(data: bytes | str) -> Any:
    """Parse JSON. Return None if it is not JSON."""
    try:
        return from_json(data, allow_inf_nan=False, cache_strings="keys")
    except (ValueError, TypeError):
        try:
            return json.loads(data)
        except (ValueError, RecursionError):
            return None


def encode(value: object) -> bytes:
    """Write a value as compact JSON."""
    try:
        return to_json(value)
    except ValueError:
        return json.dumps(value).encode()


def digest(*values: object) -> str:
    """Return a short hash of some JSON values."""
    return hashlib.sha256(encode(values)).hexdigest()[:32]
