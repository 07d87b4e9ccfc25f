"""What a state keeps, what it leaves out, and that `resume` never goes on without something in silence."""

import json
import re
import threading
import time

import httpx2
import openai
import pydantic
import pytest
import redis
from support import call, completion, message, scripted

from ptc_lab import ParseError, ResumeConflictError, StoreError, resume, run, tool

TASK = {"model": "m", "input": "Go."}
APPROVE = {"approve": {"call_1": True}}
KEY = "gsk_0123456789abcdefABCDEF"
MCP = {
    "type": "mcp",
    "server_label": "s",
    "server_url": "https://mcp.invalid/?key=SECRET-URL",
    "authorization": "SECRET-1",
}


class Answer(pydantic.BaseModel):
    cents: int


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    return [tool(lambda: ran.append(1), name="f", needs_approval=True)]


@pytest.mark.parametrize(
    "option",
    [
        {"before_request": dict},
        {"text_format": Answer},
        {"extra_headers": {"X-Key": "SECRET"}},
        {"extra_query": {"key": "SECRET"}},
        {"extra_body": {"client_secret": "SECRET"}},
        {"extra_body": {"route": [{"accessToken": "SECRET"}]}},
        {"metadata": {"api_key": "SECRET"}},
    ],
    ids=lambda option: next(iter(option)),
)
def test_what_a_state_cannot_hold_must_be_given_again(tools, ran, option):
    client, requests = scripted([call()], [message('{"cents":1}')])
    saved = run(client, **TASK, tools=tools, **option).state
    with pytest.raises(ValueError, match=next(iter(option))):
        resume(client, saved, tools=tools, **APPROVE)
    assert "SECRET" not in saved and not ran
    resume(client, saved, tools=tools, **APPROVE, **option)
    assert requests[1] | {"input": None} == requests[0] | {"input": None}


@pytest.mark.parametrize(
    ("again", "sent"),
    [
        ({"extra_body": {"apiKey": "NEW"}}, {"apiKey": "NEW"}),
        ({"credentials": {"extra_body.apiKey": "NEW"}}, {"apiKey": "NEW"}),
        ({"credentials": {"extra_body.apiKey": None}}, {}),
    ],
)
def test_only_the_credential_need_be_given_and_harmless_fields_carry_over(tools, again, sent):
    client, requests = scripted([call()], [message()])
    saved = run(client, **TASK, tools=tools, extra_body={"apiKey": "OLD", "eos_token": "</s>"}).state
    resume(client, saved, tools=tools, **APPROVE, **again)
    assert {name: requests[1][name] for name in ("apiKey", "eos_token") if name in requests[1]} == sent | {
        "eos_token": "</s>"
    }


def test_an_mcp_server_that_a_search_loaded_gets_its_credentials_back(tools):
    loaded = {"type": "tool_search_output", "id": "tso_1", "execution": "server", "tools": [MCP]}
    client, requests = scripted([loaded, call()], [message()])
    saved = run(client, **TASK, tools=[*tools, MCP]).state
    with pytest.raises(ValueError, match=r"history\[1\].tools\[0\].authorization"):
        resume(client, saved, tools=tools, **APPROVE)
    resume(client, saved, tools=[*tools, MCP], **APPROVE)
    assert "SECRET" not in saved and requests[1]["input"][1] == loaded


def test_the_key_is_taken_out_of_any_text_and_put_back(tools):
    client, requests = scripted([call(), call(2, "env")], [message()], [message()])
    tools = [*tools, tool(lambda: f"KEY={KEY}", name="env")]
    paused = run(client.with_options(api_key=KEY), **TASK, tools=tools)
    assert KEY not in paused.state
    done = resume(client.with_options(api_key=KEY), paused.state, tools=tools, **APPROVE)
    assert requests[1]["input"][-1]["output"] == f"KEY={KEY}" and KEY not in json.dumps(done.transcript)

    (marker,) = json.loads(paused.state)["markers"]
    with pytest.raises(ValueError, match=marker.strip("[]")):
        resume(client, paused.state, tools=tools, **APPROVE)
    resume(client, paused.state, tools=tools, **APPROVE, credentials={marker: None})
    assert requests[2]["input"][-1]["output"] == "KEY=[removed]"


def test_the_key_is_taken_out_of_a_url_too(tools):
    client, requests = scripted([call()], [message()])
    client, link = client.with_options(api_key="abc/def+0123456789=="), "see ?k=abc%2Fdef%2B0123456789%3D%3D"
    saved = run(client, model="m", input=link, tools=tools).state
    resume(client, saved, tools=tools, **APPROVE)
    assert "0123456789" not in saved and requests[1]["input"][0]["content"] == link


