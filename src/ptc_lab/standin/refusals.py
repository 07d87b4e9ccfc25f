"""Errors in the API's shape. One that the real API is not known to give says that it is PTC Lab's."""

from ..contract import RULES, Violation
from ..wire.values import Json


class Refusal(Exception):
    def __init__(self, message: str, *, param: str | None = None, code: str | None = None, status: int = 400) -> None:
        self.status = status
        self.explanation = message
        error = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
        self.body: Json = {"error": error}


def ours(message: str, *, param: str | None = None, status: int = 400) -> Refusal:
    return Refusal(f"PTC Lab stand-in: {message}", param=param, code="ptc_lab", status=status)


def explain(violation: Violation) -> str:
    rule = RULES[violation.rule]
    return f"rule {rule.id}: the request {violation.what}. The reaction is {rule.grade}. {rule.repair}"


def refuse(violation: Violation) -> Refusal:
    rule, facts = RULES[violation.rule], violation.facts
    if rule.wording is None:
        return ours(f"{explain(violation)} This 400 is PTC Lab's own, not OpenAI's.", param="input")
    param = f"input[{facts['index']}].{facts.get('field', 'id')}" if "index" in facts else "input"
    param = "previous_response_id" if rule.id == "unknown-previous-response" else param
    refusal = Refusal(rule.wording.format_map(facts), param=param, code=rule.code)
    refusal.explanation = explain(violation)
    return refusal
