"""The checker and the stand-in use the same rules, so they must agree on any request."""

import copy
import json
import logging
import re
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptc_lab import check, parse_output, run, standin, to_input, to_tools
from ptc_lab.contract import Ledger, Replay, SentResponse, decisive_violation, find_violations, rule_for_error_message
from ptc_lab.contract.deferred_tools import loaded_tools
from ptc_lab.contract.losses import ChangedField, ExtraField, MisplacedItem, MissingItem
from ptc_lab.standin.api import StandIn
from ptc_lab.standin.runtime import SHARED_RUNTIME
from ptc_lab.standin.scenarios import choose_scenario
from ptc_lab.wire.kinds import has_program
from ptc_lab.wire.sdk_objects import without

NAMESPACE = {
    "type": "namespace",
    "name": "crm",
    "tools": [{"type": "function", "name": "find", "allowed_callers": ["programmatic"]}],
}
NOTE = {"type": "custom", "name": "note", "allowed_callers": ["programmatic"]}
CUSTOM_AND_NAMESPACED = choose_scenario(
    None, "await Promise.all([tools.note('hi'), tools.crm__find({a: 1})]); text(await tools.note('bye'))"
)
SCRIPT = standin.script(
    {"program": "text(await tools.get_stock({sku: 'bolt'}))"},
    {"call": "place_order", "arguments": {"sku": "bolt", "units": 1}},
    {"program": "text(await tools.get_demand({sku: 'bolt'}))"},
)
SEARCHING = standin.script({"search": ["note"]}, {"program": "await tools.note('a'); text(await tools.note('b'))"})


def record_run(scenario, *, turns=1, store=False, tools=None, callers=("direct", "programmatic")):
    """Run a correct client on the stand-in. Return the scenario and the exchanges."""
    client = standin.client(scenario, seed=0)
    history = []
    exchanges = []
    tools = to_tools(tools or standin.Warehouse().tools(callers=callers))
    for number in range(turns):
        history = [*history, {"role": "user", "content": f"Task {number}."}]
        while True:
            request = {"model": "m", "input": history, "tools": tools, "store": store}
            if store and exchanges:
                request["previous_response_id"] = exchanges[-1]["response"]["id"]
            response = client.responses.create(extra_body=request).to_dict()
            exchanges.append({"request": request, "response": response})
            calls = [item for item in parse_output(response) if hasattr(item, "from_program")]
            outputs = to_input(call.result({"sku": "bolt", "units": 5, "order_id": "o"}) for call in calls)
            history = outputs if store else [*history, *response["output"], *outputs]
            if response["output"][-1]["type"] == "message":
                break
    return choose_scenario(scenario, None), exchanges


RUNS = [
    record_run("order", turns=2),
    record_run("late", turns=2),
    record_run(standin.lowest(3)),
    record_run(standin.lowest(2), callers=None),
    record_run("order", callers=None),
    record_run(CUSTOM_AND_NAMESPACED, tools=[NAMESPACE, NOTE]),
    record_run("order", store=True, turns=2),
    record_run(standin.lowest(2), store=True),
    record_run(SCRIPT),
    record_run(SCRIPT, store=True),
    record_run(SEARCHING, tools=[NOTE | {"defer_loading": True}, {"type": "tool_search"}]),
]
OTHER_VALUES = {
    "id": ["x_1", "cm_other"],
    "call_id": ["call_other", "c" * 65],
    "caller": [None, {"type": "direct"}, {"type": "program", "caller_id": "call_other"}],
    "code": ["", "text(1)"],
    "fingerprint": ["x"],
    "arguments": ['{"sku":"nut"}'],
    "input": ["other"],
    "name": ["get_demand"],
    "namespace": ["other"],
    "output": ["prose"],
    "result": ["other"],
    "status": [None, "incomplete"],
    "encrypted_content": [None, "x"],
    "phase": ["commentary"],
}
INSERTED_MESSAGES = {
    "message": {"role": "assistant", "content": "One moment."},
    "empty message": {"role": "assistant", "content": ""},
    "commentary": {"role": "assistant", "content": "One moment.", "phase": "commentary"},
}


