"""Lossy clients, through the repair, against the stand-in."""

import asyncio
import json
import logging
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CALLER, PO, USER, P, R, answer, call, kinds, message, sse
from support.clients import BASE_URL
from support.repair import NAMES, PLAIN, PTC, REFUSED, TOOLS, WAITING, Upstream, answers_to, ask, converse

from ptc_lab import (
    arun,
    check,
    parse_stream,
    read,
    repairing,
    run,
    standin,
    to_input,
    to_tools,
    today,
    tool,
)
from ptc_lab.standin.scenarios import choose_scenario
from ptc_lab.store import base as store
from ptc_lab.wire.sdk_objects import without


def dropping(*types):
    return lambda items: [item for item in items if item.get("type") not in types]


def stripping(*fields):
    return lambda items: [without(item, *fields) for item in items]


def grouped(items):
    """By type, within each task."""
    order, task = ["reasoning", "program", "function_call", "function_call_output", "program_output", "message"], [0]
    keyed = [
        (
            task.__setitem__(0, task[0] + ("type" not in item)) or task[0],
            order.index(item["type"]) if "type" in item else -1,
        )
        for item in items
    ]
    return [item for _, item in sorted(zip(keyed, items, strict=True), key=lambda pair: pair[0])]


LOSSES = {
    "program": dropping("program"),
    "program_output": dropping("program_output"),
    "reasoning": dropping("reasoning"),
    "calls": dropping("function_call"),
    "caller": stripping("caller"),
    "ids": stripping("id"),
    "sealed": stripping("fingerprint", "encrypted_content"),
    "status": stripping("status", "phase"),
    "order": grouped,
    "nulls": lambda items: [item | {"status": None} if item.get("type") == "reasoning" else item for item in items],
    "prose": lambda items: [
        item | {"output": str(json.loads(item["output"]))} if item.get("output", "").startswith('{"') else item
        for item in items
    ],
    "texts": lambda items: [
        {"role": "assistant", "content": item["content"][0]["text"]} if item.get("type") == "message" else item
        for item in items
    ],
}


