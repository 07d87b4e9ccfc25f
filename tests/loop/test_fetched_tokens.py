"""A client may fetch a new token for each request. No such token reaches a transcript, a state or a journal."""

import asyncio
import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx2
import openai
import pytest
from openai.providers import bedrock
from support import call, message, scripted
from support.repair import token

from ptc_lab import EndpointsFailedError, aresume, arun, recording, resume, run, standin, tool

TASK = {"model": "m", "input": "Go."}
TOKEN = "team-blue-token-000"
"""It does not look random, so only knowing it can hide it."""
MCP = {"type": "mcp", "server_label": "s", "server_url": "https://mcp.invalid/", "require_approval": "never"}


def refuse(request, status=401):
    token = request.headers["authorization"].removeprefix("Bearer ")
    return httpx2.Response(status, json={"error": {"message": f"Invalid token: {token}"}})


def client_with(provider, respond, kind="openai", *, sync=True):
    transport = httpx2.MockTransport(respond)
    http_client = httpx2.Client(transport=transport) if sync else httpx2.AsyncClient(transport=transport)
    if kind == "azure":
        azure = openai.AzureOpenAI if sync else openai.AsyncAzureOpenAI
        options = {"azure_endpoint": "http://127.0.0.1", "api_version": "v1"}
        return azure(azure_ad_token_provider=provider, http_client=http_client, **options)
    plain = openai.OpenAI if sync else openai.AsyncOpenAI
    return plain(api_key=provider, base_url="http://127.0.0.1/v1", http_client=http_client)


def message_in(error):
    return error.transcript[0]["response"]["error"]["message"]


@pytest.mark.parametrize("kind", ["openai", "azure"])
@pytest.mark.parametrize("tools", [[], [MCP]], ids=["with retries", "through a copy without retries"])
@pytest.mark.parametrize("stream", [False, True])
def test_an_error_that_quotes_the_token_is_recorded_without_it(kind, tools, stream):
    with pytest.raises(openai.AuthenticationError) as caught:
        run(client_with(lambda: TOKEN, refuse, kind), **TASK, tools=tools, stream=stream)
    assert message_in(caught.value) == "Invalid token: [hidden]"


def test_the_reasons_why_all_endpoints_failed_do_not_quote_the_token():
    with pytest.raises(EndpointsFailedError, match=r"Invalid token: \[hidden\]"):
        run([client_with(lambda: TOKEN, refuse)], **TASK, tools=[MCP])


def test_runs_that_share_a_client_each_hide_their_own_token():
    numbers = itertools.count()

    async def provider():
        return f"{TOKEN}-{next(numbers)}"

    async def refuse_later(request):
        await asyncio.sleep(0.01)
        return refuse(request)

    async def three_runs():
        client = client_with(provider, refuse_later, sync=False)
        return await asyncio.gather(*(arun(client, **TASK) for _ in range(3)), return_exceptions=True)

    assert [message_in(error) for error in asyncio.run(three_runs())] == ["Invalid token: [hidden]"] * 3


@pytest.mark.parametrize("kind", ["openai", "azure"])
@pytest.mark.parametrize("sync", [True, False])
def test_a_result_that_quotes_the_token_before_the_first_request_is_stored_without_it(tmp_path, kind, sync):
    tools = [tool(lambda: f"Refused: {TOKEN}", name="f", needs_approval=True)]
    paused = run(scripted([call(1), call(2)])[0], **TASK, tools=tools, journal=tmp_path / "j.db")
    sent = []

    def respond(request):
        sent.append(json.loads(request.content))
        return httpx2.Response(200, json={"output": [message()]})

    async def async_provider():
        return TOKEN

    def approve(state, call_id):
        options = {"tools": tools, "approve": {call_id: True}}
        if sync:
            return resume(client_with(lambda: TOKEN, respond, kind), state, **options)
        return asyncio.run(aresume(client_with(async_provider, respond, kind, sync=False), state, **options))

    half_way = approve(paused.state, "call_1")
    written = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"Refused: [credential-" in written and TOKEN.encode() not in written
    assert TOKEN not in half_way.state

    assert approve(half_way.state, "call_2").text == "Done."
    assert [item["output"] for item in sent[0]["input"][-2:]] == [f"Refused: {TOKEN}"] * 2


