"""Credentials are removed by name and by value, and nothing else is changed."""

import base64
import copy
import json
from urllib.parse import quote

import httpx2
import pytest
import yaml
from support import USER, answer, call, message

from ptc_lab import check, read, recording, standin
from ptc_lab.report.html_reports import check_page
from ptc_lab.transcript import make_exchange
from ptc_lab.transcript.bodies import exchange_from_http
from ptc_lab.transcript.read import read_bytes
from ptc_lab.transcript.secrets import clean_body, clean_error, find_credentials

KEY = "gsk_0123456789/abcdef+ABCDEF"
URL = "http://127.0.0.1/v1/responses"
ASK = {"model": "m", "input": "Go."}
REFUSAL = {"error": {"message": f"Invalid key. Received {KEY}."}}
HIDDEN_REFUSAL = {"error": {"message": "Invalid key. Received [hidden]."}}

CREDENTIAL_NAMES = [
    *("client_secret", "apiKey", "API_KEY", "x-api-key", "accessToken", "token", "hf_token", "aws_secret_access_key"),
    *("aws_session_token", "vertex_credentials", "Authorization", "password", "Ocp-Apim-Subscription-Key", "auth"),
]
HARMLESS_NAMES = ["eos_token", "padToken", "max_tokens", "prompt_cache_key", "key", "author", "tokenizer", "secretary"]


def in_every_place(fields):
    """Return a request with these fields wherever a gateway or a tool definition can have them."""
    tool = {"type": "mcp", "server_label": "s", **fields}
    return {
        **fields,
        "metadata": fields,
        "extra_body": {"provider": {"routes": [fields]}},
        "data_sources": [{"type": "azure_search", "parameters": fields}],
        "tools": [tool],
        "input": [{"type": "tool_search_output", "tools": [tool]}],
    }


@pytest.mark.parametrize("name", CREDENTIAL_NAMES)
def test_a_field_named_like_a_credential_is_removed(name):
    body = in_every_place({name: "x", "region": "eu"})
    before = copy.deepcopy(body)
    assert clean_body(body) == in_every_place({"region": "eu"})
    assert body == before


@pytest.mark.parametrize("name", HARMLESS_NAMES)
def test_a_harmless_field_stays(name):
    body = in_every_place({name: "x"})
    assert clean_body(body) == body


def test_the_users_data_is_not_judged_by_name():
    data = {"password": "hunter22", "token": "abc"}
    schema = {"type": "object", "properties": {"password": {"type": "string"}}}
    body = {
        "input": [USER | {"content": [data]}, {"type": "tool_search_call", "arguments": data}, answer(output=[data])],
        "prompt": {"id": "p", "variables": data},
        "tools": [{"type": "function", "function": {"name": "f", "parameters": {"properties": data}}}],
        "text": {"format": {"schema": schema}},
        "structured_outputs": {"json": schema},
        "choices": [{"logprobs": {"content": [{"token": "Hi"}]}}],
    }
    assert make_exchange(body, body) == {"request": body, "response": body}


def test_without_secrets_no_text_changes():
    failed = {"type": "mcp_call", "error": "sk-abcdefghijk at http://127.0.0.1/?page=2"}
    rest = {"input": [USER | {"content": KEY}, failed], "callback_url": "http://127.0.0.1/?page=2"}
    assert clean_body({"api_key": KEY, **rest}) == rest


@pytest.mark.parametrize(
    "where",
    [
        {"headers": [("Authorization", f"Bearer {KEY}"), ("Content-Type", "application/json")]},
        {"headers": [("api-key", KEY), ("Idempotency-Key", "retry-0123456789")]},
        {"headers": [("Cookie", f"zone=Europe/Paris; session={KEY}")]},
        {"url": f"{URL}?api-version=2025-04-01&key={quote(KEY)}"},
        {"url": f"http://me:{quote(KEY, safe='')}@127.0.0.1/"},
        {"body": {"tools": [{"type": "mcp", "headers": {"X-Token": KEY, "Accept": "text/event-stream"}}]}},
        {"body": {"credentials": {"type": "service_account", "private_key": KEY}}},
    ],
)
def test_only_the_secret_values_of_a_request_are_found(where):
    assert find_credentials(**{"headers": [], **where}) == {KEY}


