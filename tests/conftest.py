import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import psutil
import pytest
import redis
from click.testing import CliRunner
from hypothesis import settings

from ptc_lab import contents, standin
from ptc_lab.cli import main
from ptc_lab.publish import build
from ptc_lab.publish.learn import copy_lessons
from ptc_lab.publish.start_marimo import MARIMO_OPTIONS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=80, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if {"browser", "site"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "recordings").is_dir():
        why = "needs the recordings in ../shared, which are not part of this repository"
        pytest.fail(why) if os.environ.get("PTC_LAB_REQUIRE_SHARED") else pytest.skip(why)
    return folder


@pytest.fixture(scope="session")
def recorded(shared):
    def load(name):
        text = (shared / "recordings" / name).read_text(encoding="utf-8")
        return [json.loads(line) for line in text.split("\n") if line] if name.endswith(".txt") else json.loads(text)

    return load


@pytest.fixture
def cli():
    return lambda *args, **options: CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False, **options)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return build(tmp_path_factory.mktemp("root") / "any" / "prefix").parent


@pytest.fixture
def hosted(site):
    """The site's address, under a prefix, and each request that arrives there: method, path, status and headers."""
    seen = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, code="-", size="-"):
            seen.append((self.command, self.path, int(code), str(self.headers)))

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site.parents[1])) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/any/prefix/", seen
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    from dev import find_chromium

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium())


@pytest.fixture
def visit(browser, site):
    """Opens a page of the site from disk. A script error, or a request to anywhere else, fails the test."""
    contexts, errors = [], []

    def open_page(name, width=1280, **options):
        options = {"viewport": {"width": width, "height": 800}, "reduced_motion": "reduce", **options}
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "request",
            lambda request: request.url.startswith((site.as_uri(), "blob:", "data:")) or errors.append(request.url),
        )
        page.goto(f"{site.as_uri()}/{name}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return probe.getsockname()[1]

    return find


@pytest.fixture(scope="module")
def paid():
    """The exchanges of the stand-in that the live button reaches."""
    return []


@pytest.fixture(scope="module")
def live_environment(paid):
    with standin.serve("order", record=paid.append) as url:
        yield {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": url}


@pytest.fixture(scope="module")
def editor(tmp_path_factory, free_port, live_environment):
    folder, port = tmp_path_factory.mktemp("marimo"), free_port()
    copy_lessons(folder)
    options = [*MARIMO_OPTIONS, "--headless", "--no-token", "--port", str(port)]
    command = [sys.executable, "-m", "marimo", "edit", *options, folder]
    home = {f"XDG_{name}_HOME": str(folder / ".home") for name in ("CONFIG", "STATE", "CACHE")}
    with subprocess.Popen(command, cwd=folder, env={**os.environ, **home, **live_environment}) as server:
        try:
            for _ in range(300):
                try:
                    httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False)
                    break
                except httpx2.TransportError:
                    time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            for child in psutil.Process(server.pid).children(recursive=True):
                child.kill()
            server.kill()


@pytest.fixture
def notebook(browser, editor):
    with browser.new_context(viewport={"width": 1280, "height": 5000}) as context:
        context.route(lambda url: not url.startswith(editor), lambda route: route.abort())
        context.set_default_timeout(60_000)

        def open_notebook(number, last=".remember"):
            page = context.new_page()
            lesson = next(each for each in contents.lessons() if number in (each.number, each.page))
            page.goto(f"{editor}/?file={lesson.notebook.name}")
            page.wait_for_selector(f".ptc {last}")
            return page

        yield open_notebook


class RedisServer:
    """A real redis-server on a loopback port, which a test can stop and start."""

    def __init__(self, port, folder):
        self.port, self.folder = port, folder
        self.url = f"redis://:hunter2@127.0.0.1:{port}/0"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", "hunter2", "--appendonly", "yes"]
        self.process = subprocess.Popen(["redis-server", *options], cwd=self.folder, stdout=subprocess.DEVNULL)
        for _ in range(500):
            with suppress(redis.RedisError), redis.Redis.from_url(self.url) as client:
                client.ping()
                return
            time.sleep(0.02)
        pytest.fail("redis-server did not start")

    def stop(self):
        self.process.terminate()
        self.process.wait()


@pytest.fixture
def redis_server(free_port, tmp_path_factory):
    if not shutil.which("redis-server"):
        why = "needs redis-server on PATH (Debian's package of that name)"
        pytest.fail(why) if os.environ.get("PTC_LAB_REQUIRE_REDIS") else pytest.skip(why)
    server = RedisServer(free_port(), tmp_path_factory.mktemp("redis"))
    server.start()
    yield server
    server.stop()


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path):
    """The location of an empty store of each kind."""
    return request.getfixturevalue("redis_server").url if request.param == "redis" else str(tmp_path / "state.db")
