"""The button that runs on the live API, pointed at local servers."""

import socket

import pytest
from starlette.responses import JSONResponse
from support.notebooks import names_in

from ptc_lab import standin
from ptc_lab.http.server import serve_in_background
from ptc_lab.report.markup import note
from ptc_lab.teach.figures import live_button

pytestmark = pytest.mark.slow


@pytest.fixture
def point_at(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    return lambda url: monkeypatch.setenv("OPENAI_BASE_URL", url)


def test_the_live_button_pays_once_for_each_deliberate_press_and_keeps_its_result(point_at, monkeypatch):
    sent, now, button = [], [0], live_button.LiveButton()
    monkeypatch.setattr(live_button, "monotonic", lambda: now[0])
    with standin.serve("order", record=sent.append) as url:
        point_at(url)
        names_in(7)
        assert not button.show("m", 0).html and not sent
        shown = button.show("m", 1).html
        assert "No problem in 3 requests" in shown and "stand-in, not OpenAI" in shown
        assert shown in button.show("m", 2).html
        now[0] += 60
        assert button.show("another", 2).html == shown
        assert "Name a model" in button.show(" ", 3).html and len(sent) == 3
        assert "another on" in button.show("another", 4).html and len(sent) == 6
        assert all(exchange["request"]["max_output_tokens"] for exchange in sent)
        monkeypatch.delenv("OPENAI_API_KEY")
        assert "Nothing was sent" in live_button.LiveButton().press("m").html and len(sent) == 6


def test_the_live_button_draws_no_response_where_none_came(point_at, monkeypatch):
    monkeypatch.setattr(live_button, "TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        point_at(f"http://127.0.0.1:{silent.getsockname()[1]}/v1")
        assert live_button.LiveButton().press("m") == note("127.0.0.1 was silent for 0.2 seconds.")
    assert live_button.LiveButton().press("m") == note("The connection to 127.0.0.1 failed.")
    point_at("http://127.0.0.1:port")
    assert "not a URL" in live_button.LiveButton().press("m").html


def test_the_live_button_never_retries_or_shows_the_key(point_at):
    sent = []

    async def app(scope, receive, send):
        sent.append(scope["path"])
        await JSONResponse({"error": {"message": "Slow down, not-a-real-key"}}, 429)(scope, receive, send)

    with serve_in_background(app) as url:
        point_at(url)
        shown = live_button.LiveButton().press("m").html
    assert len(sent) == 1 and "429" in shown and "not-a-real-key" not in shown
