"""The probe, against the stand-in and against local servers that distort its responses."""

import json
import socket
import sys
from contextlib import ExitStack

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ptc_lab import read
from ptc_lab.cli import probe as probe_command
from ptc_lab.contract import RULES
from ptc_lab.http.server import serve_in_background
from ptc_lab.probe import MAX_REQUESTS, PROBES, PROGRAM, UNPROBED, ProbedEndpoint
from ptc_lab.standin import MODEL
from ptc_lab.standin.api import StandIn
from ptc_lab.standin.runtime import SHARED_RUNTIME
from ptc_lab.standin.scenarios import choose_scenario
from ptc_lab.wire.errors import PTCError

KEY = "gateway/key-0123456789"
slow = pytest.mark.slow


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


@pytest.fixture
def sent():
    return []


@pytest.fixture
def serve(sent):
    """A stand-in. `distort(number, request, body)` may return a response to give in place of its own."""

    def start(distort=lambda *_: None, program=PROGRAM, name="real"):
        api = StandIn(choose_scenario(None, program), SHARED_RUNTIME)

        async def app(scope, receive, send):
            data = await Request(scope, receive).body()
            sent.append(json.loads(data))
            reply = api.handle("POST", scope["path"], data)
            body = reply.body.decode().replace(f'"{MODEL}"', f'"{name}"')
            body = body if name == MODEL else body.replace("PTC Lab stand-in", "No")
            response = distort(len(sent), sent[-1], body) or Response(body, reply.status)
            await response(scope, receive, send)

        return stack.enter_context(serve_in_background(app))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def probe(cli, out):
    def run(url, *more, yes=True, key=KEY, **options):
        arguments = ["--base-url", url, "--model", "m", "--out", out, *more, *(["--yes"] if yes else [])]
        return cli("probe", *arguments, env={"OPENAI_API_KEY": key}, **options)

    return run


def row(result, name):
    return next(" ".join(line.split()[1:]) for line in result.output.splitlines() if line.startswith(f"{name} "))


def at(when, response):
    return lambda number, *_: response if number == when else None


def test_every_assumed_rule_has_a_probe_or_a_reason():
    probed = {each.rule for each in PROBES} - {None}
    assert probed <= RULES.keys()
    assert {rule.id for rule in RULES.values() if rule.grade == "assumed"} <= probed | UNPROBED.keys()
    assert len({each.name for each in PROBES}) == len(PROBES)


@slow
def test_the_stand_in_does_as_assumed_and_that_proves_nothing(serve, probe, sent, out):
    result = probe(serve(name=MODEL))
    assert f"As expected: {len(PROBES) - 1}; does not apply: 1." in result.output
    assert result.exit_code == 3 and "says nothing about OpenAI" in result.output
    assert f"at most {MAX_REQUESTS} requests to 127.0.0.1:" in result.output
    assert len(read(out)) == len(sent) == MAX_REQUESTS - 2
    assert all(each.get("max_output_tokens") or each["max_completion_tokens"] for each in sent)
    assert not any(each["store"] for each in sent) and out.stat().st_mode & 0o077 == 0
    errors = {line["probe"]: str(line["response"]) for line in map(json.loads, out.read_text().splitlines())}
    for each in PROBES:
        if each.expected == "refused" and not RULES[each.rule].api_message:
            assert f"rule {each.rule}:" in errors[each.name]


@slow
def test_an_endpoint_that_does_as_assumed_passes_within_the_bound(serve, probe, sent):
    def signed(_, request, body):
        if "choices" in body:
            response = json.loads(body)
            response["choices"][0]["message"]["reasoning_details"] = [{"type": "reasoning.encrypted", "data": "x"}]
            return JSONResponse(response)
        return None

    result = probe(serve(signed))
    assert (result.exit_code, len(sent)) == (0, MAX_REQUESTS - 1) and "stand-in" not in result.output


@slow
def test_a_difference_is_told_from_a_failure(serve, probe):
    failures = {4: JSONResponse({"error": {"message": "no\x1b[2J"}}, 400), 5: Response("oops", 500)}
    failures[6] = JSONResponse({"object": "response", "status": "incomplete", "output": []})
    result = probe(serve(lambda number, *_: failures.get(number)), color=True)
    assert row(result, "program-and-caller-dropped") == "starts over refused DIFFERS"
    assert row(result, "output-caller-missing") == row(result, "output-caller-changed") == "refused - could not tell"
    assert row(result, "call-caller-missing") == "refused refused as expected"
    assert result.exit_code == 1 and "\x1b" not in result.output


@pytest.mark.parametrize("when", [1, 2, 3])
@pytest.mark.parametrize(
    "response",
    [
        *(Response("no", status) for status in (400, 401, 429, 500)),
        Response(status_code=307, headers={"location": "/v1/responses"}),
        *map(Response, ["<html>", "{}", '{"output": []}', '{"output": [1]}', '{"output": [{"type": "program"}]}']),
    ],
)
@slow
def test_without_the_control_nothing_more_is_sent_or_concluded(serve, probe, sent, when, response):
    result = probe(serve(at(when, response)))
    assert (result.exit_code, len(sent)) == (3, when) and "DIFFERS" not in result.output


