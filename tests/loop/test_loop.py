"""`run` and `arun`: how a run finishes or fails, and the controls on which tools may be called."""

import asyncio
import json
import threading
import time

import httpx2
import openai
import pytest
from support import CALLER, PO, P, call, completion, kinds, message, scripted, sse

from ptc_lab import (
    ControlError,
    FunctionTool,
    IncompleteError,
    StreamError,
    TurnLimitError,
    arun,
    check,
    run,
    standin,
    today,
    tool,
)

ANSWERS = {
    "lowest": "hinge (4) and bolt (12)",
    "dependent": "short of 40",
    "order": "order-1. We will have 52",
    "failing": "bolt: 12; sprocket: no such part",
    "late": "short of 40",
}
NAMED = {"type": "function", "name": "f"}
NESTED = {"type": "function", "function": {"name": "f"}}
ALLOWED = {"type": "allowed_tools", "mode": "auto", "tools": [NAMED]}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("options", [{}, {"store": True}, {"api": "chat"}, {"parser": today}])
@pytest.mark.parametrize("scenario", ANSWERS)
def test_every_scenario_finishes_every_way(scenario, options, stream):
    options = {"model": "m", "input": "Go.", "stream": stream, **options}
    blocking = run(standin.client(scenario), tools=standin.Warehouse().tools(), **options)
    awaited = asyncio.run(arun(standin.async_client(scenario), tools=standin.Warehouse().tools(), **options))
    for result in (blocking, awaited):
        assert ANSWERS[scenario] in result.text
        assert check(result.transcript) == []


def test_a_stored_run_sends_only_the_new_outputs():
    last = run(
        standin.client("order"), model="m", input="Go.", tools=standin.Warehouse().tools(), store=True
    ).transcript[-1]
    assert kinds(last["request"]["input"]) == ["function_call_output"]


def test_history_continues_the_conversation():
    shelf = standin.Warehouse()
    first = run(standin.client("order"), model="m", input="Go.", tools=shelf.tools())
    second = run(
        standin.client("order"),
        model="m",
        input=[*first.history, {"role": "user", "content": "Again."}],
        tools=shelf.tools(),
    )
    assert "order-2" in second.text


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("async_tool", [True, False])
def test_a_batch_runs_at_once_and_is_answered_in_call_order(sync, async_tool):
    everyone, arrived = threading.Barrier(20, timeout=20), []

    def blocking(n: int) -> int:
        everyone.wait()
        time.sleep((20 - n) / 1000)
        return n

    async def awaiting(n: int) -> int:
        arrived.append(n)
        async with asyncio.timeout(20):
            while len(arrived) < 20:
                await asyncio.sleep(0.001)
        return n

    client, requests = scripted([call(n, arguments=f'{{"n":{n}}}') for n in range(20)], [message()], sync=sync)
    options = {"model": "m", "input": "Go.", "tools": [tool(awaiting if async_tool else blocking, name="f")]}
    run(client, **options) if sync else asyncio.run(arun(client, **options))
    assert [item["output"] for item in requests[1]["input"][21:]] == [str(n) for n in range(20)]


def test_every_failure_becomes_a_json_error_and_nothing_invalid_runs():
    ran = []

    @tool
    def typed(n: int) -> dict[str, float]:
        ran.append(n)
        return {"value": 1 / n if n < 5 else float("nan")}

    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    manual = FunctionTool(
        name="manual", input_schema=schema, function=lambda n: ran.append(n), allowed_callers=["programmatic"]
    )
    cases = {
        "ZeroDivisionError": call(1, "typed", '{"n":0}'),
        "Invalid arguments for typed: n": call(2, "typed", '{"n":"many"}'),
        "not JSON": call(3, "typed", "{"),
        "Unknown tool": call(4, "nothing"),
        "not allow programmatic": call(5, "typed", '{"n":1}', caller=CALLER),
        "not allow direct": call(6, "manual", '{"n":1}'),
        "$.n": call(7, "manual", '{"n":"x"}', caller=CALLER),
        "without a function": call(8, "bare"),
        "result cannot be sent": call(9, "typed", '{"n":9}'),
    }
    client, requests = scripted(list(cases.values()), [message()])
    run(client, model="m", input="Go.", tools=[typed, manual, FunctionTool(name="bare")])
    for cause, output in zip(cases, requests[1]["input"][-len(cases) :], strict=True):
        assert cause in json.loads(output["output"])["error"]
    assert sorted(ran) == [0, 9]


