import json
import os
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from ptc_lab.cli import main
from ptc_lab.publish import build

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