def test_the_password_of_basic_authentication_is_found():
    token = base64.b64encode(f"me:{KEY}".encode()).decode()
    assert find_credentials([("authorization", f"Basic {token}")]) == {token, KEY}


@pytest.mark.parametrize("key", ["", "k", "none", "EMPTY", "ollama", "anything", "not-needed", "123456"])
def test_a_placeholder_key_changes_no_text(key):
    request = {"input": f"Is {key} ok?"}
    assert find_credentials([("authorization", f"Bearer {key}")]) == set()
    assert make_exchange({**request, "api_key": key or "k"}, None, secrets=[key])["request"] == request


def test_a_short_key_is_hidden_only_where_it_stands_alone():
    assert clean_error("pw-1234, not pw-12345", ["pw-1234"]) == "[hidden], not pw-12345"


@pytest.mark.parametrize(
    "spelling", [KEY, quote(KEY), quote(KEY, safe=""), *(KEY.replace("/", "\\" * n + "/") for n in (1, 2, 3, 7))]
)
def test_a_removed_value_is_hidden_everywhere_else(spelling):
    def parts(text):
        output = [message(text), call(arguments=f'{{"key": "{text}"}}')]
        return {"response": {"output": output}, "events": [{"type": "note", "text": text}], "damage": text}

    line = make_exchange({"client_secret": KEY, "input": f"\ud83d {spelling}"}, **parts(spelling))
    assert line == {"request": {"input": "\ud83d [hidden]"}, **parts("[hidden]")}


@pytest.mark.parametrize(
    "delta",
    [
        lambda text: {"type": "response.output_text.delta", "item_id": "msg_1", "delta": text},
        lambda text: {"choices": [{"index": 0, "delta": {"content": text}}]},
    ],
    ids=["responses", "chat"],
)
def test_a_key_that_is_streamed_in_pieces_is_hidden(delta):
    pieces = ["It is ", KEY[:9], KEY[9:]]
    events = list(map(delta, pieces))
    assert make_exchange(ASK, None, events=events, secrets=[KEY])["events"] == list(
        map(delta, ["It is [hidden]", "", ""])
    )
    assert events == list(map(delta, pieces))


def test_cutting_an_error_page_leaves_no_half_of_a_key():
    line = exchange_from_http(ASK, "x" * 485 + KEY, 502, "response", secrets=[KEY])
    assert line["response"]["error"]["message"] == "x" * 485 + "[hidden]"


def test_a_recording_hides_the_key_that_a_401_quotes(tmp_path):
    endpoint = httpx2.MockTransport(lambda request: httpx2.Response(401, json=REFUSAL))
    with recording(tmp_path / "run.jsonl", transport=endpoint) as client:
        assert client.post(URL, json=ASK, headers={"authorization": f"Bearer {KEY}"}).json() == REFUSAL
    assert json.loads((tmp_path / "run.jsonl").read_text())["response"] == HIDDEN_REFUSAL


def test_the_stand_in_hides_the_key_in_its_record_and_its_log(tmp_path, caplog):
    with standin.serve("order", record=tmp_path / "run.jsonl") as url:
        request = ASK | {"previous_response_id": KEY}
        httpx2.post(f"{url}/responses", json=request, headers={"x-api-key": KEY}, trust_env=False)
    assert read(tmp_path / "run.jsonl")[0]["request"]["previous_response_id"] == "[hidden]"
    assert "[hidden]" in caplog.text
    assert KEY not in caplog.text + (tmp_path / "run.jsonl").read_text()


