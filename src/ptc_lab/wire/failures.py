"""Tell whether a response that came with HTTP status 200 really succeeded, in either format.

Such a response may still report a failure, or be cut short, for example at the token limit.
The parsers, the loop and the checker all ask here, so they agree. The body may have any shape.
"""

import re

from .errors import IncompleteError, ParseError
from .json_values import Json, is_json
from .kinds import CALL_TYPES, calling_program_id
from .sdk_objects import error_message

_SUCCESS_CODES = (0, 200, "0", "200")
_FAILED_STATUS = re.compile(r"failed|failure|error|[45]\d\d", re.IGNORECASE)
_UNFINISHED_STATUSES = ("incomplete", "cancelled", "canceled", "expired", "queued", "in_progress")

# Gateways pass on their provider's own reasons. One that is not listed counts as a normal end, like `stop`.
_FAILED_REASONS = frozenset(
    {
        "error", "failed", "error_finish", "network_error", "server_error", "insufficient_system_resource",
        "malformed_function_call", "unexpected_tool_call", "error_toxic", "error_limit",
        "function_call_filter", "malformed_tool_use", "malformed_model_output", "malformed_response",
        "too_many_tool_calls", "missing_thought_signature", "engine_overloaded",
    }
)  # fmt: skip
_UNFINISHED_REASONS = frozenset(
    {
        "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded",
        "content_filter", "content_filtered", "guardrail_intervened", "safety", "sensitive", "recitation",
        "prohibited_content", "blocklist", "abort", "aborted", "cancelled", "canceled", "timeout", "incomplete",
        "spii", "time_limit", "token_limit", "repetition", "image_safety", "max_length",
        "context_length_exceeded",
    }
)  # fmt: skip
_REASON_FIELDS = ("finish_reason", "native_finish_reason")


def require_complete(response: Json) -> Json:
    """Return the response. Raise ParseError if it failed, and IncompleteError if it was cut short."""
    if cause := failure_reason(response):
        raise ParseError(f"this is an API error, not a response: {cause}")
    if cause := incomplete_reason(response):
        raise IncompleteError(f"the response is not complete: {cause}")
    return response


def failure_reason(response: object) -> str | None:
    """Return why a response or a completion failed, or None if it did not."""
    if cause := reported_failure(response):
        return cause
    if isinstance(response, dict) and "choices" in response and not response["choices"]:
        return "the completion has no choices"
    return None


def reported_failure(body: object) -> str | None:
    """Return the failure that a response, a completion or one chunk of a stream reports, or None."""
    if not isinstance(body, dict):
        return None
    if cause := error_message(body):
        return cause
    if "choices" in body and (cause := _choice_failure(_first_choice(body))):
        return cause
    if _FAILED_STATUS.fullmatch(str(body.get("status"))):
        return _stated_cause(body) or f"its status is {body['status']}, with no cause given"
    for item in _as_list(body.get("output")):
        if isinstance(item, dict) and item.get("type") == "error":
            return error_message(item) or _stated_cause(item) or "its output holds an error, with no cause given"
    return _gateway_failure(body)


def _choice_failure(choice: Json) -> str | None:
    for part in (choice, choice.get("message"), choice.get("delta")):
        if cause := error_message(part):
            return cause
    reason = _reason_among(choice, _FAILED_REASONS)
    return f"its finish_reason is {reason}" if reason else None


def _gateway_failure(body: Json) -> str | None:
    """Return the cause of an error that is not in the shape of OpenAI's, such as `{"code": 500, "msg": "..."}`."""
    is_error_type = body.get("object") == "error" or str(body.get("type")).rpartition("_")[2] == "error"
    if is_error_type or body.get("success") is False:
        return _stated_cause(body) or "no cause given"
    envelope = body.get("base_resp")  # MiniMax sends it on every reply, with the code 0 for success
    if isinstance(envelope, dict) and envelope.get("status_code"):
        return _stated_cause(envelope) or "no cause given"
    if cause := error_message(body.get("x_groq")):  # Groq says here why it stopped a stream early
        return cause
    if any(body.get(content_field) for content_field in ("type", "role", "output", "choices")):
        return None
    return _failure_without_content(body)


