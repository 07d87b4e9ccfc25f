"""Recognizes a JWT after it has been renewed: the token changes, but its issuer and subject do not."""

import base64
import re
from collections.abc import Iterable

from ..wire.json_values import dumps, parse_body

_JWT = re.compile(r"[\w-]+\.(?P<claims>[\w-]+)\.[\w-]*", re.ASCII)
_DOTTED_WORDS = re.compile(r"eyJ[\w.-]+", re.ASCII)


def issuer_and_subject(token: str) -> str | None:
    """Return a JWT's issuer and subject as one string. Return None if the token is not a JWT, or lacks either."""
    parts = _JWT.fullmatch(token)
    if parts is None:
        return None
    try:
        claims = parse_body(base64.urlsafe_b64decode(parts["claims"] + "=="))
    except (ValueError, RecursionError):
        return None
    if not isinstance(claims, dict) or not claims.get("iss") or not claims.get("sub"):
        return None
    # The repair uses this in place of an Authorization header. No header can hold a line break, so none can equal it.
    return f"{claims['iss']!a}\n{claims['sub']!a}"


def versions_in(value: object, *, of_secrets: Iterable[str]) -> set[str]:
    """Return the JWTs in a JSON value that are one of the secrets, or an older or newer version of one."""
    subjects = {issuer_and_subject(secret) for secret in of_secrets} - {None}
    if not subjects:
        return set()
    return {token for token in _possible_jwts_in(dumps(value)) if issuer_and_subject(token) in subjects}


def _possible_jwts_in(text: str) -> set[str]:
    """Return each part of a text that has the shape `eyJ....claims.signature`. The parts may overlap."""
    tokens = set()
    for dotted_words in set(_DOTTED_WORDS.findall(text)):
        words = dotted_words.split(".")
        for index, word in enumerate(words):
            if word.startswith("eyJ"):
                tokens.add(".".join(words[index : index + 3]))
    return tokens
