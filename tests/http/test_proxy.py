"""The proxy: what it passes on, what it refuses, and agents that finish through it."""

import gzip
import itertools
import re
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import openai
import pytest
from starlette.requests import Request
from starlette.responses import Response
from support.processes import PTC_LAB
from support.repair import NAMES, PLAIN, converse, token

from ptc_lab import check, resume, run, standin, today, tool
from ptc_lab.http import proxy
from ptc_lab.http.server import serve_in_background


@pytest.mark.slow
@pytest.mark.parametrize("stream", [False, True])
def test_each_request_may_go_through_another_proxy_process(tmp_path, stream):
    options = ["--state", tmp_path / "s.db", "--record", tmp_path / "run.jsonl"]
    options += [f"--programmatic={name}" for name in NAMES]
    with (
        standin.serve("order") as upstream,
        proxy_process(upstream, *options) as (one, first_log),
        proxy_process(upstream, *options) as (other, second_log),
    ):
        clients = [openai.OpenAI(base_url=url, api_key="sk-SECRETSECRET") for url in (one, other)] * 3
        texts, shelf, _ = converse(clients.pop, tools=PLAIN, stream=stream)
    logged = "\n".join(first_log + second_log)
    assert "order-1" in texts[0] and len(shelf.orders) == 1 and check(tmp_path / "run.jsonl").ok
    line = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\S+ \[([0-9a-f]{8})\] repaired a request: .*program.*"
    assert len({re.fullmatch(line, each)[1] for each in logged.splitlines()}) == 2
    assert "SECRET" not in logged + (tmp_path / "run.jsonl").read_text()


@pytest.fixture(scope="module")
def relayed():
    seen = []

    async def upstream(scope, receive, send):
        request = Request(scope, receive)
        seen.append((request.method, scope["raw_path"], scope["query_string"], request.headers, await request.body()))
        headers = {"x-request-id": "r1", "content-encoding": "gzip", "set-cookie": "a=b", "location": "/elsewhere"}
        await Response(gzip.compress(b"no"), int(request.headers.get("x-status", 200)), headers)(scope, receive, send)

    with (
        serve_in_background(upstream) as url,
        proxy.serve(url.replace("/v1", "/my/api/")) as base,
        httpx2.Client(base_url=base, trust_env=False) as client,
    ):
        yield client, seen


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/models", 200),
        ("POST", "/files/a%2Fb", 307),
        ("POST", "/responses", 429),
        ("DELETE", "/responses/r", 404),
    ],
)
def test_other_routes_errors_and_headers_pass_untouched(relayed, method, path, status):
    client, seen = relayed
    client.cookies.clear()
    body = b"" if method == "GET" else b'{"input": "Go."}'
    reply = client.request(
        method, f"{path}?a=%20b", content=body, headers={"x-status": str(status), "authorization": "Bearer k"}
    )
    assert (reply.status_code, reply.text, reply.headers["x-request-id"]) == (status, "no", "r1")
    assert path == "/responses" or reply.headers["content-encoding"] == "gzip"
    *line, headers, content = seen[-1]
    assert (line, content) == ([method, f"/my/api{path}".encode(), b"a=%20b"], body)
    assert headers["authorization"] == "Bearer k" and "cookie" not in headers


@pytest.mark.parametrize(
    ("path", "options", "status"),
    [
        ("/responses", {"headers": {"origin": "http://127.0.0.1:8000"}}, 403),
        ("/responses", {"headers": {"host": "page.invalid"}}, 403),
        ("/responses", {"headers": {"sec-fetch-site": "cross-site"}}, 403),
        ("/%2e%2e/admin", {}, 404),
        ("/responses", {"content": b" " * 101}, 413),
    ],
)
def test_what_the_proxy_refuses_never_goes_on(relayed, path, options, status, monkeypatch):
    monkeypatch.setattr(proxy, "MAX_BODY", 100)
    client, seen = relayed
    before = len(seen)
    reply = client.post(path, **options)
    assert (reply.status_code, len(seen)) == (status, before) and "PTC Lab proxy" in reply.json()["error"]["message"]


def test_an_upstream_that_has_gone_is_a_502():
    with standin.serve() as gone:
        pass
    with proxy.serve(gone) as url:
        assert httpx2.post(f"{url}/responses", json={"input": "Go."}, trust_env=False).status_code == 502


@pytest.mark.parametrize(
    "options", [[], ["--upstream", "localhost:1"], ["--upstream", "http://me:SECRET@127.0.0.1/v1"]]
)
def test_it_needs_a_sound_upstream(cli, options):
    result = cli("proxy", *options)
    assert result.exit_code == 2 and "--upstream" in result.output and "SECRET" not in result.output