def test_a_key_that_an_error_quotes_is_in_no_transcript_and_no_error_of_ours():
    quoting = {"error": {"message": f"Invalid key {KEY}"}}
    for reply in (httpx2.Response(401, json=quoting), httpx2.Response(200, json=quoting)):
        with pytest.raises(Exception, match="Invalid key") as caught:
            run([scripted(reply)[0].with_options(api_key=KEY)], **TASK)
        assert KEY not in f"{caught.value}{caught.value.transcript}{caught.value.state}"


@pytest.mark.parametrize("timeout", [7.5, None, httpx2.Timeout(9, connect=2)])
def test_the_timeout_carries_over(tools, timeout):
    seen, replies = [], [[call()], [message()]]

    def respond(request):
        seen.append(request.extensions["timeout"])
        return httpx2.Response(200, json={"output": replies.pop(0)})

    http = httpx2.Client(transport=httpx2.MockTransport(respond))
    client = openai.OpenAI(api_key="k", base_url="http://127.0.0.1/v1", http_client=http)
    resume(client, run(client, **TASK, tools=tools, timeout=timeout).state, tools=tools, **APPROVE)
    assert seen == [httpx2.Timeout(timeout).as_dict()] * 2


def test_an_approval_is_not_used_up_by_a_tool_that_no_longer_fits(tools, ran):
    def f(reason: str) -> None: ...

    client, _ = scripted([call(1), call(2, "g")], [message()])
    other = tool(lambda: ran.append(2), name="g", needs_approval=True)
    saved, approve = run(client, **TASK, tools=[*tools, other]).state, {"call_1": True, "call_2": True}
    for changed in (tool(f), tool(lambda: 1, name="f", allowed_callers=["programmatic"])):
        with pytest.raises(ValueError, match="no longer fits"):
            resume(client, saved, tools=[changed, other], approve=approve)
    assert not ran and resume(client, saved, tools=[*tools, other], approve=approve).text == "Done."


def test_the_journal_holds_no_key(tmp_path):
    tools = [tool(lambda: f"KEY={KEY}", name="f", needs_approval=True)]
    client = scripted([call()], [message()])[0].with_options(api_key=KEY)
    resume(client, run(client, **TASK, tools=tools, journal=tmp_path / "j.db").state, tools=tools, **APPROVE)
    written = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"KEY=[credential-" in written and KEY.encode() not in written


def test_a_relative_journal_does_not_become_a_second_one_in_another_folder(tmp_path, monkeypatch, tools, ran):
    client, _ = scripted([call()], [message()], [message()])
    options = {"tools": tools, "journal": "j.db"}
    monkeypatch.chdir(tmp_path)
    saved = run(client, **TASK, **options).state
    resume(client, saved, **options, **APPROVE)

    (tmp_path / "worker").mkdir()
    monkeypatch.chdir(tmp_path / "worker")
    with pytest.raises(ValueError, match="two journals"):
        resume(client, saved, **options, **APPROVE)
    assert resume(client, saved, tools=tools, **APPROVE).text == "Done." and ran == [1]


def test_a_journal_cannot_change_between_a_file_and_redis(tmp_path, tools, ran):
    client, _ = scripted([call()])
    saved = run(client, **TASK, tools=tools, journal=tmp_path / "j.db").state
    with pytest.raises(ValueError, match="two journals"):
        resume(client, saved, tools=tools, journal="redis://127.0.0.1:9", **APPROVE)

    with_redis = json.loads(saved) | {"needed_again": ["journal"]}
    del with_redis["options"]["journal"]
    with pytest.raises(ValueError, match="two journals"):
        resume(client, json.dumps(with_redis), tools=tools, journal=tmp_path / "j.db", **APPROVE)
    assert not ran


def test_a_call_that_was_started_does_not_run_again_if_the_journal_has_lost_it(tmp_path, ran):
    def f():
        ran.append(1)
        raise KeyboardInterrupt

    client, _ = scripted([call()], [message()])
    options = {"tools": [tool(f, needs_approval=True)], "journal": tmp_path / "j.db"}
    with pytest.raises(KeyboardInterrupt) as caught:
        resume(client, run(client, **TASK, **options).state, **options, **APPROVE)
    for path in tmp_path.iterdir():
        path.unlink()
    result = resume(client, caught.value.state, **options | {"journal": tmp_path / "new.db"}, allow_new_journal=True)
    assert ran == [1] and [failure.reason for failure in result.failures] == ["unknown"]


