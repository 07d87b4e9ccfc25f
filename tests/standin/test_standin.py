"""The stand-in: how it agrees with the recordings, reacts to mistakes and runs programs."""

import itertools
import json
import logging
import re

import openai
import pytest
from support import USER, kinds

from ptc_lab import FunctionTool, parse_output, run, standin, to_input, to_tools
from ptc_lab.standin import limits
from ptc_lab.standin.runtime import SHARED_RUNTIME
from ptc_lab.teach.experiments import program_trial, trial
from ptc_lab.wire.sdk_objects import without

TOOLS = to_tools(standin.Warehouse().tools())
HOSTED = {"type": "programmatic_tool_calling"}


def post(client, **body):
    return client.responses.with_raw_response.create(model="m", extra_body=body).http_response.json()


def stream(client, **body):
    return [event.to_dict() for event in client.responses.create(model="m", stream=True, extra_body=body)]


def event_order(events):
    labels = [(event["type"], event.get("item", {}).get("type")) for event in events]
    return [label for label, _ in itertools.groupby(labels)]


def main_fields(output):
    return [
        {key: item.get(key) for key in ("type", "name", "arguments", "result", "status", "code")} for item in output
    ]


SEQUENTIAL = "vercel-ai/ptc-sequential/programmatic-tool-calling.%d."
SEQUENTIAL_OUTPUTS = [{"sku": "sku_123", "availableUnits": 42}, {"sku": "sku_123", "requestedUnits": 31}]


@pytest.mark.parametrize(
    ("names", "outputs"),
    [
        ([SEQUENTIAL % n + "json" for n in (1, 2, 3)], SEQUENTIAL_OUTPUTS),
        ([SEQUENTIAL % n + "chunks.txt" for n in (1, 2, 3)], SEQUENTIAL_OUTPUTS),
        ([f"lingua/ptc-ok/{n}response.json" for n in ("", "followup-")], [{"sku": "sku_123", "available_units": 42}]),
        (
            [f"lingua/ptc-ok/{n}response-streaming.json" for n in ("", "followup-")],
            [{"sku": "sku_123", "available_units": 42}],
        ),
    ],
)
def test_fidelity_to_the_recorded_runs(recorded, names, outputs):
    real = [recorded(name) for name in names]
    bodies = [reply[-1]["response"] if isinstance(reply, list) else reply for reply in real]
    client = standin.client(program=next(item["code"] for item in bodies[0]["output"] if "code" in item))
    history = [USER]
    for original, body, value in itertools.zip_longest(real, bodies, outputs):
        events = stream(client, input=history, tools=bodies[0]["tools"], store=False)
        response = events[-1]["response"]
        assert main_fields(response["output"]) == main_fields(body["output"])
        assert (response["usage"]["total_tokens"] == 0) == (body["usage"]["total_tokens"] == 0)
        if isinstance(original, list):
            assert event_order(events) == event_order(original)
        items = parse_output(response)
        history += to_input(items + ([items[-1].result(value)] if value else []))


def test_the_recorded_requests_get_the_recorded_reactions(recorded):
    restarted = recorded("lingua/ptc-program-dropped/followup-response.json")["output"]
    client = standin.client(program=restarted[0]["code"])
    assert main_fields(
        post(client, **recorded("lingua/ptc-program-dropped/followup-request.json"))["output"]
    ) == main_fields(restarted)
    resumed = post(client, **recorded("lingua/ptc-ok/followup-request.json"))["output"]
    assert main_fields(resumed) == main_fields(recorded("lingua/ptc-ok/followup-response.json")["output"])
    for folder, request in (("error-bad-program-id", "request"), ("error-output-not-json", "followup-request")):
        with pytest.raises(openai.BadRequestError) as caught:
            post(client, **recorded(f"lingua/{folder}/{request}.json"))
        assert f"Error: 400 {caught.value.body['message']}" == recorded(f"lingua/{folder}/error.json")["error"]
    assert (
        caught.value.body == recorded("vercel-ai/error-output-not-json/openai-output-schema-tool-error.1.json")["error"]
    )