HAR_ENTRY = {
    "request": {
        "method": "POST",
        "url": URL,
        "headers": [{"name": "Authorization", "value": f"Bearer {KEY}"}],
        "postData": {"text": json.dumps(ASK)},
    },
    "response": {"status": 401, "content": {"text": json.dumps(REFUSAL)}},
}
INTERACTION = {
    "request": {"method": "POST", "uri": URL, "headers": {"api-key": [KEY.encode()]}, "body": json.dumps(ASK)},
    "response": {"status": {"code": 401}, "body": {"string": json.dumps(REFUSAL)}},
}


@pytest.mark.parametrize(
    "text",
    [json.dumps({"log": {"entries": [HAR_ENTRY]}}), yaml.safe_dump({"interactions": [INTERACTION]})],
    ids=["har", "cassette"],
)
def test_the_headers_of_an_archive_say_what_to_hide(text):
    transcript = read_bytes([("in", text.encode())])
    assert transcript[0]["response"] == HIDDEN_REFUSAL
    assert "0123456789" not in check_page(transcript, check(transcript), ["in"])


@pytest.mark.parametrize(
    "token", ["ZjQ4YTk3MmMtOWI1ZS00N2Q", "550e8400-e29b-41d4-a716-446655440000", "9f86d081884c7d65"]
)
def test_a_token_in_the_path_of_a_server_or_of_the_request_is_hidden_everywhere(token):
    server = {"type": "mcp", "server_label": "crm", "server_url": f"http://127.0.0.1/s/{token}/mcp"}
    exchange = make_exchange(ASK | {"tools": [server]}, {"output": [message(f"No access for {token}.")]})
    assert token not in json.dumps(exchange)
    assert exchange["request"]["tools"][0]["server_url"] == "http://127.0.0.1/s/[hidden]/mcp"
    assert find_credentials([], f"http://127.0.0.1/{token}/v1/responses") == {token}
    assert clean_error(f"No route for http://127.0.0.1/{token}/v1") == "No route for http://127.0.0.1/[hidden]/v1"


@pytest.mark.parametrize(
    "part",
    [
        "gpt-5.6-sol-2026-08-07-eastus2",
        "myProductionDeployment",
        "Qwen3-30B-A3B-Instruct-FP8",
        "deployments/gpt5ProdEastUs2Blue",
        "resp_9f86d081884c7d659a",
    ],
)
def test_a_name_or_an_id_of_the_api_in_a_path_is_no_token(part):
    assert find_credentials([], f"http://127.0.0.1/openai/{part}/responses") == set()


def test_a_link_in_the_metadata_keeps_its_path():
    body = ASK | {"metadata": {"url": "http://127.0.0.1/commit/9f86d081884c7d659a2feaa0c55ad015"}}
    assert clean_body(body) == body


TOKEN = "ZjQ4YTk3MmMtOWI1ZS00N2Q"


@pytest.mark.parametrize(
    "fields",
    [
        {"server_url": f"http://127.0.0.1/s/{TOKEN}%3D%3D/mcp"},
        {"server_url": f"http://127.0.0.1/key={TOKEN}/mcp"},
        {"server_url": f"http://127.0.0.1/mcp?pat={TOKEN}"},
        {"server_url": f"http://{TOKEN}:x-oauth-basic@127.0.0.1/mcp"},
        {"server_url": f"127.0.0.1/{TOKEN}/mcp"},
        {"authorization": f"Token token={TOKEN}"},
        {"headers": {"X-GitHub-PAT": TOKEN}},
    ],
)
def test_a_servers_token_is_hidden_in_an_error_that_quotes_it(fields):
    failed_call = {"type": "mcp_call", "id": "mcp_1", "error": f"401 for {TOKEN}=="}
    exchange = make_exchange(ASK | {"tools": [{"type": "mcp", **fields}]}, {"output": [failed_call]})
    assert TOKEN not in json.dumps(exchange)
