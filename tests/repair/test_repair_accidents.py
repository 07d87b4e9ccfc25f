"""The repair beside what frameworks and gateways really do: handoffs, edits and cut streams."""

import asyncio
import json
from functools import partial
from unittest import mock

import httpx2
import openai
import pytest
from support import CALLER, PO, USER, P, R, answer, call, kinds, message, sse
from support.clients import BASE_URL
from support.repair import NAMES, PLAIN, REFUSED, TOOLS, WAITING, Upstream, answers_to, ask, converse

from ptc_lab import check, repairing
from ptc_lab.repair.identity import looks_random, say_much_the_same
from ptc_lab.standin.stamped_ids import HAS_PROGRAM, new_group_stamp
from ptc_lab.store import StoreError
from ptc_lab.store.sqlite import SqliteStore
from ptc_lab.wire.sdk_objects import without

OTHER_CALLER = {"type": "program", "caller_id": "call_q"}
OTHER_PROGRAM = P | {"id": "cm_2", "call_id": "call_q"}


def streamed(*events):
    return httpx2.Response(200, text=sse(events), headers={"content-type": "text/event-stream"})


def done_events(items):
    return [{"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(items)]


def test_a_program_may_follow_a_handoff_from_an_agent_without_it():
    upstream = Upstream(replies=[[call(7, name="transfer")], WAITING])
    client = upstream.client(["f"])
    ask(client, [USER], [{"type": "function", "name": "transfer"}], store=True)
    assert kinds(ask(client, [answer(7)], TOOLS, previous_response_id="resp_1")) == ["reasoning", "function_call"]


def test_a_direct_call_that_the_endpoint_holds_gets_json_under_an_added_schema():
    upstream = Upstream(replies=[[call(7)], [message()]])
    client = upstream.client({"f": {"type": "object"}})
    ask(client, [USER], TOOLS)
    ask(client, [answer(7, "{'paid': True}")], TOOLS, previous_response_id="resp_1")
    assert upstream.last["input"] == [answer(7, '{"paid":true}')]


@pytest.mark.parametrize("own_call", [call(7, arguments='{"edited":1}'), call(8, caller={"type": "direct"})])
def test_a_program_may_follow_a_direct_call_that_the_agent_edited_or_made_up(own_call):
    client = Upstream(replies=[[call(7)], WAITING]).client(["f"])
    ask(client, [USER], TOOLS)
    history = [USER, own_call, answer() | {"call_id": own_call["call_id"]}]
    assert kinds(ask(client, history, TOOLS))[-1] == "function_call"


@pytest.mark.parametrize("last", [[], [{"type": "response.failed", "response": {"error": {"message": "Lost."}}}]])
def test_no_call_of_a_program_reaches_the_agent_from_a_stream_that_ends_early(last):
    client = Upstream(replies=[streamed(*done_events(WAITING), *last)]).client(["f"])
    reply = client.post("/responses", body={"input": [USER], "tools": TOOLS, "stream": True}, cast_to=httpx2.Response)
    assert "function_call" not in reply.text and '"error"' in reply.text


def test_an_agent_may_stop_reading_a_stream_at_the_call():
    final = {"type": "response.completed", "response": {"output": WAITING}}
    chunks = (sse([event]).encode() for event in [*done_events(WAITING), final])
    upstream = Upstream(replies=[httpx2.Response(200, content=chunks), [PO, message()]])
    client = upstream.client(["f"])
    with client.responses.create(model="m", input=[USER], tools=TOOLS, stream=True) as events:
        next(event for event in events if event.item.type == "function_call")
    ask(client, [USER, call(), answer()], TOOLS)
    assert upstream.last["input"] == [USER, *WAITING, answer(caller=CALLER)]


def test_a_waiting_program_gets_its_earlier_results_as_they_were_first_sent():
    ids = [{"call_id": f"call_{number}Zq8RkT2mXw4LpB7vNc1Y"} for number in (1, 2)]
    upstream = Upstream(replies=[[P, call(caller=CALLER) | ids[0]], [call(2, caller=CALLER) | ids[1]], [PO, message()]])
    client = upstream.client(["f"])
    ask(client, [USER], TOOLS)
    ask(client, [USER, call() | ids[0], answer(output="5") | ids[0]], TOOLS)
    masked = [USER, call() | ids[0], answer(output="[cleared]") | ids[0], call(2) | ids[1], answer(output="7") | ids[1]]
    ask(client, masked, TOOLS)
    assert [item["output"] for item in upstream.last["input"] if "output" in item] == ["5", "7"]


@pytest.mark.parametrize("role", ["user", "developer"])
@pytest.mark.parametrize("text", ["Done.", "Billing agent: Done."])
def test_a_program_that_has_ended_is_not_resumed_when_its_ending_cannot_be_restored(role, text):
    endings = [[PO, R | {"encrypted_content": version}, message()] for version in "ab"]
    upstream = Upstream(replies=[WAITING, *endings, [OTHER_PROGRAM, call(2, caller=OTHER_CALLER)]])
    client, history = upstream.client(["f"]), [USER, call(), answer()]
    ask(client, [USER], TOOLS), ask(client, history, TOOLS), ask(client, history, TOOLS)
    history += [{"role": "assistant", "content": text}, {"role": role, "content": "Again."}]
    assert kinds(ask(client, history, TOOLS)) == ["function_call"] and upstream.last["input"] == history


@pytest.mark.parametrize("how", ["in a stream", "in a 200"])
def test_a_rejection_with_status_200_falls_back_too(how):
    failed = {"id": "resp_failed", "status": "failed", "output": [], "error": {"message": "It cannot be decrypted."}}
    if how == "in a stream":
        opening = {"type": "response.created", "response": {"id": "resp_failed"}}
        final = {"type": "response.completed", "response": {"output": [message("Yes.")]}}
        last_replies = [streamed(opening, {"type": "response.failed", "response": failed}), streamed(opening, final)]
    else:
        last_replies = [httpx2.Response(200, json=failed), [message("Yes.")]]
    upstream = Upstream(replies=[WAITING, [PO, message()], *last_replies])
    client, history = upstream.client(["f"]), [USER, call(), answer(), message(), USER]
    ask(client, history[:1], TOOLS), ask(client, history[:3], TOOLS)
    assert ask(client, history, TOOLS, stream=how == "in a stream") == [message("Yes.")]
    assert upstream.last["input"] == history


def test_an_ended_program_may_be_left_out_for_a_model_that_rejects_it():
    upstream = Upstream(replies=[WAITING, [PO, call(7, name="transfer")], REFUSED, [message()]])
    client, history = upstream.client(["f"]), [USER, call(), answer(), call(7, name="transfer"), answer(7)]
    ask(client, history[:1], TOOLS), ask(client, history[:3], TOOLS), ask(client, history, [])
    assert "program" in kinds(json.loads(upstream.bodies[2])["input"]) and upstream.last["input"] == history


def test_an_image_under_an_added_schema_names_the_setting_to_change():
    client = Upstream(replies=[WAITING]).client({"f": {"type": "object"}})
    ask(client, [USER], TOOLS)
    with pytest.raises(openai.BadRequestError, match="without a schema"):
        ask(client, [USER, call(), answer(output=[{"type": "input_image", "file_id": "f"}])], TOOLS)


def test_odd_events_pass_without_a_traceback():
    odd = [*done_events([{"type": []}, 7]), {"type": "\ud83d", "response": {"output": 3}}, {"type": ["error"]}]
    reply = streamed(*odd, {"type": "response.completed", "response": 7})
    client = Upstream(replies=[reply]).client(["f"])
    body = {"input": [USER], "tools": TOOLS, "stream": True}
    assert client.post("/responses", body=body, cast_to=httpx2.Response).text == reply.text


def test_an_ending_stays_with_the_branch_whose_message_led_to_it():
    upstream = Upstream(replies=[WAITING, [PO, R, message()], [message()]])
    client, history = upstream.client(["f"]), [USER, call(), answer()]
    ask(client, [USER], TOOLS), ask(client, [*history, {"role": "user", "content": "A secret."}], TOOLS)
    history += [{"role": "user", "content": "Stop."}, {"role": "assistant", "content": "Done."}, USER]
    ask(client, history, TOOLS)
    assert upstream.last["input"] == history


@pytest.mark.parametrize(
    ("identifier", "is_random"),
    [
        ("call_Zq8RkT2mXw4LpB7vNc1YhD5s", True),
        ("call_ZqRRkTTmXwaLpBbvNccYhDds", True),
        ("550e8400-e29b-41d4-a716-446655440000", True),
        ("call_0", False),
        ("call_00000000000000000012", False),
        ("functions.getWeatherForecastByCity:0", False),
        ("call_0_getWeatherForecastByCity", False),
        ("tool-call-number-of-this-turn-1", False),
    ],
)
def test_which_ids_are_trusted_to_be_unique(identifier, is_random):
    assert looks_random(identifier) == is_random


@pytest.mark.parametrize("random_digits", ["d1f10010b2f", "00000000000", "9a8c7e6d5b4"])
def test_every_id_of_the_stand_in_is_trusted(random_digits):
    stamp = new_group_stamp(1, random_digits, HAS_PROGRAM)
    assert looks_random(stamp.call_id)


def test_a_turn_that_ended_with_a_finish_tool_needs_no_memory():
    tools = [*TOOLS, {"type": "function", "name": "finish"}]
    history = [USER, call(7), answer(7), call(8, name="finish"), answer(8), USER]
    other_work = [P, call(arguments='{"other":1}', caller=CALLER)]
    assert kinds(ask(Upstream(replies=[other_work]).client(["f"]), history, tools))[-1] == "function_call"


def test_a_program_that_repeats_a_forgotten_call_before_any_final_message_needs_the_users_word():
    tools = [*TOOLS, {"type": "function", "name": "mail"}]
    history = [USER, call(7), answer(7), call(8, name="mail"), answer(8), {"role": "user", "content": "Continue"}]
    client = Upstream(replies=[WAITING, WAITING]).client(["f"])
    with pytest.raises(openai.BadRequestError, match="repeats a call to f"):
        ask(client, history, tools)
    assert kinds(ask(client, [*history, {"role": "user", "content": "run it again"}], tools))[-1] == "function_call"


def with_prefix(item):
    is_answer = item.get("role") == "assistant"
    return {"role": "assistant", "content": f"Payer: {item['content'][0]['text']}"} if is_answer else item


def masked(item):
    return item | {"output": "[cleared]"} if "output" in item else without(item, "id")


@pytest.mark.parametrize("edit", [with_prefix, masked])
def test_a_second_agent_may_take_over_an_edited_turn_with_no_new_message(edit):
    client = Upstream().client(NAMES)
    _, warehouse, first_turn = converse(lambda: client, tools=PLAIN)
    history = [edit(item) for item in first_turn if item.get("type") != "reasoning"]
    while (output := ask(client, history, PLAIN, instructions="You are the second agent."))[-1]["type"] != "message":
        history += output + answers_to(output, warehouse)
    assert "Placed order-2" in output[-1]["content"][0]["text"]


def test_a_redacted_result_of_an_ended_program_stays_redacted_while_the_next_waits():
    ids = [{"call_id": f"call_{number}Zq8RkT2mXw4LpB7vNc1Y"} for number in (1, 2)]
    second = [PO, OTHER_PROGRAM, call(2, caller=OTHER_CALLER) | ids[1]]
    upstream = Upstream(replies=[[P, call(caller=CALLER) | ids[0]], second, [message()]])
    client = upstream.client(["f"])
    ask(client, [USER], TOOLS), ask(client, [USER, call() | ids[0], answer(output="SECRET") | ids[0]], TOOLS)
    ask(client, [USER, call() | ids[0], answer(output="-") | ids[0], call(2) | ids[1], answer() | ids[1]], TOOLS)
    assert b"SECRET" not in upstream.bodies[-1] and kinds(upstream.last["input"]).count("program") == 2


def test_a_rejection_of_an_unknown_call_names_the_likely_cause():
    client = Upstream(replies=[REFUSED]).client(["f"])
    with pytest.raises(openai.BadRequestError, match=r"decrypted here.*does not remember"):
        ask(client, [answer()], TOOLS, previous_response_id="resp_1")


def test_it_asks_again_after_a_program_that_only_commentary_preceded():
    upstream = Upstream(replies=[[message("On it.", phase="commentary"), P, PO], [message(id="msg_2")]])
    assert kinds(ask(upstream.client(["f"]), [USER], TOOLS)) == ["message", "message"]


def test_a_reference_to_the_final_message_ends_a_turn():
    history = [USER, call(7), answer(7), {"type": "item_reference", "id": "msg_1"}, USER]
    assert kinds(ask(Upstream(replies=[WAITING]).client(["f"]), history, TOOLS))[-1] == "function_call"


def test_a_program_that_called_no_tool_goes_back_with_its_reasoning():
    upstream = Upstream(replies=[[R, P, PO, message()], [message()]])
    client = upstream.client(["f"])
    shown = ask(client, [USER], TOOLS)
    ask(client, [USER, *shown, USER], TOOLS)
    assert upstream.last["input"] == [USER, R, P, PO, message(), USER]


@pytest.mark.parametrize("first_ending", [[], [{"role": "user", "content": "It is 10:00."}]])
@pytest.mark.parametrize("instructions", [None, "It is 10:01."])
def test_a_program_is_resumed_after_a_lost_reply_whatever_the_user_wrote_since(first_ending, instructions):
    first = call(caller=CALLER) | {"call_id": "call_Zq8RkT2mXw4LpB7vNc1YhD5s"}
    upstream = Upstream(replies=[[P, first], [call(2, caller=CALLER)], [call(2, caller=CALLER)]])
    client = upstream.client(["f"])
    history = [USER, *ask(client, [USER], TOOLS), answer() | {"call_id": first["call_id"]}]
    ask(client, [*history, *first_ending], TOOLS)
    again = ask(client, [*history, {"role": "user", "content": "It is 10:01."}], TOOLS, instructions=instructions)
    assert kinds(again) == ["function_call"] and P in upstream.last["input"]


def test_it_asks_again_when_only_reasoning_follows_the_programs_result():
    upstream = Upstream(replies=[[P, PO, R], [message()]])
    assert kinds(ask(upstream.client(["f"]), [USER], TOOLS))[-1] == "message"
    assert upstream.last["input"] == [USER, P, PO]


MCP_CALL = {"type": "mcp_call", "id": "mcp_1", "name": "send_email", "output": "Sent.", "caller": CALLER}
BUSY = {"error": {"message": "Busy."}}


@pytest.mark.parametrize("failure", [200, 429, 500, httpx2.ReadTimeout("lost")])
@pytest.mark.parametrize("calls", [[MCP_CALL], []])
def test_a_failed_follow_up_must_not_be_retried_if_the_endpoint_has_run_a_tool(calls, failure):
    if isinstance(failure, int):
        failure = httpx2.Response(failure, json=BUSY)
    http = repairing(["f"], transport=httpx2.MockTransport(Upstream(replies=[[P, *calls, PO], failure])))
    try:
        reply = http.post(f"{BASE_URL}/responses", json={"input": [USER], "tools": TOOLS})
    except httpx2.ReadTimeout:
        assert not calls
    else:
        assert (reply.status_code == 400 and "has run send_email itself" in reply.text) == bool(calls)


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize(
    "make_failure",
    [
        lambda: httpx2.Response(429),
        lambda: httpx2.ConnectError("refused"),
        lambda: streamed({"type": "response.created", "response": {}}),
        lambda: streamed({"type": "error", **BUSY}),
        lambda: streamed({"type": "response.failed", "response": BUSY}),
        lambda: httpx2.Response(200, json=BUSY),
        lambda: streamed({"type": "response.output_item.done", "output_index": 0, "item": call(caller=CALLER)}),
    ],
)
def test_a_stream_whose_follow_up_fails_says_that_the_endpoint_has_run_a_tool(make_failure, sync):
    first = streamed({"type": "response.completed", "response": {"output": [P, MCP_CALL, PO]}})
    client = Upstream(replies=[first, make_failure()]).client(["f"], sync=sync)
    reply = client.post("/responses", body={"input": [USER], "tools": TOOLS, "stream": True}, cast_to=httpx2.Response)
    reply = reply if sync else asyncio.run(reply)
    assert reply.text.count('"type":"error"') == 1 and "Do not send the request again" in reply.text


@pytest.mark.parametrize(("calls", "status"), [([MCP_CALL], 400), ([], 503), ([call(9) | {"type": "shell_call"}], 503)])
def test_a_store_that_fails_does_not_invite_a_retry_once_the_endpoint_has_run_a_tool(calls, status, monkeypatch):
    client = Upstream(replies=[[P, *calls, call(caller=CALLER)]]).client(["f"])
    monkeypatch.setattr(SqliteStore, "add", mock.Mock(side_effect=StoreError("the disk is full")))
    with pytest.raises(openai.APIStatusError, match="the disk is full") as raised:
        ask(client, [USER], TOOLS)
    assert raised.value.status_code == status


def test_a_response_that_failed_after_it_had_begun_is_not_asked_for_again():
    failed = httpx2.Response(200, json={"status": "failed", "output": [without(MCP_CALL, "caller")], **BUSY})
    upstream = Upstream(replies=[WAITING, [PO, message()], failed])
    client, history = upstream.client(["f"]), [USER, call(), answer(), message(), USER]
    ask(client, history[:1], TOOLS), ask(client, history[:3], TOOLS)
    assert kinds(ask(client, history, TOOLS)) == ["mcp_call"] and len(upstream.bodies) == 3


def test_it_asks_again_when_only_the_endpoints_own_call_follows_the_programs_result():
    upstream = Upstream(replies=[[P, PO, without(MCP_CALL, "caller")], [message()]])
    assert kinds(ask(upstream.client(["f"]), [USER], TOOLS)) == ["mcp_call", "message"]


def test_a_program_keeps_its_result_when_the_direct_call_that_came_with_it_is_removed():
    random_id = {"call_id": "call_Zq8RkT2mXw4LpB7vNc1YhD5s"}
    later = [R | {"id": "rs_later", "encrypted_content": "later"}, call(8) | random_id]
    upstream = Upstream(replies=[WAITING, [PO, R | {"id": "rs_removed"}, call(7)], later, [message()]])
    client, history = upstream.client(["f"]), [USER, call(), answer()]
    ask(client, [USER], TOOLS)
    ask(client, history, TOOLS)
    ask(client, [*history, call(7), answer(7)], TOOLS)
    ask(client, [*history, *later, answer() | random_id], TOOLS)
    assert upstream.last["input"] == [USER, *WAITING, answer(caller=CALLER), PO, *later, answer() | random_id]


def stream_of(items):
    return streamed(*done_events(items), {"type": "response.completed", "response": {"id": "r", "output": items}})


def streamed_reply(upstream, tools, *, sync):
    body = {"input": [USER], "tools": tools, "stream": True}
    reply = upstream.client(["f"], sync=sync).post("/responses", body=body, cast_to=httpx2.Response)
    return (reply if sync else asyncio.run(reply)).text


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("failure", [httpx2.Response(429), httpx2.Response(502), httpx2.ConnectError("down")])
def test_a_streams_request_for_the_final_message_is_retried(monkeypatch, failure, sync):
    monkeypatch.setattr("ptc_lab.http.retries.WAITS_IN_SECONDS", (0, 0))
    upstream = Upstream(replies=[stream_of([P, PO]), failure, failure, stream_of([message()])])
    text = streamed_reply(upstream, TOOLS, sync=sync)
    assert "Done." in text and '"error"' not in text and len(set(upstream.bodies[1:])) == 1


@pytest.mark.parametrize("sync", [True, False])
def test_that_request_is_not_retried_if_it_could_run_an_mcp_call(sync):
    upstream = Upstream(replies=[stream_of([P, PO]), httpx2.Response(502), stream_of([message()])])
    text = streamed_reply(upstream, [*TOOLS, {"type": "mcp", "server_label": "s"}], sync=sync)
    assert "status 502" in text and len(upstream.bodies) == 2


def with_each_answer_before_its_calls(history, template="{}"):
    """Return the history of an agent that saves a finished turn as one message, with its text and its calls."""
    saved = []
    for item in history:
        if item.get("role") == "user":
            saved.append(item)
            turn_start = len(saved)
        elif item["type"] == "message":
            saved[turn_start:] = sorted(saved[turn_start:], key=lambda each: each["type"])
            saved.insert(turn_start, {"role": "assistant", "content": template.format(item["content"][0]["text"])})
        elif item["type"].startswith("function_call"):
            saved.append(without(item, "id", "status"))
    return saved


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("template", ["{}", "Let me check. {}", "{} Sources: the warehouse."])
def test_a_final_message_that_is_saved_before_its_calls_still_ends_the_program(stream, template):
    upstream = Upstream()
    client = upstream.client(NAMES)
    save = partial(with_each_answer_before_its_calls, template=template)
    texts, _, _ = converse(lambda: client, save, tasks=3, tools=PLAIN, stream=stream)
    assert [text.split(".")[0] for text in texts] == [f"[scripted] Placed order-{number}" for number in (1, 2, 3)]
    assert check(upstream.transcript).ok or template != "{}"  # an edited turn goes without its program


def test_a_rewritten_final_message_before_its_calls_gives_a_refusal_and_no_stale_answer():
    client = Upstream().client(NAMES)
    with pytest.raises(openai.BadRequestError, match="repeats a call of an unfinished one"):
        converse(lambda: client, partial(with_each_answer_before_its_calls, template="All set!"), tasks=2, tools=PLAIN)


def test_text_that_stood_before_the_calls_all_along_is_not_taken_for_the_final_message():
    said = {"role": "assistant", "content": "Done."}
    upstream = Upstream(replies=[WAITING, [PO, message()], [PO, message()]])
    client = upstream.client(["f"])
    ask(client, [USER, said], TOOLS)
    for _attempt in range(2):
        ask(client, [USER, said, call(), answer(), {"role": "user", "content": "Be brief."}], TOOLS)
    assert upstream.bodies[1] == upstream.bodies[2] and "program_output" not in kinds(upstream.last["input"])


def test_the_endpoints_own_error_keeps_its_code_in_a_stream():
    error = {"code": "insufficient_quota", "message": "No credit."}
    refusal = httpx2.Response(429, json={"error": error}, headers={"x-should-retry": "false"})
    upstream = Upstream(replies=[stream_of([P, PO]), refusal])
    with pytest.raises(openai.APIError) as caught:
        list(upstream.client(["f"]).responses.create(model="m", input=[USER], tools=TOOLS, stream=True))
    assert caught.value.code == "insufficient_quota"


@pytest.mark.parametrize(("sent", "saved"), [("40", "40.0"), ("40.0", "40"), ("0.5", "0.50")])
def test_a_number_that_is_written_in_another_way_is_the_same_argument(sent, saved):
    waiting = [P, call(arguments=f'{{"amount":{sent}}}', caller=CALLER)]
    upstream = Upstream(replies=[waiting, [PO, message()]])
    client = upstream.client(["f"])
    ask(client, [USER], TOOLS)
    ask(client, [USER, call(arguments=f'{{"amount":{saved}}}'), answer()], TOOLS)
    assert upstream.last["input"] == [USER, *waiting, answer(caller=CALLER)]


def test_an_edited_call_is_named_as_the_cause_even_if_nothing_else_leads_to_its_program():
    client = Upstream().client(["place_order"])
    *_, waiting = ask(client, [USER])
    edited = call(call_id=waiting["call_id"], name=waiting["name"], arguments='{"sku":"nut"}')
    del edited["id"]
    with pytest.raises(openai.BadRequestError, match="another name or other arguments"):
        ask(client, [USER, edited, answer(call_id=waiting["call_id"])])


def test_the_refusal_for_an_edited_call_says_that_it_was_edited():
    client = Upstream(replies=[[*WAITING, call(2, arguments='{"amount":40}', caller=CALLER)]]).client(["f"])
    ask(client, [USER], TOOLS)
    with pytest.raises(openai.BadRequestError, match="call_2, but the request has that call with another name or"):
        ask(client, [USER, call(), call(2, arguments='{"amount":20}'), answer(), answer(2)], TOOLS)


@pytest.mark.parametrize(
    ("saved", "is_recognized"),
    [
        ("已为您下单四十个螺栓 库存将有五十二", True),
        ("客服已为您下单四十个螺栓 库存将有五十二个螺栓", True),
        ("抱歉 我已达到步骤上限", False),
    ],
)
def test_an_edited_answer_is_recognized_in_a_language_without_spaces(saved, is_recognized):
    assert say_much_the_same([message(saved)], [message("已为您下单四十个螺栓 库存将有五十二个螺栓")]) is is_recognized


@pytest.mark.parametrize("is_saved", [False, True])
def test_the_agent_may_add_a_call_of_its_own_to_every_request(is_saved):
    def lookup(number):
        return [call(number, name="search", caller={"type": "direct"}), answer(number)]

    def with_lookups(history):
        items = []
        for number, item in enumerate(history):
            items.append(without(item, "id"))
            ends_a_request = item.get("role") == "user" or "output" in item
            if ends_a_request and (is_saved or item is history[-1]):
                items += lookup(number)
        return [item for item in items if item.get("type") != "reasoning"]

    upstream = Upstream()
    client = upstream.client(NAMES)
    texts, _, _ = converse(lambda: client, with_lookups, tasks=2, tools=PLAIN)
    assert [text.split(".")[0] for text in texts] == ["[scripted] Placed order-1", "[scripted] Placed order-2"]
    assert kinds(upstream.last["input"]).count("program") == 2


def test_an_ending_with_a_random_id_is_restored_although_a_reminder_before_it_is_gone():
    final = message() | {"id": "msg_Zq8RkT2mXw4LpB7vNc1YhD5s"}
    saved, unsaved = {"role": "user", "content": "Go on."}, {"role": "developer", "content": "Be brief."}
    upstream = Upstream(replies=[WAITING, [PO, final], [message()]])
    client = upstream.client(["f"])
    ask(client, [USER], TOOLS)
    ask(client, [USER, call(), answer(), saved, unsaved], TOOLS)
    ask(client, [USER, call(), answer(), saved, final, USER], TOOLS)
    assert upstream.last["input"] == [USER, *WAITING, answer(caller=CALLER), saved, PO, final, USER]


@pytest.mark.parametrize("tools", [[], PLAIN[:1]], ids=["no tools", "another agent's tools"])
@pytest.mark.parametrize("added", [[], [{"role": "user", "content": "Say it as JSON."}]])
def test_a_second_pass_without_the_final_message_or_the_tools_gets_the_programs_result(tools, added):
    upstream = Upstream()
    client = upstream.client(NAMES)
    (answer_text,), _, history = converse(lambda: client, tools=PLAIN)
    for _attempt in range(2):
        assert ask(client, history[:-1] + added, tools)[-1]["content"][0]["text"] == answer_text
    assert upstream.bodies[-1] == upstream.bodies[-2] and check(upstream.transcript).ok


def test_a_program_that_fails_for_lack_of_its_tools_is_repaired_in_the_same_way_twice():
    upstream = Upstream(replies=[WAITING, *[[PO | {"status": "incomplete"}, message()]] * 2])
    client = upstream.client(["f"])
    ask(client, [USER], TOOLS)
    for _attempt in range(2):
        ask(client, [USER, call(), answer()], [])
    assert upstream.bodies[1] == upstream.bodies[2]


def test_the_answer_of_a_second_pass_ends_the_turn_so_that_the_next_may_repeat_a_call():
    second_answer = message("In other words: fine.") | {"id": "msg_2"}
    again = [OTHER_PROGRAM, call(2, caller=OTHER_CALLER)]
    client = Upstream(replies=[WAITING, [PO, message()], [second_answer], again]).client(["f"])
    ask(client, [USER], TOOLS)
    ask(client, [USER, call(), answer()], TOOLS)
    ask(client, [USER, call(), answer()], [])
    assert kinds(ask(client, [USER, call(), answer(), second_answer, USER], TOOLS)) == ["function_call"]
