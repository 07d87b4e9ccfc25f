"""Keeps credentials out of everything that PTC Lab stores or shows.

A credential is found in two ways:

- By name. A field such as `client_secret` is removed. The user's data is never judged by name, because a tool may well
  have an argument called `password`.
- By value. The request's own credentials are replaced with "[hidden]" in any text, the user's data included.
  `secret_values.py` does that.

No function here changes its argument. A result shares with the argument the parts that needed no change.
"""

import re
from base64 import b64decode
from collections.abc import Collection, Iterable
from contextvars import ContextVar
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote

from .random_tokens import tokens_in, tokens_in_url
from .secret_values import HIDDEN, LONG_SECRET, hide_secrets, without_dummy_keys

# Names are compared in lower case and without punctuation, so `apiKey`, `x-api-key` and `API_KEY` are all alike.
_CREDENTIAL_NAME = re.compile(
    r"""(
        (api|access|secret|private|auth|subscription|license|master|admin|virtual|signing|encryption|account|app
            |application|client|consumer|service|provider|gateway|openai|azure|anthropic
            |litellm|portkey|helicone|openrouter|proxy|session)keys?
        | accesskeyid | secrets? | passwords? | passwd | passphrase | credentials? | connectionstring
        | authorization | authentication | auth | bearer | jwt | cookies? | headers | authheader | authorizationheader
        | (access|api|auth|bearer|refresh)tokens | extraquery | defaultquery | ^pwd
        | ^xbfvk
    )(value|json|base64|b64)?\d*$""",
    re.VERBOSE,
)
# A name that ends in "token" is a credential, unless the word before it shows that a model's token is meant.
_MODEL_TOKEN = re.compile(
    r"""(^|_)(
        bos|eos|eot|eom|eod|pad|padding|unk|sep|cls|mask|stop|start|begin|end|special|prefix|suffix|middle|image|audio
        |video|think|thinking|reasoning|decoded|first|last|max|min|per|by|page
    )_?token$""",
    re.VERBOSE,
)
# In a header, a query or a field that is already known to hold credentials, a vaguer name is enough.
_VAGUE_CREDENTIAL_NAME = re.compile(r"(key|signature|pass|^sig|^code|^value)$")
_NOT_A_CREDENTIAL_KEY = re.compile(r"(idempotency|cache|websocket|routing|partition)key$")
_ADDRESS_NAME = re.compile(r"(url|uri|base|endpoint|proxy)$")

_ITEM_LISTS = frozenset({"input", "output", "instructions", "messages", "choices"})
_NESTED_BODIES = frozenset({"response", "item", "extra_body"})
_USER_DATA = frozenset(
    {
        *("schema", "json_schema", "input_schema", "output_schema", "guided_json", "annotations", "input_examples"),
        *("arguments", "variables", "logprobs", "prompt_logprobs"),
    }
)
_USER_DATA_OF_A_BODY = _USER_DATA | {"content", "result", "results", "message", "delta", "prediction", "usage"}
_PLAIN_SETTINGS = frozenset(
    {
        *("id", "object", "type", "created", "created_at", "status", "model", "store", "stream", "include"),
        *("temperature", "top_p", "truncation", "parallel_tool_calls", "text"),
    }
)
"""Fields of the API that nearly every body has and that cannot hold a credential. Skipping them speeds up reading."""
_KEPT_IN_A_BODY = _USER_DATA_OF_A_BODY | _PLAIN_SETTINGS
_PLAIN_TOOL_FIELDS = _USER_DATA | {"type", "name", "description", "parameters", "strict", "allowed_callers"}

_OPENAI_KEY = re.compile(r"\bsk-[\w*-]{8,}")
_JWT = re.compile(r"eyJ[\w-]{12,}(?:\.[\w-]+)*")
_URL = re.compile(r"""\bhttps?://[^\s"'<>]+""")
_URL_USER = re.compile(r"(?<=//)([^/?#]*)@")
_URL_QUERY = re.compile(r"[?#].*", re.DOTALL)
_AUTH_SCHEME = re.compile(r"(bearer|basic|token|api-?key|key)\s+(.+)", re.IGNORECASE)

secrets_of_current_run: ContextVar[Collection[str]] = ContextVar("secrets_of_current_run", default=())
"""The credentials that the loop knows of while it sends a request. A recording client hides these too, since the
history may quote an old key that no header shows."""


def clean_body(body: Any, secrets: Collection[str] = ()) -> Any:
    """Return a request, response or item without its credential fields, and with `secrets` hidden.

    With no `secrets`, all other text stays exactly as it is.
    """
    return hide_secrets(FieldCleaner().body(body), secrets)