@pytest.mark.parametrize("kind", ["azure_ad_token", "bedrock_token_provider", "provider", "http_client"])
def test_a_resume_knows_the_credential_wherever_its_client_keeps_it(kind):
    base_url = "http://127.0.0.1/v1"
    http_client = httpx2.Client(transport=httpx2.MockTransport(refuse))
    if kind == "azure_ad_token":
        client = openai.AzureOpenAI(base_url=base_url, api_version="v1", azure_ad_token=TOKEN, http_client=http_client)
    elif kind == "bedrock_token_provider":
        options = {"base_url": base_url, "aws_region": "us-east-1", "http_client": http_client}
        client = openai.BedrockOpenAI(bedrock_token_provider=lambda: TOKEN, **options)
    elif kind == "provider":
        client = openai.OpenAI(
            provider=bedrock(base_url=base_url, api_key=TOKEN, region="us-east-1"), http_client=http_client
        )
    else:
        http_client.headers["X-Api-Key"] = TOKEN
        client = openai.OpenAI(base_url=base_url, api_key="none", http_client=http_client)

    tools = [tool(lambda: f"Refused: {TOKEN}", name="f", needs_approval=True)]
    paused = run(scripted([call(1), call(2)])[0], **TASK, tools=tools)
    half_way = resume(client, paused.state, tools=tools, approve={"call_1": True})
    assert TOKEN not in half_way.state
    assert [each.call_id for each in resume(client, half_way.state, tools=tools).pending] == ["call_2"]


def test_a_recording_hides_a_token_that_has_been_renewed_since(tmp_path):
    replies = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"output": [message()]}))
    client = openai.OpenAI(
        api_key=iter([TOKEN, "the-next-token-001"]).__next__,
        base_url="http://127.0.0.1/v1",
        http_client=recording(tmp_path / "run.jsonl", transport=replies),
    )
    for _ in range(2):
        client.responses.create(model="m", input=f"Why was {TOKEN} refused?")
    assert (tmp_path / "run.jsonl").read_text().count("Why was [hidden] refused?") == 2


def test_a_recording_hides_the_token_of_a_server_that_only_an_earlier_request_held(tmp_path):
    replies = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"output": [message(f"Refused: {TOKEN}")]}))
    client = recording(tmp_path / "run.jsonl", transport=replies)
    for tools in ([MCP | {"authorization": TOKEN}], []):
        client.post("http://127.0.0.1/v1/responses", json=TASK | {"tools": tools})
    assert (tmp_path / "run.jsonl").read_text().count("Refused: [hidden]") == 2


def expired_login():
    raise PermissionError("log in again")


def test_no_tool_runs_while_the_token_cannot_be_fetched():
    ran = []
    options = {"tools": [tool(lambda: ran.append(1), name="f", needs_approval=True)]}
    client, _ = scripted([call()], [message()])
    paused = run(client, **TASK, **options)
    options["approve"] = {"call_1": True}
    with pytest.raises(PermissionError):
        resume(client.with_options(api_key=expired_login), paused.state, **options)
    assert not ran
    assert resume(client, paused.state, **options).text == "Done." and ran == [1]


@pytest.mark.parametrize("sync", [True, False])
def test_the_next_endpoint_is_tried_if_a_token_cannot_be_fetched(sync):
    clients = [client_with(expired_login, refuse, "azure", sync=sync), scripted([message()], sync=sync)[0]]
    result = run(clients, **TASK) if sync else asyncio.run(arun(clients, **TASK))
    assert result.text == "Done." and result.endpoint.client is clients[1]


