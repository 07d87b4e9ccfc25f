"""A run with several endpoints: which one it picks, and when it moves to the next."""

import asyncio

import httpx2
import openai
import pytest
from support import call, message, scripted, sse

from ptc_lab import Endpoint, EndpointsFailedError, NoEndpointError, StreamError, arun, resume, run, standin, tool

TASK = {"model": "m", "input": "Go."}
DOWN = httpx2.Response(503, json={"error": {"message": "Busy. Key sk-abcdefghijkl"}})
F = tool(lambda: 1, name="f")


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ({}, "nothing"),
        ({"tools": [F], "tool_choice": "required"}, "nothing"),
        ({"tools": [F], "require_parameters": True}, "tools"),
        ({"tools": [F], "require_parameters": True, "tool_choice": "auto", "parallel_tool_calls": False}, "tools"),
        ({"tools": [F], "require_parameters": True, "tool_choice": "none"}, "nothing"),
        ({"tools": [F], "require_parameters": True, "tool_choice": "required"}, "choice"),
        ({"tools": standin.Warehouse().tools()}, "all"),
    ],
)
def test_an_endpoint_is_skipped_if_it_lacks_what_the_request_needs(options, chosen):
    client, requests = scripted([message()])
    supports = {"nothing": [], "tools": ["tools"], "choice": ["tools", "tool_choice"], "all": None}
    result = run([Endpoint(client, name, each) for name, each in supports.items()], input="Go.", **options)
    assert [each["model"] for each in requests] == [result.endpoint.model] == [chosen]
    assert "parallel_tool_calls" not in requests[0]


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize(
    "failure", [DOWN, httpx2.Response(200, text="<html>"), [call(1), call(2)], {"status": "incomplete", "output": []}]
)
def test_a_failure_or_a_rejected_response_goes_to_the_next_which_then_keeps_the_run(failure, sync):
    ran, heard = [], []
    (first, tried), (second, used) = scripted(failure, sync=sync), scripted([call(3)], [message()], sync=sync)
    options = {
        **TASK,
        "tools": [tool(lambda: ran.append(1), name="f")],
        "parallel_tool_calls": False,
        "on_event": heard.append,
    }
    result = run([first, second], **options) if sync else asyncio.run(arun([first, second], **options))
    assert (len(tried), len(used), len(result.transcript), ran) == (1, 2, 3, [1])
    assert {step.call_id for step in heard} == {"call_3", None}


def test_once_an_endpoint_has_answered_its_failure_is_raised():
    (first, _), (second, used) = scripted([call()], DOWN), scripted()
    with pytest.raises(openai.InternalServerError):
        run([first, second], **TASK, tools=[F])
    assert used == []


def test_a_stream_moves_on_only_while_the_caller_has_heard_nothing():
    def endpoints():
        cut = sse([{"type": "response.output_text.delta", "delta": "Hel"}])
        return [scripted(httpx2.Response(200, text=cut))[0], standin.client(program="text('whole')")]

    options = {**TASK, "stream": True, "tools": standin.Warehouse().tools()}
    assert run(endpoints(), **options).text == "whole"
    with pytest.raises(StreamError):
        run(endpoints(), **options, on_event=print)


def test_none_eligible_and_all_failed_are_different_errors_with_each_reason():
    plain = Endpoint(scripted()[0], "small", ["tools"])
    options = {**TASK, "tools": standin.Warehouse().tools()}
    with pytest.raises(NoEndpointError, match=r"1\. small at 127\.0\.0\.1: does not support programmatic_tool_calling"):
        run([plain], **options)
    with pytest.raises(EndpointsFailedError, match=r"(?s)1\. small.*not support.*2\. m at.*503.*Busy") as caught:
        run([plain, scripted(DOWN)[0]], **options)
    assert "abcdef" not in str(caught.value) and len(caught.value.errors) == len(caught.value.transcript) == 1


def test_a_paused_run_goes_back_to_the_endpoint_that_answered():
    tools = [tool(lambda: 1, name="f", needs_approval=True)]
    (first, tried), (second, used) = scripted(DOWN), scripted([call()], [message()], [message()])
    endpoints = [Endpoint(first, "a"), Endpoint(second, "b")]
    state = run(endpoints, input="Go.", tools=tools).state
    with pytest.raises(NoEndpointError, match="number 2 with the model b"):
        resume(endpoints[:1], state, tools=tools, approve={"call_1": True})
    for target in (endpoints, second):
        resume(target, state, tools=tools, approve={"call_1": True})
    assert (len(tried), [each["model"] for each in used]) == (1, ["b"] * 3)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda client: run([], **TASK), "empty"),
        (lambda client: run([client], input="Go."), "model"),
        (lambda client: run("http://127.0.0.1", **TASK), "expected an openai client"),
        (lambda client: Endpoint(client, supports=["ptc"]), "supports"),
    ],
)
def test_a_mistaken_list_is_named(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make(scripted()[0])