@pytest.mark.slow
@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(sorted(LOSSES)), unique=True, max_size=5).map(sorted),
    st.sampled_from(["order", "lowest", "late"]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_any_lossy_client_finishes_and_repairing_twice_changes_nothing(
    tmp_path_factory, losses, scenario, stream, aware, one_process
):
    def lose(items):
        for name in losses:
            items = LOSSES[name](items)
        return items

    upstream, state = Upstream(scenario), tmp_path_factory.mktemp("state") / "state.db"
    first = upstream.client(NAMES, state=state)
    clients = (lambda: first) if one_process else (lambda: upstream.client(NAMES, state=state))
    texts, shelf, _ = converse(clients, lose, 2, stream=stream, tools=PTC if aware else PLAIN)
    assert len(texts) == 2 and len(shelf.orders) == (2 if scenario == "order" else 0)
    findings = check(upstream.transcript)
    assert findings.ok and findings == []
    for body in upstream.bodies[-2:]:
        again = Upstream(replies=[httpx2.Response(500)])
        with pytest.raises(openai.InternalServerError):
            again.client(NAMES, state=state).post("/responses", content=body, cast_to=object)
        assert again.bodies == [body]


@pytest.mark.parametrize("options", [{}, {"stream": True}, {"store": True}, {"store": True, "stream": True}])
@pytest.mark.parametrize("scenario", ["order", "late"])
@pytest.mark.parametrize("sync", [True, False])
def test_todays_loop_finishes(sync, scenario, options, caplog):
    upstream, shelf = Upstream(scenario), standin.Warehouse()
    options = {"model": "m", "input": "Go.", "tools": shelf.tools(), "parser": today, **options}
    client = upstream.client(NAMES, sync=sync)
    with caplog.at_level(logging.INFO, "ptc_lab.repair"):
        result = run(client, **options) if sync else asyncio.run(arun(client, **options))
    assert check(upstream.transcript).ok and len(shelf.orders) == (scenario == "order")
    assert result.usage.total_tokens == sum(each["response"]["usage"]["total_tokens"] for each in upstream.transcript)
    assert "repaired a request: " in caplog.text and "caller" in caplog.text


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_loses_nothing_is_passed_through_byte_for_byte(stream):
    upstream, seen = Upstream(), []
    hooks = {"response": [lambda reply: seen.append((reply.request.content, reply.read()))]}
    replies = []
    relay = httpx2.MockTransport(lambda request: replies.append(upstream(request)) or replies[-1])
    client = openai.OpenAI(
        api_key="k", base_url=BASE_URL, http_client=repairing(NAMES, transport=relay, event_hooks=hooks)
    )
    converse(lambda: client, tasks=2, stream=stream)
    assert seen == [(body, reply.content) for body, reply in zip(upstream.bodies, replies, strict=True)]


def test_a_client_that_loses_nothing_needs_no_memory():
    for tools in (PTC, [*PLAIN[:2], PLAIN[2], PTC[-1]]):
        upstream = Upstream()
        assert len(converse(upstream.client, tasks=2, tools=tools)[1].orders) == 2


def test_only_the_named_tools_are_opened(caplog):
    upstream = Upstream(replies=[[message()], [message()]])
    grouped_tools = {"type": "namespace", "name": "crm", "tools": [PLAIN[0], PLAIN[1]]}
    ask(upstream.client(["get_stock", "crm__get_demand", "typo"]), [USER], [*PLAIN, grouped_tools])
    *flat, space, hosted = upstream.last["tools"]
    both = ["direct", "programmatic"]
    assert [each.get("allowed_callers") for each in (*flat, *space["tools"])] == [both, None, None, None, both]
    assert hosted == PTC[-1] and "typo" in caplog.text
    ask(upstream.client(["other"]), [USER], PLAIN)
    assert upstream.last["tools"] == PLAIN
    with pytest.raises(ValueError, match="a list"):
        repairing("get_stock")


def test_a_client_from_before_ptc_sees_none_of_it():
    client = Upstream("late").client(NAMES)
    history, shelf = [USER], standin.Warehouse()
    for _ in range(3):
        with client.responses.stream(model="m", input=history, tools=PLAIN, store=False) as stream:
            events = [event.to_dict(warnings=False) for event in stream]
        output = to_input(parse_stream(events))
        history += [*output, *answers_to(output, shelf)]
        assert not any(word in json.dumps(events) for word in ("program", 'caller": {'))
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert kinds(output) == ["message"] and history[2]["status"] == "completed"


def second_task(edit):
    upstream = Upstream()
    client = upstream.client()
    *_, history = converse(lambda: client)
    sent = edit(stripping("caller")(dropping("program", "program_output")(history)))
    ask(client, [*sent, USER])
    return sent, upstream.last["input"][:-1], history


@pytest.mark.parametrize(
    "edit",
    [
        lambda items: [],
        lambda items: [items[0], items[-1]],
        lambda items: [items[0], {"role": "assistant", "content": "A summary."}],
        lambda items: [{"type": "compaction", "encrypted_content": "x"}, items[-1]],
    ],
)
def test_a_finished_turn_stays_trimmed(edit):
    sent, repaired, _ = second_task(edit)
    assert repaired == sent


def test_edited_messages_stay_edited_while_the_rest_comes_back():
    def edit(items):
        reply = {"role": "assistant", "content": "[redacted]", "id": items[-1]["id"]}
        return [{"role": "user", "content": "Edited."}, *items[1:-1], reply]

    sent, repaired, history = second_task(edit)
    assert repaired == [sent[0], *history[1:-1], sent[-1]]


def test_a_finished_turn_whose_final_message_was_cut_down_stays_as_it_was_sent():
    sent, repaired, _ = second_task(lambda items: [*items[:-1], {"role": "assistant", "content": "Placed order-1."}])
    assert repaired == sent


def test_a_window_that_cuts_into_a_program_gets_it_whole():
    _, repaired, history = second_task(lambda items: [items[0], *items[-3:]])
    assert repaired == history


def test_a_direct_call_beside_a_program_may_be_edited_or_trimmed_and_joined_messages_are_parted():
    waiting = [P, call(caller=CALLER)]
    comments = [message("One.", phase="commentary"), message("Two.", id="msg_2", phase="commentary")]
    ending = [PO, R, *comments, call(2), call(3)]
    upstream = Upstream(replies=[waiting, ending, [message()]])
    client = upstream.client()
    ask(client, [USER])
    ask(client, [USER, call(), answer()])
    edited = call(2, arguments='{"n":2}')
    ask(client, [USER, call(), answer(), {"role": "assistant", "content": "One.\nTwo."}, edited, answer(2)])
    assert upstream.last["input"] == [USER, *waiting, answer(caller=CALLER), PO, R, *comments, edited, answer(2)]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("loss", [["program"], ["program", "caller"], ["program", "caller", "completed"]])
@pytest.mark.parametrize("why", ["no state", "another key", "expired"])
def test_a_forgotten_program_is_refused_and_never_starts_over(why, loss, stream, tmp_path, monkeypatch):
    upstream, shelf, state = Upstream(), standin.Warehouse(), tmp_path / "state.db"
    output = ask(upstream.client(state=state), [USER])
    history = [USER, *output, *answers_to(output, shelf)]
    for name in loss:
        history = (
            LOSSES[name](history)
            if name in LOSSES
            else [each | {"status": name} if "name" in each else each for each in history]
        )
    if why == "expired":
        monkeypatch.setattr(store, "LIFETIME_SECONDS", 0)
    later = upstream.client(key="other" if why == "another key" else "k", state=None if why == "no state" else state)
    with pytest.raises(Exception, match="does not remember"):
        ask(later, history, stream=stream)
    assert len(upstream.bodies) == 1 + ("completed" in loss)
    assert "fingerprint" not in upstream.bodies[-1].decode()


def test_an_id_that_an_endpoint_reuses_leaks_nothing():
    mine, yours = (
        [R | {"id": f"rs_{n}", "encrypted_content": n}, call(0, arguments=f'"{n}"', id=f"fc_{n}")] for n in "ab"
    )
    upstream = Upstream(replies=[mine, yours, [message()]])
    client = upstream.client()
    ask(client, [USER]), ask(client, [{"role": "user", "content": "Other."}])
    ask(client, [{"role": "user", "content": "Mine."}, without(mine[1], "id"), answer(0)])
    assert "rs_b" not in upstream.bodies[-1].decode()


def test_sixteen_conversations_at_once_each_get_their_own_answer():
    client = Upstream(choose_scenario(None, "text(await tools.whoami({}) + await tools.whoami({}))")).client(["whoami"])

    def agent(name):
        history = [USER]
        while (output := ask(client, history, [{"type": "function", "name": "whoami"}]))[-1]["type"] != "message":
            history += [output[-1], {"type": "function_call_output", "call_id": output[-1]["call_id"], "output": name}]
        return output[-1]["content"][0]["text"]

    names = [f"<{n}>" for n in range(16)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(agent, names)) == [name * 2 for name in names]


def test_asking_again_has_a_limit_and_its_failure_reaches_the_client():
    upstream = Upstream(replies=[[P, PO], *[[]] * 9])
    assert ask(upstream.client(), [USER]) == [P, PO] and len(upstream.bodies) == 5
    late = sse([{"type": "response.completed", "response": {"id": "r", "output": [P, PO]}}])
    busy = httpx2.Response(429, json={"error": {"message": "Busy."}}, headers={"retry-after": "0"})
    for first, stream in (([P, PO], False), (httpx2.Response(200, text=late), True)):
        with pytest.raises(Exception, match="Busy"):
            ask(
                Upstream(replies=[first, busy, busy, busy]).client(),
                [USER],
                stream=stream,
            )


def test_a_stream_goes_on_as_it_arrives():
    seen = []

    def chunks():
        yield b'data: {"type":"response.output_item.added","output_index":0,"item":{"type":"reas'
        yield b'oning"}}\r\n\r\n: a comment\n\n'
        assert seen, "the first event was held back"
        yield sse([{"type": "response.completed", "response": {"output": [P, call(caller=CALLER)]}}]).encode()

    client = Upstream(replies=[httpx2.Response(200, content=chunks())]).client(NAMES)
    for event in client.responses.create(model="m", input="Go.", tools=PLAIN, stream=True):
        seen.append(event.type)
    assert seen == ["response.output_item.added", "response.completed"]


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b'{"input": [1]}', b'{"input": 7}', b'{"input": "x", "tools": 3}', b'{"input": "\\ud83d"}']
)
def test_a_body_that_is_odd_goes_on_as_it_is(body):
    upstream = Upstream(replies=[httpx2.Response(200, text="<html>")])
    assert upstream.client(NAMES).post("/responses", content=body, cast_to=httpx2.Response).text == "<html>"
    assert upstream.bodies == [body]


