"""WebSocket mode, both on a real socket and inside this process."""

import asyncio
import json
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import agents
import openai
import pytest
from openai.types.responses import ResponseCompletedEvent
from pydantic_core import to_json
from support.processes import PTC_LAB
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from ptc_lab import PTCError, standin, to_tools
from ptc_lab.http.server import serve_in_background
from ptc_lab.standin import limits
from ptc_lab.standin.api import StandIn
from ptc_lab.standin.errors import stand_in_refusal
from ptc_lab.standin.runtime import SHARED_RUNTIME
from ptc_lab.standin.server import application

TOOLS = to_tools(standin.Warehouse().tools())
QUESTION = [{"role": "user", "content": "Order 40 bolts."}]
ANSWER = "[scripted] Placed order-1. We will have 52 bolts."
LAST_EVENTS = ("response.completed", "error")


@pytest.fixture(params=["real socket", "in process"])
def start(request):
    """Return a function that starts a stand-in and returns a client of it."""
    with ExitStack() as stack:

        def start(scenario="order", **options):
            if request.param == "in process":
                return standin.client(scenario, **options)
            url = stack.enter_context(standin.serve(scenario, **options))
            return stack.enter_context(openai.OpenAI(base_url=url, api_key="none"))

        yield start


def create_message(**fields):
    return {"type": "response.create", "model": "m", "tools": TOOLS, "input": QUESTION, "store": False, **fields}


def read_events(connection):
    events = [json.loads(connection.recv_bytes())]
    while events[-1]["type"] not in LAST_EVENTS:
        events.append(json.loads(connection.recv_bytes()))
    return events


def create(connection, **fields):
    """Send a request, and return its response or its error event."""
    connection.send_raw(json.dumps(create_message(**fields)))
    last_event = read_events(connection)[-1]
    return last_event.get("response", last_event)


def outputs_for(response):
    warehouse = standin.Warehouse()
    outputs = []
    for call in response["output"]:
        if call["type"] == "function_call":
            result = getattr(warehouse, call["name"])(**json.loads(call["arguments"]))
            output = {"type": "function_call_output", "call_id": call["call_id"], "output": to_json(result).decode()}
            outputs.append({**output, "caller": call["caller"]})
    return outputs


def resume(connection, response, **fields):
    return create(connection, previous_response_id=response["id"], input=outputs_for(response), **fields)


def item_types(response):
    return [item["type"] for item in response["output"]]


def test_a_program_finishes_on_new_items_only_and_each_request_is_one_exchange(start):
    transcript = []
    with start(record=transcript.append).responses.connect() as connection:
        connection.response.create(model="m", tools=TOOLS, input=QUESTION, store=False)
        event = next(event for event in connection if event.type in LAST_EVENTS)
        assert isinstance(event, ResponseCompletedEvent)
        last = resume(connection, resume(connection, event.response.to_dict()))

    assert last["output"][-1]["content"][0]["text"] == ANSWER
    assert [exchange["request"]["type"] for exchange in transcript] == ["response.create"] * 3
    assert [len(exchange["request"]["input"]) for exchange in transcript] == [1, 1, 1]
    assert [exchange["events"][0]["sequence_number"] for exchange in transcript] == [0, 0, 0]
    assert transcript[-1]["response"] == last


@pytest.mark.parametrize("in_process", [False, True])
def test_the_async_client_finishes_a_program(in_process):
    async def main(client):
        fields = {"input": QUESTION}
        async with client, client.responses.connect() as connection:
            await connection.response.create(model="m", tools=TOOLS, store=False, **fields)
            async for event in connection:
                if event.type == "response.completed":
                    if event.response.output_text:
                        return event.response.output_text
                    fields = {"input": outputs_for(event.response.to_dict()), "previous_response_id": event.response.id}
                    await connection.response.create(model="m", tools=TOOLS, store=False, **fields)
        return None

    if in_process:
        assert asyncio.run(main(standin.async_client("order"))) == ANSWER
    else:
        with standin.serve("order") as url:
            assert asyncio.run(main(openai.AsyncOpenAI(base_url=url, api_key="k"))) == ANSWER