def clean_error(error: Any, secrets: Collection[str] = ()) -> Any:
    """Return an error's text or body without the key, address or request that it may quote."""
    cleaner = FieldCleaner()
    # Hide the secrets first: `hide_keys` might remove a part of one, and the rest could then not be found.
    cleaned = cleaner.error(hide_secrets(error, secrets))
    return hide_secrets(cleaned, cleaner.found)


def hide_keys(text: str) -> str:
    """Hide whatever looks like an OpenAI key, or like a JWT, which Azure's tokens are."""
    return _JWT.sub(HIDDEN, _OPENAI_KEY.sub(f"sk-{HIDDEN}", text))


def find_credentials(headers: Iterable[tuple[str, str]], url: str = "", body: object = None) -> set[str]:
    """Return the secret values of a request that are worth searching for. A dummy key such as "none" is not."""
    cleaner = FieldCleaner()
    cleaner.body(body)
    found = cleaner.found | _credentials_in_url(url) | tokens_in_url(url)
    for name, value in headers:
        if _may_name_a_credential(name):
            found |= _credentials_in_field(name, value)
    return without_dummy_keys(found)


class FieldCleaner:
    """Removes the fields that are named like credentials, and collects their values in `found`.

    With `clean_errors`, it also cleans the text of each error in a body, where it hides `known_secrets` first. That
    suits a record, but not a body that will be sent again.
    """

    def __init__(self, *, clean_errors: bool = False, known_secrets: Collection[str] = ()) -> None:
        self.clean_errors = clean_errors
        self.known_secrets = known_secrets
        self.found: set[str] = set()

    def body(self, body: Any) -> Any:
        """Clean a request, a response, an event or an item. A field that we do not know may be a gateway's."""
        if not isinstance(body, dict):
            return body
        cleaned = {}
        for name, value in body.items():
            if not value or name in _KEPT_IN_A_BODY:
                cleaned[name] = value
            elif name in _ITEM_LISTS:
                cleaned[name] = self._items(value)
            elif name in _NESTED_BODIES:
                cleaned[name] = self.body(value)
            elif name == "error" and self.clean_errors:
                cleaned[name] = self.error(hide_secrets(value, self.known_secrets))
            elif not self._collect_if_credential(name, value):
                cleaned[name] = self._setting(name, value)
        return cleaned

    def event(self, event: Any) -> Any:
        """Clean one event of a stream. Most hold only the model's output."""
        if not isinstance(event, dict):
            return event
        if event.get("type") == "error":
            return self.error(event)
        is_about_an_item = "output_index" in event and "error" not in event
        if "delta" in event or (is_about_an_item and not _may_hold_credentials(event.get("item"))):
            return event
        return self.body(event)

    def error(self, error: Any) -> Any:
        """Clean an error, at every depth and in every text."""
        if isinstance(error, str):
            return hide_keys(_URL.sub(lambda url: _public_address(url[0]), error))
        if isinstance(error, list | tuple):
            return [self.error(element) for element in error]
        if not isinstance(error, dict):
            return error
        cleaned = {}
        for name, value in error.items():
            if not self._collect_if_credential(name, value):
                cleaned[name] = self.error(value)
        return cleaned

    def _items(self, items: Any) -> Any:
        """Clean a list of items."""
        if not isinstance(items, list | tuple):
            return items
        return [self.body(item) if _may_hold_credentials(item) else item for item in items]

    def _setting(self, name: object, value: Any) -> Any:
        """Clean, at any depth, a field that is not the user's data: tools, metadata, or a gateway's options."""
        if isinstance(value, str):
            return self._address(name, value)
        if isinstance(value, list | tuple):
            return [self._setting(name, element) for element in value]
        if not isinstance(value, dict) or _is_plain_tool(value) or _is_schema(value):
            return value
        cleaned = {}
        for key, field in value.items():
            # A function's `parameters` are a schema. Those of an Azure data source, which has no name, hold its key.
            if key in _USER_DATA or (key == "parameters" and "name" in value):
                cleaned[key] = field
            elif not self._collect_if_credential(key, field):
                cleaned[key] = self._setting(key, field)
        return cleaned

    def _address(self, name: object, text: str) -> str:
        """Shorten a URL that holds credentials. Always shorten an MCP server's, since its query can have any names."""
        if name != "server_url" and ("://" not in text or not _ADDRESS_NAME.search(_normalize_name(name))):
            return text
        credentials = _credentials_in_url(text)
        if name == "server_url":  # in any other setting, a random part of a URL is more likely an id
            credentials |= tokens_in_url(text)
        self.found |= credentials
        if credentials or name == "server_url":
            return _public_address(text)
        return text

    def _collect_if_credential(self, name: object, value: object) -> bool:
        """Tell whether a field is a credential. If it is, add its secret values to `found`."""
        if not _names_a_credential(name):
            return False
        if not value or value is True:
            return False
        if isinstance(value, int | float) and _normalize_name(name).endswith("token"):
            return False  # a count, or a token's id
        self.found |= _credentials_in_field(name, value)
        return True


def _may_hold_credentials(item: object) -> bool:
    """Tell whether an item holds tool definitions or an error. Any other item is the user's data."""
    return isinstance(item, dict) and ("tools" in item or "error" in item)


def _normalize_name(name: object) -> str:
    """Return a name in lower case and without punctuation."""
    return re.sub(r"[^a-z0-9]", "", str(name).lower())


@lru_cache(maxsize=1024)
def _names_a_credential(name: object) -> bool:
    """Tell whether a field with this name holds a credential, wherever it is."""
    normalized = _normalize_name(name)
    if not normalized.endswith("token"):
        return _CREDENTIAL_NAME.search(normalized) is not None
    snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", str(name)).lower()
    return _MODEL_TOKEN.search(snake_case) is None


@lru_cache(maxsize=1024)
def _may_name_a_credential(name: object) -> bool:
    """Tell whether a name suggests a credential where one is likely: in headers, a query or a credential field."""
    normalized = _normalize_name(name)
    if _NOT_A_CREDENTIAL_KEY.search(normalized):
        return False
    return _names_a_credential(name) or _VAGUE_CREDENTIAL_NAME.search(normalized) is not None


def _is_plain_tool(value: dict[Any, Any]) -> bool:
    """Tell whether this is a function with no field that could hold a credential, as most tools are."""
    return "name" in value and value.get("type") == "function" and _PLAIN_TOOL_FIELDS.issuperset(value)


def _is_schema(value: dict[Any, Any]) -> bool:
    """Recognize a JSON Schema under a name that we do not know, as gateways have for structured output."""
    if "$schema" in value or "$defs" in value:
        return True
    return value.get("type") == "object" and "properties" in value


def _credentials_in_field(name: object, value: object) -> set[str]:
    """Return the secret texts in a credential field. In a dict of headers, skip values like "application/json"."""
    found: set[str] = set()
    if isinstance(value, dict):
        for key, field in value.items():
            if _may_name_a_credential(key) or isinstance(field, dict | list | tuple):
                found |= _credentials_in_field(key, field)
            elif isinstance(field, str):
                found |= tokens_in(field)
    elif isinstance(value, list | tuple):
        for element in value:
            if isinstance(element, dict) or _may_name_a_credential(name):
                found |= _credentials_in_field(name, element)
    elif isinstance(value, str) and "cookie" in _normalize_name(name):
        for cookie in value.split(";"):
            content = cookie.partition("=")[2].strip()
            if len(content) >= LONG_SECRET:  # a short one is a preference, such as a time zone
                found.add(content)
    elif isinstance(value, str):
        found |= _without_scheme(value.strip())
    return found


def _without_scheme(text: str) -> set[str]:
    """Return the token of "Bearer <token>". For "Basic <token>", add the password that it encodes."""
    match = _AUTH_SCHEME.fullmatch(text)
    if match is None:
        return {text} | (tokens_in(text) if " " in text else set())  # a scheme that we do not know
    scheme, token = match.groups()
    if scheme.lower() != "basic":
        return {token} | tokens_in(token)  # as in "Token token=<token>"
    try:
        login = b64decode(token).decode()
    except ValueError:
        return {token}
    return {token, _password_of(login)}


def _password_of(login: str) -> str:
    """Return the secret half of "user:password". Where there is no password, the user name is the key."""
    user, _, password = login.partition(":")
    return password or user


def _credentials_in_url(url: str) -> set[str]:
    found = set()
    address, _, query = url.partition("#")[0].partition("?")
    if login := _URL_USER.search(address):
        found.add(unquote(_password_of(login[1])))
    # Keep "+" as it is. `parse_qsl` would turn it into a space, but base64 keys contain it.
    for name, value in parse_qsl(query.replace("+", "%2B")):
        if _may_name_a_credential(name):
            found.add(value)
    return found


def _public_address(url: str) -> str:
    """Return a URL without its user, password, query and fragment, and with any token in its path hidden."""
    address: str = hide_secrets(_URL_USER.sub("", _URL_QUERY.sub("", url)), tokens_in_url(url))
    return address
