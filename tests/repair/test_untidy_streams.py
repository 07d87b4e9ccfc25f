"""What the agent gets of a stream that is cut, that lacks parts, or whose response cannot be stored."""

import httpx2
import openai
import pytest
from support import PO, USER, P, answer, call, message, sse
from support.repair import REFUSED, TOOLS, WAITING, Upstream, ask, reply, store_down

MCP_CALL = {"type": "mcp_call", "id": "mcp_1", "name": "charge", "server_label": "s", "arguments": "{}"}
HOSTED_SHELL_CALL = {"type": "shell_call", "call_id": "call_sh", "environment": {"type": "container_reference"}}


def done_events(items):
    return [{"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(items)]


def receive(events):
    """Return the items that an agent gets of a stream with these events, and its error's message or None."""
    client = Upstream(replies=[httpx2.Response(200, text=sse(events))]).client(["f"])
    items = []
    try:
        for event in client.responses.create(model="m", input=[USER], tools=TOOLS, stream=True):
            if event.type == "response.output_item.done":
                items.append(event.item.type)
    except openai.APIError as error:
        return items, error.message
    return items, None


def test_a_direct_call_arrives_although_the_stream_has_no_final_event():
    assert receive(done_events([call()])) == (["function_call"], None)


@pytest.mark.parametrize("server_calls", [[], [MCP_CALL], [HOSTED_SHELL_CALL]])
def test_a_cut_stream_says_not_to_retry_if_the_endpoint_has_run_a_tool(server_calls):
    items, error = receive(done_events([P, *server_calls, WAITING[-1]]))
    assert "function_call" not in items and "its calls were withheld" in error
    assert ("Do not send the request again" in error) == bool(server_calls)


@pytest.mark.parametrize("output", [[call()], WAITING])
def test_a_call_is_held_back_although_its_event_has_no_output_index(output):
    events = [{"type": "response.output_item.done", "item": item} for item in output]
    with store_down("add"):
        items, error = receive([*events, {"type": "response.completed", "response": {"output": output}}])
    assert not {"function_call", "program"} & set(items) and "safe to send this request again" in error


@pytest.mark.parametrize("fields", [{"type": "error"}, {}])
def test_the_endpoints_error_is_not_held_back_with_the_calls_before_it(fields):
    failure = fields | {"error": {"message": "Overloaded."}}
    assert receive([*done_events(WAITING), failure]) == (["reasoning"], "Overloaded.")


def test_an_mcp_call_that_has_only_started_also_makes_a_retry_unsafe():
    started = {"type": "response.output_item.added", "output_index": 1, "item": MCP_CALL}
    _, error = receive([*done_events([call()]), started, {"type": "error", "error": {"message": "Overloaded."}}])
    assert "Do not send the request again" in error


def test_the_refusal_of_a_restart_names_the_mcp_call_in_it():
    restart = reply(2, [MCP_CALL, P | {"id": "cm_2", "call_id": "call_again"}])
    client = Upstream(replies=[WAITING, restart]).client(["f"])
    ask(client, [USER], TOOLS)
    with pytest.raises(openai.APIError, match=r"started over.*check that charge is safe to run twice"):
        list(client.responses.create(model="m", input=[USER, call(), answer()], tools=TOOLS, stream=True))


def test_a_follow_up_that_the_endpoint_rejects_is_not_called_a_server_error():
    client = Upstream(replies=[reply(1, [P, PO]), REFUSED]).client(["f"])
    with pytest.raises(openai.APIError, match="decrypted") as caught:
        list(client.responses.create(model="m", input=[USER], tools=TOOLS, stream=True))
    assert caught.value.type == "invalid_request_error"


@pytest.mark.parametrize(
    "events",
    [
        [{"type": "response.output_item.done", "item": MCP_CALL}, {"type": "response.failed", "response": {}}],
        [{"type": "response.failed", "response": {"output": [MCP_CALL]}}],
    ],
)
def test_a_failed_stream_is_not_sent_again_if_it_shows_an_item_in_any_way(events):
    upstream = Upstream(replies=[WAITING, [PO, message()], httpx2.Response(200, text=sse(events))])
    client = upstream.client(["f"])
    history = [USER, call(), answer(), message(), USER]
    for length in (1, 3):
        ask(client, history[:length], TOOLS)
    *_, last = client.responses.create(model="m", input=history, tools=TOOLS, stream=True)
    assert P in upstream.last["input"]
    assert (last.type, len(upstream.bodies)) == ("response.failed", 3)


@pytest.mark.parametrize(("server_calls", "error_type"), [([], "server_error"), ([MCP_CALL], "invalid_request_error")])
def test_the_type_of_an_error_in_a_stream_says_whether_to_retry(server_calls, error_type):
    client = Upstream(replies=[reply(1, [*server_calls, *WAITING])]).client(["f"])
    with store_down("add"), pytest.raises(openai.APIError) as caught:
        list(client.responses.create(model="m", input=[USER], tools=TOOLS, stream=True))
    assert (caught.value.type, caught.value.code) == (error_type, "ptc_lab_repair")


@pytest.mark.parametrize("failure", ["connection", "event"])
def test_a_failure_that_drops_a_held_mcp_call_says_not_to_retry(failure):
    def body():
        yield sse(done_events([call(), MCP_CALL])).encode()
        if failure == "connection":
            raise httpx2.ReadError("cut")
        yield sse([{"type": "error", "error": {"message": "Overloaded."}}]).encode()

    client = Upstream(replies=[httpx2.Response(200, content=body())]).client(["f"])
    with pytest.raises(openai.APIError, match="Do not send the request again: the endpoint has run charge"):
        list(client.responses.create(model="m", input=[USER], tools=TOOLS, stream=True))


def test_a_program_may_follow_a_direct_call_whose_stream_had_no_final_event():
    client = Upstream(replies=[httpx2.Response(200, text=sse(done_events([call(2)]))), WAITING]).client(["f"])
    list(client.responses.create(model="m", input=[USER], tools=TOOLS, stream=True))
    assert ask(client, [USER, call(2), answer(2)], TOOLS)[-1]["call_id"] == WAITING[-1]["call_id"]


def test_a_failed_response_does_not_list_the_calls_that_were_withheld():
    failure = {"type": "response.failed", "response": {"status": "failed", "output": WAITING}}
    client = Upstream(replies=[httpx2.Response(200, text=sse([*done_events(WAITING), failure]))]).client(["f"])
    *_, last = client.responses.create(model="m", input=[USER], tools=TOOLS, stream=True)
    assert [item.type for item in last.response.output] == ["reasoning"]


def test_a_call_to_the_hosted_shell_holds_nothing_back():
    def body():
        yield sse(done_events([HOSTED_SHELL_CALL, message()])).encode()
        assert len(received) == 2
        yield sse([{"type": "response.completed", "response": {"output": []}}]).encode()

    received = []
    client = Upstream(replies=[httpx2.Response(200, content=body())]).client(["f"])
    for event in client.responses.create(model="m", input=[USER], tools=TOOLS, stream=True):
        received.append(event.type)
    assert received[-1] == "response.completed"


def test_a_program_is_hidden_although_every_item_has_the_same_output_index():
    events = [event | {"output_index": 0} for event in done_events(WAITING)]
    events.append({"type": "response.completed", "response": {"output": WAITING}})
    assert receive(events) == (["reasoning", "function_call"], None)


def test_a_stream_whose_follow_up_gets_plain_json_ends_in_an_error():
    client = Upstream(replies=[reply(1, [P, PO]), reply(2, [message()], stream=False)]).client(["f"])
    with pytest.raises(openai.APIError, match="got no stream"):
        list(client.responses.create(model="m", input=[USER], tools=TOOLS, stream=True))


@pytest.mark.parametrize("program", [[], WAITING])
def test_a_stream_that_is_safe_to_resend_has_completed_no_direct_call_but_has_streamed_its_arguments(program):
    direct = call(2)
    events = [
        {"type": "response.output_item.added", "output_index": 0, "item": direct | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": "{}"},
        {"type": "response.function_call_arguments.done", "output_index": 0, "arguments": "{}"},
        {"type": "response.output_item.done", "output_index": 0, "item": direct},
        {"type": "response.completed", "response": {"output": [direct, *program]}},
    ]
    client = Upstream(replies=[httpx2.Response(200, text=sse(events))]).client(["f"])
    received = []
    with store_down("add"), pytest.raises(openai.APIError, match="safe to send this request again"):
        for event in client.responses.create(model="m", input=[USER], tools=TOOLS, stream=True):
            received.append(event.type)
    assert received == [event["type"] for event in events[:2]]