def edits(request):
    """Yield a name and an edited request, for every small edit of a request's items."""
    items = request["input"]
    for index in range(len(items)):
        for name, edited_items in edits_of_one_item(items, index):
            yield name, request | {"input": edited_items}
    for name, edited_items in edits_of_all_items(items):
        yield name, request | {"input": edited_items}


def edits_of_one_item(items, index):
    item = items[index]
    before = items[:index]
    after = items[index + 1 :]
    label = f"{item.get('type', 'user')} {index}"

    if len(items) > 1:
        yield f"drop {label}", before + after
    yield f"repeat {label}", [*before, item, item, *after]
    for name, message in INSERTED_MESSAGES.items():
        yield f"{name} after {label}", [*before, item, message, *after]
    yield f"async_ on {label}", [*before, item | {"async_": None}, *after]
    reference = {"id": item["id"]} if "id" in item else item
    yield f"refer to {label}", [*before, reference, *after]
    if after:
        yield f"swap {label}", [*before, after[0], item, *after[1:]]
        yield f"move {label} last", [*before, *after, item]

    for field in item.keys() - {"type", "role"}:
        yield f"strip {field} of {label}", [*before, without(item, field), *after]
        for value in OTHER_VALUES.get(field, ()):
            yield f"{field} of {label} = {value}", [*before, item | {field: value}, *after]
    if isinstance(item.get("arguments"), str):
        indented = json.dumps(json.loads(item["arguments"]), indent=1)
        yield f"respace {label}", [*before, item | {"arguments": indented}, *after]
    if "call_id" in item:
        unrelated_items = [other for other in items if other.get("call_id") != item["call_id"]]
        if unrelated_items:
            yield f"drop all of {label}", unrelated_items


def edits_of_all_items(items):
    for field in ("id", "caller", "status"):
        yield f"strip every {field}", [without(item, field) for item in items]
    for item_type in ("reasoning", "program", "program_output"):
        yield f"drop every {item_type}", [item for item in items if item.get("type") != item_type]
    yield "group by type", sorted(items, key=lambda item: item.get("type", ""))


def violations_of(exchanges, request):
    """Return what the contract finds wrong with a request that follows these exchanges."""
    ledger = Ledger()
    for exchange in exchanges:
        replay = Replay(exchange["request"], ledger)
        output = exchange["response"]["output"]
        tools = replay.callable_tools + loaded_tools(output)
        response = SentResponse(output, replay.parent, stored=exchange["request"]["store"], tools=tools)
        ledger.add(response, exchange["response"]["id"], replay.last_client_item)
    return find_violations(Replay(request, ledger))


def stand_in_reaction(scenario, exchanges, request):
    """Send a request to a new stand-in. Return the status, the body, and the id of the rule that it logged, if any.

    The stand-in knows nothing of the earlier exchanges, except the responses that it was asked to store.
    """
    api = StandIn(scenario, SHARED_RUNTIME, seed=0)
    history = []
    if request["store"]:
        for exchange in exchanges:
            history += exchange["request"]["input"]
            api.store.add(exchange["response"], history, 0)
            history = history + exchange["response"]["output"]
    with mock.patch.object(logging.getLogger("ptc_lab.standin"), "warning") as log:
        reply = api.handle("POST", "/v1/responses", json.dumps(request).encode())
    lines = [call.args[0] % call.args[1:] for call in log.call_args_list]
    match = re.search(r"rule ([a-z-]+):", "\n".join(lines))
    rule_id = match[1] if match else None
    return reply.status, json.loads(reply.body), rule_id


