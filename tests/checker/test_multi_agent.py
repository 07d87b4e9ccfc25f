"""The checker on multi-agent traffic. The recording has two real responses, and the requests here replay them."""

import pytest
from support import CALLER, PO, USER, P, answer, call, message

from ptc_lab import check
from ptc_lab.wire.kinds import agent_name, agent_names, pending_items

FOLDER = "agentic-api/multi-agent"
ALPHA = "/root/assess_alpha"
ROOT = {"agent": {"agent_name": "/root"}}
SUBAGENT = {"agent": {"agent_name": "/root/a"}}


def exchange(items, output=None):
    request = {"model": "m", "input": items, "store": False, "multi_agent": {"enabled": True}}
    if output is None:
        return {"request": request}
    return {"request": request, "response": {"status": "completed", "output": output}}


def rules(findings):
    return [finding.rule.id for finding in findings]


@pytest.fixture
def check_replay(recorded):
    """A function that checks the recording, with an edit of the request that starts the next turn."""
    first, second = (recorded(f"{FOLDER}/proposals.{number}.output.abridged.json") for number in (1, 2))
    outputs = [answer(call_id=item["call_id"]) for item in pending_items(first)]
    history = [USER, *first, *outputs]

    def check_edited(edit):
        next_turn = [*edit(history + second), {"role": "user", "content": "Thanks."}]
        return check([exchange([USER], first), exchange(history, second), exchange(next_turn)])

    return check_edited


def find(items, item_type, agent):
    return next(item for item in items if item.get("type") == item_type and agent_name(item) == agent)


def drop(item_type, agent):
    return lambda items: [item for item in items if item is not find(items, item_type, agent)]


def drop_field(field, item_type):
    def edit(items):
        return [{key: item[key] for key in item if key != field or item.get("type") != item_type} for item in items]

    return edit


def group_by_agent(items):
    pairs = sorted(zip(agent_names(items), items, strict=True), key=lambda pair: pair[0])
    return [item for _, item in pairs]


def put_reasoning_after_its_call(items):
    index = items.index(find(items, "reasoning", ALPHA))
    return [*items[:index], items[index + 1], items[index], *items[index + 2 :]]


def answer_a_spawn(items):
    return [*items, answer(call_id=find(items, "multi_agent_call", "/root")["call_id"])]


def keep_only_the_reasoning_of_alphas_last_response(items):
    last_reasoning = [item for item in items if item.get("type") == "reasoning" and agent_name(item) == ALPHA][-1]
    end = items.index(last_reasoning) + 1
    return items[:end] + [item for item in items[end:] if agent_name(item) != ALPHA]


@pytest.mark.parametrize(
    "edit",
    [
        list,
        group_by_agent,
        drop_field("id", "reasoning"),
        lambda items: drop_field("id", "reasoning")(group_by_agent(items)),
    ],
)
def test_a_faithful_replay_of_the_recording_has_no_finding(check_replay, edit):
    findings = check_replay(edit)
    assert (findings.outcome, list(findings)) == ("no-program", [])


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (drop("multi_agent_call", "/root"), ["subagent-lost"]),
        (drop("multi_agent_call_output", "/root"), ["subagent-lost"]),
        (drop("agent_message", "/root"), ["subagent-lost"]),
        (drop("message", ALPHA), ["subagent-lost"]),
        (drop_field("agent", "function_call"), ["subagent-lost"]),
        (drop("reasoning", ALPHA), ["reasoning-dropped"]),
        (drop("function_call_output", "/root"), ["call-without-output"]),
        (put_reasoning_after_its_call, ["reasoning-stranded", "reordered"]),
        (answer_a_spawn, ["multi-agent-call-answered"]),
        (keep_only_the_reasoning_of_alphas_last_response, ["reasoning-stranded", "subagent-lost"]),
    ],
)
def test_a_loss_in_a_replay_of_the_recording_is_an_error(check_replay, edit, expected):
    assert rules(check_replay(edit).errors) == expected


