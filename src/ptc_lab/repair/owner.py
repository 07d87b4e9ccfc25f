"""Whose memory a request may use. An owner is a hash, never a credential."""

import base64
import hashlib
import re
from collections.abc import Iterable

from .encoding import decode, encode

Header = tuple[str, str]
"""A header's name in lower case, and its value."""

_CREDENTIAL_HEADER = re.compile(r"auth|(api|subscription|virtual)-?key|^openai-(organization|project)$")
_BEARER_JWT = re.compile(r"bearer +[\w-]+\.(?P<claims>[\w-]+)\.[\w-]*", re.IGNORECASE | re.ASCII)
_JWT_IN_TEXT = re.compile(r"eyJ[\w.-]+[\w-]", re.ASCII)


def named_owner(name: str) -> str:
    """Return the owner for a name that the user chose."""
    return _hash(["named", name])


def owner_of_request(headers: Iterable[Header], query: bytes) -> str:
    """Return the owner that a request's credentials stand for.

    A bearer token that is a JWT counts as its issuer and subject, since the token itself is renewed every hour or so.
    We do not check its signature. Stored content goes only to the endpoint, which refuses a forged token. At most, one
    of our own refusals names a stored call's id. Other credentials still count, in case the endpoint goes by those.
    """
    credentials = []
    for name, value in headers:
        if name == "authorization":
            value = _issuer_and_subject(value) or value
        credentials.append((name, value))
    return hash_of_credentials(credentials, query)


def hash_of_credentials(headers: Iterable[Header], query: bytes) -> str:
    """Hash the credentials exactly as they are. State files of version 1 name their owners by this hash."""
    credentials = [(name, value) for name, value in headers if _CREDENTIAL_HEADER.search(name)]
    return _hash((sorted(credentials), query))


def tokens_of_same_subject(headers: Iterable[Header], value: object) -> set[str]:
    """Return the JWTs in a JSON value that are the request's own bearer token, or an older or newer version of it."""
    subject = _issuer_and_subject(dict(headers).get("authorization", ""))
    if subject is None:
        return set()
    tokens = _JWT_IN_TEXT.findall(encode(value).decode())
    return {token for token in tokens if _issuer_and_subject(f"Bearer {token}") == subject}


def _issuer_and_subject(authorization: str) -> str | None:
    token = _BEARER_JWT.fullmatch(authorization)
    if token is None:
        return None
    try:
        claims = decode(base64.urlsafe_b64decode(token["claims"] + "=="))
    except ValueError:
        return None
    if not isinstance(claims, dict) or not claims.get("iss") or not claims.get("sub"):
        return None
    # No header can hold a line break, so no other credential can be made to look like this.
    return f"{claims['iss']!a}\n{claims['sub']!a}"


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]
