"""The repair's own errors are in its transcript, so the checker's verdict is about what the agent really got."""

from contextlib import suppress

import httpx2
import openai
import pytest
from support import PO, USER, P, answer, call, message
from support.repair import NAMES, PLAIN, TOOLS, WAITING, Upstream, answers_to, ask, converse, reply, store_down

from ptc_lab import ParseError, check, read, standin
from ptc_lab.repair.errors import escape_for_log


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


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

    unknown = call(call_id="sk-SECRET-0123456789", name="get_stock", status="in_progress")
    with pytest.raises(openai.BadRequestError, match="does not remember"):
        ask(client, [*history, USER, unknown, answer(call_id=unknown["call_id"])], PLAIN)

    findings = check(path)
    assert findings.outcome == "refused" and "does not remember" in findings[0].message
    assert "SECRET" not in path.read_text()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("failure", ["connection", 500, 200, "store"])
def test_a_retry_that_the_repair_warned_against_does_not_pass(path, stream, failure):
    mcp_call = {"type": "mcp_call", "id": "mcp_1", "name": "send_email", "server_label": "s", "arguments": "{}"}
    if failure == "store":
        first_attempt = [reply(1, [P, mcp_call, WAITING[-1]], stream=stream)]
    else:
        error = httpx2.ConnectError("lost") if failure == "connection" else httpx2.Response(failure, json={})
        first_attempt = [reply(1, [P, mcp_call, PO], stream=stream), error]
    retry = reply(3, [P, mcp_call, PO, message()], stream=stream)
    client = Upstream(replies=[*first_attempt, retry]).client(["f"], record=path)

    with store_down("add"), pytest.raises(Exception, match="Do not send the request again"):
        ask(client, [USER], TOOLS, stream)
    ask(client, [USER], TOOLS, stream)
    findings = check(path)
    assert not findings.ok and any("Do not send the request again" in finding.message for finding in findings)


def test_a_withheld_response_id_that_is_no_text_is_refused():
    with pytest.raises(ParseError, match="withheld_response_id"):
        check([{"request": None, "response": None, "status": 503, "withheld_response_id": []}])


def test_the_log_escapes_control_characters_but_not_quotes():
    assert escape_for_log('the model\'s "x"\x1b\n\u202e') == 'the model\'s "x"\\x1b\\n\\u202e'