# The user message, the reasoning, the program, its two calls and their outputs. PO is the program_output.
U, R, P, C1, C2, O1, O2 = trial(standin.lowest(2)).transcript[1]["request"]["input"]
PO = trial(standin.lowest(2)).outputs[1][0]
ELSEWHERE = {"caller": {"type": "program", "caller_id": "call_other"}}


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([R, P, C1, C2, without(O1, "caller"), O2], "PTC Lab.*rule caller-lost"),
        ([R, P, without(C1, "caller"), C2, without(O1, "caller"), O2], "PTC Lab.*rule caller-lost"),
        ([R, P, C1 | ELSEWHERE, C2, O1 | ELSEWHERE, O2], "PTC Lab.*rule caller-lost"),
        ([R, P | {"code": "text(1)"}, C1, C2, O1, O2], "PTC Lab.*rule program-changed"),
        ([R, P | {"fingerprint": "x"}, C1, C2, O1, O2], "PTC Lab.*rule program-changed"),
        ([R, C1, P, C2, O1, O2], "PTC Lab.*rule reordered"),
        ([P, R, C1, C2, O1, O2], "PTC Lab.*rule reordered"),
        ([R, P, C2, C1, O1, O2], "PTC Lab.*rule reordered"),
        ([R, P, C1, O1], "PTC Lab.*rule program-changed"),
        ([R, P, O1, C1, C2, O2], "PTC Lab.*rule reordered"),
        ([R, P, C1, C2, O1, O2, without(PO, "id")], r"Missing required parameter: 'input\[7\].id'"),
        ([P, C1, C2, O1, O2], "Item 'cm_.*' of type 'code_mode' was provided without its required 'reasoning' item"),
        ([R], "Item 'rs_.*' of type 'reasoning' was provided without its required following item."),
        ([R, P, C1, C2, O1], f"No tool output found for function call {C2['call_id']}."),
        ([R, P, C1, O1, O2], f"No tool call found for function call output with call_id {C2['call_id']}."),
        ([R | {"status": None}, P, C1, C2, O1, O2], r"Unknown parameter: 'input\[1\].status'."),
    ],
)
def test_each_mistake_gets_its_reaction_and_a_line_in_the_log(items, message, caplog):
    with pytest.raises(openai.BadRequestError, match=message):
        post(standin.client(standin.lowest(2)), input=[U, *items], tools=TOOLS)
    assert "The reaction is" in caplog.text


def test_a_dropped_program_restarts_and_the_log_says_so(caplog):
    for items, grade in (
        ([R, C1, C2, O1, O2], "recorded"),
        ([without(item, "caller") for item in (R, C1, C2, O1, O2)], "assumed"),
    ):
        with caplog.at_level(logging.WARNING):
            output = post(standin.client(standin.lowest(2)), input=[U, *items], tools=TOOLS)["output"]
        assert kinds(output) == ["program", "function_call", "function_call"]
        assert output[0]["call_id"] != P["call_id"]
        assert f"The reaction is {grade}" in caplog.records[-1].message


def test_a_continuation_needs_no_server_state_and_works_twice():
    body = {
        "input": [U, R, P, C1, C2, O2, O1 | {"output": '{"sku":"bolt","units":999}'}],
        "tools": TOOLS,
        "store": False,
    }
    client = standin.client(standin.lowest(2))
    assert [post(client, **body)["output"][0]["result"] for _ in range(2)] == ['[["nut",140],["bolt",999]]'] * 2


def test_stored_responses_can_be_continued_and_referenced_until_they_age_out(monkeypatch):
    monkeypatch.setattr(limits, "STORED_RESPONSES", 2)
    client = standin.client(standin.lowest(1))
    first = post(client, input="Go.", tools=TOOLS)
    outputs = to_input([parse_output(first)[-1].result({"sku": "a", "units": 1})])
    references = [{"type": "item_reference", "id": item["id"]} for item in first["output"]]
    assert "a (1)" in str(post(client, input=[USER, *references, *outputs], tools=TOOLS))
    assert "a (1)" in str(post(client, input=outputs, previous_response_id=first["id"], tools=TOOLS))
    with pytest.raises(openai.BadRequestError, match=f"Previous response with id '{first['id']}' not found") as caught:
        post(client, input=outputs, previous_response_id=first["id"], tools=TOOLS)
    assert caught.value.code == "previous_response_not_found"


def test_custom_and_namespaced_tools():
    for_programs = {"allowed_callers": ["programmatic"]}
    tools = to_tools(
        [
            {"type": "custom", "name": "note", **for_programs},
            {"type": "namespace", "name": "crm", "tools": [{"type": "function", "name": "find", **for_programs}]},
        ]
    )
    client = standin.client(program="text(await Promise.all([tools.note('hi'), tools.crm__find({})])); image('data:x')")
    items = parse_output(post(client, input=[USER], tools=tools))
    assert (items[2].input, items[3].namespace) == ("hi", "crm")
    history = [USER, *to_input([*items, items[2].result("a"), items[3].result("b")])]
    assert (
        post(client, input=history, tools=tools)["output"][0]["result"]
        == '["a","b"]\n{"type":"image","image_url":"data:x"}'
    )
    with pytest.raises(openai.BadRequestError, match="Missing namespace for function_call"):
        post(client, input=[without(item, "namespace") for item in history], tools=tools)


def test_the_model_never_makes_up_calls_to_your_tools():
    user_tools = to_tools([FunctionTool(name="delete_everything")])
    with pytest.raises(openai.BadRequestError, match="needs the tools place_order, get_stock"):
        post(standin.client("order"), input="Go.", tools=user_tools)
    assert kinds(
        post(standin.client(program="await tools.delete_everything({})"), input="Go.", tools=[*user_tools, HOSTED])[
            "output"
        ]
    ) == ["message"]


def test_the_hosted_tool_alone_gives_direct_calls():
    output = post(
        standin.client("order"), input="Go.", tools=[*to_tools(standin.Warehouse().tools(callers=None)), HOSTED]
    )["output"]
    assert kinds(output) == ["reasoning", "function_call"] and "caller" not in output[1]


