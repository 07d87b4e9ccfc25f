"""An exchange loses the credentials in its tools and errors, wherever they are, and nothing else."""

import copy
import json

import pytest
from support import USER, P, answer, call

from ptc_lab.transcript import make_exchange

ASK = {"model": "m", "input": "Go."}
KEY = "sk-proj-SECRET12345"
MCP = {"type": "mcp", "server_label": "s", "server_url": "https://127.0.0.1/sse"}
POLICY = {"type": "allowlist", "allowed_domains": ["a.example"]}
SECRETS = {"domain_secrets": [{"domain": "a.example", "name": "TOKEN", "value": "SECRET"}]}
SCHEMA = {"properties": {"headers": {}, "authorization": {}, "server_url": {"default": "https://127.0.0.1?b"}}}
TOOL = {"type": "function", "name": "f", "parameters": SCHEMA, "output_schema": SCHEMA}


def tools(secret):
    mcp, policy = MCP, POLICY
    if secret:
        address = "https://me:SECRET@x@127.0.0.1/sse?key=SECRET#SECRET"
        mcp, policy = (
            MCP | {"authorization": "SECRET", "headers": {"X": "SECRET"}, "server_url": address},
            POLICY | SECRETS,
        )
    return [
        mcp,
        TOOL,
        {"type": "namespace", "name": "n", "tools": [mcp, TOOL | {"async": True}]},
        {"type": "shell", "environment": {"type": "container_auto", "network_policy": policy}},
        {"type": "code_interpreter", "container": {"type": "auto", "network_policy": policy}},
    ]


def everywhere(listed):
    items = [
        {"type": "additional_tools", "role": "developer", "tools": listed},
        {"type": "tool_search_output", "tools": listed},
        {"type": "configuration_update", "tools": {"add": [{"definition": each} for each in listed]}},
    ]
    choice = {"type": "allowed_tools", "tools": listed}
    request = {"tools": listed, "tool_choice": choice, "input": items, "extra_body": {"tools": tuple(listed)}}
    response = {"tools": listed, "output": items, "instructions": items}
    events = [{"type": "response.created", "response": response}]
    events += [{"type": "response.output_item.done", "item": item} for item in items]
    return {"request": request, "response": response, "events": events}


def test_credentials_go_wherever_a_tool_stands_and_nothing_else_changes():
    given = everywhere(tools(secret=True))
    given["request"] |= {"api_key": KEY, "extra_headers": {"X": KEY}, "extra_query": {"key": KEY}}
    before = copy.deepcopy(given)
    line = make_exchange(**given)
    assert json.dumps(line) == json.dumps(everywhere(tools(secret=False)))
    assert given == before
    assert make_exchange(**line) == line


ERROR = {"message": f"Bad key:\n{KEY} at https://me:SECRET@127.0.0.1/sse?key=SECRET"}


@pytest.mark.parametrize(
    "given",
    [
        {"response": {"error": ERROR}, "status": 401},
        {"response": {"detail": [{"input": {"tools": tools(secret=True)}}]}, "status": 422},
        {"response": {"status": "failed", "error": ERROR}},
        {"response": {"error": ERROR["message"]}},
        {"response": {"choices": [{"error": ERROR}]}},
        {"response": {"output": [{"type": "mcp_list_tools", "error": ERROR["message"]}]}},
        {"events": [{"type": "error", **ERROR}]},
        {"events": [{"error": ERROR}]},
        {"events": [{"type": "response.failed", "response": {"error": ERROR}}]},
        {"damage": f"cut at {KEY}"},
    ],
)
def test_what_an_error_quotes_is_hidden(given):
    line = json.dumps(make_exchange(**{"request": ASK, "response": None} | given))
    assert "SECRET" not in line
    assert "sk-[hidden]" in line or "detail" in line


def test_the_users_own_data_stays():
    own = {"headers": {"a": "b"}, "error": KEY, "tools": [MCP | {"authorization": "x"}]}
    items = [USER | {"content": KEY}, P, call(arguments=json.dumps(own)), answer(output=json.dumps(own))]
    items += [{"type": "tool_search_call", "arguments": own}]
    items += [{"type": "mcp_list_tools", "tools": [{"name": "f", "input_schema": SCHEMA, "_meta": {}}]}]
    request = {"input": items, "metadata": {"note": KEY}, "text": {"format": {"schema": SCHEMA}}}
    request["tools"] = [{"type": "function", "function": TOOL, "cache_control": {}}]
    assert make_exchange(request, {"output": items}) == {"request": request, "response": {"output": items}}


@pytest.mark.parametrize("junk", [None, 1, "x", [None, 1, "x", []], {"server_url": 1}])
def test_a_malformed_body_is_kept_as_it_is(junk):
    body = dict.fromkeys(["tools", "tool_choice", "input", "output", "response", "item", "error"], junk)
    assert make_exchange(body, junk, events=[junk, body]) == {"request": body, "response": junk, "events": [junk, body]}
