"""`recording()`: which exchanges it writes and when, and that the HTTP client works as before."""

import asyncio
import gzip
import json
import os
import ssl
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import openai
import pytest
from support import Arriving, message, sse, without_times

from ptc_lab import Transcript, async_recording, check, http, read, recording, run, standin, to_tools

API = "http://127.0.0.1/v1"
ASK = {"model": "m", "input": "Go."}
DONE = {"id": "resp_1", "status": "completed", "output": [message("é data: [DONE]\n")]}
EVENTS = [
    {"type": "response.created", "response": {"id": "resp_1", "output": []}},
    {"type": "response.output_text.delta", "delta": 'data: [DONE] {"type":"response.completed"}'},
    {"type": "response.completed", "response": DONE},
]
CHUNKS = [{"id": "c", "choices": [{"index": 0, "delta": {"content": "Hi."}, "finish_reason": "stop"}]}]


@pytest.fixture(scope="module")
def url():
    with standin.serve("dependent") as address:
        yield address


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def lines(path):
    return without_times(json.loads(line) for line in path.read_bytes().splitlines())


def replying(*responses):
    left = list(responses)
    return httpx2.MockTransport(lambda request: left.pop(0))


def ok(body=DONE):
    return httpx2.Response(200, json=body)


def streaming(pieces, **headers):
    return httpx2.Response(200, headers={"content-type": "text/event-stream"} | headers, stream=Arriving(pieces))


def bytewise(text):
    return [bytes([byte]) for byte in text.encode()]


@pytest.mark.parametrize("options", [{}, {"stream": True}, {"stream": True, "api": "chat"}])
def test_recording_appends_what_the_loop_saw(url, path, options):
    path.write_text('{"request":{"input":"earlier"},"response":null}')
    with openai.OpenAI(base_url=url, api_key="k", http_client=recording(path)) as client:
        result = run(client, model="m", input="Go.", tools=standin.Warehouse().tools(), **options)
        with pytest.raises(openai.BadRequestError):
            client.responses.create(model="m", input="No tools.")
    assert without_times(read(path)[1:-1]) == result.transcript
    assert read(path)[-1]["status"] == 400


@pytest.mark.parametrize("sync", [True, False])
def test_a_client_that_stops_at_the_last_event_and_never_closes_is_recorded_in_order(url, path, sync):
    tools, kept = to_tools(standin.Warehouse().tools()), []
    asks = [{"model": "m", "input": f"Run {number}.", "tools": tools, "stream": True} for number in range(3)]

    async def main():
        client = openai.AsyncOpenAI(base_url=url, api_key="k", http_client=async_recording(path))
        for ask in asks:
            kept.append(stream := await client.responses.create(**ask))
            while (await anext(stream)).type != "response.completed":
                pass
        return lines(path)

    def plain():
        client = openai.OpenAI(base_url=url, api_key="k", http_client=recording(path))
        for ask in asks:
            kept.append(stream := client.responses.create(**ask))
            while next(stream).type != "response.completed":
                pass
        return lines(path)

    written = plain() if sync else asyncio.run(main())
    assert [(line["request"], line["response"]["status"]) for line in written] == [(ask, "completed") for ask in asks]
    assert lines(path) == written


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "events"),
    [
        (sse(EVENTS), EVENTS),
        (": ping\n\n" + sse(EVENTS).replace(', "response"', ',\ndata:"response"'), EVENTS),
        (sse(CHUNKS) + "data: [DONE]\n\n", CHUNKS),
    ],
    ids=["responses", "several data lines", "chat"],
)
def test_a_stream_is_written_once_at_its_last_line_however_it_is_split(path, text, events, newline):
    text = text.replace("\n", newline)
    with recording(path, transport=replying(streaming(bytewise(text)))).stream(
        "POST", f"{API}/responses", json=ASK
    ) as r:
        seen = [(piece, len(lines(path))) for piece in r.iter_bytes()]
    assert b"".join(piece for piece, _ in seen) == text.encode()
    assert [count for _, count in seen].index(1) == len(text.rstrip())
    assert [(line["events"], "damage" in line) for line in lines(path)] == [(events, False)]


