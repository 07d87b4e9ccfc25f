"""Errors in the API's shape. One that the real API is not known to give says that it is PTC Lab's."""

import logging

from ..contract import Violation
from ..transcript.secrets import hide_keys
from ..wire.json_values import Json

log = logging.getLogger("ptc_lab.standin")


def printable(text: str) -> str:
    """A request's text must not reach the terminal as escape codes."""
    return ascii(hide_keys(text)[:1000])[1:-1]


class Refusal(Exception):
    def __init__(self, message: str, *, param: str | None = None, code: str | None = None, status: int = 400) -> None:
        self.status = status
        self.explanation = message
        error = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
        self.body: Json = {"error": error}


def ours(message: str, *, param: str | None = None, status: int = 400) -> Refusal:
    return Refusal(f"PTC Lab stand-in: {message}", param=param, code="ptc_lab", status=status)


def explain(violation: Violation) -> str:
    rule, loss = violation
    return f"rule {rule.id}: the request {loss.sentence()}. The reaction is {rule.grade}. {rule.repair}"


def refuse(violation: Violation) -> Refusal:
    rule, loss = violation
    place = f"input[{loss.at}].{loss.field}" if "{index}" in (rule.wording or "") else "input"
    facts = {**loss.item, "index": loss.at, "field": loss.field, "param": place, **(loss.facts or {})}
    try:
        message = rule.wording and rule.wording.format_map(
            {key: each for key, each in facts.items() if each is not None}
        )
    except KeyError:  # the known wording quotes something that this item lacks, such as an id
        message = None
    if message is None:
        return ours(f"{explain(violation)} This 400 is PTC Lab's own, not OpenAI's.", param="input")
    refusal = Refusal(message, param=facts["param"], code=rule.code, status=rule.status)
    refusal.explanation = explain(violation)
    return refusal
