"""The checker and the stand-in ask one contract, so they must agree on any request."""

import copy
import json
import logging
import re
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptc_lab import check, parse_output, run, standin, to_input, to_tools
from ptc_lab.contract import Ledger, Replay, Turn, compare, deciding, rule_behind
from ptc_lab.contract.deferred_tools import loaded
from ptc_lab.contract.losses import Altered, ExtraField, Misplaced, Missing
from ptc_lab.standin.api import StandIn
from ptc_lab.standin.runtime import SHARED
from ptc_lab.standin.scenarios import choose
from ptc_lab.wire.kinds import has_program
from ptc_lab.wire.sdk_objects import without

SPACED = {
    "type": "namespace",
    "name": "crm",
    "tools": [{"type": "function", "name": "find", "allowed_callers": ["programmatic"]}],
}
NOTE = {"type": "custom", "name": "note", "allowed_callers": ["programmatic"]}
ODD = choose(None, "await Promise.all([tools.note('hi'), tools.crm__find({a: 1})]); text(await tools.note('bye'))")
SCRIPT = standin.script(
    {"program": "text(await tools.get_stock({sku: 'bolt'}))"},
    {"call": "place_order", "arguments": {"sku": "bolt", "units": 1}},
    {"program": "text(await tools.get_demand({sku: 'bolt'}))"},
)
SEARCHING = standin.script({"search": ["note"]}, {"program": "await tools.note('a'); text(await tools.note('b'))"})


def recorded(scenario, *, turns=1, store=False, tools=None, callers=("direct", "programmatic")):
    """A correct client's run, as (scenario, exchanges)."""
    client, history, exchanges = standin.client(scenario, seed=0), [], []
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
            answers = to_input(each.result({"sku": "bolt", "units": 5, "order_id": "o"}) for each in calls)
            history = answers if store else [*history, *response["output"], *answers]
            if response["output"][-1]["type"] == "message":
                break
    return choose(scenario, None), exchanges