def test_a_single_client_raises_the_error_of_its_token_provider():
    with pytest.raises(PermissionError):
        run(client_with(expired_login, refuse), **TASK)


def test_the_token_of_an_endpoint_that_the_run_does_not_use_is_not_fetched():
    tools = [tool(lambda: "paid", name="f", needs_approval=True)]
    clients = [scripted([call()], [message()])[0], client_with(expired_login, refuse, "azure")]
    paused = run(clients, **TASK, tools=tools)
    assert resume(clients, paused.state, tools=tools, approve={"call_1": True}).text == "Done."


def test_a_jwt_in_an_error_is_hidden_even_if_it_is_not_ours():
    token = "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ1MSJ9.c2lnbmF0dXJlMTIz"
    client, _ = scripted(httpx2.Response(502, json={"error": {"message": f"Upstream refused {token}"}}))
    with pytest.raises(openai.APIStatusError) as caught:
        run(client, **TASK)
    assert message_in(caught.value) == "Upstream refused [hidden]"


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir()).decode(errors="replace")


@pytest.mark.parametrize("kind", ["openai", "azure"])
@pytest.mark.parametrize("sync", [True, False])
def test_a_token_that_is_renewed_while_a_tool_runs_reaches_no_journal_and_no_state(tmp_path, kind, sync):
    tokens = ["an-older-token-000"]

    def renew():
        tokens.append(TOKEN)
        return f"Retried with {TOKEN}"

    async def async_provider():
        return tokens[-1]

    options = {"tools": [tool(renew, name="f", needs_approval=True)]}
    paused = run(scripted([call(1), call(2)])[0], **TASK, **options, journal=tmp_path / "j.db")
    options["approve"] = {"call_1": True}
    if sync:
        half_way = resume(client_with(lambda: tokens[-1], refuse, kind), paused.state, **options)
    else:
        half_way = asyncio.run(aresume(client_with(async_provider, refuse, kind, sync=False), paused.state, **options))
    for stored in (half_way.state, everything_in(tmp_path)):
        assert "Retried with [credential-" in stored and TOKEN not in stored


def test_a_renewed_token_stays_out_of_the_state_of_a_run_that_fails_before_its_next_request():
    tokens = ["an-older-token-000"]

    def renew():
        tokens.append(TOKEN)
        return f"Retried with {TOKEN}"

    def fail_after_the_tool(body):
        if TOKEN in tokens:
            raise OSError("the filter is down")
        return body

    client = client_with(lambda: tokens[-1], lambda _: httpx2.Response(200, json={"output": [call()]}))
    with pytest.raises(OSError, match="filter") as caught:
        run(client, **TASK, tools=[tool(renew, name="f")], before_request=fail_after_the_tool)
    assert "Retried with [credential-" in caught.value.state and TOKEN not in caught.value.state


def test_a_resume_recognizes_a_key_that_only_an_earlier_request_has_carried(tmp_path):
    options = {
        "tools": [tool(lambda: f"Refused: {TOKEN}.", name="f", needs_approval=True)],
        "before_request": lambda body: body | {"gateway_key": TOKEN},
    }
    client, _ = scripted([call(1), call(2)])
    paused = run(client, **TASK, **options, journal=tmp_path / "j.db")
    half_way = resume(client, paused.state, **options, approve={"call_1": True})
    for stored in (half_way.state, everything_in(tmp_path)):
        assert "Refused: [credential-" in stored and TOKEN not in stored


