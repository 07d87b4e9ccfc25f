"""Subagents on the stand-in, and how it reacts to a client's mistakes with them."""

import re

import openai
import pytest
from support import USER

from ptc_lab import check, run, standin, to_tools, tool
from ptc_lab.teach.experiments import fetch_output
from ptc_lab.wire.kinds import agent_name, agent_names, pending_items

ENABLED = {"multi_agent": {"enabled": True}}
TOOLS = to_tools(standin.Warehouse().tools())


def caller(sku):
    step = {"call": "get_stock", "arguments": {"sku": sku}}
    return {"name": sku, "steps": [step], "answer": lambda results: results[0]["units"]}


def programmer(sku, calls=2):
    code = f'let row; for (let i = 0; i < {calls}; i++) row = await tools.get_stock({{sku: "{sku}"}}); text(row.units)'
    return {"name": sku, "steps": [{"program": code}]}


CALLS = standin.script({"spawn": [caller("bolt"), caller("nut")]})
PROGRAMS = standin.script({"spawn": [programmer("bolt"), programmer("nut")]})


def run_script(script, settings=ENABLED, **options):
    options = {"tools": standin.Warehouse().tools(), "input": "Go.", **options}
    return run(standin.client(script), model="m", extra_body=settings, **options)


def outputs(result):
    return [exchange["response"]["output"] for exchange in result.transcript]


def send(script, items, **fields):
    """Send one request to a new stand-in, which knows nothing of the earlier ones."""
    return fetch_output(standin.client(script), {"input": items, "tools": TOOLS, "store": False, **ENABLED, **fields})


def second_input(script):
    return run_script(script).transcript[1]["request"]["input"]


def shape(item):
    return item["type"], agent_name(item).count("/"), item.get("action"), item.get("role"), sorted(item)


def test_the_first_response_has_the_recorded_items_in_the_recorded_order(recorded):
    real = recorded("agentic-api/multi-agent/proposals.1.output.abridged.json")
    ours = outputs(run_script(CALLS))[0]
    del ours[11]  # the real second subagent made its call without reasoning
    assert list(map(shape, ours)) == list(map(shape, real[:-2]))  # the real root agent also listed the agents


def test_agents_interleave_and_the_answer_is_not_the_last_item():
    result = run_script(CALLS)
    assert result.text == '{"bolt":12,"nut":140}'
    assert [(item["type"], item["agent"]["agent_name"]) for item in outputs(result)[1]] == [
        ("reasoning", "/root/bolt"),
        ("reasoning", "/root/nut"),
        ("message", "/root/bolt"),
        ("message", "/root/nut"),
        ("agent_message", "/root"),
        ("agent_message", "/root"),
        ("reasoning", "/root"),
        ("message", "/root"),
        ("agent_message", "/root"),
    ]


@pytest.mark.parametrize("limit", [1, 2, 3])
@pytest.mark.parametrize("options", [{}, {"stream": True}, {"store": True}], ids=["plain", "stream", "store"])
def test_programs_and_calls_of_several_agents_finish_without_a_finding(limit, options):
    late_programmer = {"name": "nut", "steps": caller("nut")["steps"] + programmer("nut")["steps"]}
    script = standin.script(
        {"program": "text(1)"},
        {"spawn": [programmer("bolt", calls=3), late_programmer, caller("hinge"), programmer("rivet", calls=1)]},
        {"call": "get_stock", "arguments": {"sku": "washer"}},
        answer=lambda results: f"{results[1]} {results[2]['units']}",
    )
    result = run_script(script, {"multi_agent": {"enabled": True, "max_concurrent_subagents": limit}}, **options)
    assert result.text == "{'bolt': 12, 'nut': 140, 'hinge': 4, 'rivet': 310} 75"
    assert max(len(pending_items(output)) for output in outputs(result)) == limit
    findings = check(result.transcript)
    assert (findings.outcome, list(findings)) == ("finished", [])


def test_the_next_user_message_starts_the_subagents_again():
    first = run_script(PROGRAMS)
    history = first.transcript[-1]["request"]["input"] + outputs(first)[-1]
    second = run_script(PROGRAMS, input=[*history, USER])
    assert (second.text, len(second.transcript)) == (first.text, len(first.transcript))
    assert check([*first.transcript, *second.transcript]) == []


def test_a_stored_conversation_needs_only_the_outputs():
    client = standin.client(CALLS)
    request = {"model": "m", "tools": TOOLS, **ENABLED}
    first = client.post("/responses", body={**request, "input": "Go."}, cast_to=object)
    answers = [
        {"type": "function_call_output", "call_id": call["call_id"], "output": '{"units": 1}'}
        for call in pending_items(first["output"])
    ]
    output = fetch_output(client, {**request, "input": answers, "previous_response_id": first["id"]})
    assert output[-2]["content"][0]["text"] == '{"bolt":1,"nut":1}'


def test_a_subagent_can_call_a_tool_that_the_root_agent_loaded():
    deferred = tool(standin.Warehouse().get_stock, defer_loading=True)
    script = standin.script({"search": ["get_stock"]}, {"spawn": [caller("bolt")]})
    assert run_script(script, tools=[deferred]).text == '{"bolt":12}'