def test_the_loop_goes_on_until_a_final_message():
    client, _ = scripted([message("Hm.", phase="commentary")], [message("Before."), P, PO], [], [message()])
    assert run(client, model="m", input="Go.").text == "Done."


def test_a_restart_loop_stops_early_with_its_transcript():
    def forget(request):
        return {**request, "input": [item for item in request["input"] if item.get("type") != "program"]}

    with pytest.raises(TurnLimitError, match="4 model turns") as caught:
        run(
            standin.client("order"),
            model="m",
            input="Go.",
            tools=standin.Warehouse().tools(),
            max_turns=4,
            max_restarts=9,
            before_request=forget,
        )
    assert len(caught.value.transcript) == 4


@pytest.mark.slow
def test_resumes_have_their_own_cap():
    options = {"model": "m", "input": "Go.", "tools": standin.Warehouse().tools(), "max_turns": 2}
    result = run(standin.client(standin.lowest(200, one_by_one=True)), **options)
    assert (result.turns, len(result.transcript)) == (2, 201)
    with pytest.raises(TurnLimitError, match="max_resumes"):
        run(standin.client(standin.lowest(9, one_by_one=True)), max_resumes=3, **options)


def test_an_api_error_is_raised_as_it_is_with_the_transcript_and_no_key():
    refusal = httpx2.Response(401, json={"error": {"message": "Bad key sk-abcdefghijkl"}})
    secret = {"type": "mcp", "server_label": "s", "authorization": "token", "headers": {"X": "token"}}
    with pytest.raises(openai.AuthenticationError) as caught:
        run(scripted([call()], refusal)[0], model="m", input="Go.", tools=[secret], extra_headers={"X-Key": "token"})
    assert [each.get("status") for each in caught.value.transcript] == [None, 401]
    assert "token" not in str(caught.value.transcript) and "abcdef" not in str(caught.value.transcript)


@pytest.mark.parametrize("tail", [[], [{"error": {"message": "Broke."}}]])
def test_a_broken_stream_runs_no_tool(tail):
    body = sse([{"type": "response.output_item.done", "output_index": 0, "item": call()}, *tail])
    with pytest.raises(StreamError):
        run(scripted(httpx2.Response(200, text=body))[0], model="m", input="Go.", stream=True)


def test_a_chat_stream_may_end_with_done_alone():
    body = sse([{"id": "y", "choices": [{"index": 0, "delta": {"content": "At six."}}]}])
    client, _ = scripted(httpx2.Response(200, text=f"{body}data: [DONE]\n\n"), httpx2.Response(200, text=body))
    assert run(client, model="m", input="Go.", api="chat", stream=True).text == "At six."
    with pytest.raises(StreamError) as caught:
        run(client, model="m", input="Go.", api="chat", stream=True)
    assert "cut off" in caught.value.transcript[0]["damage"]


def tools(ran):
    return [FunctionTool(name=name, function=lambda: ran.append(1)) for name in "fg"]


def reply(api, names):
    return completion(names) if api == "chat" else [call(n, name) for n, name in enumerate(names)] or [message()]


@pytest.mark.parametrize("api", ["responses", "chat"])
@pytest.mark.parametrize(
    ("controls", "names"),
    [
        ({"tool_choice": "none"}, "f"),
        ({"tool_choice": NAMED}, ""),
        ({"tool_choice": {"type": "function", "function": {"name": "f"}}}, "fg"),
        ({"tool_choice": ALLOWED}, "fg"),
        ({"parallel_tool_calls": False}, "ff"),
        ({"max_tool_calls": 2}, "fff"),
        ({}, "f" * 129),
    ],
)
def test_a_response_that_breaks_a_control_is_rejected_whole(api, controls, names):
    ran = []
    client, requests = scripted(reply(api, names))
    with pytest.raises(ControlError):
        run(client, model="m", input="Go.", api=api, tools=tools(ran), **controls)
    assert ran == [] and "max_tool_calls" not in requests[0]
    assert ("tools" in requests[0]) == (controls.get("tool_choice") != "none")