def assert_agreement(scenario, exchanges, number, request):
    """Assert that the stand-in reacts as the checker predicts, when `request` replaces the one at index `number`."""
    earlier = exchanges[:number]
    status, response, rule = stand_in_reaction(scenario, earlier, request)
    decisive = decisive_violation(violations_of(earlier, request))
    errors = check([*earlier, {"request": request}]).errors
    if decisive and decisive.rule.effect == "refusal":
        assert (status, rule) == (decisive.rule.status, decisive.rule.id)
        assert rule_for_error_message(response["error"]["message"]) is decisive.rule
        assert errors
        return
    assert status == 200, response["error"]["message"]
    restarted = check([*earlier, {"request": request, "response": response}]).restarts
    if restarted:
        assert errors, "the stand-in starts over, and the checker foresees no error"
    if rule:
        assert has_program(response["output"]) and restarted
        assert rule in [finding.rule.id for finding in errors]
    elif decisive is None:
        assert not errors


@pytest.mark.parametrize(
    ("scenario", "exchanges"),
    [RUNS[2], *(pytest.param(*case, marks=pytest.mark.slow) for case in RUNS if case is not RUNS[2])],
)
def test_the_stand_in_refuses_or_restarts_exactly_when_the_checker_foresees_it(scenario, exchanges):
    disagreements = []
    for number, exchange in enumerate(exchanges):
        for name, request in edits(exchange["request"]) if number else ():
            try:
                assert_agreement(scenario, exchanges, number, request)
            except AssertionError as error:
                disagreements.append(f"request {number + 1}, {name}: {str(error).splitlines()[0][:200]}")
    assert not disagreements, "\n".join(disagreements)


def edited(data, request, count):
    for _ in range(count):
        _, request = data.draw(st.sampled_from(sorted(edits(request), key=lambda edit: edit[0])))
    return request


@settings(max_examples=150)
@given(st.data())
def test_the_stand_in_and_the_checker_agree_after_two_edits(data):
    scenario, exchanges = data.draw(st.sampled_from(RUNS))
    number = data.draw(st.integers(1, len(exchanges) - 1))
    assert_agreement(scenario, exchanges, number, edited(data, exchanges[number]["request"], 2))


def undo(items, loss):
    if isinstance(loss, MissingItem):
        items.insert(loss.index, loss.item)
    elif isinstance(loss, ChangedField):
        items[loss.index][loss.field] = loss.expected
    elif isinstance(loss, MisplacedItem):
        items.insert(loss.other_index, items.pop(loss.index))
    elif isinstance(loss, ExtraField):
        del items[loss.index][loss.field]
    else:
        del items[loss.index]


@pytest.mark.parametrize(
    "name",
    [
        "drop every program", "drop every reasoning", "strip every caller", "strip every id", "drop function_call 4",
        "code of program 2 = ", "repeat function_call 3", "async_ on function_call 3", "swap program 2",
        "group by type",
    ],
)  # fmt: skip
def test_a_loss_holds_enough_to_undo_it(name):
    _, exchanges = RUNS[2]
    request = copy.deepcopy(dict(edits(exchanges[1]["request"]))[name])
    assert violations_of(exchanges[:1], request)
    for _ in range(20):
        losses = [violation.loss for violation in violations_of(exchanges[:1], request)]
        undoable = [loss for loss in losses if loss.response or not isinstance(loss, MissingItem)]
        if undoable:
            undo(request["input"], undoable[0])
    assert violations_of(exchanges[:1], request) == []


def test_trimming_an_old_output_is_no_mistake():
    scenario, exchanges = RUNS[0]
    request = copy.deepcopy(exchanges[3]["request"])
    request["input"][4]["output"] = '{"cut":true}'
    assert (violations_of(exchanges[:3], request), stand_in_reaction(scenario, exchanges[:3], request)[0]) == ([], 200)


def test_omitted_tools_are_foreseen_and_the_program_fails():
    def omit_tools_later(request):
        is_first_request = len(request["input"]) == 1
        return request if is_first_request else request | {"tools": []}

    result = run(
        standin.client("order"),
        model="m",
        input="Go.",
        tools=standin.Warehouse().tools(),
        before_request=omit_tools_later,
    )
    assert [finding.rule.id for finding in check(result.transcript)] == ["tools-omitted", "program-incomplete"]
