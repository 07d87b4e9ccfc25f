"""Recognizes files and traffic that PTC Lab does not read, to say what they are and what to give it in their place."""

import re
from typing import Any

_RECORD = 'To record some, pass http_client=ptc_lab.recording("run.jsonl") to OpenAI()'
_USE_THE_PROXY = "the address that `ptc-lab proxy --upstream URL --record run.jsonl` prints"

ANTHROPIC = f"Anthropic's Messages API. Only Responses and Chat Completions traffic is read. {_RECORD}"
OTHER_API = f"a call to another model API. Only Responses and Chat Completions traffic is read. {_RECORD}"
WEBSOCKET = "a WebSocket, which is not read from an archive. Save its frames as JSON, one a line, and give that file"
_CLAUDE_CODE = f"a Claude Code session, which uses {ANTHROPIC}"
_CODEX = (
    "a Codex rollout or event log, which lists a session's items but not the requests that were sent. "
    f"To record those, set the base_url of Codex's model provider to {_USE_THE_PROXY}, or capture a HAR file"
)
_LITELLM = (
    "a LiteLLM log, which holds LiteLLM's own form of each call and not the bodies that were sent. "
    'To record those, pass client=HTTPHandler(client=ptc_lab.recording("run.jsonl")) on each call, '
    f"or set api_base to {_USE_THE_PROXY}"
)
_OPENAI_DEBUG_LOG = f"OPENAI_LOG=debug output, which holds no bodies. {_RECORD}"

_BINARY_STARTS = {
    rb"\x1f\x8b": "a gzip file; unpack it with gunzip",
    rb"PK\x03\x04": "a zip file; unpack it with unzip",
    # A dump is a series of tnetstrings: the length of a flow, then the length and name of its first field.
    rb"\d+:\d+:[a-z_]+[;,]\d+:": "a mitmproxy dump. Convert it to HAR with: mitmdump -n -r FILE --set hardump=run.har",
}
_LITELLM_LOG_LINE = re.compile(r"Request Sent from LiteLLM|LiteLLM( Proxy| Router)?:(DEBUG|INFO|WARNING|ERROR)")
_LITELLM_FIELDS = ("response_cost", "spend", "startTime", "litellm_params", "litellm_call_id")


def describe_binary(data: bytes) -> str | None:
    """Say what a file is, if its first bytes show that it is not text."""
    for start, description in _BINARY_STARTS.items():
        if re.match(start, data):
            return description
    return None


def describe_log(text: str) -> str | None:
    """Say which library wrote a log. Use this only on text that could not be read, as a prompt may quote a log."""
    if _LITELLM_LOG_LINE.search(text):
        return _LITELLM
    if "openai._base_client" in text:
        return _OPENAI_DEBUG_LOG
    return None


def describe_value(value: Any) -> str | None:
    """Say what a JSON value is, if it comes from another API or from a tool's own log."""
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
        case {"call_type": str()} if any(field in value for field in _LITELLM_FIELDS):
            return _LITELLM
        case {"message": str(message), "level": _} if _LITELLM_LOG_LINE.search(message):
            return _LITELLM
        case {"messages": list()} if _is_anthropic_request(value):
            return ANTHROPIC
    return None


def _is_anthropic_request(request: dict[str, Any]) -> bool:
    """Look for what a Chat Completions request never has. A request of plain text could be either, and is read."""
    if "system" in request or "anthropic_version" in request:
        return True
    match request.get("tools"):
        case list(tools) if any(isinstance(tool, dict) and "input_schema" in tool for tool in tools):
            return True
    for message in request["messages"]:
        match message:
            case {"content": [*_, {"type": "tool_use"}] | [{"type": "tool_result"}, *_]}:
                return True
    return False
