"""Parsing output items and sending them back, with nothing lost or added."""

import json
from decimal import Decimal
from types import NoneType
from typing import Annotated, Literal, get_args, get_origin

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion
from openai.types.responses import Response, ResponseInputItem, ResponseInputItemParam, ResponseOutputItem, ToolParam
from pydantic import BaseModel, TypeAdapter, ValidationError
from support import CALLER, PO, P, R, answer, call, completion, message

import ptc_lab
from ptc_lab import Caller, FunctionTool, ParseError, chat, parse_output, standin, to_input, to_tools, today
from ptc_lab.wire.kinds import text_of

CUSTOM = {"type": "custom_tool_call", "call_id": "call_c", "name": "note", "input": "hi", "caller": CALLER}
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)
bases = st.sampled_from(
    [R, P, PO, CUSTOM, answer(), message(), message(phase=None), {"type": "not_invented_yet"}]
    + [call(caller=each) for each in (None, CALLER, {"type": "direct"}, {"type": "new", "depth": None})]
    + [call(namespace=None), call(status=None), call(id=None)]
)
names = st.sampled_from(["x", "error", "json", "model_config", "_private", "text", "é"])


@given(
    st.lists(st.builds(lambda base, more: base | more, bases, st.dictionaries(names, values, max_size=3)), max_size=6)
)
def test_the_law_holds_with_unknown_types_unknown_fields_and_nulls(output):
    assert to_input(parse_output(output)) == output
    assert to_input(parse_output(Response.construct(output=output))) == output


def held_as(output):
    """Every way to hold a response: those that remember which fields came, and the dumps, which do not."""
    held = Response.construct(output=output)
    dumps = [held.model_dump(by_alias=alias, warnings=False) for alias in (False, True)]
    return [output, held, held.output, held.to_dict(warnings=False)], dumps


def round_trip(form):
    return to_input(parse_output(form))


def sort_keys(value):
    return json.loads(json.dumps(value, sort_keys=True))


def test_the_law_holds_on_every_recording_however_it_is_held(shared):
    bodies = [json.loads(path.read_bytes()) for path in sorted((shared / "recordings").rglob("*.json"))]
    bodies = [body for body in bodies if isinstance(body, dict) and "output" in body]
    assert len(bodies) >= 14
    for body in bodies:
        exact, dumps = held_as(body["output"])
        for form in (body, *exact, *dumps, *(dump["output"] for dump in dumps), sort_keys(dumps[0]["output"])):
            assert round_trip(form) == body["output"]


