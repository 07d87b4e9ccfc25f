"""A tool definition that the API would refuse is refused before any request."""

import openai
import pytest

from ptc_lab import CustomTool, FunctionTool, chat, check, standin, to_tools

TASK = {"model": "m", "input": "Go."}


def taking(argument):
    closed = {"type": "object", "required": ["a"], "additionalProperties": False}
    return {**closed, "properties": {"a": argument}, "$defs": {"Sku": {"type": "string"}}}


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ({"type": "array", "items": {"type": "string"}, "uniqueItems": True}, "uniqueItems"),
        ({"type": "string", "pattern": "^(?!admin)"}, "lookahead"),
        ({"type": "string", "pattern": "[a-z](?<=a)b"}, "lookahead"),
        ({"$ref": "#/$defs/Sku", "description": "A part."}, "beside a `.ref`"),
    ],
)
def test_what_strict_mode_refuses_is_refused_in_a_handwritten_schema(argument, cause):
    native = {"type": "function", "name": "f", "strict": True, "parameters": taking(argument)}
    with pytest.raises(ValueError, match=cause):
        FunctionTool(name="f", input_schema=taking(argument))
    for given in (native, {"type": "namespace", "name": "shop", "tools": [native]}):
        with pytest.raises(ValueError, match=cause):
            to_tools([given])
    with pytest.raises(ValueError, match=cause):
        chat.to_tools([{"type": "function", "function": native}])
    with pytest.raises(openai.BadRequestError, match="strict-schema"):
        standin.client().responses.create(**TASK, tools=[native])
    assert to_tools([{**native, "strict": False}, FunctionTool(name="g", input_schema=taking(argument), strict=False)])


@pytest.mark.parametrize("pattern", [r"\(?=", "[(?!]", "(?:a)(?<name>b)"])
def test_a_pattern_that_only_resembles_a_lookaround_is_allowed(pattern):
    assert FunctionTool(name="f", input_schema=taking({"type": "string", "pattern": pattern}))


def test_parameters_that_are_no_schema_are_refused():
    endless = {"type": "array"}
    endless["items"] = endless
    for parameters, cause in (({"properties": []}, "expected a dict"), (endless, "nested too deeply")):
        with pytest.raises(ValueError, match=cause):
            to_tools([{"type": "function", "name": "f", "strict": True, "parameters": parameters}])


def test_a_tool_that_programs_may_call_cannot_be_async():
    native = {"type": "function", "name": "f", "async": True, "allowed_callers": ["direct", "programmatic"]}
    for kind in (FunctionTool, CustomTool):
        assert kind(name="f", provider_options={"async": True}).definition()["async"]
        with pytest.raises(ValueError, match=r"f\.async"):
            kind(name="f", allowed_callers=["programmatic"], provider_options={"async": True})
    with pytest.raises(ValueError, match=r"f\.async"):
        to_tools([native])
    request = {**TASK, "tools": [native, {"type": "programmatic_tool_calling"}]}
    with pytest.raises(openai.BadRequestError, match="async-tool-in-program"):
        standin.client().responses.create(**request)
    assert [each.rule.id for each in check([{"request": request, "response": None}])] == ["async-tool-in-program"]
