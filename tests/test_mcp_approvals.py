"""The endpoint runs an MCP call each time its approval arrives, so no approval may be sent twice."""

import asyncio

import httpx2
import openai
import pytest
from support import message, scripted

from ptc_lab import ResumeConflictError, aresume, arun, resume, run

TASK = {"model": "m", "input": "Go."}
TIMED_OUT = httpx2.Response(504, json={"error": {"message": "timed out"}}, headers={"retry-after-ms": "1"})


def asks(request_id):
    return {"type": "mcp_approval_request", "id": request_id, "name": "pay", "arguments": "{}"}


def approvals_in(requests):
    return [item["approval_request_id"] for request in requests for item in request["input"] if item.get("approve")]


def test_a_double_click_sends_one_approval():
    client, requests = scripted([asks("a")], [message()])
    saved = run(client, **TASK).state
    resume(client, saved, approve={"a": True})
    with pytest.raises(ResumeConflictError, match="MCP") as caught:
        resume(client, saved, approve={"a": True})
    with pytest.raises(ResumeConflictError, match="MCP"):
        resume(client, caught.value.state)
    assert approvals_in(requests) == ["a"]


def test_a_double_click_on_a_later_decision_does_not_send_an_earlier_approval_twice():
    client, requests = scripted([asks("a"), asks("b")], [message()], sync=False)

    async def decide():
        half_decided = await aresume(client, (await arun(client, **TASK)).state, approve={"a": True})
        await aresume(client, half_decided.state, approve={"b": False})
        with pytest.raises(ResumeConflictError):
            await aresume(client, half_decided.state, approve={"b": False})

    asyncio.run(decide())
    assert approvals_in(requests) == ["a"]


def test_an_approval_that_was_never_sent_is_not_used_up():
    client, requests = scripted([asks("a"), asks("b")], [message()])
    saved = run(client, **TASK).state
    after_a = resume(client, saved, approve={"a": True})
    resume(client, saved, approve={"b": True})
    assert resume(client, after_a.state, approve={"b": True}).text == "Done."
    assert approvals_in(requests) == ["a", "b"]


def test_after_a_failed_request_only_a_new_decision_sends_the_approval_again():
    client, requests = scripted([asks("a"), asks("b")], TIMED_OUT, [message()])
    client = client.with_options(max_retries=2)
    with pytest.raises(openai.InternalServerError) as caught:
        resume(client, run(client, **TASK).state, approve={"a": True, "b": False})
    assert [item.call_id for item in resume(client, caught.value.state).pending] == ["a"]
    assert approvals_in(requests) == ["a"]

    assert resume(client, caught.value.state, approve={"a": True}).text == "Done."
    with pytest.raises(ResumeConflictError):
        resume(client, caught.value.state, approve={"a": True})
    assert approvals_in(requests) == ["a", "a"]