def variants(annotation):
    """Values of one of the package's types: each model with its required fields only, then with each other field."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return [inner[0]]
    if origin is Annotated:
        return variants(inner[0])
    if origin is list:
        return [[each] for each in variants(inner[0])]
    if annotation is object or origin is dict:
        return [{"users": None, "async_": {"own": None}}] if object in (annotation, *inner) else [{}]
    if inner:
        return [value for each in inner if each is not NoneType for value in variants(each)]
    if not issubclass(annotation, BaseModel):
        return [annotation()] if annotation is not str else ["x"]
    annotation.model_rebuild()
    fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
    options = {name: variants(field.annotation) for name, field in fields.items() if name != "filters"}
    always = SENT_EVEN_IF_NULL.get(annotation.__name__, ())
    least = {name: values[0] for name, values in options.items() if fields[name].is_required() or name in always}
    return [least, *(least | {name: value} for name, values in options.items() for value in values)]


SENT_EVEN_IF_NULL = {
    "ResponseToolSearchCall": ["call_id"],
    "ResponseToolSearchOutputItem": ["call_id"],
    "ResponseCodeInterpreterToolCall": ["code", "outputs"],
    "ResponseFunctionToolCallOutputItem": ["call_id"],
    "ImageGenerationCall": ["result"],
    "ImageGenerationCallError": ["code", "param"],
    "McpCall": ["error"],
    "ResultImage": ["caption", "thumbnail_url"],
    **{name: ["keys"] for name in ("DoubleClick", "ActionDoubleClick")},
    **{name: ["parameters", "strict"] for name in ("FunctionTool", "ToolFunction", "Function")},
}
ITEM_TYPES = get_args(get_args(ResponseOutputItem)[0])


@pytest.mark.parametrize("model", ITEM_TYPES, ids=lambda model: model.__name__)
def test_the_law_holds_for_every_type_that_the_openai_package_knows(model):
    for item in variants(model):
        exact, dumps = held_as([item])
        for form in (*exact, *dumps):
            assert round_trip(form) == [item]
        for dump in held_as([R, item])[1]:
            assert round_trip(sort_keys(dump["output"])) == [R, item]


@pytest.mark.parametrize(
    "item",
    [
        R,
        R | {"status": "completed"},
        call(),
        CUSTOM,
        message(),
        message(content=[{"type": "output_text", "text": "x", "annotations": [], "logprobs": []}]),
        {"type": "not_invented_yet", "data": {"kept": None}},
        {"type": "compaction", "id": "cmp_1", "encrypted_content": "x"},
        {"type": "mcp_list_tools", "id": "x", "server_label": "s", "tools": [{"name": "f", "input_schema": {}}]},
        {"type": "web_search_call", "id": "x", "status": "completed", "action": {"type": "search"}, "results": []},
        {"type": "additional_tools", "id": "x", "role": "developer", "tools": [{"type": "custom", "name": "f"}]},
    ],
    ids=lambda item: item["type"],
)
def test_one_dumped_item_is_known_on_its_own(item):
    for dump in held_as([item])[1]:
        assert round_trip(dump["output"]) == round_trip(sort_keys(dump["output"])) == [item]


NULLS_THAT_CAME = [
    {"id": "m", "content": message()["content"], "role": "assistant", "status": "x", "type": "message", "phase": None},
    message(content=[{"type": "output_text", "text": "x", "annotations": [], "logprobs": None}]),
    R | {"status": None},
    {"type": "file_search_call", "id": "x", "queries": [], "status": "completed", "results": None},
    {"type": "mcp_call", "status": "completed", "approval_request_id": None, "error": None, "output": None},
    {"type": "mcp_list_tools", "tools": [{"name": "f", "input_schema": {}, "description": None}], "error": None},
    {"type": "mcp_list_tools", "tools": [{"name": "f", "description": "x", "annotations": None}]},
    {"type": "tool_search_output", "call_id": None, "tools": [{"type": "function", "output_schema": None}]},
]


def test_nulls_that_the_api_sent_survive_in_any_key_order():
    assert round_trip(NULLS_THAT_CAME) == round_trip(sort_keys(NULLS_THAT_CAME)) == NULLS_THAT_CAME


def test_an_object_keeps_its_nulls_beside_a_dump():
    first, second = Response.construct(output=[R, call(namespace=None)]).output
    assert round_trip([first.model_dump(), second]) == [R, call(namespace=None)]


@pytest.mark.parametrize("callers", [None, ["programmatic"]])
def test_nothing_that_the_stream_helper_adds_goes_back(callers):
    client, tools = standin.client("lowest", seed=1), to_tools(standin.Warehouse().tools(callers=callers))
    history = [{"role": "user", "content": "Go."}]
    for _ in range(2):
        with client.responses.stream(model="m", input=history, tools=tools) as stream:
            final = stream.get_final_response()
        assert "parsed" in str(final.to_dict(warnings=False))
        items = parse_output(final)
        for form in (final, final.to_dict(warnings=False), final.model_dump(warnings=False)):
            assert parse_output(form) == items
            assert "parsed" not in str(to_input(parse_output(form)))
        history += to_input(
            items + [each.result({"sku": "x", "units": 1}) for each in items if isinstance(each, ptc_lab.Call)]
        )


def test_a_dump_gives_async_its_real_name():
    dumped = [call(async_=True, namespace=None), message(content="Hi.")]
    assert to_input(parse_output(dumped)) == [call(**{"async": True}), dumped[1]]


def test_what_we_send_fits_the_types_of_the_openai_package():
    items = parse_output([R, P, call(caller=CALLER), CUSTOM, PO, message(phase="final_answer")])
    outputs = [items[2].result({"a": 1}), items[2].error("no"), items[3].result([{"type": "input_text", "text": "x"}])]
    for item in to_input(items + outputs):
        assert TypeAdapter(ResponseInputItem).validate_python(item).to_dict() == item
        assert TypeAdapter(ResponseInputItemParam).validate_python(item).keys() == item.keys()
    for tool in to_tools(standin.Warehouse().tools()):
        assert TypeAdapter(ToolParam).validate_python(tool) == tool


def test_the_text_of_content_skips_what_is_not_a_part():
    assert text_of([{"text": "a"}, "b", {"refusal": "c"}]) == "ac"


def test_items_are_frozen():
    with pytest.raises(ValidationError):
        parse_output([P])[0].code = ""


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("text", "not a response"),
        ({"error": {"message": "Slow down."}}, "API error.*Slow down"),
        ({"error": "Slow down."}, "API error.*Slow down"),
        ([R, 3], r"output\[1\]: an item is an object"),
        (
            [R, {"type": "program", "id": "cm", "call_id": "c", "code": ""}],
            r"output\[1\] \(program\).fingerprint: .*missing",
        ),
        ([call(caller={"type": "program"})], r"output\[0\].*caller: .*caller_id"),
        ([call(caller={"type": "program", "caller_id": ""})], r"output\[0\].*caller: .*caller_id"),
        ([call(arguments={})], "arguments: .*string"),
        ([message(content=[1])], r"content\[0\]"),
    ],
)
def test_bad_input_names_the_place_and_the_cause(given, cause):
    for parser in (ptc_lab, today):
        with pytest.raises(ParseError, match=cause):
            parser.parse_output(given)


def test_an_output_copies_the_call_id_and_the_caller_and_invents_none():
    linked, direct, custom = parse_output([call(caller=CALLER | {"new": 1}), call(caller=None), CUSTOM])
    assert to_input([linked.result("ok")]) == [answer(output="ok", caller=CALLER | {"new": 1})]
    assert to_input([direct.error("no")]) == [answer(output='{"error":"no"}')]
    assert custom.result("ok").type == "custom_tool_call_output"


@pytest.mark.parametrize(
    ("value", "plain", "under_schema"),
    [
        ("low", "low", '"low"'),
        ("42", "42", '"42"'),
        ('{"a": 1}', '{"a": 1}', '{"a": 1}'),
        (None, "null", "null"),
        ([], "[]", "[]"),
        ([{"type": "bolt"}, 1], '[{"type":"bolt"},1]', '[{"type":"bolt"},1]'),
        ([{"type": "input_text"}], '[{"type":"input_text"}]', '[{"type":"input_text"}]'),
        (
            [{"type": "input_file", "file_id": "f"}],
            [{"type": "input_file", "file_id": "f"}],
            '[{"type":"input_file","file_id":"f"}]',
        ),
        ({1: "\0\ud83d é"}, '{"1":"\\u0000\\ud83d é"}', '{"1":"\\u0000\\ud83d é"}'),
    ],
)
def test_results_are_text_json_or_parts(value, plain, under_schema):
    (item,) = parse_output([call()])
    assert item.result(value).output == plain
    assert item.result(value, FunctionTool(name="f", output_schema={"type": "object"})).output == under_schema


def test_no_digit_is_lost_between_arguments_and_result():
    text = '{"big":123456789012345678901234567890,"long":0.12345678901234567890123,"short":0.5,"tab":"\\t"}'
    (item,) = parse_output([call(arguments=text)])
    assert item.parsed_arguments["long"] == Decimal("0.12345678901234567890123")
    assert type(item.parsed_arguments["short"]) is float
    assert item.result(item.parsed_arguments).output == item.arguments == text


@pytest.mark.parametrize("arguments", ["{", "[1]", '{"a":NaN}', "[" * 100_000])
def test_arguments_that_are_no_object_are_an_error(arguments):
    with pytest.raises(ParseError, match="arguments of f"):
        _ = parse_output([call(arguments=arguments)])[0].parsed_arguments


def test_your_own_dicts_pass_through_to_input():
    own = {"role": "user", "content": "Go on."}
    assert to_input([*parse_output([P]), own]) == [P, own]


def test_a_program_caller_made_by_hand_needs_its_id_too():
    with pytest.raises(ValueError, match="needs a caller_id"):
        Caller(type="program")


def test_a_dumped_chat_message_goes_back_as_it_came():
    body = completion(["f"], refusal=None)
    dump = ChatCompletion.construct(**body).model_dump()
    assert chat.to_messages(chat.parse_output(sort_keys(dump))) == [body["choices"][0]["message"]]


def test_what_goes_back_shares_nothing_with_the_item():
    output = [call(caller=CALLER, more={"deep": [1]}), message()]
    items = parse_output(json.loads(json.dumps(output)))
    first, second = to_input(items)
    for part in (first["caller"], first["more"]["deep"], second["content"][0]):
        part.clear()
    assert to_input(items) == output
