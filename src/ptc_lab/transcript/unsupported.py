"""Recognizes files and traffic that PTC Lab does not read, so that the error can say what to do instead.

Each description completes the sentence "this is ...".
"""

import re
from typing import Any

_HOW_TO_RECORD = 'To record a transcript, pass http_client=ptc_lab.recording("run.jsonl") to OpenAI()'
_SUPPORTED_APIS = f"PTC Lab reads only Responses and Chat Completions traffic. {_HOW_TO_RECORD}"
_PROXY_ADDRESS = "the address that `ptc-lab proxy --upstream URL --record run.jsonl` prints"

ANTHROPIC = f"Anthropic's Messages API. {_SUPPORTED_APIS}"
OTHER_API = f"a call to another model API. {_SUPPORTED_APIS}"
WEBSOCKET = (
    "a WebSocket, which PTC Lab does not read from a cassette or HAR file. "
    "Save its frames as JSON, one on each line, and use that file"
)
_CLAUDE_CODE = f"a Claude Code session, which uses {ANTHROPIC}"
_CODEX = (
    "a Codex rollout or event log, which lists a session's items but not the requests that were sent. "
    f"To record those, set the base_url of Codex's model provider to {_PROXY_ADDRESS}, or capture a HAR file"
)
_LITELLM = (
    "a LiteLLM log, which holds each call in LiteLLM's own format, and not the bodies that were sent. "
    'To record those, pass client=HTTPHandler(client=ptc_lab.recording("run.jsonl")) on each call, '
    f"or set api_base to {_PROXY_ADDRESS}"
)
_OPENAI_DEBUG_LOG = f"OPENAI_LOG=debug output, which holds no bodies. {_HOW_TO_RECORD}"

_DESCRIPTION_BY_FIRST_BYTES = {
    rb"\x1f\x8b": "a gzip file; unpack it with gunzip",
    rb"PK\x03\x04": "a zip file; unpack it with unzip",
    # A dump is a series of tnetstrings: the length of a flow, then the length and name of its first field.
    rb"\d+:\d+:[a-z_]+[;,]\d+:": "a mitmproxy dump. Convert it to HAR with: mitmdump -n -r FILE --set hardump=run.har",
}
_LITELLM_LOG_LINE = re.compile(r"Request Sent from LiteLLM|LiteLLM( Proxy| Router)?:(DEBUG|INFO|WARNING|ERROR)")
_LITELLM_FIELDS = frozenset({"response_cost", "spend", "startTime", "litellm_params", "litellm_call_id"})


def describe_binary(data: bytes) -> str | None:
    """Describe a file whose first bytes show a binary format that we know. Otherwise return None."""
    for pattern, description in _DESCRIPTION_BY_FIRST_BYTES.items():
        if re.match(pattern, data):
            return description
    return None


def describe_log(text: str) -> str | None:
    """Describe a log from a library that we know. Otherwise return None.

    Call this only for text that could not be read, because a prompt in a good transcript may quote such a log.
    """
    if _LITELLM_LOG_LINE.search(text):
        return _LITELLM
    if "openai._base_client" in text:
        return _OPENAI_DEBUG_LOG
    return None


def describe_value(value: Any) -> str | None:
    """Describe a JSON value that comes from another API or from a tool's own log. Otherwise return None."""
    match value:
        case {"type": "message_start"} | {"type": "message", "stop_reason": _}:
            return ANTHROPIC
        case {"type": "session_meta" | "turn_context" | "response_item" | "event_msg", "payload": dict()}:
            return _CODEX
        case {"type": "thread.started", "thread_id": _} | {"record_type": "state"}:
            return _CODEX
        case {"sessionId": _, "parentUuid": _}:
            return _CLAUDE_CODE
        case {"standard_logging_object": _}:
            return _LITELLM
        case {"call_type": str()} if _LITELLM_FIELDS.intersection(value):
            return _LITELLM
        case {"message": str(message), "level": _} if _LITELLM_LOG_LINE.search(message):
            return _LITELLM
        case {"messages": list()} if _is_anthropic_request(value):
            return ANTHROPIC
    return None


def _is_anthropic_request(request: dict[str, Any]) -> bool:
    """Tell whether a request with `messages` has something that a Chat Completions request never has.

    A request with only plain text could be either. It is read as Chat Completions.
    """
    if "system" in request or "anthropic_version" in request:
        return True
    tools = request.get("tools")
    if isinstance(tools, list):
        for tool in tools:
            if isinstance(tool, dict) and "input_schema" in tool:
                return True
    for message in request["messages"]:
        match message:
            case {"content": [*_, {"type": "tool_use"}] | [{"type": "tool_result"}, *_]}:
                return True
    return False