@pytest.mark.parametrize(
    ("chained", "store", "drop"),
    [(False, False, False), (True, False, False), (False, False, True), (True, True, True)],
)
def test_openai_agents_finishes_a_program(chained, store, drop):
    warehouse = standin.Warehouse()
    transcript = []

    async def main(url):
        methods = (warehouse.place_order, warehouse.get_stock)
        tools = [agents.function_tool(method, allowed_callers=["programmatic"]) for method in methods]
        async with openai.AsyncOpenAI(base_url=url, api_key="k") as client:
            provider = agents.OpenAIProvider(openai_client=client, use_responses_websocket=True)
            agent = agents.Agent(
                name="a",
                model=provider.get_model("m"),
                tools=[*tools, agents.ProgrammaticToolCallingTool()],
                model_settings=agents.ModelSettings(store=store),
            )
            try:
                return await agents.Runner.run(agent, "Go.", auto_previous_response_id=chained)
            finally:
                await provider.aclose()

    agents.set_tracing_disabled(True)
    with standin.serve("order", record=transcript.append, drop_socket=drop) as url:
        assert asyncio.run(main(url)).final_output == ANSWER
    assert len(warehouse.orders) == 1
    assert [exchange["request"]["type"] for exchange in transcript] == ["response.create"] * 3
    assert bool(transcript[-1]["request"].get("previous_response_id")) == chained


def test_after_a_drop_only_the_whole_history_resumes_an_unstored_program(start):
    client = start(drop_socket=[1])
    with client.responses.connect() as connection:
        first = create(connection)
        with pytest.raises(ConnectionClosed, match="dropped on purpose"):
            connection.recv()

    history = QUESTION + first["output"] + outputs_for(first)
    with client.responses.connect() as connection:
        assert resume(connection, first)["error"]["code"] == "previous_response_not_found"
        assert item_types(create(connection, input=history)) == ["function_call"]
        without_program = [item for item in history if item.get("type") != "program"]
        assert "program" in item_types(create(connection, input=without_program))


def test_a_stored_response_outlives_its_socket_but_an_unstored_request_does_not_look_for_it(start):
    client = start()
    with client.responses.connect() as connection:
        first = create(connection, store=True)
    with client.responses.connect() as connection:
        assert resume(connection, first, store=False)["error"]["code"] == "previous_response_not_found"
        second = resume(connection, first, store=True)
    over_http = client.responses.create(
        model="m", tools=TOOLS, previous_response_id=second["id"], input=outputs_for(second)
    )
    assert over_http.output_text == ANSWER


def test_http_cannot_continue_what_only_a_socket_remembers(start):
    client = start()
    with client.responses.connect() as connection, pytest.raises(openai.BadRequestError, match="not found"):
        client.responses.create(model="m", input="Go.", previous_response_id=create(connection)["id"])


def test_a_lane_remembers_only_its_latest_response_and_an_error_evicts_it(start):
    with start().responses.connect() as connection:
        first = create(connection)
        second = resume(connection, first)
        assert resume(connection, first)["error"]["code"] == "previous_response_not_found"

        # A fork that fails leaves the parent, and so does a fork that works.
        assert create(connection, previous_response_id=second["id"], input=[], stream_id="fork")["status"] == 400
        assert item_types(resume(connection, second, stream_id="fork")) == ["program_output", "message"]

        assert "No tool output" in create(connection, previous_response_id=second["id"], input=[])["error"]["message"]
        assert resume(connection, second)["error"]["code"] == "previous_response_not_found"


def test_events_name_their_lane_and_a_socket_has_a_limited_number_of_lanes(start):
    with start().responses.connect() as connection:
        connection.send_raw(json.dumps(create_message()))
        assert not any("stream_id" in event for event in read_events(connection))
        connection.send_raw(json.dumps(create_message(stream_id="0")))
        assert {event["stream_id"] for event in read_events(connection)} == {"0"}

        for number in range(32):
            assert create(connection, stream_id=str(number), generate=False)["status"] == "completed"
        refused = create(connection, stream_id="one.more")
        assert (refused["stream_id"], refused["error"]["code"]) == ("one.more", "websocket_stream_limit_reached")
        assert create(connection, stream_id="31")["status"] == "completed"


