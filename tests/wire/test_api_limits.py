"""Forced tools, and definitions and histories that the API refuses."""

import openai
import pytest
from support import USER, answer, call, message

from ptc_lab import CustomTool, FunctionTool, chat, check, run, standin, to_tools

TASK = {"model": "m", "input": "Go."}
FORCED = {"type": "function", "name": "look"}


def look(**options):
    return FunctionTool(name="look", function=lambda: options.get("namespace", "found"), **options)


def calling(namespace=None):
    return standin.client(standin.script({"call": "look", "namespace": namespace}))


HIDDEN = [{"defer_loading": True}, {"namespace": "shop"}, {"namespace": "shop", "defer_loading": True}]


@pytest.mark.parametrize("options", HIDDEN)
def test_the_loop_forces_a_deferred_or_namespaced_tool(options):
    tools = [look(**options), FunctionTool(name="other", function=print, **options)]
    result = run(calling(options.get("namespace")), **TASK, tools=tools, tool_choice=FORCED)
    assert result.text == options.get("namespace", "found")
    first = str(result.transcript[0]["request"]["tools"])
    assert "other" not in first and "defer_loading" not in first
    assert check(result.transcript, no_program=True) == []


@pytest.mark.parametrize("options", HIDDEN)
def test_the_stand_in_calls_a_forced_tool_without_a_search(options):
    client = calling(options.get("namespace"))
    made = client.responses.create(**TASK, tools=to_tools([look(**options)]), tool_choice=FORCED).output[-1]
    assert (made.name, made.namespace) == ("look", options.get("namespace", "look"))


def test_a_name_that_two_namespaces_have_needs_its_namespace():
    tools = [look(namespace="shop"), look(namespace="depot")]
    with pytest.raises(ValueError, match="several namespaces"):
        run(calling("depot"), **TASK, tools=tools, tool_choice=FORCED)
    assert run(calling("depot"), **TASK, tools=tools, tool_choice={**FORCED, "namespace": "depot"}).text == "depot"
    assert run(calling(), **TASK, tools=[*tools, look()], tool_choice=FORCED).text == "found"


def test_a_deferred_custom_tool_can_be_forced():
    shout = CustomTool(name="shout", function=str.upper, defer_loading=True)
    client = standin.client(standin.script({"call": "shout", "arguments": "hey"}))
    assert run(client, **TASK, tools=[shout], tool_choice={"type": "custom", "name": "shout"}).text == "HEY"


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
        calling().responses.create(**TASK, tools=[native])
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
        calling().responses.create(**request)
    assert [each.rule.id for each in check([{"request": request, "response": None}])] == ["async-tool-in-program"]


DEFERRED = {"type": "function", "name": "f", "defer_loading": True}
HOSTED_SEARCH = {"execution": "server", "call_id": None, "status": "completed"}
SEARCH = [
    {"type": "tool_search_call", "id": "tsc_1", "arguments": {"paths": ["f"]}, **HOSTED_SEARCH},
    {"type": "tool_search_output", "id": "tso_1", "tools": [DEFERRED], **HOSTED_SEARCH},
]
ADDED = {"type": "additional_tools", "role": "developer", "tools": [DEFERRED]}


@pytest.mark.parametrize(
    ("history", "rules"),
    [
        ([*SEARCH, message(), USER, call(), answer()], ["namespace-dropped"]),
        ([*SEARCH, message(), USER, call(namespace="f"), answer()], []),
        ([call(), answer(), *SEARCH, message(), USER], []),
        ([*SEARCH, message(), USER, ADDED, call(), answer()], []),
    ],
)
def test_a_call_to_a_tool_that_a_search_loaded_needs_its_namespace(history, rules):
    request = {"model": "m", "store": False, "tools": [DEFERRED, {"type": "tool_search"}], "input": [USER, *history]}
    assert [each.rule.id for each in check([{"request": request, "response": None}])] == rules


def test_the_stand_in_reports_cache_writes_in_both_formats():
    client = standin.client(program="text(1)")
    assert client.responses.create(**TASK).usage.input_tokens_details.cache_write_tokens == 0
    completion = client.chat.completions.create(model="m", messages=[USER])
    assert completion.usage.prompt_tokens_details.cache_write_tokens == 0