RUNS = [
    recorded("order", turns=2),
    recorded("late", turns=2),
    recorded(standin.lowest(3)),
    recorded(standin.lowest(2), callers=None),
    recorded("order", callers=None),
    recorded(ODD, tools=[SPACED, NOTE]),
    recorded("order", store=True, turns=2),
    recorded(standin.lowest(2), store=True),
    recorded(SCRIPT),
    recorded(SCRIPT, store=True),
    recorded(SEARCHING, tools=[NOTE | {"defer_loading": True}, {"type": "tool_search"}]),
]
CHANGES = {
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
INSERTED = {
    "message": {"role": "assistant", "content": "One moment."},
    "empty message": {"role": "assistant", "content": ""},
    "commentary": {"role": "assistant", "content": "One moment.", "phase": "commentary"},
}


def edits(request):
    """Every small edit of a request, each with its name."""
    items = request["input"]

    def having(name, changed):
        return name, request | {"input": changed}

    for at, item in enumerate(items):
        before, after, kind = items[:at], items[at + 1 :], f"{item.get('type', 'user')} {at}"
        if len(items) > 1:
            yield having(f"drop {kind}", before + after)
        yield having(f"repeat {kind}", [*before, item, item, *after])
        for name, inserted in INSERTED.items():
            yield having(f"{name} after {kind}", [*before, item, inserted, *after])
        yield having(f"async_ on {kind}", [*before, item | {"async_": None}, *after])
        yield having(f"refer to {kind}", [*before, {"id": item["id"]} if "id" in item else item, *after])
        if after:
            yield having(f"swap {kind}", [*before, after[0], item, *after[1:]])
            yield having(f"move {kind} last", [*before, *after, item])
        for field in item.keys() - {"type", "role"}:
            yield having(f"strip {field} of {kind}", [*before, without(item, field), *after])
            for value in CHANGES.get(field, ()):
                yield having(f"{field} of {kind} = {value}", [*before, item | {field: value}, *after])
        if isinstance(item.get("arguments"), str):
            spaced = json.dumps(json.loads(item["arguments"]), indent=1)
            yield having(f"respace {kind}", [*before, item | {"arguments": spaced}, *after])
        if "call_id" in item and (rest := [each for each in items if each.get("call_id") != item["call_id"]]):
            yield having(f"drop all of {kind}", rest)
    for field in ("id", "caller", "status"):
        yield having(f"strip every {field}", [without(item, field) for item in items])
    for kind in ("reasoning", "program", "program_output"):
        yield having(f"drop every {kind}", [item for item in items if item.get("type") != kind])
    yield having("group by type", sorted(items, key=lambda item: item.get("type", "")))


def foreseen(exchanges, request):
    ledger, turn = Ledger(), None
    for each in exchanges:
        replay = Replay(each["request"], ledger)
        output = each["response"]["output"]
        turn = Turn(output, replay.parent, stored=each["request"]["store"], tools=replay.reach + loaded(output))
        ledger.add(turn, each["response"]["id"], replay.cue)
    return compare(Replay(request, ledger))


def reaction(scenario, exchanges, request):
    """What a stand-in does that has seen nothing, or only the responses that it was asked to store."""
    api = StandIn(scenario, SHARED, seed=0)
    history = []
    for each in exchanges if request["store"] else ():
        history += each["request"]["input"]
        api.store.keep(each["response"], history, 0)
        history = history + each["response"]["output"]
    with mock.patch.object(logging.getLogger("ptc_lab.standin"), "warning") as log:
        reply = api.handle("POST", "/v1/responses", json.dumps(request).encode())
    lines = [call.args[0] % call.args[1:] for call in log.call_args_list]
    named = [found[1] for line in lines if (found := re.search(r"rule ([a-z-]+):", line))]
    return reply.status, json.loads(reply.body), named[0] if named else None


def agree(scenario, exchanges, number, request):
    earlier = exchanges[:number]
    status, response, rule = reaction(scenario, earlier, request)
    decisive = deciding(foreseen(earlier, request))
    errors = check([*earlier, {"request": request}]).errors
    if decisive and decisive.rule.effect == "refusal":
        assert (status, rule) == (decisive.rule.status, decisive.rule.id)
        assert rule_behind(response["error"]["message"]) is decisive.rule
        assert errors
        return
    assert status == 200, response["error"]["message"]
    restarted = check([*earlier, {"request": request, "response": response}]).restarts
    if restarted:
        assert errors, "the stand-in starts over, and the checker foresees no error"
    if rule:
        assert has_program(response["output"]) and restarted
        assert rule in [each.rule.id for each in errors]
    elif decisive is None:
        assert not errors


@pytest.mark.parametrize(
    ("scenario", "exchanges"),
    [RUNS[2], *(pytest.param(*each, marks=pytest.mark.slow) for each in RUNS if each is not RUNS[2])],
)
def test_the_stand_in_refuses_or_restarts_exactly_when_the_checker_foresees_it(scenario, exchanges):
    disagreements = []
    for number, exchange in enumerate(exchanges):
        for name, request in edits(exchange["request"]) if number else ():
            try:
                agree(scenario, exchanges, number, request)
            except AssertionError as error:
                disagreements.append(f"request {number + 1}, {name}: {str(error).splitlines()[0][:200]}")
    assert not disagreements, "\n".join(disagreements)


def edited(data, request, count):
    for _ in range(count):
        _, request = data.draw(st.sampled_from(sorted(edits(request), key=lambda each: each[0])))
    return request


@settings(max_examples=150)
@given(st.data())
def test_so_it_does_after_two_edits(data):
    scenario, exchanges = data.draw(st.sampled_from(RUNS))
    number = data.draw(st.integers(1, len(exchanges) - 1))
    agree(scenario, exchanges, number, edited(data, exchanges[number]["request"], 2))


def undo(items, loss):
    if isinstance(loss, Missing):
        items.insert(loss.at, loss.item)
    elif isinstance(loss, Altered):
        items[loss.at][loss.field] = loss.expected
    elif isinstance(loss, Misplaced):
        items.insert(loss.other_index, items.pop(loss.at))
    elif isinstance(loss, ExtraField):
        del items[loss.at][loss.field]
    else:
        del items[loss.at]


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
    assert foreseen(exchanges[:1], request)
    for _ in range(20):
        known = [each.loss for each in foreseen(exchanges[:1], request)]
        known = [each for each in known if each.turn or not isinstance(each, Missing)]
        if known:
            undo(request["input"], known[0])
    assert foreseen(exchanges[:1], request) == []


def test_trimming_an_old_output_is_no_mistake():
    scenario, exchanges = RUNS[0]
    request = copy.deepcopy(exchanges[3]["request"])
    request["input"][4]["output"] = '{"cut":true}'
    assert (foreseen(exchanges[:3], request), reaction(scenario, exchanges[:3], request)[0]) == ([], 200)


def test_omitted_tools_are_foreseen_and_the_program_fails():
    def fewer(request):
        return request | {"tools": request["tools"][: 9 if len(request["input"]) == 1 else 0]}

    result = run(
        standin.client("order"), model="m", input="Go.", tools=standin.Warehouse().tools(), before_request=fewer
    )
    assert [each.rule.id for each in check(result.transcript)] == ["tools-omitted", "program-incomplete"]
