"""The repair's memory: whose it is, what it holds, old files, and a store that fails."""

import asyncio
import json
import shutil
import sqlite3
import threading
from contextlib import closing, nullcontext
from unittest.mock import Mock

import httpx2
import openai
import pytest
from support import CALLER, PO, USER, P, answer, call, kinds, message, sse
from support.paths import DATA
from support.repair import PTC, WAITING, Upstream, ask, token

from ptc_lab import async_repairing, repairing, standin
from ptc_lab.store import StoreError, base
from ptc_lab.store.sqlite import SqliteStore

LOSSY = [USER, call(), answer()]
RESTORED = [USER, *WAITING, answer(caller=CALLER)]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ({"key": token("me", 1)}, {"key": token("me", 2)}, True),
        ({"key": token("me", 1)}, {"key": token("you", 1)}, False),
        ({"key": token("me", 1)}, {"key": token("me", 1, issuer="other")}, False),
        ({"key": token(None, 1)}, {"key": token(None, 2)}, False),
        ({"key": "one"}, {"key": "two"}, False),
        ({"key": "one", "owner": "team"}, {"key": "two", "owner": "team"}, True),
        ({"owner": "team"}, {"owner": "other"}, False),
        ({}, {"owner": "team"}, False),
    ],
)
def test_memory_belongs_to_its_owner(state, first, second, same):
    upstream = Upstream(replies=[WAITING, [message()]])
    ask(upstream.client(state=state, **first), [USER])
    ask(upstream.client(state=state, **second), LOSSY)
    assert upstream.last["input"] == (RESTORED if same else LOSSY)


def test_a_token_does_not_stand_in_for_the_key_beside_it():
    upstream = Upstream(replies=[WAITING, [message()]])
    client = upstream.client(key=token("me", 1))
    ask(client.with_options(default_headers={"api-key": "mine"}), [USER])
    ask(client.with_options(default_headers={"api-key": "yours"}), LOSSY)
    assert upstream.last["input"] == LOSSY


def test_the_file_is_private_and_holds_no_key_and_no_other_traffic(tmp_path):
    mcp = {"type": "mcp", "server_label": "s", "authorization": "SECRET"}
    loaded = {"type": "tool_search_output", "id": "tso_1", "execution": "server", "tools": [mcp]}
    direct = [message("SECRET"), call(2, name="get_stock", arguments='"SECRET"')]
    (tmp_path / "state.db").touch(0o644)
    upstream = Upstream(replies=[direct, [loaded, *WAITING], [message()]])
    client = upstream.client(key="SECRET", state=tmp_path / "state.db")
    ask(client, [{"role": "user", "content": "SECRET"}])
    ask(client, [USER], [mcp])
    ask(client, [USER, loaded, call(), answer()], [mcp])
    assert upstream.last["input"] == [USER, loaded, *RESTORED[1:]]
    for path in tmp_path.iterdir():
        assert path.stat().st_mode & 0o077 == 0 and b"SECRET" not in path.read_bytes()


@pytest.mark.parametrize("owner", [None, "team"])
def test_a_waiting_program_of_version_1_goes_on(tmp_path, monkeypatch, owner):
    monkeypatch.setattr(base, "LIFETIME_SECONDS", 10**10)
    state = shutil.copy(DATA / "repair-state-1.db", tmp_path)
    upstream = Upstream(replies=[[call(2, caller=CALLER)], [PO, message()]])
    ask(upstream.client(state=state, owner=owner), LOSSY)
    assert upstream.last["input"] == RESTORED
    ask(upstream.client(state=state, owner=owner), [*LOSSY, call(2), answer(2)])
    assert upstream.last["input"] == [*RESTORED, call(2, caller=CALLER), answer(2, caller=CALLER)]