@pytest.mark.parametrize("loss", ["a deleted file", "an emptied Redis", "another Redis database", "31 days"])
def test_a_journal_that_may_have_forgotten_a_resume_is_refused(loss, request, tmp_path, monkeypatch, tools, ran):
    journal = request.getfixturevalue("redis_server").url if "Redis" in loss else tmp_path / "j.db"
    client, _ = scripted([call()], [message()], [message()], [message()])
    saved = run(client, **TASK, tools=tools, journal=journal).state
    resume(client, saved, tools=tools, journal=journal, **APPROVE)

    if loss == "a deleted file":
        for path in tmp_path.iterdir():
            path.unlink()
    elif loss == "an emptied Redis":
        with redis.Redis.from_url(journal) as connection:
            connection.flushall()
    elif loss == "another Redis database":
        journal = re.sub(r"(/\d+)?$", "/7", journal, count=1)
    else:
        in_31_days = time.time() + 31 * 24 * 60 * 60
        monkeypatch.setattr(time, "time", lambda: in_31_days)

    with pytest.raises(ResumeConflictError, match="allow_new_journal=True") as caught:
        resume(client, saved, tools=tools, journal=journal, **APPROVE)
    with pytest.raises(ResumeConflictError):
        resume(client, caught.value.state, tools=tools, journal=journal)
    assert ran == [1]

    for _ in range(2):
        assert resume(client, saved, tools=tools, journal=journal, **APPROVE, allow_new_journal=True).text == "Done."
    assert ran == [1, 1]


def test_a_journal_is_still_recognized_after_it_has_moved(tmp_path, tools, ran):
    (tmp_path / "old").mkdir()
    client, _ = scripted([call()], [message()])
    saved = run(client, **TASK, tools=tools, journal=tmp_path / "old/j.db").state
    (tmp_path / "old").rename(tmp_path / "new")
    with pytest.raises(ResumeConflictError) as caught:
        resume(client, saved, tools=tools, journal=tmp_path / "mistyped.db", **APPROVE)
    assert resume(client, caught.value.state, tools=tools, journal=tmp_path / "new/j.db").text == "Done."
    assert ran == [1]


def test_memory_is_not_taken_for_the_name_of_a_journal_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StoreError, match=":memory:"):
        run(scripted([message()])[0], **TASK, journal=":memory:")
    assert not list(tmp_path.iterdir())


def test_a_late_denial_waits_no_longer_than_the_tools_timeout():
    release = threading.Event()
    tools = [tool(lambda: release.wait(20), name="f", needs_approval=True, timeout=0.1)]
    client, _ = scripted([call()], [message()], [message()])
    saved = run(client, **TASK, tools=tools).state
    resume(client, saved, tools=tools, **APPROVE)
    denial = resume(client, saved, tools=tools, approve={"call_1": False})
    release.set()
    assert [failure.reason for failure in denial.failures] == ["timed_out"]


def test_a_call_that_the_journal_could_not_claim_runs_in_the_next_resume(tmp_path, monkeypatch, tools, ran):
    def fail(*_):
        raise StoreError("down")

    client, _ = scripted([call()], [message()])
    saved = run(client, **TASK, tools=tools, journal=tmp_path / "j.db").state
    with monkeypatch.context() as patch, pytest.raises(StoreError) as caught:
        patch.setattr("ptc_lab.loop.journal.Journal.run_once", fail)
        resume(client, saved, tools=tools, **APPROVE)
    assert resume(client, caught.value.state, tools=tools).failures == [] and ran == [1]


def test_calls_that_wait_for_the_journal_when_it_fails_run_in_the_next_resume(tmp_path, monkeypatch, tools, ran):
    run_has_failed = threading.Event()

    def fail_first_and_stall_others(journal, job, *_):
        if job.call.call_id != "call_1":
            run_has_failed.wait(10)
        raise StoreError("down")

    client, _ = scripted([call(1), call(2), call(3)], [message()])
    saved = run(client, **TASK, tools=tools, journal=tmp_path / "j.db").state
    with monkeypatch.context() as patch, pytest.raises(StoreError) as caught:
        patch.setattr("ptc_lab.loop.journal.Journal.run_once", fail_first_and_stall_others)
        resume(client, saved, tools=tools, approve={f"call_{number}": True for number in (1, 2, 3)})
    run_has_failed.set()
    assert resume(client, caught.value.state, tools=tools).failures == []
    assert ran == [1, 1, 1]