def test_the_recorded_refusal_of_an_async_tool_is_explained(shared):
    (path,) = (shared / "recordings" / FOLDER).glob("async-tool-*.yaml")
    (finding,) = check(path)
    assert finding.rule.id == "multi-agent-async-tool"
    assert "Async parallel tool calls" in finding.consequences[0]


def test_settings_are_unsupported_only_in_multi_agent_mode():
    request = {**exchange([USER])["request"], "max_tool_calls": 1}
    assert rules(check([{"request": request}])) == ["multi-agent-unsupported"]
    assert check([{"request": {**request, "multi_agent": {"enabled": False}}}]) == []


def test_a_subagents_program_may_end_after_the_root_agents_answer():
    first = [P | SUBAGENT, call(caller=CALLER, **SUBAGENT)]
    second = [message(phase="final_answer", **ROOT), PO | SUBAGENT]
    history = [USER, *first, answer(caller=CALLER)]
    findings = check([exchange([USER], first), exchange(history, second), exchange([*history, *second])])
    assert (findings.outcome, list(findings)) == ("finished", [])


@pytest.mark.parametrize(("agent", "restarts"), [(SUBAGENT, {2}), (ROOT, set())])
def test_a_new_program_is_a_restart_only_for_the_agent_whose_program_waits(agent, restarts):
    first = [P | SUBAGENT, call(caller=CALLER, **SUBAGENT)]
    second = [P | agent | {"id": "cm_2", "call_id": "call_q"}]
    history = [USER, *first, answer(caller=CALLER)]
    assert check([exchange([USER], first), exchange(history, second)]).restarts == restarts


@pytest.mark.parametrize(
    ("root_answers", "outcome"),
    [("never", "unfinished"), ("in an earlier turn", "unfinished"), ("early", "finished"), ("last", "finished")],
)
@pytest.mark.parametrize("calls_directly_after_program", [False, True])
def test_a_subagents_message_does_not_finish_a_run(root_answers, outcome, calls_directly_after_program):
    root_answer = message("The answer.", id="msg_root", phase="final_answer", **ROOT)
    steps = [([P | SUBAGENT, call(caller=CALLER, **SUBAGENT)], [answer(caller=CALLER)]), ([PO | SUBAGENT], [])]
    if calls_directly_after_program:
        steps[-1] = ([PO | SUBAGENT, call(2, **SUBAGENT)], [answer(call_id="call_2")])
        steps.append(([], []))
    steps[-1][0].append(message(phase="final_answer", **SUBAGENT))

    if root_answers == "in an earlier turn":
        steps.insert(0, ([root_answer], [{"role": "user", "content": "And now?"}]))
    elif root_answers == "early":
        steps[0][0].append(root_answer)
    elif root_answers == "last":
        steps[-1][0].append(root_answer)

    history, exchanges = [USER], []
    for output, from_client in steps:
        exchanges.append(exchange(history, output))
        history = [*history, *output, *from_client]
    assert check(exchanges).outcome == outcome


def test_a_root_that_works_on_after_its_message_has_not_answered():
    first = [message("One moment.", id="msg_root", **ROOT), P | ROOT, call(caller=CALLER, **ROOT)]
    second = [PO | ROOT, call(2, **SUBAGENT)]
    third = [message(phase="final_answer", **SUBAGENT)]
    history = [USER, *first, answer(caller=CALLER)]
    last_history = [*history, *second, answer(call_id="call_2")]
    findings = check([exchange([USER], first), exchange(history, second), exchange(last_history, third)])
    assert findings.outcome == "unfinished"


def test_a_run_that_stops_at_a_direct_call_after_its_program_is_unfinished():
    first = [P, call(caller=CALLER)]
    findings = check([exchange([USER], first), exchange([USER, *first, answer(caller=CALLER)], [PO, call(2)])])
    assert (findings.outcome, rules(findings)) == ("unfinished", ["stopped-early"])
