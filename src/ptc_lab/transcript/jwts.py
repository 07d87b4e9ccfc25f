"""Recognizes a JWT after it has been renewed: the token changes, but its issuer and subject do not."""

import base64
import re
from collections.abc import Iterable

from ..wire.json_values import dumps, parse_body

_JWT = re.compile(r"[\w-]+\.(?P<claims>[\w-]+)\.[\w-]*", re.ASCII)
_USUAL_START = "eyJ"
"""The base64 of a brace and a quote, with which a JWT's header nearly always starts."""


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
    jwts = [secret for secret in of_secrets if issuer_and_subject(secret)]
    if not jwts:
        return set()
    subjects = {issuer_and_subject(jwt) for jwt in jwts}
    # An issuer that puts spaces in its JSON gives its tokens another start than the usual one.
    starts = {_USUAL_START} | {jwt[: len(_USUAL_START)] for jwt in jwts}
    text = dumps(value)
    tokens = {token for start in starts for token in _possible_jwts_in(text, start=start)}
    return {token for token in tokens if issuer_and_subject(token) in subjects}


def _possible_jwts_in(text: str, *, start: str) -> set[str]:
    """Return each part of a text that has this start, and the shape `header.claims.signature`. They may overlap."""
    tokens = set()
    for dotted_words in set(re.findall(rf"{re.escape(start)}[\w.-]+", text, re.ASCII)):
        words = dotted_words.split(".")
        for index, word in enumerate(words):
            if word.startswith(start):
                tokens.add(".".join(words[index : index + 3]))
    return tokens