@pytest.mark.parametrize("api", ["responses", "chat"])
@pytest.mark.parametrize(("choice", "sent"), [(NAMED, 1), ("required", 2)])
def test_a_forced_choice_holds_for_the_first_turn_only(api, choice, sent):
    client, requests = scripted(reply(api, "f"), reply(api, ""))
    run(client, model="m", input="Go.", api=api, tools=tools([]), tool_choice=choice, temperature=0)
    assert [(len(each["tools"]), "tool_choice" in each, each["temperature"]) for each in requests] == [
        (sent, True, 0),
        (2, False, 0),
    ]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("auto", "auto"),
        ({**ALLOWED, "mode": "required"}, {**ALLOWED, "mode": "auto"}),
        (
            {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [NESTED]}},
            {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [NESTED]}},
        ),
    ],
)
def test_a_choice_that_only_narrows_stays(first, later):
    client, requests = scripted([call()], [message()])
    run(client, model="m", input="Go.", tools=tools([]), tool_choice=first)
    assert [each["tool_choice"] for each in requests] == [first, later]


@pytest.mark.parametrize(
    ("listed", "output", "cause"),
    [
        ([NAMED], [P, call(caller=CALLER)], "has a program"),
        ([NAMED, {"type": "programmatic_tool_calling"}], [P, call(name="g", caller=CALLER)], "not list g"),
        ([NAMED], [{"type": "computer_call", "call_id": "c"}], "not list computer"),
        ([{"type": "namespace", "name": "crm"}], [call(namespace="crm"), call(2, namespace="hr")], "not list f"),
    ],
)
def test_allowed_tools_binds_programs_namespaces_and_built_in_tools(listed, output, cause):
    ran = []
    with pytest.raises(ControlError, match=cause):
        run(scripted(output)[0], model="m", input="Go.", tools=tools(ran), tool_choice={**ALLOWED, "tools": listed})
    assert ran == []


def test_a_response_cut_off_by_length_is_that_and_no_broken_control():
    with pytest.raises(IncompleteError, match="length"):
        run(
            scripted(completion(finish="length"))[0],
            model="m",
            input="Go.",
            api="chat",
            tools=tools([]),
            tool_choice=NAMED,
        )


def test_a_programs_batch_is_not_subject_to_the_controls():
    options = {"tools": standin.Warehouse().tools(), "parallel_tool_calls": False, "max_tool_calls": 1}
    assert "hinge" in run(standin.client(standin.lowest(200)), model="m", input="Go.", **options).text


@pytest.mark.parametrize(
    "controls",
    [
        {"max_tool_calls": 0},
        {"max_tool_calls": 129},
        {"tool_choice": "f"},
        {"tool_choice": "required"},
        {"tool_choice": NAMED},
        {"parallel_tool_calls": 0},
        {"tool_choice": {"type": "allowed_tools"}},
        {"tool_choice": {**ALLOWED, "tools": [{"type": "function", "name": "programmatic_tool_calling"}]}},
        {"max_resumes": -1},
    ],
)
def test_a_bad_control_is_refused_before_any_request(controls):
    client, requests = scripted()
    with pytest.raises(ValueError, match=next(iter(controls))):
        run(client, model="m", input="Go.", **controls)
    assert requests == []


def test_the_wrong_kind_of_client_is_named():
    with pytest.raises(TypeError, match="use `await arun"):
        run(standin.async_client(), model="m", input="Go.")
    with pytest.raises(TypeError, match="use `run"):
        asyncio.run(arun(standin.client(), model="m", input="Go."))