def test_a_compressed_stream_is_written_at_its_last_event_too(path):
    packer = zlib.compressobj(wbits=31)
    pieces = [packer.compress(sse([event]).encode()) + packer.flush(zlib.Z_SYNC_FLUSH) for event in EVENTS]
    whole = httpx2.Response(200, headers={"content-encoding": "gzip"}, content=gzip.compress(json.dumps(DONE).encode()))
    transport = replying(streaming([*pieces, packer.flush()], **{"content-encoding": "gzip"}), whole)
    client = openai.OpenAI(base_url=API, api_key="k", http_client=recording(path, transport=transport))
    stream = client.responses.create(**ASK, stream=True)
    assert [next(stream).type for _ in EVENTS] == [event["type"] for event in EVENTS]
    assert client.responses.create(**ASK).to_dict() == DONE
    assert [line["response"] for line in lines(path)] == [DONE, DONE]


def test_a_stream_that_breaks_or_is_left_is_written_as_far_as_it_came(path):
    first = sse(EVENTS[:1]).encode()
    broken, left = streaming([first, httpx2.ReadTimeout("slow")]), streaming([first, first])
    client = recording(path, transport=replying(broken, left))
    with pytest.raises(httpx2.ReadTimeout):
        client.post(f"{API}/responses", json=ASK)
    with client.stream("POST", f"{API}/responses", json=ASK) as response:
        next(pieces := response.iter_bytes())
    pieces.close()
    assert [line["events"] for line in lines(path)] == [EVENTS[:1]] * 2
    assert broken.stream.closed and left.stream.closed


@pytest.mark.parametrize("content", [b"{", b"\xff", b"[]"])
def test_a_request_that_is_no_json_object_is_sent_and_marked(path, content):
    client = recording(path, transport=replying(httpx2.Response(400, json={"error": {"message": "No."}})))
    assert client.post(f"{API}/responses", content=iter([content])).status_code == 400
    assert [(line["request"], "request" in line["damage"]) for line in lines(path)] == [(None, True)]


def test_a_followed_redirect_records_only_the_real_exchange(path):
    moved = httpx2.Response(307, headers={"location": "/v2/responses"})
    assert recording(path, transport=replying(moved, ok())).post(f"{API}/responses", json=ASK).json() == DONE
    assert lines(path) == [{"request": ASK, "response": DONE}]


def test_of_a_background_run_the_start_and_the_finished_poll_are_recorded(path):
    queued, running, done = (
        DONE | {"background": True, "status": each} for each in ("queued", "in_progress", "completed")
    )
    busy, stored = httpx2.Response(429, json={"error": {"message": "Later."}}), ok(DONE | {"background": False})
    client = recording(
        path, base_url=API, transport=replying(ok(queued), ok(running), busy, ok(done), stored, ok(), ok())
    )
    client.post("/responses", json=ASK)
    for route in [*["/responses/resp_1"] * 4, "/responses/resp_1/input_items", "/models"]:
        client.get(route)
    assert lines(path) == [{"request": ASK, "response": queued}, {"request": None, "response": done}]


def test_mounts_hooks_base_url_and_timeout_stay_in_force(path):
    seen = []
    client = recording(
        path,
        base_url=API,
        timeout=7,
        transport=replying(ok(DONE | {"id": "default"})),
        mounts={"all://127.0.0.2": replying(ok(DONE | {"id": "mounted"})), "all://127.0.0.1": None},
        event_hooks={"response": [lambda response: seen.append(response.request.extensions["timeout"]["read"])]},
    )
    client.post("/responses", json=ASK)
    client.post("http://127.0.0.2/responses", json=ASK)
    assert ([line["response"]["id"] for line in lines(path)], seen) == (["default", "mounted"], [7, 7])