def _failure_without_content(body: Json) -> str | None:
    """Return the cause that a body gives in place of any content, or None if it is only empty, as a usage chunk is."""
    if body.get("code") in _SUCCESS_CODES or body.get("error_code") in _SUCCESS_CODES:
        return None
    for name, value in body.items():
        # The names include `errors`, `error_msg`, and Bedrock's `modelStreamErrorException`.
        names_an_error = str(name).lower().startswith(("error", "detail")) or str(name).endswith("Exception")
        if names_an_error and (cause := _cause_in(value)):
            return cause
    is_empty_response = body.get("output") is not None or body.get("choices") is not None
    if is_empty_response and not body.get("code"):
        return None
    return _stated_cause(body)


def _cause_in(value: object) -> str | None:
    """Return the text of an error that is a string, an object, or a list of those."""
    if isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict):
        return _stated_cause(value)
    return value if isinstance(value, str) else None


def _stated_cause(body: Json) -> str | None:
    for field in ("message", "msg", "detail", "status_msg"):
        text = body.get(field)
        if text and isinstance(text, str):
            return text
    return None


def incomplete_reason(response: object) -> str | None:
    """Return why a response or a completion is cut short, or None if nothing shows that it is."""
    if not isinstance(response, dict):
        return None
    if "choices" in response:
        return _choice_shortfall(_first_choice(response))

    details = _as_object(response.get("incomplete_details"))
    if details.get("reason"):
        return str(details["reason"])
    if str(response.get("status")).lower() in _UNFINISHED_STATUSES:
        return str(response["status"])
    for index, item in enumerate(_as_list(response.get("output"))):
        if isinstance(item, dict) and _is_cut_short(item):
            return f"output[{index}] ({item['type']}) is cut short"
    return None


def _is_cut_short(item: Json) -> bool:
    """Tell whether a call or a message is unfinished.

    Other items are not checked, since a response can be complete although a program or a hosted tool in it failed.
    """
    kind = item.get("type")
    status = item.get("status")
    if status in ("failed", "cancelled") and kind in ("message", "function_call", "custom_tool_call"):
        return True
    if status == "incomplete":
        return kind == "message" or (isinstance(kind, str) and kind in CALL_TYPES)
    # A program's calls always say in_progress, and some gateways leave that status on a finished direct call.
    if status == "in_progress" and kind == "function_call" and not calling_program_id(item):
        return not is_json(str(item.get("arguments")))
    return False


def _choice_shortfall(choice: Json) -> str | None:
    if reason := unfinished_reason(choice):
        return reason
    message = _as_object(choice.get("message"))
    calls = _as_list(message.get("tool_calls"))
    finish_reason = choice.get("finish_reason")
    if finish_reason in ("tool_calls", "tool_use") and not message.get("tool_calls"):
        return f"its finish_reason is {finish_reason}, but it holds no call"
    if finish_reason or not message:
        return None

    # Some endpoints never give a finish_reason. Then only the content can show a cut.
    if not any(message.get(field) for field in ("content", "refusal", "audio", "tool_calls")):
        return "it has no finish_reason, no text and no call"
    for index, call in enumerate(calls):
        function = _as_object(_as_object(call).get("function"))
        arguments = function.get("arguments")
        if arguments and isinstance(arguments, str) and not is_json(arguments):
            return f"it has no finish_reason, and the arguments of tool_calls[{index}] are cut short"
    return None


def unfinished_reason(choice: Json) -> str | None:
    """Return a Chat choice's finish reason if that means that the model was stopped early."""
    return _reason_among(choice, _UNFINISHED_REASONS)


def _reason_among(choice: Json, reasons: frozenset[str]) -> str | None:
    for field in _REASON_FIELDS:
        reason = str(choice.get(field))
        for part in reason.lower().split(":"):  # Gemini gives two in one, as in "content_filter: RECITATION"
            if part.strip().replace("-", "_") in reasons:
                return reason
    return None


def _first_choice(body: Json) -> Json:
    choices = _as_list(body.get("choices"))
    return _as_object(choices[0]) if choices else {}


def _as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []
