"""Some servers report a failure in a stream where the standard has no place for one. It is never taken as an answer."""

import asyncio
import json
import ssl
from contextlib import nullcontext

import httpx2
import openai
import pytest
from support import completion, scripted

from ptc_lab import IncompleteError, StreamError, arun, check, recording, run, tool

TASK = {"model": "m", "input": "Go.", "api": "chat", "stream": True}
ERROR = {"code": 500, "message": "Out of capacity."}
DONE = "data: [DONE]\n\n"


def chunk(delta, finish_reason=None, **fields):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({'id': 'c', 'object': 'chat.completion.chunk', 'choices': [choice], **fields})}\n\n"


def data(body):
    return f"data: {json.dumps(body)}\n\n"


def stream(ending):
    text = chunk({"role": "assistant", "content": "The refund is 4"}) + ending
    return httpx2.Response(200, headers={"content-type": "text/event-stream"}, text=text)


FAILURES = {
    "an error line": f"error: {json.dumps(ERROR)}\n\n{DONE}",
    "bare JSON": f"{json.dumps({'error': ERROR})}\n\n{DONE}",
    "bare JSON on several lines, last": chunk({}, "stop") + json.dumps({"error": ERROR}, indent=2),
    "Groq's field": chunk({}, "stop", x_groq={"error": ERROR["message"]}) + DONE,
    "an error with no wrapper": data(ERROR | {"type": "server_error"}) + DONE,
    "an error beside empty choices": data(ERROR | {"choices": []}) + DONE,
    "a list of errors": data({"errors": [ERROR]}) + DONE,
    "error_msg": data({"error_code": 336100, "error_msg": ERROR["message"]}) + DONE,
    "an object in detail": data({"detail": ERROR}) + DONE,
    "Bedrock's exception": data({"modelStreamErrorException": ERROR}) + DONE,
    "no blank line": chunk({}, "stop") + f"data: {json.dumps({'error': ERROR})}\n",
}


@pytest.mark.parametrize("ending", FAILURES.values(), ids=FAILURES)
@pytest.mark.parametrize("sync", [True, False])
def test_the_loop_raises_the_failure(ending, sync):
    client, _ = scripted(stream(ending), sync=sync)
    with pytest.raises(StreamError, match="Out of capacity"):
        run(client, **TASK) if sync else asyncio.run(arun(client, **TASK))


@pytest.mark.parametrize("ending", FAILURES.values(), ids=FAILURES)
def test_the_checker_finds_the_failure_in_a_recording(ending, tmp_path):
    client = recording(tmp_path / "run.jsonl", transport=httpx2.MockTransport(lambda _: stream(ending)))
    request = {"model": "m", "messages": [{"role": "user", "content": "Go."}], "stream": True}
    client.post("http://127.0.0.1/v1/chat/completions", json=request)
    assert check(tmp_path / "run.jsonl").outcome == "refused"


@pytest.mark.parametrize(
    "ending",
    [
        "data: [DONE]",
        chunk({}, "stop") + data({"choices": [], "usage": {}, "message": "success"}) + DONE,
        chunk({}, "stop") + data({"error_code": 0, "error_msg": "success"}) + DONE,
        chunk({}, "stop") + data({"choices": [], "errors": []}) + DONE,
        chunk({}, "stop").rstrip(),
        chunk({}, "stop") + 'data: {"usage": {"prompt_',
        chunk({}, "stop", x_groq={"id": "req_1", "error": None}) + DONE,
        ': {"error": "only a comment"}\n\n' + DONE,
    ],
)
def test_an_untidy_ending_that_reports_no_failure_gives_the_answer(ending):
    assert run(scripted(stream(ending))[0], **TASK).text == "The refund is 4"


