"""The suite's settings, and the fixtures that several folders use. Plain helpers are in support/."""

import json
import os
import shutil
import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner
from hypothesis import settings
from playwright.sync_api import sync_playwright
from support.built_site import PREFIX, build_once
from support.notebooks import PATIENT, marimo_editor
from support.paths import ROOT
from support.redis_server import RedisServer

from dev import find_chromium
from ptc_lab import contents, standin
from ptc_lab.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=80, database=None)
settings.load_profile("seeded")

SLOW_FIXTURES = {"browser", "site"}


def pytest_addoption(parser):
    parser.addini("slow_timeout", "the timeout of a test that is marked slow, in seconds", type="float")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(config, items):
    """Mark each test that uses a slow fixture as slow, and give every slow test the longer timeout."""
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("slow") and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(config.getini("slow_timeout")))


def skip_unless_required(variable, reason):
    """Skip a test that cannot run on this machine. If the environment variable is set, fail it instead."""
    if os.environ.get(variable):
        pytest.fail(reason)
    pytest.skip(reason)


# The command and its processes


@pytest.fixture
def cli():
    """A function that runs `ptc-lab` in this process, and returns click's result."""

    def invoke(*arguments, **options):
        return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False, **options)

    return invoke


@pytest.fixture
def default_sigint_handler():
    """Make SIGINT raise KeyboardInterrupt, in this process and in the Python processes that the test starts.

    A shell starts a background job with SIGINT ignored, and children inherit that. They do not inherit a handler: a
    child of a process that has one starts with the system's default, and Python then installs its own.
    """
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


# Other projects' recordings


@pytest.fixture(scope="session")
def shared():
    """The folder `../shared`."""
    folder = ROOT.parent / "shared"
    if not (folder / "recordings").is_dir():
        reason = "needs the recordings in ../shared, which are not part of this repository"
        skip_unless_required("PTC_LAB_REQUIRE_SHARED", reason)
    return folder


@pytest.fixture(scope="session")
def recorded(shared):
    """A function that loads a recording by name. A `.txt` file holds one JSON value on each line."""

    def load(name):
        text = (shared / "recordings" / name).read_text(encoding="utf-8")
        if name.endswith(".txt"):
            return [json.loads(line) for line in text.split("\n") if line]
        return json.loads(text)

    return load


# Stores


@pytest.fixture
def redis_server(tmp_path_factory):
    """An empty, running Redis."""
    if not shutil.which("redis-server"):
        skip_unless_required("PTC_LAB_REQUIRE_REDIS", "needs redis-server on PATH (Debian's package of that name)")
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    server.start()
    yield server
    server.stop()


@pytest.fixture(params=["sqlite", "redis"])
def state(request, tmp_path):
    """The location of an empty store. The test runs once for each kind of store."""
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    return str(tmp_path / "state.db")


# The site


@pytest.fixture(scope="session")
def site(pytestconfig, tmp_path_factory):
    """The folder of the built site. All workers share it, so a test must not change it."""
    run_folder = tmp_path_factory.getbasetemp()
    if hasattr(pytestconfig, "workerinput"):  # an xdist worker has a folder of its own inside the run's folder
        run_folder = run_folder.parent
    return build_once(run_folder / "built-site", wait_seconds=pytestconfig.getini("slow_timeout"))


@pytest.fixture
def hosted(site):
    """The site's URL, under a prefix, and a list of the requests that arrive there: method, path, status, headers."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, code="-", size="-"):
            requests.append((self.command, self.path, int(code), str(self.headers)))

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site.parents[1])) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{PREFIX}/", requests
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    """Chromium, driven by Playwright."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium())


@pytest.fixture
def visit(browser, site):
    """A function that opens a page of the site from disk. A script error, or a request elsewhere, fails the test."""
    contexts, errors = [], []

    def check_request(request):
        if not request.url.startswith((site.as_uri(), "blob:", "data:")):
            errors.append(request.url)

    def open_page(name, width=1280, **options):
        options = {"viewport": {"width": width, "height": 800}, "reduced_motion": "reduce", **options}
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", check_request)
        page.goto(f"{site.as_uri()}/{name}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []


# The notebooks in marimo


@pytest.fixture(scope="module")
def paid():
    """The exchanges that the live button in `editor` has made. With the real API, the user would pay for each."""
    return []


@pytest.fixture(scope="module")
def editor(tmp_path_factory, paid):
    """The URL of a `marimo edit` on a copy of the lessons. Its live button reaches the stand-in."""
    with standin.serve("order", record=paid.append) as standin_url:
        variables = {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": standin_url}
        with marimo_editor(tmp_path_factory.mktemp("marimo"), variables) as url:
            yield url


@pytest.fixture
def notebook(browser, editor):
    """A function that opens a lesson in marimo, by its number or its page's name, and waits for the element `last`."""
    with browser.new_context(viewport={"width": 1280, "height": 5000}) as context:
        context.route(lambda url: not url.startswith(editor), lambda route: route.abort())
        context.set_default_timeout(PATIENT["timeout"])

        def open_notebook(number, last=".remember"):
            page = context.new_page()
            lesson = next(each for each in contents.lessons() if number in (each.number, each.page))
            page.goto(f"{editor}/?file={lesson.notebook.name}")
            page.wait_for_selector(f".ptc {last}")
            return page

        yield open_notebook
