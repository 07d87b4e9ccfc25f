"""Read the user's API key, and keep it and the user's identity out of everything that is shown or saved."""

import os
import re
from collections.abc import Collection, Iterable
from typing import Any

from ..transcript.secret_values import HIDDEN, hide_secrets, replace_text
from ..transcript.secrets import clean_error, hide_keys
from ..wire.errors import PTCError
from ..wire.json_values import Json

_VISIBLE_ASCII = re.compile(r"[!-~]+")
_ACCOUNT_PATTERNS = (
    r"\b(?:org-|proj_|user-)[A-Za-z0-9]{6,}",  # the id of an organization, a project or a user
    r"(?i:\bBearer\s+[\w.~+/=*-]{8,})",  # a bearer token
    r"(?<=//)[^/\s@]+(?=@)",  # the user and password in a URL
)
_RESPONSE_FIELDS = ("id", "object", "model", "status", "store", "output", "choices", "usage", "incomplete_details")
_ERROR_FIELDS = ("message", "type", "param", "code")


def read_api_key() -> str:
    """Return the key in OPENAI_API_KEY. Raise PTCError if it is missing, or could not go in an HTTP header."""
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not key:
        raise PTCError("OPENAI_API_KEY is not set. Nothing was sent.")
    if not _VISIBLE_ASCII.fullmatch(key):
        raise PTCError(
            "OPENAI_API_KEY contains a space, or another character that a key cannot have. Nothing was sent."
        )
    return key


def redact_value(value: Any, secrets: Collection[str], accounts: Iterable[str] = ()) -> Any:
    """Return a copy of a JSON value without the secrets, and without anything that identifies the user's account.

    `accounts` are names that the endpoint has used for the account, such as the name of the organization.
    """
    patterns = []
    for name in sorted(accounts, key=len, reverse=True):  # longest first, because one name may contain another
        if name:
            patterns.append(rf"\b{re.escape(name)}\b")
    patterns.extend(_ACCOUNT_PATTERNS)
    account_pattern = re.compile("|".join(patterns))

    def hide_account(text: str) -> str:
        return hide_keys(account_pattern.sub(HIDDEN, text))

    without_secrets = hide_secrets(value, secrets)
    return replace_text(without_secrets, hide_account)


def trim_response(response: Any) -> Any:
    """Return only the fields of a response that show what the endpoint did. The others may identify the user."""
    if not isinstance(response, dict):
        return response
    trimmed = _select_fields(response, _RESPONSE_FIELDS)

    # OpenAI puts an error in `error`. Some gateways use one of the other two fields.
    error = response.get("error") or response.get("detail") or response.get("message")
    if error:
        if not isinstance(error, dict):
            error = {"message": str(clean_error(error))}
        trimmed["error"] = clean_error(_select_fields(error, _ERROR_FIELDS))
    return trimmed


def _select_fields(source: Json, names: Iterable[str]) -> Json:
    return {name: source[name] for name in names if name in source}
