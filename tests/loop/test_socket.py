"""`transport="websocket"` against the stand-in: what is sent, and how a run recovers, pauses and resumes."""

import asyncio
import json
import subprocess
import sys
from types import SimpleNamespace

import openai
import pytest

from ptc_lab import RestartError, aresume, arun, check, parse_output, resume, run, standin, to_input, to_tools, tool

TASK = {"model": standin.MODEL, "input": "Go.", "transport": "websocket"}
THREE_STEPS = "for (const n of [1, 2, 3]) await tools.step({n}); text('done')"


def step_tool(ran, **options):
    @tool(allowed_callers=["programmatic"], **options)
    def step(n: int) -> dict[str, int]:
        """Take one step."""
        ran.append(n)
        return {"n": n}

    return step


def requests_in(exchanges):
    return [exchange["request"] for exchange in exchanges]


@pytest.mark.parametrize("store", [False, True])
@pytest.mark.parametrize("stream", [False, True])
def test_only_new_items_are_sent_and_check_finds_nothing(store, stream):
    ran, recorded = [], []
    client = standin.client(program=THREE_STEPS, record=recorded.append)
    result = run(client, **TASK, tools=[step_tool(ran)], store=store, stream=stream)

    requests = requests_in(result.transcript)
    assert ran == [1, 2, 3]
    assert requests == requests_in(recorded)
    assert {(request["type"], request["store"], "stream" in request) for request in requests} == {
        ("response.create", store, False)
    }
    assert [[item["type"] for item in request["input"]] for request in requests[1:4]] == [["function_call_output"]] * 3
    for exchanges in (result.transcript, recorded):
        findings = check(exchanges)
        assert (findings.ok, findings) == (True, [])


@pytest.mark.parametrize("stream", [False, True])
def test_the_result_and_the_events_are_those_of_http(stream):
    def observe(transport):
        events = []
        options = {**TASK, "transport": transport, "stream": stream, "on_event": events.append}
        result = run(standin.client(program=THREE_STEPS), **options, tools=[step_tool([])])
        kinds = [event.kind for event in events if not event.delta]
        return result.text, result.turns, [item.get("type") for item in result.history], kinds

    assert observe("websocket") == observe("http")


@pytest.mark.parametrize("store", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_drop_at_every_pause_runs_no_tool_twice(store, is_async):
    ran, recorded = [], []
    program = "for (let n = 0; n < 6; n++) await tools.step({n}); text('done')"  # more drops than one request may have
    options = {**TASK, "tools": [step_tool(ran)], "store": store}
    with standin.serve(program=program, drop_socket=True, record=recorded.append) as url:
        if is_async:
            result = asyncio.run(arun(openai.AsyncOpenAI(base_url=url, api_key="none"), **options))
        else:
            result = run(openai.OpenAI(base_url=url, api_key="none"), **options)

    assert ran == list(range(6))
    assert ("previous_response_id" in recorded[1]["request"]) == store
    assert (check(result.transcript), check(recorded)) == ([], [])
    assert check(result.transcript).ok


def test_a_lossy_parser_stays_hidden_until_the_socket_drops():
    def without_programs(items):
        return [item for item in to_input(items) if item["type"] != "program"]

    parser = SimpleNamespace(parse_output=parse_output, to_input=without_programs, to_tools=to_tools)
    options = {**TASK, "tools": [step_tool([])], "parser": parser}
    assert "done" in run(standin.client(program=THREE_STEPS), **options).text
    with pytest.raises((RestartError, openai.BadRequestError)) as caught:
        run(standin.client(program=THREE_STEPS, drop_socket=True), **options)
    assert check(caught.value.transcript).errors[0].rule.id == "program-dropped"


def test_an_approval_is_resumed_in_a_new_process_on_a_new_socket():
    ran, recorded = [], []
    script = """
import sys, openai, ptc_lab

@ptc_lab.tool(allowed_callers=["programmatic"])
def step(n: int) -> dict[str, int]:
    '''Take one step.'''
    print(n)
    return {"n": n}

client = openai.OpenAI(base_url=sys.argv[1], api_key="none")
ptc_lab.resume(client, sys.stdin.read(), tools=[step], approve={sys.argv[2]: True})
"""
    with standin.serve(program=THREE_STEPS, record=recorded.append) as url:
        tools = [step_tool(ran, needs_approval=lambda n: n == 2)]
        paused = run(openai.OpenAI(base_url=url, api_key="none"), **TASK, tools=tools)
        command = [sys.executable, "-c", script, url, paused.pending[0].call_id]
        printed = subprocess.run(command, input=paused.state, text=True, capture_output=True, check=True).stdout

    assert (ran, printed.split()) == ([1], ["2", "3"])
    assert {request["type"] for request in requests_in(recorded)} == {"response.create"}
    assert ["previous_response_id" in request for request in requests_in(recorded)][:4] == [False, True, False, True]
    assert check(recorded).ok


def test_a_state_that_names_no_transport_opens_and_may_move_to_a_socket():
    client = standin.async_client(program=THREE_STEPS)
    tools = [step_tool([], needs_approval=lambda n: n == 2)]

    async def pause_and_resume(**options):
        paused = await arun(client, model=standin.MODEL, input="Go.", tools=tools)
        state = json.loads(paused.state)
        del state["options"]["transport"], state["options"]["multi_agent"]
        approve = {paused.pending[0].call_id: True}
        result = await aresume(client, json.dumps(state), tools=tools, approve=approve, **options)
        return {request.get("type") for request in requests_in(result.transcript)}

    assert asyncio.run(pause_and_resume()) == {None}
    assert asyncio.run(pause_and_resume(transport="websocket")) == {"response.create"}


def test_a_state_resumed_twice_runs_no_tool_twice_although_the_socket_drops():
    ran = []
    client = standin.client(program=THREE_STEPS, drop_socket=True, seed=1)
    tools = [step_tool(ran, needs_approval=lambda n: n == 1)]
    paused = run(client, **TASK, tools=tools)
    for _ in range(2):
        resume(client, paused.state, tools=tools, approve={paused.pending[0].call_id: True})
    assert ran == [1, 2, 3]


def test_before_request_and_extra_body_shape_each_message():
    result = run(
        standin.client(program=THREE_STEPS),
        **TASK,
        tools=[step_tool([])],
        extra_body={"stream_id": "lane"},
        before_request=lambda body: body | {"metadata": {"by": "me"}},
    )
    assert {(request["stream_id"], request["metadata"]["by"]) for request in requests_in(result.transcript)} == {
        ("lane", "me")
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transport": "ws"}, "transport: expected 'http' or 'websocket'"),
        ({"api": "chat"}, "Chat Completions has no WebSocket mode"),
        ({"multi_agent": {"enabled": True}}, "response.inject"),
        ({"extra_body": {"multi_agent": {"enabled": True}}}, "response.inject"),
    ],
)
def test_what_a_socket_cannot_do_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        run(standin.client(), **TASK | options)


def test_an_in_process_run_needs_no_websockets_package():
    script = """
import sys
sys.modules["websockets"] = None
from ptc_lab import run, standin
client, tools = standin.client("order", drop_socket=True), standin.Warehouse().tools()
print(run(client, model="m", input="Go.", tools=tools, transport="websocket").text)
"""
    assert "Placed order-1" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_multi_agent_that_is_turned_off_runs_on_a_socket():
    ran = []
    run(standin.client(program=THREE_STEPS), **TASK, tools=[step_tool(ran)], multi_agent={"enabled": False})
    assert ran == [1, 2, 3]