@pytest.mark.parametrize("chunk_size", [1, 5, 1000])
@pytest.mark.parametrize(
    "rest", [json.dumps(completion()), chunk({"content": "Done."}, "stop")], ids=["JSON", "stream"]
)
def test_comments_may_come_before_a_stream_or_before_plain_json(chunk_size, rest):
    body = f": keep-alive\n\n: keep-alive\r\n\r\n{rest}".encode()
    chunks = [body[start : start + chunk_size] for start in range(0, len(body), chunk_size)]
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, content=iter(chunks)))
    client = openai.OpenAI(api_key="k", base_url="http://127.0.0.1/v1", http_client=httpx2.Client(transport=transport))
    assert run(client, **TASK).text == "Done."


def test_comments_may_come_before_a_reply_that_was_never_meant_to_be_a_stream():
    reply = httpx2.Response(200, text=f": keep-alive\n\n{json.dumps(completion())}")
    assert run(scripted(reply)[0], **TASK | {"stream": False}).text == "Done."


def test_a_broken_stream_is_recognized_by_every_error_that_openai_retries():
    def broken(_):
        def chunks():
            yield chunk({"content": "The"}).encode()
            raise ssl.SSLError("bad record")  # like the errors of the older `httpx`, this is no `httpx2.RequestError`

        return httpx2.Response(200, content=chunks())

    http_client = httpx2.Client(transport=httpx2.MockTransport(broken))
    with pytest.raises(StreamError, match="bad record"):
        run(openai.OpenAI(api_key="k", base_url="http://127.0.0.1/v1", http_client=http_client), **TASK)


@pytest.mark.parametrize("reason", ["content-filter", "time_limit", "token_limit", "repetition"])
def test_a_finish_reason_that_means_an_early_stop_is_no_answer(reason):
    with pytest.raises(IncompleteError, match=reason):
        run(scripted(stream(chunk({}, reason) + DONE))[0], **TASK)


def test_the_text_null_is_no_finish_reason():
    with pytest.raises(StreamError, match="cut off"):
        run(scripted(stream(chunk({}, "null")))[0], **TASK)


def payment(call_id, cents, completion_id):
    function = {"name": "pay", "arguments": json.dumps({"cents": cents})}
    return chunk({"tool_calls": [{"index": 0, "id": call_id, "function": function}]}, id=completion_id)


@pytest.mark.parametrize(("second_amount", "expected"), [(5, []), (6, [5, 6])])
def test_a_completion_that_starts_again_runs_nothing_but_a_new_id_for_each_chunk_is_fine(second_amount, expected):
    paid = []

    @tool
    def pay(cents: int) -> None:
        paid.append(cents)

    calls = payment("a", 5, "first") + payment("b", second_amount, "second") + chunk({}, "tool_calls") + DONE
    client, _ = scripted(stream(calls), stream(chunk({}, "stop")))
    with nullcontext() if expected else pytest.raises(StreamError, match="second completion"):
        run(client, **TASK, tools=[pay])
    assert sorted(paid) == expected


def test_two_calls_with_one_index_and_one_id_are_told_apart_by_their_arguments():
    paid = []

    @tool
    def pay(cents: int) -> None:
        paid.append(cents)

    calls = payment("a", 5, "c") + payment("a", 6, "c") + payment("a", 6, "c") + chunk({}, "tool_calls") + DONE
    run(scripted(stream(calls), stream(chunk({}, "stop")))[0], **TASK, tools=[pay])
    assert sorted(paid) == [5, 6]


@pytest.mark.parametrize("name", [{"name": "pay"}, {}])
def test_empty_arguments_before_the_real_ones_are_dropped(name):
    paid = []

    @tool
    def pay(cents: int) -> None:
        paid.append(cents)

    first = chunk({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "pay", "arguments": "{}"}}]})
    second = chunk({"tool_calls": [{"index": 0, "function": name | {"arguments": '{"cents": 5}'}}]}, "tool_calls")
    run(scripted(stream(first + second + DONE), stream(chunk({}, "stop")))[0], **TASK, tools=[pay])
    assert paid == [5]