@pytest.fixture
def proxy():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(DONE | {"id": self.path}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("from_environment", [True, False])
def test_traffic_goes_through_a_proxy_and_is_recorded(path, proxy, monkeypatch, sync, from_environment):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    if from_environment:
        monkeypatch.setenv("HTTP_PROXY", proxy)
    options, target = {} if from_environment else {"proxy": proxy}, f"{proxy}/v1/responses"

    async def main():
        async with async_recording(path, **options) as client:
            await client.post(target, json=ASK)

    if sync:
        with recording(path, **options) as client:
            client.post(target, json=ASK)
    else:
        asyncio.run(main())
    assert [line["response"]["id"] for line in lines(path)] == [target]  # only a proxy is told the whole URL


def test_verify_reaches_the_connection_pool(path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    assert recording(path, verify=context)._transport.inner.inner._pool._ssl_context is context


def test_a_layer_stacks_on_the_recorder_and_closes_through_it(path):
    class Rewriting(http.Layer):
        def handle_request(self, request):
            return self.inner.handle_request(httpx2.Request("POST", request.url, json=ASK))

    closed, transport = [], replying(ok())
    transport.close = lambda: closed.append(True)
    client = http.client(lambda inner: Rewriting(http.RecordingTransport(inner, path)), transport=transport)
    client.post(f"{API}/responses", json={})
    client.close()
    assert (lines(path), closed) == ([{"request": ASK, "response": DONE}], [True])


def test_threads_that_share_a_client_write_whole_lines(path):
    client = recording(path, transport=httpx2.MockTransport(lambda request: ok()))
    asks = [{"input": letter * 100_000} for letter in "abcdefgh"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda ask: client.post(f"{API}/responses", json=ask), asks))
    assert sorted(line["request"]["input"] for line in lines(path)) == [ask["input"] for ask in asks]


def test_a_chdir_does_not_split_the_file(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    client = recording(path.name, transport=replying(ok()))
    (path.parent / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    client.post(f"{API}/responses", json=ASK)
    assert (len(lines(path)), list(path.parent.glob("*/*"))) == (1, [])


def test_a_failed_write_is_logged_and_costs_no_response(path, caplog):
    client = recording(path, transport=replying(ok(), streaming([sse(EVENTS).encode()])))
    path.unlink()
    path.mkdir()
    assert client.post(f"{API}/responses", json=ASK).json() == DONE
    assert client.post(f"{API}/responses", json=ASK).text == sse(EVENTS)
    assert caplog.text.count(f"not recorded in {path}") == 2


def test_an_unwritable_path_fails_before_any_request(path):
    with pytest.raises(FileNotFoundError):
        recording(path / "no" / "folder")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
@pytest.mark.parametrize("create", [recording, Transcript().save], ids=["recording", "save"])
def test_a_transcript_is_readable_by_its_owner_only(path, create):
    create(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("sync", [True, False])
def test_a_request_that_gets_no_reply_is_recorded_as_a_failure(path, sync):
    def time_out(request):
        raise httpx2.ReadTimeout("it may quote an address")

    url, transport = "http://127.0.0.1/v1/responses", httpx2.MockTransport(time_out)
    with pytest.raises(httpx2.ReadTimeout):
        if sync:
            recording(path, transport=transport).post(url, json=ASK)
        else:
            asyncio.run(async_recording(path, transport=transport).post(url, json=ASK))
    error = {"error": {"message": "the request got no reply (ReadTimeout)"}}
    assert lines(path) == [{"request": ASK, "response": error, "status": 599}]
    assert check(path).outcome == "refused"


def test_a_request_that_is_cancelled_before_its_reply_is_recorded_too(path):
    async def never_reply(request):
        await asyncio.Event().wait()

    client = async_recording(path, transport=httpx2.MockTransport(never_reply))
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(client.post("http://127.0.0.1/v1/responses", json=ASK), 0.2))
    assert [exchange["status"] for exchange in lines(path)] == [599]