def test_what_real_frameworks_sent_is_repaired(shared):
    for path in sorted((shared / "captures").glob("*.jsonl")):
        captured = read(path)
        upstream = Upstream(replies=[httpx2.Response(200, json=each["response"]) for each in captured] * 2)
        client, repaired = upstream.client(), []
        for each in captured:
            client.post("/responses", body={**each["request"], "stream": False}, cast_to=object)
            repaired.append(
                {
                    "request": upstream.last,
                    "response": each["response"],
                    **({"events": []} if each["request"].get("stream") else {}),
                }
            )
        assert check(repaired).errors == [], path.name


@pytest.mark.parametrize(
    "lose", [stripping("namespace", "caller"), dropping("tool_search_call", "tool_search_output", "program")]
)
def test_searches_and_namespaces_come_back(lose):
    shelf = standin.Warehouse()
    stock = tool(shelf.get_stock, namespace="shop", defer_loading=True, allowed_callers=["direct", "programmatic"])
    steps = (
        {"search": ["shop"]},
        {"program": "text(await tools.shop__get_stock({sku: 'nut'}))"},
        {"call": "shop__get_stock", "arguments": {"sku": "bolt"}},
    )
    upstream = Upstream(standin.script(*steps))
    texts, *_ = converse(upstream.client().with_options, lose, 2, tools=to_tools([stock]))
    assert len(texts) == 2 and check(upstream.transcript) == []


