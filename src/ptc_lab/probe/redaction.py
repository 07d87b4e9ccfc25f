"""The user's key, and what else must be taken out of an endpoint's words before they are shown or shared."""

import os
import re
from collections.abc import Collection, Iterable
from typing import Any

from ..transcript.secret_values import HIDDEN, hide_secrets, replace_text
from ..transcript.secrets import clean_error, hide_keys
from ..wire.errors import PTCError

_ACCOUNT = r"\b(?:org-|proj_|user-)[A-Za-z0-9]{6,}|(?i:\bBearer\s+[\w.~+/=*-]{8,})|(?<=//)[^/\s@]+(?=@)"
_OF_A_RESPONSE = ("id", "object", "model", "status", "store", "output", "choices", "usage", "incomplete_details")
_OF_AN_ERROR = ("message", "type", "param", "code")


def api_key() -> str:
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not key:
        raise PTCError("OPENAI_API_KEY is not set. Nothing was sent.")
    if not re.fullmatch(r"[!-~]+", key):
        raise PTCError("OPENAI_API_KEY holds a space or a character that no key has. Nothing was sent.")
    return key


def hidden(value: Any, secrets: Collection[str], accounts: Iterable[str] = ()) -> Any:
    """Copy a JSON value without the secrets, and without anything that says whose account it is.

    `accounts` are names that the endpoint gave, such as that of the organization.
    """
    patterns = [rf"\b{re.escape(name)}\b" for name in sorted(accounts, key=len, reverse=True) if name]
    account = re.compile("|".join([*patterns, _ACCOUNT]))

    def hide_account(text: str) -> str:
        return hide_keys(account.sub(HIDDEN, text))

    return replace_text(hide_secrets(value, secrets), hide_account)


def essentials(response: Any) -> Any:
    """Only the fields that are evidence. The others may say whose account it was."""
    if not isinstance(response, dict):
        return response
    kept = {key: response[key] for key in _OF_A_RESPONSE if key in response}
    if error := response.get("error") or response.get("detail") or response.get("message"):
        error = error if isinstance(error, dict) else {"message": str(clean_error(error))}
        kept["error"] = clean_error({key: error[key] for key in _OF_AN_ERROR if key in error})
    return kept
