"""What the loop makes of replies that gateways send in an odd form."""

import asyncio
import codecs
import json

import httpx2
import openai
import pytest
from support import CALLER, USER, Arriving, P, answer, call, completion, message, scripted, sse

from ptc_lab import IncompleteError, ParseError, RestartError, StreamError, arun, parse_stream, run, to_input, tool

TASK = {"model": "m", "input": "Go."}
RESPONSE = {"id": "resp_1", "status": "completed", "output": [message()]}
WHOLE_STREAM = sse([{"type": "response.completed", "response": RESPONSE}]).encode()


@pytest.fixture(params=["run", "arun"])
def streamed_text(request):
    def ask(*chunks, label="text/event-stream", **options):
        headers = {"content-type": label}
        transport = httpx2.MockTransport(lambda _: httpx2.Response(200, headers=headers, stream=Arriving(chunks)))
        settings = {"base_url": "http://127.0.0.1:9/v1", "api_key": "none"}
        if request.param == "run":
            client = openai.OpenAI(**settings, http_client=httpx2.Client(transport=transport))
            return run(client, **TASK, stream=True, **options).text
        client = openai.AsyncOpenAI(**settings, http_client=httpx2.AsyncClient(transport=transport))
        return asyncio.run(arun(client, **TASK, stream=True, **options)).text

    return ask


@pytest.mark.parametrize("error", [httpx2.RemoteProtocolError("closed"), httpx2.ReadTimeout("silent")])
def test_a_broken_connection_costs_nothing_once_the_response_has_ended(streamed_text, error):
    assert streamed_text(WHOLE_STREAM, error) == "Done."
    with pytest.raises(StreamError):
        streamed_text(sse([{"type": "response.created", "response": {}}]).encode(), error)


@pytest.mark.parametrize("filler", [b": keep-alive\n\n", b"\n"])
def test_reading_stops_at_a_keep_alive_after_the_response(streamed_text, filler):
    assert streamed_text(filler, WHOLE_STREAM, filler, AssertionError("read on")) == "Done."


@pytest.mark.parametrize("body", [WHOLE_STREAM, json.dumps(RESPONSE).encode()], ids=["stream", "json"])
def test_a_byte_order_mark_loses_nothing(streamed_text, body):
    assert streamed_text(codecs.BOM_UTF8 + body) == "Done."


@pytest.mark.parametrize("label", ["text/event-stream", "text/plain", "application/json"])
def test_the_body_decides_whether_a_reply_is_a_stream(streamed_text, label):
    plain = json.dumps(RESPONSE).encode()
    assert streamed_text(b"\n", plain[:9], plain[9:], label=label) == "Done."
    assert streamed_text(WHOLE_STREAM[:6], WHOLE_STREAM[6:], label=label) == "Done."


def test_chat_content_may_be_streamed_as_parts_and_as_text(streamed_text):
    thinking = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]
    chunks = [{"choices": [{"delta": {"content": content}}]} for content in ("D", thinking, "on", "e.")]
    chunks.append({"choices": [{"delta": {}, "finish_reason": "stop"}]})
    assert streamed_text(sse(chunks).encode(), api="chat") == "Done."


def test_a_call_in_the_old_chat_field_is_not_taken_for_a_final_message():
    client, _ = scripted(completion(finish="function_call", function_call={"name": "pay", "arguments": "{}"}))
    with pytest.raises(ParseError, match="function_call"):
        run(client, **TASK, api="chat")


def test_an_error_among_the_items_is_no_answer():
    client, _ = scripted([message("The total is 4"), {"type": "error", "message": "Out of capacity."}])
    with pytest.raises(ParseError, match="Out of capacity"):
        run(client, **TASK)


@pytest.mark.parametrize("status", ["failed", "cancelled"])
def test_a_call_that_failed_at_the_endpoint_does_not_run(status):
    client, _ = scripted([call() | {"status": status}])
    with pytest.raises(IncompleteError, match="function_call"):
        run(client, **TASK, tools=[tool(lambda: "paid", name="f")])


GATEWAYS_OUTPUT = {"type": "function_call_output", "call_id": "call_1", "output": "paid"}


@pytest.mark.parametrize(
    ("output", "runs"),
    [
        ([call() | {"arguments": ""}, call() | {"arguments": "{}"}], 1),
        ([call(), call(), GATEWAYS_OUTPUT], 0),
        ([call(), GATEWAYS_OUTPUT, call()], 1),
    ],
    ids=["empty arguments in two forms", "run by the gateway", "the id is used again after that"],
)
def test_the_loop_runs_only_the_calls_that_are_still_open(output, runs):
    ran = []
    client, _ = scripted(output, [message()])
    assert run(client, **TASK, tools=[tool(lambda: ran.append(1), name="f")]).text == "Done."
    assert len(ran) == runs


def test_an_empty_error_in_every_part_of_a_stream_is_no_failure(streamed_text):
    empty = {"error": {"code": "", "message": ""}}
    created = {"type": "response.created", "response": {"output": []} | empty}
    completed = {"type": "response.completed", "response": RESPONSE | empty}
    assert streamed_text(sse([created, completed]).encode()) == "Done."
    chunks = [{"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"} | empty]}, {"choices": []} | empty]
    assert streamed_text(sse(chunks).encode(), api="chat") == "Done."


def test_a_single_item_as_the_input_gets_a_clear_error():
    with pytest.raises(TypeError, match="Put a single item in a list"):
        run(scripted()[0], model="m", input={"role": "user", "content": "Go."})


def test_a_stream_may_leave_out_every_output_index():
    calls = [call(number, arguments=f'{{"cents":{number}}}') for number in (1, 2)]
    events = [{"type": "response.output_item.added", "item": each | {"arguments": ""}} for each in calls]
    for each in calls:
        delta = {"item_id": each["id"], "delta": each["arguments"]}
        events.append({"type": "response.function_call_arguments.delta", **delta})
    events += [{"type": "response.output_item.done", "item": each} for each in calls]
    events.append({"type": "response.completed", "response": RESPONSE | {"output": calls}})
    assert to_input(parse_stream(events)) == calls


@pytest.mark.parametrize("status", [500, "failure"])
def test_a_status_that_means_failure_counts_beside_some_output(status):
    client, _ = scripted(httpx2.Response(200, json=RESPONSE | {"status": status}))
    with pytest.raises(ParseError, match=f"its status is {status}"):
        run(client, **TASK)


def test_a_restart_is_seen_if_the_waiting_program_came_in_the_input():
    new_program = [P | {"id": "cm_2", "call_id": "call_q"}, call(2, caller={"type": "program", "caller_id": "call_q"})]
    with pytest.raises(RestartError):
        run(scripted(new_program)[0], model="m", input=[USER, P, call(caller=CALLER), answer(caller=CALLER)])


def test_a_later_event_does_not_undo_a_cut():
    cut = RESPONSE | {"incomplete_details": {"reason": "max_output_tokens"}}
    events = [{"type": "response.incomplete", "response": cut}, {"type": "response.completed", "response": RESPONSE}]
    with pytest.raises(IncompleteError, match="max_output_tokens"):
        parse_stream(events)


def test_a_call_that_failed_in_its_done_event_does_not_count_as_whole():
    done = {"type": "response.output_item.done", "output_index": 0, "item": call() | {"status": "failed"}}
    with pytest.raises(IncompleteError, match="function_call"):
        parse_stream([done, {"type": "response.completed", "response": RESPONSE | {"output": [call()]}}])
