"""What the loop makes of replies that gateways send in an odd form."""

import asyncio
import codecs
import json

import httpx2
import openai
import pytest
from support import Arriving, completion, message, scripted, sse

from ptc_lab import ParseError, StreamError, arun, run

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
