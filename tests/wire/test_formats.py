"""What differs between Responses and Chat Completions."""

from importlib import import_module

import pytest
from support import USER, completion

from ptc_lab import ParseError
from ptc_lab.wire.formats import CHAT, RESPONSES, format_of, format_of_path, format_of_stream

SYSTEM = {"role": "system", "content": "Be brief."}
CALLS = {"tool_calls": [{"id": "c0", "type": "function", "function": {"name": "pay", "arguments": "{}"}}]}


@pytest.mark.parametrize(
    ("body", "expected"),
    [({"messages": []}, CHAT), ({"choices": []}, CHAT), ({"input": "Go."}, RESPONSES), (None, RESPONSES)],
)
def test_a_body_shows_its_format(body, expected):
    assert format_of(body) is expected


def test_any_chunk_makes_a_stream_a_chat_stream():
    assert format_of_stream([{"id": "x"}, {"choices": []}]) is CHAT
    assert format_of_stream([{"type": "response.created"}]) is RESPONSES


@pytest.mark.parametrize(
    ("path", "expected"), [("/v1/responses/", RESPONSES), ("/v1/chat/completions", CHAT), ("/v1/models", None)]
)
def test_a_path_shows_its_format(path, expected):
    assert format_of_path(path) is expected


@pytest.mark.parametrize("api", [RESPONSES, CHAT], ids=lambda api: api.name)
def test_the_request_fields_are_those_of_the_openai_package(api):
    module, type_name = api.sdk_parameters
    fields = getattr(import_module(module), type_name).__annotations__
    assert api.history_key in fields and api.token_limit_key in fields
    assert ("instructions" in fields) == api.has_instructions_field
    assert ("previous_response_id" in fields) == api.can_store


def test_a_conversation_that_is_not_stored_asks_for_its_reasoning_once():
    include = ["reasoning.encrypted_content"]
    expected = ([USER], {"store": False, "include": include})
    assert RESPONSES.start_conversation([USER], {}, store=False) == expected
    assert RESPONSES.start_conversation([USER], {"include": include}, store=False) == expected
    assert RESPONSES.start_conversation([USER], {}, store=True) == ([USER], {"store": True})


@pytest.mark.parametrize("given", [[USER], [SYSTEM, USER]])
def test_chat_instructions_become_the_first_message_once(given):
    started = CHAT.start_conversation(given, {"instructions": "Be brief."}, store=True)
    assert started == ([SYSTEM, USER], {"store": True})


def test_an_item_in_chat_input_becomes_a_message():
    output = {"type": "function_call_output", "call_id": "c0", "output": "1"}
    message = {"role": "tool", "tool_call_id": "c0", "content": "1"}
    assert CHAT.start_conversation([output], {}, store=False) == ([message], {})


def test_a_json_schema_goes_where_each_format_takes_it():
    assert RESPONSES.with_json_schema({"text": {"verbosity": "low"}}, {"name": "N"}) == {
        "text": {"verbosity": "low", "format": {"type": "json_schema", "name": "N"}}
    }
    assert CHAT.with_json_schema({}, {"name": "N"}) == {
        "response_format": {"type": "json_schema", "json_schema": {"name": "N"}}
    }


def test_a_completion_without_choices_has_no_output():
    assert CHAT.output({"choices": []}) == []


def test_calls_in_a_second_choice_are_refused_unless_several_choices_were_asked_for():
    response = completion()
    response["choices"] += [{"index": 1, "message": {"content": "Hi."}}, {"index": 2, "message": CALLS}]
    CHAT.refuse_unread_calls({"n": 3}, response, None)
    with pytest.raises(ParseError, match="second choice"):
        CHAT.refuse_unread_calls({}, response, None)
    with pytest.raises(ParseError, match="second choice"):
        CHAT.refuse_unread_calls({}, completion(), [{"choices": [{"index": 1, "delta": CALLS}]}])


def test_a_call_in_the_old_field_is_refused_unless_it_is_in_tool_calls_too():
    old_field = {"function_call": {"name": "pay", "arguments": "{}"}}
    CHAT.refuse_unread_calls({}, completion(**old_field, **CALLS), None)
    with pytest.raises(ParseError, match="old field"):
        CHAT.refuse_unread_calls({}, completion(**old_field), None)


def test_a_bare_chat_message_has_no_choices_to_refuse():
    assert CHAT.refuse_unread_calls({}, {"role": "assistant", **CALLS}, None) is None