def test_a_seed_repeats_everything_and_no_seed_does_not():
    def twice(**seed):
        return [json.dumps(post(standin.client("order", **seed), input="Go.", tools=TOOLS)) for _ in range(2)]

    assert len(set(twice(seed=3))) == 1
    assert len(set(twice())) == 2


def restart_workers(request):
    SHARED_RUNTIME.close()  # the next run gets a new engine, which holds no paused program
    return request


def test_a_resume_from_the_start_equals_one_from_the_pause():
    def go(**options):
        client = standin.client(standin.lowest(4, one_by_one=True), seed=1)
        return run(client, model="m", input="Go.", tools=standin.Warehouse().tools(), **options).transcript

    assert go(before_request=restart_workers) == go()


def test_a_paused_program_can_be_continued_in_two_ways():
    client = standin.client(standin.lowest(3, one_by_one=True))
    _, second, third, _ = run(client, model="m", input="Go.", tools=standin.Warehouse().tools()).transcript
    *history, output = second["request"]["input"]
    post(client, **third["request"])
    history.append(output | {"output": '{"sku":"bolt","units":1}'})
    result = run(client, model="m", input=history, tools=standin.Warehouse().tools())
    assert "bolt (1)" in result.text


def test_chance_and_time_are_the_same_on_every_resume():
    code = "const sku = `${Math.random()} ${Date.now()} ${new Date()}`; await tools.get_stock({sku}); text(sku)"
    tools = standin.Warehouse().tools()
    result = run(standin.client(program=code), model="m", input="Go.", tools=tools, before_request=restart_workers)
    assert json.loads(result.transcript[0]["response"]["output"][-1]["arguments"]) == {"sku": result.text}


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("\nlet a = ;", r"SyntaxError.*line 2"),
        ("text(1)\n}\ntext(2)", r"SyntaxError.*line 2"),
        ("} text(1); function f() {", r"SyntaxError.*line 1"),
        ("await tools.get_stock({sku: 'nut'});\nthrow new Error('no')", r"Error: no \(line 2\)"),
        ("throw {a: 1}", 'Uncaught {"a":1}'),
        ("console.log(1)", "ReferenceError"),
        pytest.param("while (true) {}", "time limit", marks=pytest.mark.slow),
        pytest.param("/(a+)+$/.test('a'.repeat(60) + '!')", "time limit", marks=pytest.mark.slow),
        ("const a = []; for (;;) a.push(new Uint8Array(1e7))", "memory"),
        ("(function f() { f() })()", "stack"),
        ("await new Promise(() => {})", "never settles"),
        ("\ntools.get_stock({sku: 'nut'})", r"await missing\? \(line 2\)"),
        ("await tools.nothing({})", "not declared"),
        ("await tools.place_order({})", "does not allow programmatic"),
        ("await tools.get_stock('nut')", "takes an object"),
        ("text('x'.repeat(5e6))", "characters"),
        ("for (;;) tools.get_stock({})", "20000 tool calls"),
        ("Object.prototype.toJSON = () => 1", "broke the engine"),
    ],
)
def test_a_bad_program_ends_incomplete_and_the_next_one_runs(code, cause):
    warehouse = standin.Warehouse()
    tools = warehouse.tools("get_stock") + warehouse.tools("place_order", callers=None)
    *_, ending, _message = program_trial(code, tools=tools).outputs[-1]
    assert ending["status"] == "incomplete"
    assert re.search(cause, ending["result"]), ending["result"]
    assert program_trial("text('é \\0 😀')").text == "é \0 😀"


def test_the_refusal_of_a_malformed_request_reaches_the_checker(tmp_path, cli):
    with pytest.raises(openai.BadRequestError):
        post(standin.client(record=tmp_path / "run"), input="Go.", tools=[TOOLS[0] | {"allowed_callers": ["both"]}])
    shown = cli("check", tmp_path / "run", "--html", tmp_path / "report.html")
    assert shown.exit_code == 1
    assert "allowed_callers[0]" in shown.output


def test_the_log_says_why_a_program_is_absent_fails_or_gets_a_string(caplog):
    bare = FunctionTool(name="bare", allowed_callers=["programmatic"], function=dict)
    with caplog.at_level(logging.INFO, "ptc_lab.standin"):
        program_trial("text(1)", callers=None)
        program_trial("await tools.bare(); tools.other()", tools=[bare])
    absent, string, failed = caplog.messages
    assert absent.startswith("no program")
    assert "'bare' has no output_schema" in string
    assert "tools.other is not declared" in failed


def test_the_stand_in_reports_cache_writes_in_both_formats():
    client = standin.client(program="text(1)")
    response = client.responses.create(model="m", input="Go.")
    assert response.usage.input_tokens_details.cache_write_tokens == 0
    completion = client.chat.completions.create(model="m", messages=[USER])
    assert completion.usage.prompt_tokens_details.cache_write_tokens == 0