def test_a_recording_hides_an_old_key_that_was_given_to_resume(tmp_path):
    tools = [tool(lambda: f"Refused: {TOKEN}", name="f"), tool(lambda: "paid", name="pay", needs_approval=True)]
    first_reply = httpx2.Response(200, json={"output": [call(1), call(2, name="pay")]})
    paused = run(client_with(TOKEN, lambda _: first_reply), **TASK, tools=tools)

    replies = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"output": [message()]}))
    http_client = recording(tmp_path / "run.jsonl", transport=replies)
    client = openai.OpenAI(api_key="the-next-token-001", base_url="http://127.0.0.1/v1", http_client=http_client)
    (marker,) = json.loads(paused.state)["markers"]
    resume(client, paused.state, tools=tools, approve={"call_2": True}, credentials={marker: TOKEN})
    assert "Refused: [hidden]" in everything_in(tmp_path) and TOKEN not in everything_in(tmp_path)


def test_logprobs_do_not_spell_a_key_that_the_model_repeats():
    said = message(TOKEN)
    said["content"][0]["logprobs"] = [{"token": part, "logprob": 0} for part in TOKEN.split("-")]
    client = client_with(TOKEN, lambda _: httpx2.Response(200, json={"output": [said, call()]}))
    paused = run(client, **TASK, tools=[tool(lambda: "paid", name="f", needs_approval=True)])
    assert "blue" not in paused.state + json.dumps(list(paused.transcript))


def test_a_key_with_a_dot_is_hidden_whole_in_the_error_of_an_item():
    key = "sk-abcdefgh12.secret-tail-34"
    failed_call = {"type": "mcp_call", "id": "mcp_1", "name": "f", "error": f"Bad key {key}"}
    client = client_with(key, lambda _: httpx2.Response(200, json={"output": [message()]}))
    assert "tail" not in json.dumps(list(run(client, model="m", input=[failed_call]).transcript))


OLD_KEYS = [TOKEN, "Zm9vYmFy+c2VjcmV0/a2V5MTIz+NDU2Nzg5MA==", "gw:team!blue$token#000"]
QUOTATIONS = {
    "after a space": lambda key: f"Refused {key}.",
    "on its own line": lambda key: f"Refused:\n{key}\nTry again",
    "in JSON": lambda key: {"log": f"Refused:\n{key}"},
    "in a URL": lambda key: f"http://127.0.0.1/?who=me&key={quote(key, safe='')}&page=2",
    "after a word, with no space": lambda key: f"Bearer{key}",
    "joined with dashes": lambda key: f"cache-{key}-miss",
}


@pytest.mark.parametrize("key", OLD_KEYS)
@pytest.mark.parametrize("quotation", QUOTATIONS.values(), ids=QUOTATIONS)
@pytest.mark.parametrize("sync", [True, False])
def test_a_key_from_before_the_pause_is_hidden_after_later_requests_too(tmp_path, key, quotation, sync):
    options = {"tools": [tool(lambda: quotation(key), name="f", needs_approval=True)]}
    old_client = client_with(key, lambda _: httpx2.Response(200, json={"output": [call(1)]}))
    paused = run(old_client, **TASK, **options, journal=tmp_path / "j.db")

    new_client, _ = scripted([call(2)], sync=sync)
    resumed = (resume if sync else aresume)(new_client, paused.state, **options, approve={"call_1": True})
    paused_again = resumed if sync else asyncio.run(resumed)
    assert "[credential-" in paused_again.state
    stored = paused_again.state + json.dumps(list(paused_again.transcript)) + everything_in(tmp_path)
    assert key not in stored and quote(key, safe="") not in stored


@pytest.mark.parametrize("source", ["the model", "an answer"])
def test_a_key_from_before_the_pause_is_hidden_whoever_quotes_it(source):
    tools = [{"type": "function", "name": "f", "parameters": {"type": "object", "properties": {}}}]
    old_client = client_with(TOKEN, lambda _: httpx2.Response(200, json={"output": [call(1)]}))
    paused = run(old_client, **TASK, tools=tools)

    new_client, _ = scripted([message(TOKEN if source == "the model" else "Hm."), call(2)])
    answer = TOKEN if source == "an answer" else "Fine."
    paused_again = resume(new_client, paused.state, tools=tools, answers={"call_1": answer})
    assert "[credential-" in paused_again.state
    assert TOKEN not in paused_again.state + json.dumps(list(paused_again.transcript))


