"""The repair's state file, and the proxy."""

import gzip
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx2
import openai
import pytest
from starlette.requests import Request
from starlette.responses import Response
from support import CALLER, PO, USER, P, R, answer, call, kinds, message
from test_repair import NAMES, PLAIN, Upstream, ask, converse

from ptc_lab import PTCError, check, repairing, standin
from ptc_lab.http import proxy, store
from ptc_lab.http.server import listening

WAITING = [R, P, call(caller=CALLER)]
LOSSY = [USER, call(), answer()]


def test_the_state_is_private_and_holds_no_key(tmp_path):
    mcp = {"type": "mcp", "server_label": "s", "authorization": "SECRET"}
    loaded = {"type": "tool_search_output", "id": "tso_1", "execution": "server", "tools": [mcp]}
    (tmp_path / "state.db").touch(0o644)
    client = Upstream(replies=[[loaded, *WAITING]]).client(key="SECRET", state=tmp_path / "state.db")
    ask(client, [USER], [mcp])
    for path in tmp_path.iterdir():
        assert path.stat().st_mode & 0o077 == 0 and b"SECRET" not in path.read_bytes()


def test_a_state_of_version_1_opens(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_DAYS", 100_000)
    state = shutil.copy(Path(__file__).parent / "data" / "repair-state-1.db", tmp_path)
    upstream = Upstream(replies=[[PO, message()]])
    ask(upstream.client(state=state), LOSSY)
    assert upstream.last["input"] == [USER, *WAITING, answer(caller=CALLER)]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "cannot hold"),
        ("CREATE TABLE mine (a)", "some other database"),
        (
            f"CREATE TABLE t (a); PRAGMA application_id = {int.from_bytes(b'PTCr')}; PRAGMA user_version = 2",
            "version 2",
        ),
    ],
)
def test_some_other_file_is_left_alone(tmp_path, script, cause):
    path = tmp_path / "mine"
    if script:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)
    else:
        path.write_text("My notes. " * 50)
    before = path.read_bytes(), path.stat().st_mode
    with pytest.raises(PTCError, match=cause):
        repairing(state=path)
    assert (path.read_bytes(), path.stat().st_mode) == before


def test_the_state_is_bounded_and_a_waiting_program_goes_last(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 200_000)
    chatter = [[message("x" * 2000, id=f"msg_{n}")] for n in range(400)]
    upstream = Upstream(replies=[WAITING, *chatter, [PO, message()]])
    client = upstream.client(state=tmp_path / "state.db")
    for _ in range(401):
        ask(client, [USER])
    with closing(sqlite3.connect(tmp_path / "state.db")) as database:
        assert database.execute("SELECT count(*) FROM turns").fetchone()[0] < 100
    ask(upstream.client(state=tmp_path / "state.db"), LOSSY)
    assert kinds(upstream.last["input"])[2] == "program"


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
    assert [line.startswith("mended a request: program, caller") for line in logged.splitlines()] == [True, True]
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
