"""The reader's code cannot open a connection from a lesson."""

import socket
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from ptc_lab import repairing, run, standin, tool
from ptc_lab.teach.guard import NO_NETWORK_MESSAGE, attempt


@pytest.fixture
def server():
    """A stand-in on a port, as a local gateway would be, and the exchanges that reach it."""
    exchanges = []
    with standin.serve(program="text(1)", record=exchanges.append) as url:
        yield url, exchanges


@pytest.mark.parametrize("make_http_client", [lambda: None, repairing])
def test_a_client_without_the_lessons_transport_sends_nothing(server, make_http_client):
    url, exchanges = server
    client = openai.OpenAI(base_url=url, api_key="none", http_client=make_http_client())

    def send():
        return client.responses.create(model="m", input="Go.", tools=[{"type": "programmatic_tool_calling"}])

    assert attempt(send).problem == NO_NETWORK_MESSAGE
    assert exchanges == []
    assert send().status == "completed", "code outside the guard, such as the live button's, may connect"


def test_a_tool_cannot_connect_either():
    @tool
    def get_stock(sku: str) -> str:
        return str(socket.create_connection(("127.0.0.1", 9)))

    client = standin.client(standin.lowest(1))
    assert attempt(lambda: run(client, model="m", input="Go.", tools=[get_stock])).problem == NO_NETWORK_MESSAGE


def test_a_thread_that_the_reader_starts_cannot_connect():
    def connect_in_a_thread():
        with ThreadPoolExecutor() as pool:
            return pool.submit(socket.create_connection, ("127.0.0.1", 9)).result()

    assert attempt(connect_in_a_thread).problem == NO_NETWORK_MESSAGE