def test_a_rate_limit_ends_the_sending(serve, probe, sent):
    result = probe(serve(at(5, Response("later", 429))))
    assert (result.exit_code, len(sent)) == (3, 5) and "As expected: 3;" in result.output


@slow
def test_another_program_shows_the_mistakes_but_not_the_runtime(serve, probe):
    result = probe(serve(program='text(await tools.get_stock({sku: "nut"}))'))
    assert row(result, "code-changed").endswith("as expected") and row(result, "throw").endswith("could not tell")
    assert result.exit_code == 3


@slow
def test_a_silent_or_absent_server_is_no_difference(probe, out):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        result = probe(url, "--timeout", 1)
    assert result.exit_code == 3 and "within 1 s" in result.output and "Requests sent: 1." in result.output
    out.unlink()
    assert "the connection failed" in probe(url).output


def test_an_interrupt_keeps_what_there_is(serve, probe, sent, out, monkeypatch):
    send = ProbedEndpoint.send

    def interrupted(*arguments):
        if len(sent) == 4:
            raise KeyboardInterrupt
        return send(*arguments)

    monkeypatch.setattr(ProbedEndpoint, "send", interrupted)
    result = probe(serve())
    assert (result.exit_code, len(read(out))) == (130, 4) and "As expected: 3; not reached" in result.output


TELLTALE = f"{KEY} sk-abcdefghij in org-AbCdEf123 (acme-labs), proj_AbCdEf123, at https://me:hunter2@h/?k=hunter2"


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (401, json.dumps({"error": {"message": TELLTALE, "echo": {"Cookie": "hunter2"}}}).replace("/", "\\/")),
        (502, TELLTALE),
        (502, "x" * 485 + KEY),
        (200, json.dumps({"error": {"message": TELLTALE}, "user": "hunter2", "output": []})),
        (200, f"data: {json.dumps({'type': 'error', 'message': TELLTALE})}\n\n"),
    ],
)
def test_no_secret_is_printed_or_saved(serve, probe, out, status, body):
    result = probe(serve(at(1, Response(body, status, {"openai-organization": "acme-labs"}))))
    for secret in ("key-012", "abcdefghij", "AbCdEf123", "acme-labs", "hunter2"):
        assert secret not in result.output + out.read_text()


def test_nothing_is_sent_without_consent_a_key_a_sound_url_and_a_new_file(serve, probe, sent, out, tmp_path):
    url = serve()
    results = [probe(url, yes=False, input="y\n"), probe(url, key=""), probe(url, key="é hunter2")]
    results += [probe(url, "--model", " "), probe(url, "--out", tmp_path / "no" / "file")]
    results += map(probe, [url.replace("//", "//me:hunter2@"), f"{url}?k=hunter2"])
    assert not out.exists()
    out.write_text("mine")
    results.append(probe(url))
    assert all(each.exit_code == 2 and "hunter2" not in each.output for each in results)
    assert not sent and out.read_text() == "mine"


@pytest.mark.parametrize(
    "url", ["", "nonsense", "http://[::1", "http://127..0.0.1", "http://127.0.0.1 :1", "http://127.0.0.1:99999"]
)
def test_a_malformed_url_is_refused_before_any_connection(url):
    with pytest.raises(PTCError, match="expected an http or https URL"):
        ProbedEndpoint(url, "m")


@pytest.mark.parametrize(("typed", "requests"), [("y\n", 1), ("n\n", 0), ("\n", 0), ("", 0)])
def test_a_terminal_is_asked(serve, probe, sent, monkeypatch, typed, requests):
    confirm = probe_command.confirm

    def in_a_terminal(question):
        sys.stdin.isatty = lambda: True
        return confirm(question)

    monkeypatch.setattr(probe_command, "confirm", in_a_terminal)
    result = probe(serve(at(1, Response("no", 401))), yes=False, input=typed)
    assert len(sent) == requests and result.output.index("at most") < result.output.index("Send the requests?")


def refusing_chat_tools(takes_none):
    def distort(number, request, body):
        if "messages" not in request or (takes_none and request.get("reasoning_effort") == "none"):
            return None
        cause = "Function tools with reasoning_effort are not supported in /v1/chat/completions."
        return JSONResponse({"error": {"message": cause}}, 400)

    return distort


@slow
@pytest.mark.parametrize(("takes_none", "verdict"), [(True, "as expected"), (False, "does not apply")])
def test_a_model_that_refuses_chat_tools_while_it_reasons_can_pass(serve, probe, sent, takes_none, verdict):
    result = probe(serve(refusing_chat_tools(takes_none)))
    assert verdict in row(result, "control-chat")
    assert verdict in row(result, "chat-call-dropped")
    assert result.exit_code == 0 and len(sent) <= MAX_REQUESTS