def test_a_history_with_no_program_passes_byte_for_byte_whatever_it_lost():
    first = [R, message("Let me see."), call()]
    upstream = Upstream(replies=[first, [], [message()]])
    client = upstream.client()
    ask(client, [USER])
    body = json.dumps({"input": [USER, R | {"status": None}, call(), call(), answer(output="{'a': 1}")]}).encode()
    client.post("/responses", content=body, cast_to=object)
    assert upstream.bodies[1:] == [body]


def test_a_program_may_follow_a_direct_call_to_the_same_tool():
    upstream = Upstream(replies=[[call(7)], WAITING, [PO, message()]])
    client, history = upstream.client(["f"]), [USER, call(7), answer(7)]
    ask(client, [USER], TOOLS)
    ask(client, history, TOOLS)
    ask(client, [*history, call(), answer()], TOOLS)
    assert upstream.last["input"] == [*history, *WAITING, answer(caller=CALLER)]


def test_another_users_call_with_the_same_id_name_and_arguments_gets_no_program():
    upstream = Upstream(replies=[WAITING, [message()]])
    client, other = upstream.client(["f"]), [{"role": "user", "content": "Someone else."}, call(), answer()]
    ask(client, [USER], TOOLS)
    ask(client, other, TOOLS)
    assert upstream.last["input"] == other


def test_a_call_that_fits_two_responses_is_refused():
    upstream = Upstream(replies=[WAITING, [P | {"code": "other"}, call(caller=CALLER)]])
    client = upstream.client(["f"])
    ask(client, [USER], TOOLS), ask(client, [USER], TOOLS)
    with pytest.raises(openai.BadRequestError, match="call_1 fits more than one"):
        ask(client, [USER, call(), answer()], TOOLS)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [([call(2, arguments='{"edited":1}'), answer(2)], "call_2"), ([], "holds neither that call nor its output")],
)
def test_a_batch_that_does_not_come_back_whole_is_refused(rest, cause):
    upstream = Upstream(replies=[[*WAITING, call(2, caller=CALLER)]])
    client = upstream.client(["f"])
    ask(client, [USER], TOOLS)
    with pytest.raises(openai.BadRequestError, match=cause):
        ask(client, [USER, call(), answer(), *rest], TOOLS)


