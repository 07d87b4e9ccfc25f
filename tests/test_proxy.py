"""The proxy."""

import gzip
import re
import subprocess
import sys

import httpx2
import openai
import pytest
from starlette.requests import Request
from starlette.responses import Response
from test_repair import NAMES, PLAIN, converse

from ptc_lab import check, standin
from ptc_lab.http import proxy
from ptc_lab.http.server import listening


@pytest.mark.slow
@pytest.mark.parametrize("stream", [False, True])
def test_each_request_may_go_through_another_proxy_process(tmp_path, stream):
    def start(upstream):
        options = [
            "--upstream",
            upstream,
            "--port",
            "0",
            "--state",
            tmp_path / "s.db",
            "--record",
            tmp_path / "run.jsonl",
        ]
        names = [f"--programmatic={name}" for name in NAMES]
        command = [sys.executable, "-c", "from ptc_lab.cli import main; main()", "proxy", *options, *names]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    with standin.serve("order") as upstream, start(upstream) as one, start(upstream) as other:
        try:
            urls = [re.search(r"http\S+v1", each.stdout.readline())[0] for each in (one, other)]
            clients = [openai.OpenAI(base_url=url, api_key="sk-SECRETSECRET") for url in urls] * 3
            texts, shelf, _ = converse(clients.pop, tools=PLAIN, stream=stream)
        finally:
            one.terminate(), other.terminate()
        logged = one.stderr.read() + other.stderr.read()
    assert "order-1" in texts[0] and len(shelf.orders) == 1 and check(tmp_path / "run.jsonl").ok
    line = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\S+ \[([0-9a-f]{8})\] repaired a request: program, .*caller.*"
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
        listening(upstream) as url,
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
    assert (reply.status_code, reply.text, reply.headers["x-request-id"], reply.headers["content-encoding"]) == (
        status,
        "no",
        "r1",
        "gzip",
    )
    *line, headers, content = seen[-1]
    assert (line, content) == ([method, f"/my/api{path}".encode(), b"a=%20b"], body)
    assert headers["authorization"] == "Bearer k" and "cookie" not in headers


@pytest.mark.parametrize(
    ("path", "options", "status"),
    [
        ("/responses", {"headers": {"origin": "https://page.invalid"}}, 403),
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