def test_a_warm_up_has_no_output_and_can_be_continued(start):
    transcript = []
    with start(record=transcript.append).responses.connect() as connection:
        empty = create(connection, generate=False, input=[])
        asked = create(connection, generate=False, previous_response_id=empty["id"])
        first = create(connection, previous_response_id=asked["id"], input=[])
    assert (empty["output"], asked["output"]) == ([], [])
    assert item_types(first) == ["reasoning", "program", "function_call"]
    assert [exchange["request"].get("generate") for exchange in transcript] == [False, False, None]


def test_a_bad_message_gets_an_error_and_the_socket_stays_open(start):
    bad_requests = [
        *[({"stream_id": lane}, "must be a non-empty string") for lane in ("", "a b", "a\n", "a" * 257, 7, [])],
        ({"generate": "no"}, "true or false"),
        ({"background": True}, "not imitated"),
        ({"multi_agent": {"enabled": True}}, "Use HTTP"),
        ({"previous_response_id": []}, "previous_response_id"),
        ({"input": []}, "needs an `input`"),
    ]
    other_messages = [
        ("{", "not JSON"),
        ("", "not JSON"),
        ("[]", "JSON object"),
        (b"{}", "text frame"),
        ('{"type": []}', "response.create"),
        ('{"type": "response.inject"}', "not imitated"),
    ]
    transcript = []
    with start(record=transcript.append).responses.connect() as connection:
        for fields, expected in bad_requests:
            event = create(connection, **fields)
            assert expected in event["error"]["message"]
            assert (transcript[-1]["status"], transcript[-1]["response"]) == (400, {"error": event["error"]})
        for data, expected in other_messages:
            connection.send_raw(data)
            assert expected in connection.recv().error.message
        assert len(transcript) == len(bad_requests)

        connection.response.steer(input="Stop.", previous_response_id=create(connection)["id"])
        assert connection.recv().error.code == "steering_not_supported"


def test_an_old_socket_and_a_large_message_are_closed(start, monkeypatch):
    client = start()
    monkeypatch.setattr(limits, "SOCKET_MESSAGE_BYTES", 10_000)
    with client.responses.connect() as connection, pytest.raises(ConnectionClosed, match="1009"):
        create(connection, input="x" * 10_000)

    monkeypatch.setattr(limits, "SOCKET_SECONDS", 0)
    with client.responses.connect() as connection:
        error = create(connection)["error"]
        assert (error["code"], "param" in error) == ("websocket_connection_limit_reached", False)
        with pytest.raises(ConnectionClosed):
            connection.recv()


def test_the_key_is_neither_recorded_nor_logged(start, caplog):
    key = "a-long-private-value-0123456789"
    transcript = []
    with start(record=transcript.append).with_options(api_key=key).responses.connect() as connection:
        create(connection, input=f"My key is {key}.")
        create(connection, previous_response_id=key)
    assert len(transcript) == 2
    assert "400" in caplog.text
    assert key not in json.dumps(transcript) + caplog.text


def read_recording(shared, name):
    path = shared / "recordings/opencode/websocket" / f"{name}.abridged.jsonl"
    return [json.loads(line)["frame"] for line in path.read_text().splitlines()]


def test_the_recorded_tool_call_continues_as_it_did_on_the_real_api(start, shared):
    first_request, first_event, second_request, second_event = read_recording(shared, "continues-a-tool-call")
    client = start(standin.script({"call": "get_weather", "arguments": {"city": "Paris"}}))
    with client.responses.connect() as connection:
        connection.send(first_request)
        first = read_events(connection)[-1]
        second_request["previous_response_id"] = first["response"]["id"]
        second_request["input"][0]["call_id"] = first["response"]["output"][-1]["call_id"]
        connection.send(second_request)
        second = read_events(connection)[-1]

    for ours, real in ((first, first_event), (second, second_event)):
        assert ours.keys() == real.keys()
        assert ours["response"].keys() >= real["response"].keys()
        assert item_types(ours["response"]) == item_types(real["response"])
        assert ours["response"]["store"] is real["response"]["store"]
    assert second["response"]["previous_response_id"] == first["response"]["id"]