def test_a_streamed_run_of_version_1_is_restored_as_that_release_restored_it(tmp_path, monkeypatch):
    """The file holds a finished turn, and a program at its second pause. Its key was a token."""
    monkeypatch.setattr(base, "LIFETIME_SECONDS", 10**10)
    state = shutil.copy(DATA / "repair-state-1-streamed.db", tmp_path)
    saved = json.loads((DATA / "repair-state-1-streamed.json").read_text(encoding="utf-8"))
    upstream = Upstream()
    output = ask(upstream.client(key=token("me", 1), state=state), saved["lossy"])
    assert upstream.last["input"] == saved["restored"] and kinds(output) == ["program_output", "message"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_store_that_is_down_is_a_503_and_the_program_goes_on_afterwards(redis_server, stream):
    upstream = Upstream()
    client = upstream.client(["place_order"], state=redis_server.url)
    *_, waiting = ask(client, [USER], stream=stream)
    history = [USER, waiting, {"type": "function_call_output", "call_id": waiting["call_id"], "output": "{}"}]
    redis_server.stop()
    with pytest.raises(openai.InternalServerError, match="its state is unavailable"):
        ask(client, history, stream=stream)
    assert len(upstream.bodies) == 1
    redis_server.start()
    assert kinds(ask(client, history, stream=stream)) == ["function_call"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_whose_program_cannot_be_stored_is_an_error_but_a_final_answer_is_not(monkeypatch, stream):
    def reply(output):
        events = [{"type": "response.completed", "response": {"output": output}}]
        return httpx2.Response(200, text=sse(events)) if stream else output

    def refuse(self, entry):
        raise StoreError("the disk is full")

    monkeypatch.setattr(SqliteStore, "add", refuse)
    client = Upstream(replies=[reply(WAITING), reply([P, PO, message()])]).client()
    with pytest.raises(Exception, match="the disk is full"):
        ask(client, [USER], stream=stream)
    assert kinds(ask(client, [USER], stream=stream))[-1] == "message"


@pytest.mark.parametrize("store", [False, True])
def test_a_joined_stream_whose_id_could_be_continued_is_an_error_if_it_cannot_be_stored(monkeypatch, store):
    def reply(response_id, output):
        response = {"id": response_id, "status": "completed", "output": output}
        return httpx2.Response(200, text=sse([{"type": "response.completed", "response": response}]))

    monkeypatch.setattr(SqliteStore, "add", Mock(side_effect=StoreError("the disk is full")))
    client = Upstream(replies=[reply("resp_1", [P, PO]), reply("resp_2", [message()])]).client()
    with pytest.raises(Exception, match="the disk is full") if store else nullcontext():
        assert kinds(ask(client, [USER], stream=True, store=store))[-1] == "message"


@pytest.mark.slow
@pytest.mark.parametrize("stream", [False, True])
def test_a_locked_file_blocks_neither_the_event_loop_nor_other_requests(tmp_path, stream):
    upstream = Upstream(standin.lowest())
    client = upstream.client(sync=False, state=tmp_path / "state.db")

    async def send(tools):
        body = {"model": "m", "input": "Go.", "tools": tools, "stream": stream, "store": False}
        return await client.post("/responses", body=body, cast_to=httpx2.Response)

    async def main(lock):
        lock.execute("BEGIN IMMEDIATE")
        blocked = [asyncio.create_task(send(PTC)) for _ in range(50)]
        while len(upstream.bodies) < 50:
            await asyncio.sleep(0.01)
        await send([{"type": "function", "name": "get_stock"}])
        assert not any(task.done() for task in blocked)
        lock.execute("COMMIT")
        return await asyncio.gather(*blocked)

    with closing(sqlite3.connect(tmp_path / "state.db", isolation_level=None)) as lock:
        assert all("ptc_lab_repair" not in reply.text for reply in asyncio.run(main(lock)))


def test_a_client_can_be_closed_after_each_request_and_in_each_event_loop():
    async def in_a_new_loop(url, http):
        async with openai.AsyncOpenAI(base_url=url, api_key="k", http_client=http) as client, http:
            return await client.responses.create(model="m", input="Go.", tools=PTC)

    with standin.serve() as url:
        http, async_http = repairing(), async_repairing()
        for _ in range(3):
            with openai.OpenAI(base_url=url, api_key="k", max_retries=0, http_client=http) as client, http:
                assert kinds(ask(client, [USER]))[1] == "program"
            assert asyncio.run(in_a_new_loop(url, async_http)).output[1].type == "program"


def test_closing_waits_for_the_response_that_another_thread_is_reading():
    closed = threading.Event()

    class Transport(httpx2.BaseTransport):
        def handle_request(self, request):
            return httpx2.Response(200, content=iter([b"one", b"two"]))

        def close(self):
            closed.set()

    http = repairing(transport=Transport())
    with http.stream("GET", "http://127.0.0.1/v1/files") as reply:
        http.close()
        assert not closed.is_set() and reply.read() == b"onetwo"
    assert closed.is_set()
