"""Decides which stored programs a request may use.

Each program is stored under an owner: a hash of the request's credentials, or of a name that the user chose.
"""

import hashlib
import re
from collections.abc import Iterable

from ..transcript.jwts import issuer_and_subject

Header = tuple[str, str]
"""A header's name in lower case, and its value."""

_CREDENTIAL_HEADER = re.compile(r"auth|(api|subscription|virtual)-?key|^openai-(organization|project)$")


def named_owner(name: str) -> str:
    """Return the owner for a name that the user chose."""
    return _hash(["named", name])


def owner_of_request(headers: Iterable[Header], query: bytes) -> str:
    """Return the owner that a request's credentials stand for.

    A bearer token that is a JWT counts as its issuer and subject, since the token itself is renewed every hour or so.
    The other credentials stay in the hash, because the endpoint may identify the user by them.

    We do not check the token's signature. Someone who forges a token cannot read stored programs: we send those only to
    the endpoint, which rejects the token. The most that they can learn is a call's id, from one of our error messages.
    """
    credentials = []
    for name, value in headers:
        if name == "authorization":
            value = _subject_of_bearer(value) or value
        credentials.append((name, value))
    return hash_of_credentials(credentials, query)


def hash_of_credentials(headers: Iterable[Header], query: bytes) -> str:
    """Hash the credential headers and the query string, with a JWT's whole text. Version 1 used this as the owner."""
    credentials = [(name, value) for name, value in headers if _CREDENTIAL_HEADER.search(name)]
    return _hash((sorted(credentials), query))


def _subject_of_bearer(authorization: str) -> str | None:
    scheme, _, token = authorization.partition(" ")
    return issuer_and_subject(token.lstrip(" ")) if scheme.lower() == "bearer" else None


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]