@pytest.mark.parametrize(
    ("accepted", "asked"), [("br, gzip;q=0.5, zstd", "gzip;q=0.5"), ("br", "identity"), ("*", "identity")]
)
def test_it_asks_only_for_encodings_that_it_can_decode(relayed, accepted, asked):
    client, seen = relayed
    client.post("/responses", json={"input": "Go."}, headers={"accept-encoding": accepted})
    assert seen[-1][3]["accept-encoding"] == asked


def test_a_reply_that_it_cannot_decode_is_a_502():
    with (
        serve_in_background(Response(b"\x1b\x02", headers={"content-encoding": "br"})) as upstream,
        proxy.serve(upstream) as url,
    ):
        reply = httpx2.post(f"{url}/responses", json={"input": "Go."}, trust_env=False)
    assert reply.status_code == 502 and "DecodingError" in reply.text


def test_hop_by_hop_headers_stop_at_the_proxy(relayed):
    client, seen = relayed
    client.get("/models", headers={"connection": "X-Hop", "x-hop": "1", "te": "trailers", "x-end": "1"})
    assert {"connection", "x-hop", "te", "x-end"} & set(seen[-1][3]) == {"x-end"}


@pytest.mark.parametrize(
    ("base", "path", "due"),
    [
        ("/", "/openai/responses", "/openai/responses"),
        ("/", "/v1/openai/responses", "/openai/responses"),
        ("/openai", "/openai/v1/responses", "/openai/v1/responses"),
        ("/team/openai/v1/", "/openai/responses", "/team/openai/responses"),
        ("/openai/v1", "/v1/responses", "/openai/v1/responses"),
        ("/v1", "/openai/v1/responses", "/v1/responses"),
        ("/v1", "/responses", None),
    ],
)
def test_azure_paths_reach_the_right_place(base, path, due):
    assert proxy.upstream_path(path.encode(), base.encode()) == (due and due.encode())


def test_it_works_as_an_azure_endpoint():
    with standin.serve("order") as upstream, proxy.serve(upstream, NAMES) as url:
        client = openai.AzureOpenAI(azure_endpoint=url.removesuffix("/v1"), api_key="k", api_version="preview")
        texts, shelf, _ = converse(lambda: client, tools=PLAIN)
    assert "order-1" in texts[0] and len(shelf.orders) == 1


@contextmanager
def proxy_process(upstream, *options):
    """Yields the proxy's URL, and a list that holds the lines of its log once it has stopped."""
    command = [*PTC_LAB, "proxy", "--upstream", upstream, "--port", "0", *options]
    log = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http\S+v1", process.stdout.readline())[0], log
        finally:
            process.terminate()
            log += process.stderr.read().splitlines()