def test_an_id_from_another_socket_gets_exactly_the_recorded_error(start, shared):
    *_, request, error_event = read_recording(shared, "previous-response-not-found")
    with start().responses.connect() as connection:
        connection.send(request)
        assert read_events(connection) == [error_event]


@pytest.mark.parametrize(
    ("address", "headers", "status"),
    [
        ("127.0.0.1/v1/responses", {"Origin": "http://localhost:3000"}, 403),
        ("127.0.0.2/v1/responses", {}, 403),  # only the Host header has this address
        ("127.0.0.1/v1/chat/completions", {}, 404),
    ],
)
def test_a_web_page_or_a_wrong_path_is_refused_at_the_handshake(address, headers, status):
    with standin.serve() as url:
        port = openai.OpenAI(base_url=url, api_key="k").base_url.port
        with socket.create_connection(("127.0.0.1", port)) as tcp, pytest.raises(InvalidStatus) as caught:
            connect(f"ws://{address}", sock=tcp, additional_headers=headers, proxy=None)
    assert caught.value.response.status_code == status
    assert json.loads(caught.value.response.body)["error"]["message"].startswith("PTC Lab stand-in")


def test_a_lane_runs_in_order_while_another_lane_overtakes_it():
    release = threading.Event()

    class Holding(StandIn):
        def handle_message(self, connection, message):
            if message.fields["input"] == "hold":
                release.wait(30)
                return connection.error_reply(message, stand_in_refusal("held"))
            return super().handle_message(connection, message)

    app = application(Holding(standin.SCENARIOS["order"], SHARED_RUNTIME))
    with (
        serve_in_background(app, websockets=True) as url,
        openai.OpenAI(base_url=url, api_key="k").responses.connect() as connection,
    ):
        for lane, text in (("slow", "hold"), ("slow", "Go."), ("fast", "Go.")):
            connection.send(create_message(stream_id=lane, input=text))
        last_events = [read_events(connection)[-1]]
        release.set()
        last_events += [read_events(connection)[-1], read_events(connection)[-1]]
    assert [(event["stream_id"], event["type"]) for event in last_events] == [
        ("fast", "response.completed"),
        ("slow", "error"),
        ("slow", "response.completed"),
    ]


def test_serve_drop_socket_closes_at_every_pause_but_not_at_the_end():
    command = [*PTC_LAB, "serve", "--port", "0", "--scenario", "order", "--drop-socket"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            client = openai.OpenAI(base_url=server.stdout.readline().split()[4], api_key="k")
            history = list(QUESTION)
            for _ in range(2):
                with client.responses.connect() as connection:
                    response = create(connection, input=history)
                    history += response["output"] + outputs_for(response)
                    with pytest.raises(ConnectionClosed, match="1011"):
                        connection.recv()
            with client.responses.connect() as connection:
                assert item_types(create(connection, input=history)) == ["program_output", "message"]
                assert create(connection, generate=False)["status"] == "completed"
        finally:
            server.terminate()


def test_the_connection_in_this_process_needs_no_websockets_package():
    code = """
import sys
sys.modules["websockets"] = None
from ptc_lab import standin, to_tools
from ptc_lab.standin.in_process_socket import ConnectionClosed
with standin.client("order", drop_socket=True).responses.connect() as connection:
    connection.response.create(model="m", input="Go.", tools=to_tools(standin.Warehouse().tools()))
    try:
        for event in connection:
            pass
    except ConnectionClosed:
        print(type(event).__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "ResponseWsCompleted\n"


def test_misuse_in_this_process_gets_a_clear_error():
    with standin.client().responses.connect() as connection, pytest.raises(PTCError, match="wait here forever"):
        connection.recv()
    with openai.DefaultHttpx2Client() as other, pytest.raises(PTCError, match="`http_client` was replaced"):
        standin.client().with_options(http_client=other).responses.connect().enter()
    with pytest.raises(ValueError, match="list of pause numbers"):
        standin.client(drop_socket=2)
