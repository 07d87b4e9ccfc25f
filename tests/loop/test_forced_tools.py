"""A `tool_choice` that forces a deferred or namespaced tool, in the loop and on the stand-in that it runs against."""

import pytest

from ptc_lab import CustomTool, FunctionTool, check, run, standin, to_tools

TASK = {"model": "m", "input": "Go."}
FORCED = {"type": "function", "name": "look"}
HIDDEN = [{"defer_loading": True}, {"namespace": "shop"}, {"namespace": "shop", "defer_loading": True}]


def look(**options):
    return FunctionTool(name="look", function=lambda: options.get("namespace", "found"), **options)


def calling(namespace=None):
    return standin.client(standin.script({"call": "look", "namespace": namespace}))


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