@pytest.mark.slow
@pytest.mark.parametrize("path", ["/responses", "/chat/completions"])
def test_a_cut_stream_is_cut_for_the_agent_too_and_is_one_line_of_the_log(path):
    async def cut(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
        await send({"type": "http.response.body", "body": b"data: {}\n\n", "more_body": True})

    with (
        serve_in_background(cut) as upstream,
        proxy_process(upstream) as (url, log),
        httpx2.stream("POST", url + path, json={"input": "Go."}, trust_env=False) as reply,
        pytest.raises(httpx2.RemoteProtocolError),
    ):
        reply.read()
    (line,) = log
    assert f"[{reply.headers['x-ptc-lab-request-id']}] the reply from 127.0.0.1 was cut off" in line


@pytest.mark.parametrize(
    ("option", "content", "cause"),
    [
        ("f=absent.json", None, "absent.json"),
        ("f=", None, "expected NAME or NAME=SCHEMA.json"),
        ("f,g", None, "Repeat it for each tool"),
        ("f=s.json", "{", "s.json: Expecting"),
        ("f=s.json", "[]", "s.json: expected a JSON Schema"),
        ("f=s.json", '{"type": "dict"}', "s.json: schema.type"),
    ],
)
def test_a_bad_schema_file_is_one_line(cli, tmp_path, monkeypatch, option, content, cause):
    monkeypatch.chdir(tmp_path)
    if content:
        (tmp_path / "s.json").write_text(content)
    result = cli("proxy", "--upstream", "http://127.0.0.1:1/v1", "--programmatic", option)
    assert (result.exit_code, result.output.count("\n")) == (2, 1) and cause in result.output


@pytest.mark.slow
@pytest.mark.parametrize("stream", [False, True])
def test_an_agent_with_approvals_finishes_through_two_proxies_with_retries_and_new_tokens(
    redis_server, tmp_path, stream
):
    shelf, ran, hours = standin.Warehouse(), [], itertools.count()
    (tmp_path / "stock.json").write_text('{"type": "object"}', encoding="utf-8-sig")
    options = [
        "--state",
        redis_server.url,
        "--programmatic=place_order",
        f"--programmatic=get_stock={tmp_path}/stock.json",
    ]
    program = """
        const order = JSON.parse(await tools.place_order({sku: "bolt", units: 40}));
        text(`${order.order_id}: ${(await tools.get_stock({sku: order.sku})).units}`);"""

    @tool(needs_approval=True)
    def place_order(sku: str, units: int) -> str:
        ran.append("place_order")
        return str(shelf.place_order(sku, units).model_dump())

    @tool
    def get_stock(sku: str) -> str:
        ran.append("get_stock")
        return str(shelf.get_stock(sku).model_dump())

    class LosesEveryFirstReply(httpx2.HTTPTransport):
        """Takes the proxies in turn, so that each retry goes through the other."""

        attempts = 0

        def handle_request(self, request):
            self.attempts += 1
            request.url = request.url.copy_with(port=httpx2.URL(urls[self.attempts % 3 % 2]).port)
            reply = super().handle_request(request)
            if self.attempts % 2:
                reply.read()
                return httpx2.Response(502, headers={"retry-after-ms": "1"})
            return reply

    with (
        standin.serve(program=program) as upstream,
        proxy_process(upstream, *options) as (one, first_log),
        proxy_process(upstream, *options) as (other, second_log),
    ):
        urls, http = [one, other], httpx2.Client(transport=LosesEveryFirstReply())
        client = openai.OpenAI(base_url=one, api_key=lambda: token("me", next(hours)), http_client=http)
        agent = {"tools": [place_order, get_stock], "parser": today}
        paused = run(client, model="m", input="Order.", stream=stream, **agent)
        result = resume(client, paused.state, approve={paused.pending[0].call_id: True}, **agent)

    assert (result.text, ran) == ("order-1: 12", ["place_order", "get_stock"])
    assert first_log and second_log and next(hours) >= 6


@pytest.mark.parametrize("is_proxied", [False, True])
def test_a_client_may_offer_http2_as_java_does(is_proxied, caplog):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}
    with standin.serve("order") as upstream, proxy.serve(upstream) as url, httpx2.Client(trust_env=False) as client:
        for headers in (offer, {}, offer):
            body = {"model": "m", "input": "Go." * 100_000, "tools": PLAIN}
            reply = client.post(f"{url if is_proxied else upstream}/responses", json=body, headers=headers)
            assert reply.json()["status"] == "completed"
    assert "upgrade" not in caplog.text


@pytest.mark.parametrize("bytes_at_once", [1, 7, 1000])
def test_a_request_that_offers_another_protocol_may_arrive_in_any_pieces(bytes_at_once):
    async def echo(scope, receive, send):
        await Response(await Request(scope, receive).body())(scope, receive, send)

    request = b"POST / HTTP/1.1\r\nconnection: upgrade\r\nconnection: close\r\nupgrade: TLS/1.2\r\n"
    request += b"content-length: 4\r\n\r\nbody"
    with serve_in_background(echo) as url, socket.create_connection(("127.0.0.1", httpx2.URL(url).port), 10) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(request), bytes_at_once):
            client.sendall(request[start : start + bytes_at_once])
            time.sleep(0.001)
        assert client.makefile("rb").read().endswith(b"\r\n\r\nbody")


def test_a_length_that_comes_with_chunks_is_not_passed_on():
    headers = [(b"Content-Length", b"1"), (b"Transfer-Encoding", b"chunked"), (b"X-End", b"1")]
    assert proxy._end_to_end_headers(headers) == [(b"X-End", b"1")]


def test_an_empty_content_encoding_is_no_encoding():
    with (
        serve_in_background(Response("ok", headers={"content-encoding": ""})) as upstream,
        proxy.serve(upstream) as url,
    ):
        assert httpx2.post(f"{url}/responses", json={"input": "Go."}, trust_env=False).text == "ok"


@pytest.mark.slow
def test_stopping_it_ends_each_open_request_with_one_line_and_no_traceback():
    arrived = threading.Semaphore(0)

    async def upstream(scope, receive, send):
        if (await Request(scope, receive).json())["stream"]:
            await send({"type": "http.response.start", "status": 200, "headers": []})
        arrived.release()
        await receive()  # until the proxy disconnects

    def ask(url, stream):
        return httpx2.post(f"{url}/responses", json={"input": "Go.", "stream": stream}, trust_env=False, timeout=30)

    with serve_in_background(upstream) as upstream_url, ThreadPoolExecutor() as pool:
        with proxy_process(upstream_url) as (url, log):
            plain, streamed = pool.submit(ask, url, False), pool.submit(ask, url, True)
            assert arrived.acquire(timeout=30) and arrived.acquire(timeout=30)
        assert plain.result().status_code == 503 and "it was stopped" in plain.result().text
        assert isinstance(streamed.exception(), httpx2.RemoteProtocolError)
    assert sum("was stopped" in line for line in log) == 2 and len(log) <= 3
