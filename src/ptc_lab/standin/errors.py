"""The errors with which the stand-in refuses a request, and the log in which it explains them.

An error uses the real API's words where they are known. Any other error says that it comes from PTC Lab, so that
nobody takes it for OpenAI's.
"""

import logging
from collections.abc import Collection

from ..contract import Violation
from ..transcript.secret_values import hide_secrets
from ..transcript.secrets import hide_keys
from ..wire.json_values import Json

log = logging.getLogger("ptc_lab.standin")

_MAX_LOGGED_CHARACTERS = 1000


def safe_for_log(text: str) -> str:
    """Return text from a request in a form that is safe to log: short, without keys and without control characters.

    A control character could otherwise act as an escape code in the user's terminal.
    """
    shortened = hide_keys(text)[:_MAX_LOGGED_CHARACTERS]
    quoted = ascii(shortened)
    return quoted[1:-1]


class Refusal(Exception):
    """Raised to refuse a request with an HTTP error, whose body has the same shape as the real API's errors."""

    def __init__(self, message: str, *, param: str | None = None, code: str | None = None, status: int = 400) -> None:
        self.status = status
        self.explanation = message
        """What the log says. It may say more than the client is told."""
        error = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
        self.body: Json = {"error": error}


def stand_in_refusal(message: str, *, param: str | None = None, status: int = 400) -> Refusal:
    """Return a Refusal that says that it comes from the stand-in. Use it where the real API's error is not known."""
    return Refusal(f"PTC Lab stand-in: {message}", param=param, code="ptc_lab", status=status)


def log_refusal(refusal: Refusal, credentials: Collection[str] = ()) -> None:
    """Explain a refusal in the log, without the `credentials`."""
    explanation = hide_secrets(refusal.explanation, credentials)
    log.warning("%d: %s", refusal.status, safe_for_log(explanation))


def explain_violation(violation: Violation) -> str:
    """Say which rule a request breaks, how sure the stand-in's reaction is, and how to fix the client."""
    rule = violation.rule
    return f"rule {rule.id}: the request {violation.loss.sentence()}. The reaction is {rule.grade}. {rule.fix}"


def refusal_for(violation: Violation) -> Refusal:
    """Return the Refusal for a request that breaks a rule."""
    explanation = explain_violation(violation)
    refusal = _real_api_refusal(violation)
    if refusal is None:
        return stand_in_refusal(f"{explanation} This 400 is PTC Lab's own, not OpenAI's.", param="input")
    refusal.explanation = explanation
    return refusal


def _real_api_refusal(violation: Violation) -> Refusal | None:
    """Return the error that the real API gives for a violation, or None if its words are not known."""
    rule = violation.rule
    loss = violation.loss
    if rule.api_message is None:
        return None

    param = "input"
    if "{index}" in rule.api_message:
        param = f"input[{loss.index}].{loss.field}"
    facts = {**loss.item, "index": loss.index, "field": loss.field, "param": param}
    if loss.message_values:
        facts.update(loss.message_values)

    known_facts = {name: value for name, value in facts.items() if value is not None}
    try:
        message = rule.api_message.format_map(known_facts)
    except KeyError:
        # The real message quotes something that this item lacks, such as an id.
        return None
    return Refusal(message, param=facts["param"], code=rule.code, status=rule.status)
