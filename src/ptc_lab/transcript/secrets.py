"""Credentials that a body can hold, and their removal. What is given is never changed, and the user's data stays.

This runs on every exchange that is read or made, so it searches only tool definitions and errors, never a whole body.
"""

import re
from typing import Any

_KEY = re.compile(r"\bsk-[\w*-]{8,}")
_URL = re.compile(r"""\bhttps?://[^\s"'<>]+""")
_URL_SECRETS = re.compile(r"(?<=//)[^/?#]*@|[?#].*", re.DOTALL)

_CREDENTIALS = frozenset({"api_key", "authorization", "headers", "extra_headers", "extra_query", "domain_secrets"})
_USER_DATA = frozenset({"parameters", "input_schema", "output_schema", "annotations"})
_SEQUENCES = (list, tuple)


def hide_keys(text: str) -> str:
    return _KEY.sub("sk-[hidden]", text)


def clean_body(body: Any) -> Any:
    """A request, a response or an event."""
    if not isinstance(body, dict):
        return body
    clean = body.copy()
    for key in _WATCHED.intersection(body):
        if key in _CREDENTIALS:
            del clean[key]
        elif body[key]:
            clean[key] = _CLEANERS[key](body[key])
    return clean


def clean_events(events: list[Any]) -> list[Any]:
    clean = []
    for event in events:
        if isinstance(event, dict):
            if event.get("type") == "error":
                event = clean_error(event)
            elif "response" in event or "item" in event or "error" in event:
                event = clean_body(event)
        clean.append(event)
    return clean


def clean_error(error: Any) -> Any:
    """An error may quote the key that it refuses, the address that it could not reach, or the whole request."""
    if isinstance(error, str):
        return hide_keys(_URL.sub(lambda url: _URL_SECRETS.sub("", url[0]), error))
    if isinstance(error, _SEQUENCES):
        return [clean_error(each) for each in error]
    if isinstance(error, dict):
        return {key: clean_error(value) for key, value in error.items() if key not in _CREDENTIALS}
    return error


def _clean_items(items: Any) -> Any:
    if not isinstance(items, _SEQUENCES):
        return items
    return [
        clean_body(item) if isinstance(item, dict) and ("tools" in item or "error" in item) else item for item in items
    ]


def _clean_tools(tools: Any) -> Any:
    """Tools at any depth: in a list, a namespace, a `tool_choice` or an update of the configuration."""
    if isinstance(tools, _SEQUENCES):
        return [
            each if isinstance(each, dict) and _PLAIN_TOOL.issuperset(each) else _clean_tools(each) for each in tools
        ]
    if not isinstance(tools, dict):
        return tools
    clean = {
        key: value if key in _USER_DATA else _clean_tools(value)
        for key, value in tools.items()
        if key not in _CREDENTIALS
    }
    if isinstance(clean.get("server_url"), str):
        clean["server_url"] = _URL_SECRETS.sub("", clean["server_url"])
    return clean


_PLAIN_TOOL = _USER_DATA | {"type", "name", "description", "strict", "allowed_callers", "defer_loading", "function"}
"""A tool with no other field has nowhere to hold a credential."""
_CLEANERS = {
    **dict.fromkeys(("tools", "tool_choice"), _clean_tools),
    **dict.fromkeys(("input", "output", "instructions", "choices"), _clean_items),
    **dict.fromkeys(("response", "item", "extra_body"), clean_body),
    "error": clean_error,
}
_WATCHED = _CREDENTIALS.union(_CLEANERS)