def test_when_a_finished_turn_is_refused_it_goes_as_the_client_sent_it_and_the_waiting_program_stays():
    caller = {"type": "program", "caller_id": "call_q"}
    second = [P | {"id": "cm_2", "call_id": "call_q"}, call(2, caller=caller)]
    upstream = Upstream(replies=[WAITING, [PO, message()], REFUSED, second, REFUSED, REFUSED])
    client, finished = upstream.client(["f"]), [USER, call(), answer(), message(), USER]
    ask(client, finished[:1], TOOLS), ask(client, finished[:3], TOOLS), ask(client, finished, TOOLS)
    assert [len(json.loads(body)["input"]) for body in upstream.bodies[2:]] == [8, 5]
    with pytest.raises(openai.BadRequestError, match="decrypted"):
        ask(client, [*finished, call(2), answer(2)], TOOLS)
    assert upstream.last["input"] == [*finished, *second, answer(2, caller=caller)] and not upstream.replies


@pytest.mark.parametrize("stream", [False, True])
def test_a_restart_that_the_clients_own_message_causes_is_withheld(stream):
    client = Upstream().client(NAMES)
    output = ask(client, [USER], PLAIN)
    inserted = {"role": "assistant", "content": "One moment."}
    with pytest.raises(Exception, match="withheld"):
        ask(client, [USER, *output, inserted, *answers_to(output, standin.Warehouse())], PLAIN, stream=stream)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("by_reference", [False, True])
def test_a_client_may_leave_its_history_on_the_server(stream, by_reference):
    upstream, shelf = Upstream("late"), standin.Warehouse()
    client, history, previous = upstream.client(NAMES), [], openai.omit
    for _ in range(2):
        new = [USER]
        while new:
            history += new
            reply = client.responses.create(
                model="m",
                input=history if by_reference else new,
                tools=PLAIN,
                stream=stream,
                previous_response_id=previous,
            )
            reply = list(reply)[-1].response if stream else reply
            previous = openai.omit if by_reference else reply.id
            history += [{"type": "item_reference", "id": item.id} for item in reply.output]
            new = answers_to([item.to_dict() for item in reply.output], shelf)
        assert "short of" in reply.output_text
    assert check(upstream.transcript) == []


def test_tools_that_an_item_declares_are_enabled():
    upstream = Upstream()
    declared = {"type": "additional_tools", "role": "developer", "tools": PLAIN}
    texts, shelf, _ = converse(upstream.client(NAMES).with_options, lambda items: [declared, *items], tools=[])
    assert len(texts) == len(shelf.orders) == 1 and check(upstream.transcript).ok


def test_an_ending_goes_back_only_after_the_outputs_that_led_to_it():
    upstream = Upstream(replies=[WAITING, [PO, message()], [message()]])
    client = upstream.client(["f"])
    ask(client, [USER], TOOLS), ask(client, [USER, call(), answer(output="PAID")], TOOLS)
    other_branch = [USER, call(), answer(output="DENIED"), message(), USER]
    ask(client, other_branch, TOOLS)
    assert upstream.last["input"] == other_branch


@pytest.mark.parametrize(("role", "refusal"), [("user", "withheld"), ("developer", "lacks the program_output")])
def test_a_fork_that_finished_does_not_let_another_repeat_a_call(role, refusal):
    client, shelf = Upstream().client(NAMES), standin.Warehouse()
    history = [{"role": "user", "content": "Order 40 bolts."}]
    for _ in range(2):
        output = ask(client, history, PLAIN)
        history += [*output, *answers_to(output, shelf)]
    other_result = json.dumps(json.loads(history[-1]["output"]) | {"units": 1})
    ask(client, [*history[:-1], history[-1] | {"output": other_result}], PLAIN)

    history += [{"role": "assistant", "content": "I hit my iteration limit."}, {"role": role, "content": "Continue."}]
    with pytest.raises(openai.BadRequestError, match=refusal):
        ask(client, history, PLAIN)
