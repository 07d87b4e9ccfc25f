"""The proxy's connection to the endpoint: TLS, other proxies, and replies that break HTTP's rules."""

import shutil
import socketserver
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest
from starlette.responses import Response

from ptc_lab.http import proxy, upstream
from ptc_lab.http.server import serve_in_background

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\nconnection: close\r\nset-cookie: user=alice\r\n\r\nok"


@contextmanager
def endpoint(reply, *, tls=None, before_reply=lambda: None):
    """Answer each request with these bytes. Yield the port, and the lines of each request's head."""
    heads = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            heads.append([line.strip().decode() for line in iter(self.rfile.readline, b"\r\n")])
            before_reply()
            self.wfile.write(reply)

    class Server(socketserver.ThreadingTCPServer):
        request_queue_size = 256
        daemon_threads = True

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1], heads
        finally:
            server.shutdown()


def get(url, **options):
    return httpx2.get(f"{url}/models", trust_env=False, verify=False, **options)


def test_it_adds_no_header_of_its_own_and_keeps_no_cookie(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with (
        endpoint(OK) as (port, heads),
        proxy.serve(f"http://localhost:{port}/v1") as url,
        httpx2.HTTPTransport() as transport,
    ):
        for _ in range(2):
            transport.handle_request(httpx2.Request("GET", f"{url}/models?a=%2f+b", headers={"x-name": "é".encode()}))
    assert heads[0] == heads[1]
    assert [line.lower() for line in heads[1]] == [
        "get /v1/models?a=%2f+b http/1.1",
        f"host: localhost:{port}",
        "x-name: é",
        "accept-encoding: identity",
    ]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (b"HTTP/1.1 304 Not Modified\r\ncontent-length: 10\r\n\r\n", 304),
        (b"HTTP/1.1 200 OK\r\nx-long: " + b"a" * 20_000 + b"\r\n\r\n", 200),
        (b"HTTP/1.1 999 Odd\r\ncontent-length: 0\r\n\r\n", 502),
        (b"HTTP/1.1 200 OK\r\nx-odd: a\x01b\r\n\r\n", 502),
        (b"not HTTP at all\r\n\r\n", 502),
        (b"", 502),
    ],
    ids=["a length with no body", "a long header", "an unknown status", "a control character", "garbage", "nothing"],
)
def test_an_odd_reply_gives_no_traceback(reply, status, caplog):
    with endpoint(reply) as (port, _), proxy.serve(f"http://127.0.0.1:{port}/v1") as url:
        assert get(url).status_code == status
    assert not any(record.exc_info for record in caplog.records)


def test_a_silent_endpoint_is_a_504(monkeypatch):
    monkeypatch.setattr(upstream, "TIMEOUT", httpx2.Timeout(10, read=0.05))
    answered = threading.Event()
    with endpoint(b"", before_reply=answered.wait) as (port, _), proxy.serve(f"http://127.0.0.1:{port}/v1") as url:
        reply = get(url)
        answered.set()
    assert reply.status_code == 504 and "ReadTimeout" in reply.text


@pytest.mark.slow
def test_more_than_a_hundred_requests_can_be_open_at_once():
    all_arrived = threading.Barrier(120, timeout=30)
    with (
        endpoint(OK, before_reply=all_arrived.wait) as (port, _),
        proxy.serve(f"http://127.0.0.1:{port}/v1") as url,
        ThreadPoolExecutor(120) as pool,
    ):
        assert set(pool.map(lambda _: get(url, timeout=40).text, range(120))) == {"ok"}


@pytest.mark.skipif(not shutil.which("openssl"), reason="the certificate is made with openssl")
@pytest.mark.parametrize(("is_trusted", "status"), [(True, 200), (False, 502)])
def test_it_checks_the_certificate_and_trusts_the_file_that_the_environment_names(
    tmp_path, monkeypatch, is_trusted, status
):
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), "-keyout", "key.pem", "-out", "certificate.pem"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))

    with endpoint(OK, tls=tls) as (port, heads), proxy.serve(f"https://127.0.0.1:{port}/v1") as url:
        assert get(url).status_code == status
    assert bool(heads) == is_trusted


@pytest.mark.parametrize(("no_proxy", "reached"), [("", "company proxy"), ("localhost", "upstream")])
def test_the_environment_decides_whether_upstream_is_reached_through_another_proxy(monkeypatch, no_proxy, reached):
    with serve_in_background(Response("upstream")) as real, serve_in_background(Response("company proxy")) as other:
        monkeypatch.setenv("http_proxy", other.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", no_proxy)
        with proxy.serve(real.replace("127.0.0.1", "localhost")) as url:
            assert get(url).text == reached


def test_a_company_proxy_gets_its_password_and_never_the_api_key(monkeypatch):
    with endpoint(b"HTTP/1.1 407 No\r\ncontent-length: 0\r\n\r\n") as (port, heads):
        monkeypatch.setenv("https_proxy", f"me:SECRET@127.0.0.1:{port}")
        monkeypatch.setenv("no_proxy", "")
        with proxy.serve("https://localhost:1/v1") as url:
            reply = get(url, headers={"authorization": "Bearer KEY"})
    assert reply.status_code == 502 and "ProxyError" in reply.text and "SECRET" not in reply.text
    assert heads[0][0].startswith("CONNECT localhost:1 ")
    assert "Proxy-Authorization: Basic bWU6U0VDUkVU" in heads[0] and "KEY" not in str(heads)


def test_a_stream_that_turns_into_garbage_ends_for_the_agent_too():
    head = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nok\r\n"
    with (
        endpoint(head + b"HTTP/1.1 502 Bad Gateway\r\n\r\n") as (port, _),
        proxy.serve(f"http://127.0.0.1:{port}/v1") as url,
        pytest.raises(httpx2.RemoteProtocolError),
    ):
        get(url)