def test_items_name_their_agent_only_in_multi_agent_mode():
    assert all(item["agent"] == {"agent_name": "/root"} for item in send("order", [USER]))
    assert not any("agent" in item for item in send("order", [USER], multi_agent={"enabled": False}))


def test_each_event_of_an_item_names_its_agent():
    client = standin.client(CALLS)
    stream = client.responses.create(model="m", input="Go.", tools=TOOLS, stream=True, extra_body=ENABLED)
    *events, completed = [event.to_dict(warnings=False) for event in stream]
    output = completed["response"]["output"]
    assert [event["agent"] for event in events[2:]] == [output[event["output_index"]]["agent"] for event in events[2:]]


def test_a_client_may_group_the_items_by_agent():
    items = run_script(PROGRAMS).transcript[2]["request"]["input"]
    names = agent_names(items)
    grouped = [item for agent in sorted(set(names)) for item, name in zip(items, names, strict=True) if name == agent]
    assert grouped != items
    assert send(PROGRAMS, grouped)[-2]["content"][0]["text"] == '{"bolt":12,"nut":140}'


def test_only_the_subagent_whose_program_was_dropped_starts_over():
    items = second_input(PROGRAMS)
    items.remove(next(item for item in items if item.get("type") == "program"))
    assert [agent_name(item) for item in send(PROGRAMS, items) if item["type"] == "program"] == ["/root/bolt"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda items: [{key: value for key, value in item.items() if key != "agent"} for item in items],
        lambda items: [item for item in items if item.get("action") != "spawn_agent"],
    ],
    ids=["agent fields", "spawns"],
)
def test_subagents_repeat_their_calls_if_the_client_drops(edit):
    calls = pending_items(send(CALLS, edit(second_input(CALLS))))
    assert [call["arguments"] for call in calls] == ['{"sku":"bolt"}', '{"sku":"nut"}']


def test_a_subagents_dropped_program_output_is_refused():
    script = standin.script({"spawn": [programmer("bolt", calls=1), programmer("nut")]})
    items = run_script(script).transcript[2]["request"]["input"]
    with pytest.raises(openai.BadRequestError, match="rule program-changed"):
        send(script, [item for item in items if item.get("type") != "program_output"])


@pytest.mark.parametrize("output_type", ["function_call_output", "multi_agent_call_output"])
def test_an_answer_to_a_multi_agent_call_is_refused(output_type):
    items = second_input(CALLS)
    spawn = next(item for item in items if item.get("type") == "multi_agent_call")
    with pytest.raises(openai.BadRequestError, match="rule multi-agent-call-answered"):
        send(CALLS, [*items, {"type": output_type, "call_id": spawn["call_id"], "output": "{}"}])


@pytest.mark.parametrize(
    ("fields", "param", "says"),
    [
        ({"reasoning": {"summary": "auto"}}, "reasoning.summary", "rule multi-agent-unsupported"),
        ({"max_tool_calls": 3}, "max_tool_calls", "rule multi-agent-unsupported"),
        ({"tools": [{"type": "function", "name": "f", "async": True}]}, "multi_agent", "Async parallel tool calls"),
        ({"multi_agent": None}, "multi_agent", "the script spawns subagents next"),
        ({"multi_agent": {"enabled": True, "max_concurrent_subagents": 0}}, None, "max_concurrent_subagents"),
        ({"multi_agent": True}, None, "request.multi_agent"),
        ({"tools": []}, "tool_choice", "in the subagent bolt"),
    ],
)
def test_a_request_that_cannot_work_is_refused(fields, param, says):
    with pytest.raises(openai.BadRequestError, match=says) as refusal:
        send(CALLS, [USER], **fields)
    assert refusal.value.param == param


def test_chat_completions_has_no_multi_agent():
    with pytest.raises(openai.BadRequestError, match="Chat Completions has no multi_agent"):
        standin.client(CALLS).chat.completions.create(model="m", messages=[USER], extra_body=ENABLED)


@pytest.mark.parametrize(
    ("subagents", "says"),
    [
        ([], "steps[0].spawn: expected a list"),
        (["bolt"], "steps[0].spawn[0]: expected a dict"),
        ([{"name": "a"}], "steps[0].spawn[0].steps: expected a list"),
        ([{**caller("a"), "name": "a/b"}], "steps[0].spawn[0].name: expected only letters"),
        ([{**caller("a"), "task": "x"}], "steps[0].spawn[0]: a subagent has no key 'task'"),
        ([{**caller("a"), "answer": "x"}], "steps[0].spawn[0].answer: expected a function"),
        ([{"name": "a", "steps": [{"spawn": [caller("b")]}]}], "spawn[0].steps[0]: a subagent takes only"),
        ([caller("a"), caller("a")], "steps[0].spawn[1].name: another subagent is named a"),
    ],
)
def test_a_bad_spawn_step_is_named(subagents, says):
    with pytest.raises(ValueError, match=re.escape(says)):
        standin.script({"spawn": subagents})
