"""The rule on strict schemas, which the stand-in also applies."""

import openai
import pytest

from ptc_lab import FunctionTool, standin
from ptc_lab.contract import Ledger, Replay, SentResponse, find_violations

TEXT = {"type": "string"}


def with_parameter(schema):
    return {"type": "object", "properties": {"a": schema}, "required": ["a"]}


def test_the_stand_in_refuses_a_strict_schema_that_the_api_would():
    bad = FunctionTool(name="f").definition()
    bad["parameters"] |= with_parameter(TEXT | {"format": "uri"})
    client = standin.client("lowest")
    for tools in ([bad], [{"type": "namespace", "name": "n", "description": "n", "tools": [bad]}]):
        with pytest.raises(openai.BadRequestError, match=r"strict-schema.*properties\.a\.format"):
            client.responses.create(model="m", input="Go.", tools=tools)
    with pytest.raises(openai.BadRequestError, match="strict-schema"):
        client.chat.completions.create(
            model="m", messages=[{"role": "user", "content": ""}], tools=[{"type": "function", "function": bad}]
        )
    client.responses.create(model="m", input="Go.", tools=[bad | {"name": "get_stock", "strict": False}])


def test_a_schema_is_judged_once_and_may_be_malformed():
    deep = TEXT
    for _ in range(2_000):
        deep = {"items": deep}
    for parameters in (with_parameter("string"), deep):
        replay = Replay({"input": [], "tools": [{"name": "f", "strict": True, "parameters": parameters}]}, Ledger())
        assert [violation.rule.id for violation in find_violations(replay)] == ["strict-schema"]
        replay.parent = SentResponse(output=[], tools=replay.tools)
        assert find_violations(replay) == []
