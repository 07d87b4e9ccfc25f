"""Credentials that a body can hold, and their removal."""

import re
from typing import Any

from ..wire.sdk import without

_KEY = re.compile(r"\bsk-[\w*-]{8,}")


def hide_keys(text: str) -> str:
    return _KEY.sub("sk-[hidden]", text)


def without_secrets(body: Any) -> Any:
    """An MCP tool's definition carries its server's token and headers, and responses echo the tools."""
    if not isinstance(body, dict):
        return body
    if "response" in body:
        return {**body, "response": without_secrets(body["response"])}
    body = without(body, "api_key", "headers", "extra_headers")
    if isinstance(tools := body.get("tools"), list):
        body["tools"] = [
            without(each, "authorization", "headers") if isinstance(each, dict) else each for each in tools
        ]
    return body
