"""Replaces a credential with a marker in text that is stored now and must be sent again later.

A marker such as `[credential-3f9a0c1e5b7d2468-a41c07]` holds a random salt and a short hash. It does not give the
credential away, but whoever has that credential can put it back. The salt is random, so nobody can put a fake
marker in a conversation and have it replaced with the real credential.
"""

import hashlib
import re
import secrets as random_tokens
from collections.abc import Collection
from typing import Any

from .jwts import versions_in
from .secret_values import encoded_forms_of, may_contain, replace_text, without_logprobs

_LONG_WORD = re.compile(r"\w[\w.-]{14,}\w", re.ASCII)
_LONG_BASE64 = re.compile(r"[A-Za-z0-9+/]{16,}=*")
_ESCAPE = re.compile(r"\\[nrt]")


def with_markers(value: Any, secrets: Collection[str]) -> tuple[Any, list[str]]:
    """Return a JSON value with a marker in place of each secret, and the markers that it now holds.

    If a secret is a JWT, its older and newer versions are secrets too.
    """
    spellings = _all_spellings({*secrets, *versions_in(value, of_secrets=secrets)})
    if not spellings or not may_contain(value, spellings):
        return value, []
    occurring = [spelling for spelling in spellings if may_contain(value, [spelling])]
    occurring.sort(key=len, reverse=True)  # a shorter secret may be a part of a longer one
    salt = random_tokens.token_hex(8)
    markers = [_marker(spelling, salt) for spelling in occurring]
    return replace_in_texts(without_logprobs(value), dict(zip(occurring, markers, strict=True))), markers


def originals_of(markers: Collection[str], candidates: Collection[str]) -> dict[str, str]:
    """Return the secret that each marker stands for. A marker whose secret is not a candidate is left out."""
    originals = {}
    for salt in {marker.split("-")[-2] for marker in markers}:
        for spelling in _all_spellings(candidates):
            if (marker := _marker(spelling, salt)) in markers:
                originals[marker] = spelling
    return originals


def long_words_in(text: str) -> set[str]:
    """Return the words of a text that are long enough to be a key, as candidates for `originals_of`."""
    text = _ESCAPE.sub(" ", text)
    return {*_LONG_WORD.findall(text), *_LONG_BASE64.findall(text)}


def replace_in_texts(value: Any, replacements: dict[str, str]) -> Any:
    """Return a JSON value with these replacements made in each of its texts, in the order given."""

    def replace(text: str) -> str:
        for old, new in replacements.items():
            text = text.replace(old, new)
        return text

    return replace_text(value, replace) if replacements else value


def is_marker(text: str) -> bool:
    """Tell whether a text is a marker."""
    return text.startswith("[credential-")


def _all_spellings(secrets: Collection[str]) -> set[str]:
    """Return each secret as it is, and as a URL or an inner JSON text would hold it."""
    return {spelling for secret in secrets for spelling in encoded_forms_of(secret)}


def _marker(secret: str, salt: str) -> str:
    """Six digits of a hash tell a few credentials apart, and are too few to recover one from."""
    check = hashlib.sha256(ascii((salt, secret)).encode()).hexdigest()[:6]
    return f"[credential-{salt}-{check}]"
