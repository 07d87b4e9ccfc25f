"""The repair's own errors are in its transcript, so the checker's verdict is about what the agent really got."""

from contextlib import contextmanager, suppress

import httpx2
import openai
import pytest
from support import USER
from support.repair import NAMES, PLAIN, Upstream, answers_to, ask, converse

from ptc_lab import ParseError, check, read, standin
from ptc_lab.store import StoreError
from ptc_lab.store.sqlite import SqliteStore


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


@contextmanager
def store_down(method):
    def fail(self, argument):
        raise StoreError("the disk is full")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SqliteStore, method, fail)
        yield


def run_with_an_outage(client, *, at_request, stream, resends, method="add"):
    """Run an agent that meets an outage at one request. It resends that request itself, with no retry count."""
    history, warehouse = [USER], standin.Warehouse()
    for number in range(1, 9):
        if number == at_request:
            with store_down(method), suppress(openai.InternalServerError):
                body = {"model": "m", "input": history, "tools": PLAIN, "store": False, "stream": stream}
                assert "unavailable" in client.post("/responses", body=body, cast_to=httpx2.Response).text
            if not resends:
                break
        output = ask(client, history, PLAIN, stream)
        tool_outputs = answers_to(output, warehouse)
        history += output + tool_outputs
        if not tool_outputs:
            break


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("at_request", "method"), [(1, "add"), (2, "add"), (2, "find")])
def test_an_outage_is_not_reported_if_the_agent_sends_the_request_again(path, stream, at_request, method):
    client = Upstream().client(NAMES, record=path)
    run_with_an_outage(client, at_request=at_request, stream=stream, resends=True, method=method)
    findings = check(path)
    assert (findings.outcome, list(findings)) == ("finished", [])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("at_request", [1, 2])
def test_a_withheld_response_is_a_failed_request_if_the_agent_gives_up(path, stream, at_request):
    run_with_an_outage(Upstream().client(NAMES, record=path), at_request=at_request, stream=stream, resends=False)
    *_, withheld, refusal = read(path)
    assert (refusal["request"], refusal["withheld_response_id"]) == (None, withheld["response"]["id"])

    findings = check(path)
    assert (findings.outcome, findings.requests) == ("refused", at_request)
    (finding,) = findings
    assert f"response {at_request} is an error (503): PTC Lab repair: its state is unavailable" in finding.message


def test_a_run_whose_last_turn_the_repair_refused_does_not_pass(path):
    client = Upstream().client(NAMES, record=path, key="sk-SECRET-0123456789")
    _, _, history = converse(lambda: client, tools=PLAIN)
    assert check(path).ok

    call = {"type": "function_call", "call_id": "sk-SECRET-0123456789", "name": "get_stock", "arguments": "{}"}
    output = {"type": "function_call_output", "call_id": call["call_id"], "output": "{}"}
    with pytest.raises(openai.BadRequestError, match="does not remember"):
        ask(client, [*history, USER, call | {"status": "in_progress"}, output], PLAIN)

    findings = check(path)
    assert findings.outcome == "refused" and "does not remember" in findings[0].message
    assert "SECRET" not in path.read_text()


def test_a_withheld_response_id_that_is_no_text_is_refused():
    with pytest.raises(ParseError, match="withheld_response_id"):
        check([{"request": None, "response": None, "status": 503, "withheld_response_id": []}])