def test_a_stored_run_continues_from_its_own_response_and_not_from_the_one_in_extra_body():
    client, requests = scripted([call()], [message()])
    tools = [tool(lambda: "ok", name="f")]
    run(client, **TASK, tools=tools, store=True, extra_body={"previous_response_id": "resp_before"})
    assert [request["previous_response_id"] for request in requests] == ["resp_before", "resp_1"]


@pytest.mark.parametrize(
    "journal",
    [
        pydantic.RedisDsn(f"redis://:{KEY}@127.0.0.1:9/0"),
        f'"redis://:{KEY}@127.0.0.1:9/0"',
        f"127.0.0.1:9,password={KEY},ssl=True",
    ],
)
def test_a_mistyped_redis_url_is_refused_without_its_password(journal):
    with pytest.raises((ValueError, StoreError), match="redis://") as caught:
        run(scripted()[0], **TASK, journal=journal)
    assert KEY not in f"{caught.value} {getattr(caught.value, 'state', '')}"


def test_the_token_of_a_server_that_an_answer_loads_is_hidden():
    search = {"type": "tool_search", "execution": "client"}
    search_call = {"type": "tool_search_call", "call_id": "call_s", "execution": "client", "arguments": {}}
    client, _ = scripted([search_call], {"status": "failed", "error": {"message": f"Invalid token {KEY}"}})
    saved = run(client, **TASK, tools=[search]).state
    with pytest.raises(ParseError, match=r"Invalid token \[hidden\]"):
        resume(client, saved, tools=[search], answers={"call_s": {"tools": [MCP | {"authorization": KEY}]}})


def test_a_timeout_that_no_state_could_hold_is_refused_before_the_run():
    with pytest.raises(ValueError, match="timeout: expected seconds"):
        run(scripted()[0], **TASK, timeout=object())


def test_chat_instructions_may_be_given_again_and_are_sent_once():
    client, requests = scripted(completion(["pay"], "tool_calls"), completion(), completion())
    pay = tool(lambda: "paid", name="pay", needs_approval=True)
    options = {"model": "m", "api": "chat", "instructions": "Be brief.", "tools": [pay]}
    paused = run(client, input="Go.", **options)
    with pytest.raises(TypeError, match="instructions"):
        resume(client, paused.state, approve={"c0": True}, **options | {"instructions": "Be long."})

    done = resume(client, paused.state, approve={"c0": True}, **options)
    run(client, input=[*done.history, {"role": "user", "content": "More."}], **options)
    assert [each["content"] for each in requests[-1]["messages"]].count("Be brief.") == 1


def test_resume_asks_again_after_a_final_message_that_did_not_fit():
    class Owed(pydantic.BaseModel):
        cents: int

    client, requests = scripted([message("Five cents.")], [message('{"cents": 5}')])
    with pytest.raises(ParseError) as caught:
        run(client, model="m", input="Go.", text_format=Owed)
    assert resume(client, caught.value.state, text_format=Owed).parsed == Owed(cents=5)
    assert [item["role"] for item in requests[1]["input"]] == ["user", "assistant", "user"]


def test_an_error_about_the_format_does_not_quote_the_key():
    class Owed(pydantic.BaseModel, extra="forbid"):
        cents: int

    client, _ = scripted([message(json.dumps({"cents": 5, KEY: 1}))])
    with pytest.raises(ParseError, match="hidden") as caught:
        run(client.with_options(api_key=KEY), model="m", input="Go.", text_format=Owed)
    assert KEY not in str(caught.value)


def test_an_id_that_a_refusal_quotes_is_not_taken_for_a_credential():
    order = "550e8400-e29b-41d4-a716-446655440000"
    client, requests = scripted(httpx2.Response(403, json={"error": {"message": f"Flagged: {order}"}}), [message()])
    with pytest.raises(openai.PermissionDeniedError) as caught:
        run(client, model="m", input=f"Refund {order}")
    resume(client, caught.value.state)
    assert requests[1] == requests[0]


def test_no_call_runs_once_the_journal_is_emptied_in_the_middle_of_a_resume(redis_server, ran):
    def empty_the_journal(body):
        if ran:
            with redis.Redis.from_url(redis_server.url) as connection:
                connection.flushall()
        return body

    tools = [tool(lambda: ran.append(1), name="f", needs_approval=True), tool(lambda: ran.append(2), name="g")]
    options = {"tools": tools, "journal": redis_server.url, "before_request": empty_the_journal}
    client, _ = scripted([call()], [call(2, name="g")])
    with pytest.raises(ResumeConflictError, match="lost its entries"):
        resume(client, run(client, **TASK, **options).state, **options, **APPROVE)
    assert ran == [1]