def test_a_token_that_was_fetched_for_the_journal_and_never_sent_is_hidden_in_the_transcript(tmp_path):
    fetched = []

    def provider():
        fetched.append(f"{TOKEN}-{len(fetched)}")
        return fetched[-1]

    options = {"tools": [tool(lambda: f"Refused: {fetched[-1]}", name="f", needs_approval=True)], "max_concurrency": 1}
    paused = run(scripted([call(1), call(2)])[0], **TASK, **options, journal=tmp_path / "j.db")
    client = client_with(provider, lambda _: httpx2.Response(200, json={"output": [message()]}))
    result = resume(client, paused.state, **options, approve={"call_1": True, "call_2": True})
    assert json.dumps(list(result.transcript)).count("Refused: [hidden]") == 2


def test_a_pause_leaves_the_event_loops_threads_to_the_token_provider():
    tokens = ["an-older-token-000"]

    def renew():
        tokens.append(TOKEN)
        return f"Retried with {TOKEN}"

    async def provider():
        return await asyncio.to_thread(lambda: tokens[-1])

    async def pause_with_one_thread():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(max_workers=1))
        reply = httpx2.Response(200, json={"output": [call(1), call(2, name="pay")]})
        tools = [tool(renew, name="f"), tool(lambda: "paid", name="pay", needs_approval=True)]
        return await arun(client_with(provider, lambda _: reply, sync=False), **TASK, tools=tools)

    state = asyncio.run(pause_with_one_thread()).state
    assert "Retried with [credential-" in state and TOKEN not in state


class TokenAuth(httpx2.Auth):
    def auth_flow(self, request):
        request.headers["authorization"] = f"Bearer {TOKEN}"
        yield request


@pytest.mark.parametrize("sync", [True, False])
def test_a_token_that_the_http_client_adds_reaches_no_journal(tmp_path, sync):
    options = {"tools": [tool(lambda: f"Refused: {TOKEN}", name="f", needs_approval=True)]}
    paused = run(scripted([call(1), call(2)])[0], **TASK, **options, journal=tmp_path / "j.db")
    client = client_with("none", refuse, sync=sync)
    client._client.auth = TokenAuth()
    resumed = (resume if sync else aresume)(client, paused.state, **options, approve={"call_1": True})
    half_way = resumed if sync else asyncio.run(resumed)
    for stored in (half_way.state, everything_in(tmp_path)):
        assert "Refused: [credential-" in stored and TOKEN not in stored


def test_an_older_version_of_the_clients_jwt_is_stored_nowhere_although_no_request_carried_it(tmp_path):
    older, current = token("ada", hour=1), token("ada", hour=3)
    tools = [tool(lambda: f"Refused: {older}", name="f", needs_approval=True)]
    client = client_with(lambda: current, lambda _: httpx2.Response(200, json={"output": [call(1), call(2)]}))
    paused = run(client, **TASK, tools=tools, journal=tmp_path / "j.db")
    half_way = resume(client, paused.state, tools=tools, approve={"call_1": True})

    written = b"".join(path.read_bytes() for path in tmp_path.iterdir()).decode("latin-1")
    for stored in (half_way.state, written):
        assert "Refused: [credential-" in stored and older not in stored


@pytest.mark.parametrize("sync", [True, False])
def test_the_socket_of_a_stand_in_in_this_process_fetches_the_token_too(sync):
    async def fetch():
        return TOKEN

    tools = standin.Warehouse().tools()
    task = {"model": "m", "input": f"A tool said {TOKEN}", "tools": tools, "transport": "websocket"}
    if sync:
        result = run(standin.client().with_options(api_key=lambda: TOKEN), **task)
    else:
        result = asyncio.run(arun(standin.async_client().with_options(api_key=fetch), **task))
    assert result.transcript[0]["request"]["input"][0]["content"] == "A tool said [hidden]"
